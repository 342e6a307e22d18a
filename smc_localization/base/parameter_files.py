"""Parameter files in the ROS 2 form, the presets, and NAME:=VALUE."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from smc_localization.base.errors import InputError
from smc_localization.base.paths import user_path
from smc_localization.base.yaml_files import Keys, format_yaml, parse_yaml, read_yaml

PRESETS = Path(__file__).parents[1] / "presets"
_LIKE_THE_SECTION = re.compile(r"ros[-_ ]*param(eter)?s?", re.IGNORECASE)


class Setting(NamedTuple):
    """A parameter's value, and where it stands."""

    value: Any
    place: str


def preset_names() -> list[str]:
    """Return the names of the shipped presets."""
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def read_parameters(source: str, node: str) -> dict[str, Any]:
    """Return the values that a preset or a file gives to the node of that name."""
    return {name: setting.value for name, setting in read_settings(source, node).items()}


def read_settings(source: str, node: str) -> dict[str, Setting]:
    """Return those with their places. As in a launch file, a name goes over a wildcard.

    A file without any `ros__parameters` section is taken as plain `name: value` lines.
    """
    path = PRESETS / f"{source}.yaml" if source in preset_names() else user_path(source)
    if not os.path.exists(path):  # noqa: PTH110  Path's own may raise
        raise InputError(f"{source} is neither a file nor a preset ({', '.join(preset_names())})")
    document = read_yaml(path, "the parameter file") or Keys()
    if not isinstance(document, Keys):
        raise InputError(f"{path} is not a parameter file: it has no `name: value` lines")
    is_plain = not any(isinstance(value, Keys) for value in document.values())
    sections = [("", document)] if is_plain else list(_sections(document, "", path))
    own = [pair for pair in sections if pair[0].split("/")[-1] in ("", node, "*", "**")]
    if not own:
        others = ", ".join(key for key, _ in sections) or "empty ones"
        raise InputError(f"{path} has no section for {node} or /**, only {others}")
    robots = {key.rpartition("/")[0] for key, _ in own} - {"", "/*", "/**"}
    if len(robots) > 1:
        raise InputError(
            f"{path} has sections for several robots ({', '.join(sorted(robots))}): "
            "give a file with only the one that was recorded"
        )
    settings: dict[str, Setting] = {}
    for _, values in sorted(own, key=lambda pair: _narrowness(pair[0], node)):
        settings.update(_dotted(values, "", path))
    settings.pop("use_sim_time", None)  # ROS's own; a replay always runs on the messages' time
    return settings


def parse_assignment(text: str) -> tuple[str, Any]:
    """Split NAME:=VALUE, reading the value as in a file."""
    name, separator, value = text.partition(":=")
    if not separator:
        raise InputError(f"write a parameter as NAME:=VALUE, not {text}")
    return name.strip(), parse_yaml(value, f"the value of {name}") if value else ""


def format_parameters(values: Mapping[str, Any]) -> str:
    """Return a file that both `read_parameters` and a launch file take."""
    return format_yaml({"/**": {"ros__parameters": dict(values)}})


def _narrowness(key: str, node: str) -> tuple[bool, bool, int]:
    return key.endswith(node), "*" not in key, len(key)


def _dotted(values: Keys, prefix: str, path: Path) -> Iterator[tuple[str, Setting]]:
    """Yield the names and values. As in ROS, a nested name follows its parent's and a dot."""
    for name, value in values.items():
        if isinstance(value, Keys):
            yield from _dotted(value, f"{prefix}{name}.", path)
        else:
            yield f"{prefix}{name}", Setting(value, f"{path}, line {values.lines[name]}")


def _sections(tree: Keys, node: str, path: Path) -> Iterator[tuple[str, Keys]]:
    for key, child in tree.items():
        place = f"{path}, line {tree.lines[key]}"
        if key == "ros__parameters":
            if not isinstance(child, Keys | None):
                raise InputError(f"{place}: {key} must be followed by `name: value` lines")
            yield node, child or Keys()
        elif _LIKE_THE_SECTION.fullmatch(str(key)):
            raise InputError(f"{place}: write {key} as ros__parameters")
        elif isinstance(child, Keys):
            yield from _sections(child, f"{node}/{str(key).strip('/')}", path)
        elif child is not None:
            raise InputError(f"{place}: {key} must be indented below ros__parameters")
