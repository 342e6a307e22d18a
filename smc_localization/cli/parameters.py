"""List every parameter, with its default and its range, as a Markdown table."""

import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from smc_localization.base.parameters import Parameters


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "job", nargs="?", default="fastslam", choices=("fastslam", "localizer", "mapper")
    )


def run(arguments: Namespace) -> None:
    """Print the table."""
    from smc_localization.pipeline.fastslam import FastSlamSettings
    from smc_localization.pipeline.localizer import LocalizerSettings
    from smc_localization.pipeline.mapper import MapperSettings

    groups: dict[str, type[Parameters]] = {
        "fastslam": FastSlamSettings,
        "localizer": LocalizerSettings,
        "mapper": MapperSettings,
    }
    print(table(groups[arguments.job]))


def table(group: "type[Parameters]") -> str:
    """Return a group's parameters as a Markdown table."""
    lines = ["| parameter | default | unit | values | meaning |", "|---|---|---|---|---|"]
    for name, declared in sorted(group.declarations().items()):
        default = f"`{json.dumps(declared.default)}`"
        cells = f"`{name}`", default, declared.unit, declared.allowed, declared.description
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines)
