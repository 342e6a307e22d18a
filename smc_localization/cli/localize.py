"""Localize a recording's lidar in an occupancy map.

examples:
  smc localize drive/ --map office.yaml
  smc localize drive/ --map office.yaml --params nav2_params.yaml --initial-pose 1.5 0 3.14
  smc localize intel.clf.bz2 --map map.yaml --truth reference.tum
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from smc_localization.base.errors import InputError
from smc_localization.cli import options
from smc_localization.cli.console import tell


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    options.add_map(parser)
    options.add_recording(parser)


def parameter_values(arguments: Namespace) -> dict[str, Any]:
    """Return the values that are given, AMCL's among them, and tell which are not needed."""
    from smc_localization.pipeline.amcl import not_needed, translate

    values: dict[str, Any] = {}
    unneeded = []
    for source in options.parameter_sources(arguments, "amcl"):
        own, left = translate(source)
        values |= own
        unneeded += left
    if unneeded:
        tell(f"smc: {not_needed(unneeded)}")
    return values


def run(arguments: Namespace) -> None:
    """Replay the recording."""
    from smc_localization.cli.job import run_recording
    from smc_localization.offline.localizer import LocalizerReplay

    values = parameter_values(arguments)
    if not (arguments.map or values.get("map")):
        raise InputError("name the map with --map MAP.yaml (see smc localize --help)")
    run_recording(arguments, LocalizerReplay, values)
