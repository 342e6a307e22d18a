"""Parameter files in the ROS 2 form, the presets, and NAME:=VALUE."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from smc_localization.base.errors import InputError
from smc_localization.base.files import parse_yaml, read_text
from smc_localization.base.paths import user_path

PRESETS = Path(__file__).parents[1] / "presets"


def preset_names() -> list[str]:
    """Return the names of the shipped presets."""
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def read_parameters(source: str, node: str) -> dict[str, Any]:
    """Return the values that a preset or a file gives to the node of that name.

    A file without any `ros__parameters` section is taken as plain `name: value` lines.
    """
    path = PRESETS / f"{source}.yaml" if source in preset_names() else user_path(source)
    if not path.exists():
        raise InputError(f"{source} is neither a file nor a preset ({', '.join(preset_names())})")
    document = parse_yaml(read_text(path, "the parameter file"), str(path)) or {}
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a parameter file: it has no `name: value` lines")
    is_plain = not any(isinstance(value, dict) for value in document.values())
    sections = {"": document} if is_plain else dict(_sections(document, "", path))
    own = [
        values for key, values in sections.items() if key.split("/")[-1] in ("", node, "*", "**")
    ]
    if not own:
        raise InputError(f"{path} has no section for {node} or /**, only {', '.join(sections)}")
    if not all(isinstance(values, dict) for values in own):
        raise InputError(f"{path}: ros__parameters must be followed by `name: value` lines")
    merged = dict(pair for values in own for pair in _dotted(values, ""))
    merged.pop("use_sim_time", None)  # ROS's own; a replay always runs on the messages' time
    return merged


def parse_assignment(text: str) -> tuple[str, Any]:
    """Split NAME:=VALUE, reading the value as ROS does."""
    name, separator, value = text.partition(":=")
    if not separator:
        raise InputError(f"write a parameter as NAME:=VALUE, not {text}")
    return name.strip(), parse_yaml(value, f"the value of {name}") if value else ""


def format_parameters(values: Mapping[str, Any]) -> str:
    """Return a file that both `read_parameters` and a launch file take."""
    return yaml.safe_dump({"/**": {"ros__parameters": dict(values)}}, allow_unicode=True)


def _dotted(values: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield the names and values. As in ROS, a nested name follows its parent's and a dot."""
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _sections(tree: Mapping[Any, Any], node: str, path: Path) -> Iterator[tuple[str, Any]]:
    for key, child in tree.items():
        if key == "ros__parameters":
            yield node, child or {}
        elif isinstance(child, dict):
            yield from _sections(child, f"{node}/{str(key).strip('/')}", path)
        elif child is not None:
            raise InputError(f"{path}: {key} must be indented below ros__parameters")
