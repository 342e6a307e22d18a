"""List every parameter, with its default and its range, as a Markdown table."""

import json
from argparse import ArgumentParser, Namespace


def add_arguments(_: ArgumentParser) -> None:
    """There are none."""


def run(_: Namespace) -> int:
    """Print the table."""
    from smc_localization.pipeline.fastslam import FastSlamSettings

    print("| parameter | default | unit | values | meaning |\n|---|---|---|---|---|")
    for name, declared in sorted(FastSlamSettings.declarations().items()):
        default = f"`{json.dumps(declared.default)}`"
        cells = f"`{name}`", default, declared.unit, declared.allowed, declared.description
        print("|", " | ".join(cell.replace("|", "\\|") for cell in cells), "|")
    return 0
