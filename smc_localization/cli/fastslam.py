"""Map a recording's landmarks, or localize it in a saved or surveyed map.

examples:
  smc fastslam drive/ --params car --out mapped
  smc fastslam next.mcap --params car --landmarks mapped/landmarks.json -p mapping:=false
  smc fastslam flight/ --params drone --landmarks tags.csv
"""

from argparse import ArgumentParser, Namespace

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


def run(arguments: Namespace) -> None:
    """Replay the recording."""
    from smc_localization.cli.job import run_recording
    from smc_localization.offline.fastslam import FastSlamReplay

    run_recording(arguments, FastSlamReplay, options.parameter_values(arguments, "fastslam"))
