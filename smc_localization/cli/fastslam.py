"""Map a recording's landmarks, or localize it in a saved or surveyed map.

examples:
  smc fastslam drive/ --params car --out mapped
  smc fastslam next.mcap --params car --landmarks mapped/landmarks.json -p mapping:=false
  smc fastslam flight/ --params drone --landmarks tags.csv
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from smc_localization.base.paths import user_path
from smc_localization.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "--landmarks",
        type=options.path,
        metavar="FILE",
        help="a saved map, or a table of surveyed landmarks",
    )
    options.add_recording(
        parser,
        "the start in the map, in metres and radians; or X Y Z ROLL PITCH YAW, or "
        "X Y Z QX QY QZ QW",
    )


def map_file(landmarks: str) -> dict[Path, str]:
    """Return the parameter's file, as `out_folder.claim` takes its inputs."""
    return {user_path(landmarks): "the map to start from"} if landmarks else {}


def run(arguments: Namespace) -> int:
    """Replay the recording."""
    from smc_localization.cli.job import run_recording
    from smc_localization.offline.fastslam import FastSlamReplay
    from smc_localization.pipeline.fastslam import FastSlamSettings

    values = options.parameter_values(arguments, "fastslam")
    if arguments.landmarks is not None:
        # Absolute, so that params.yaml works from any folder.
        values["landmarks"] = str(arguments.landmarks.absolute())
    inputs = map_file(FastSlamSettings.from_values(values).landmarks)
    return run_recording(arguments, FastSlamReplay, FastSlamSettings, values, inputs)
