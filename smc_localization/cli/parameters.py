"""List every parameter, with its default and its range, as a Markdown table."""

import json
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("job", nargs="?", default="fastslam", choices=("fastslam", "localizer"))


def run(arguments: Namespace) -> int:
    """Print the table."""
    from smc_localization.pipeline.fastslam import FastSlamSettings
    from smc_localization.pipeline.localizer import LocalizerSettings

    group = LocalizerSettings if arguments.job == "localizer" else FastSlamSettings
    print("| parameter | default | unit | values | meaning |\n|---|---|---|---|---|")
    for name, declared in sorted(group.declarations().items()):
        default = f"`{json.dumps(declared.default)}`"
        cells = f"`{name}`", default, declared.unit, declared.allowed, declared.description
        print("|", " | ".join(cell.replace("|", "\\|") for cell in cells), "|")
    return 0
