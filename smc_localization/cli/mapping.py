"""Make an occupancy map from a recording's lidar.

examples:
  smc map drive/ --out office
  smc map drive/ --out office -p resolution:=0.02
  smc localize next/ --map office/map.yaml
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from smc_localization.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    options.add_recording(parser, "where in the map the drive starts, in metres and radians")


def parameter_values(arguments: Namespace) -> dict[str, Any]:
    """Return the values that are given."""
    from smc_localization.pipeline.mapper import own_values

    return own_values(options.parameter_values(arguments, "mapper"))


def run(arguments: Namespace) -> None:
    """Replay the recording."""
    from smc_localization.cli.job import run_recording
    from smc_localization.offline.mapper import MapperReplay

    run_recording(arguments, MapperReplay, parameter_values(arguments))
