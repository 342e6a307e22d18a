"""YAML as people write it for ROS, with the line of every key."""

import re
from pathlib import Path
from typing import Any

import yaml

from smc_localization.base.errors import InputError
from smc_localization.base.files import read_text

LARGEST_FILE = 4_000_000  # bytes
_MOST_VALUES = 200_000  # with every alias written out
_TAG = "tag:yaml.org,2002:"
_WHOLE = re.compile(r"[-+]?[0-9]+$")
_PADDING = re.compile(r"[-+]?(0+)[0-9]+")
_LIKE_A_VALUE = re.compile(r"(?:[-+]?(?:[\d.][\w.+-]*|inf|infinity|nan)|[yn])$", re.IGNORECASE)


class Keys(dict[Any, Any]):
    """A mapping. As in ROS, a key that comes twice joins its two mappings, or the last wins."""

    def __init__(self) -> None:
        self.lines: dict[Any, int] = {}
        self.overruled: list[Any] = []  # the keys that came again with another value

    def add(self, key: Any, value: Any, line: int) -> None:
        """Take a key from the document."""
        if isinstance(before := self.get(key), Keys) and isinstance(value, Keys):
            parts, value = (before, value), Keys()  # an alias may share either
            for part in parts:
                for name in part:
                    value.add(name, part[name], part.lines[name])
        elif key in self and before != value:
            self.overruled.append(key)
        self[key], self.lines[key] = value, line


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._count = 0
        self._counts: dict[int, int] = {}  # of the values in each finished node

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_alias, before = self.check_event(yaml.AliasEvent), self._count
        node = super().compose_node(parent, index)
        # An alias of an unfinished node would contain itself.
        self._count += self._counts.get(id(node), _MOST_VALUES) if is_alias else 1
        self._counts[id(node)] = self._count - before
        if self._count > _MOST_VALUES:
            raise ValueError(f"it has over {_MOST_VALUES:,} values")
        return node

    def construct_keys(self, node: yaml.MappingNode) -> Keys:
        self.flatten_mapping(node)
        keys = Keys()
        for key, value in node.value:
            pair = (self.construct_object(part, deep=True) for part in (key, value))
            keys.add(next(pair), next(pair), key.start_mark.line + 1)
        return keys

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """Do without YAML 1.1's surprises: 060 is not 48, 1:30 not 90, and a date is text."""
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        if kind is not yaml.ScalarNode or not implicit[0]:
            return tag
        if _WHOLE.match(value):
            return "decimal"
        is_text = ":" in value or tag in (f"{_TAG}timestamp", f"{_TAG}value")
        return f"{_TAG}str" if is_text else tag


class _TextLoader(yaml.composer.Composer, yaml.CBaseLoader):
    """libyaml's parser, but not its composer, which crashes on deep nesting."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        super().__init__()


class _Dumper(yaml.SafeDumper):
    """Also quotes the texts that only ROS takes for a number or a truth value, as 08, 1e3 or y."""


_Loader.add_constructor(f"{_TAG}map", _Loader.construct_keys)
_Loader.add_constructor("decimal", lambda _, node: int(node.value))
_Dumper.add_implicit_resolver("value", _LIKE_A_VALUE, None)  # type: ignore[no-untyped-call]


def read_yaml(path: Path, what: str) -> Any:
    """Return the value of a file; `what` names it in the error."""
    return parse_yaml(read_text(path, what, LARGEST_FILE), str(path))


def read_written_yaml(path: Path, what: str) -> Any:
    """Like `read_yaml` for what a program has written: much faster, and every value is a text."""
    try:
        return yaml.load(read_text(path, what, LARGEST_FILE), _TextLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML") from error


def parse_yaml(text: str, what: str) -> Any:
    """Return the value of a YAML document; `what` names it in the error."""
    try:
        # A last `---` starts an empty document.
        documents = [d for d in yaml.load_all(_without_tabs(text), _Loader) if d is not None]
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
        # PyYAML lets Python's own errors through, as for `!!bool 3`.
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        cause = re.sub(r"found character '\\t' that .*", "indent with spaces, not tabs", cause)
        mark, position = getattr(error, "problem_mark", None), getattr(error, "position", None)
        line = mark.line if mark else None if position is None else text.count("\n", 0, position)
        where = "" if line is None else f", line {line + 1}"
        raise InputError(f"{what} is not valid YAML{where}: {cause}") from error
    except RecursionError as error:
        raise InputError(f"{what} is nested too deeply") from error
    if len(documents) > 1:
        raise InputError(f"{what} has several YAML documents: remove the --- between them")
    return documents[0] if documents else None


def format_yaml(document: Any) -> str:
    """Return a document that ROS reads as `parse_yaml` does."""
    return yaml.dump(document, Dumper=_Dumper, allow_unicode=True)


def without_leading_zeros(text: str) -> str:
    """Return a document with 60 for each number 060, which ROS would take for octal."""
    try:
        tokens = yaml.scan(_without_tabs(text))
        scalars: list[Any] = [t for t in tokens if isinstance(t, yaml.ScalarToken) and t.plain]
    except (yaml.YAMLError, ValueError):  # for its reader to explain
        return text
    for scalar in reversed(scalars):
        start, end = scalar.start_mark.index, scalar.end_mark.index
        if padded := _PADDING.fullmatch(text, start, end):
            text = text[: padded.start(1)] + text[padded.end(1) :]
    return text


def _without_tabs(text: str) -> str:
    """YAML allows a tab anywhere but before a line's content. PyYAML allows it nowhere."""
    lines = []
    for line in text.split("\n"):
        content = line.lstrip()
        indentation = len(line) - len(content) if content[:1] not in ("", "#") else 0
        lines.append(line[:indentation] + line[indentation:].replace("\t", " "))
    return "\n".join(lines)
