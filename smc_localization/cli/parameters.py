"""List every parameter, with its default and its range, as a Markdown table."""

import json
from argparse import ArgumentParser, Namespace
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from smc_localization.base.parameters import Parameters


_SETTINGS = {  # each is a class in pipeline/JOB.py
    "fastslam": "FastSlamSettings",
    "localizer": "LocalizerSettings",
    "mapper": "MapperSettings",
}


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("job", nargs="?", default="fastslam", choices=_SETTINGS)


def run(arguments: Namespace) -> None:
    """Print the table."""
    module = import_module(f"smc_localization.pipeline.{arguments.job}")
    print(table(getattr(module, _SETTINGS[arguments.job])))


def table(group: "type[Parameters]") -> str:
    """Return a group's parameters as a Markdown table."""
    lines = ["| parameter | default | unit | values | meaning |", "|---|---|---|---|---|"]
    for name, declared in sorted(group.declarations().items()):
        default = f"`{json.dumps(declared.default)}`"
        cells = f"`{name}`", default, declared.unit, declared.allowed, declared.description
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines)
