"""Map a recording's landmarks, or localize it in a saved or surveyed map.

examples:
  smc fastslam drive/ --params car --out mapped
  smc fastslam next.mcap --params car --landmarks mapped/landmarks.json -p mapping:=false
  smc fastslam flight/ --params drone --landmarks tags.csv
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from smc_localization.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    options.add_landmarks(parser, "a saved map, or a table of surveyed landmarks")
    options.add_recording(
        parser,
        "the start in the map, in metres and radians; or X Y Z ROLL PITCH YAW, or "
        "X Y Z QX QY QZ QW",
    )


def parameter_values(arguments: Namespace) -> dict[str, Any]:
    """Return the values that are given."""
    return options.parameter_values(arguments, "fastslam")


def run(arguments: Namespace) -> None:
    """Replay the recording."""
    from smc_localization.cli.job import run_recording
    from smc_localization.offline.fastslam import FastSlamReplay

    run_recording(arguments, FastSlamReplay, parameter_values(arguments))
