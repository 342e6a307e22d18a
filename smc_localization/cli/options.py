"""The options that commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smc_localization.base.paths import user_path

if TYPE_CHECKING:
    from argparse import _ActionsContainer  # a parser, or a group of its options

_OPTIONAL_POSE = "the start in the map, in metres and radians; not needed"


def path(text: str) -> Path:
    """Read a path, with the ~ that a shell leaves alone in --out=~/maps."""
    if not text:
        raise ArgumentTypeError("the path is empty")
    return user_path(text)


def seed(text: str) -> int:
    """Read a seed."""
    if not text.isdecimal():
        raise ArgumentTypeError(f"a seed is a whole number from 0, not {text}")
    return int(text)


def add_out(parser: ArgumentParser, default: str) -> None:
    """Add the output folder."""
    parser.add_argument(
        "--out",
        type=path,
        default=default,
        metavar="DIR",
        help=f"output folder (default {default})",
    )


def add_replay(parser: ArgumentParser) -> None:
    """Add the options of every command that runs an estimator."""
    parser.add_argument(
        "--params",
        action="append",
        default=[],
        metavar="FILE|PRESET",
        help="a parameter file, or the preset indoor, car or drone; of several, the last wins",
    )
    parser.add_argument(
        "-p",
        dest="assignments",
        action="append",
        default=[],
        metavar="NAME:=VALUE",
        help="set one parameter, over --params; `smc parameters` lists them",
    )
    parser.add_argument("--seed", type=seed, metavar="N", help="seed of all random numbers")
    parser.add_argument("--no-report", action="store_true", help="do not write report.html")


def add_map(parser: "_ActionsContainer") -> None:
    """Add the occupancy map."""
    parser.add_argument("--map", type=path, metavar="MAP.yaml", help="the map, as Nav2 stores it")


def add_landmarks(parser: "_ActionsContainer", meaning: str) -> None:
    """Add the landmark map."""
    parser.add_argument("--landmarks", type=path, metavar="FILE", help=meaning)


def add_recording(parser: ArgumentParser, pose_help: str = _OPTIONAL_POSE) -> None:
    """Add the arguments of every command that replays a recording."""
    parser.add_argument(
        "recording",
        type=path,
        metavar="RECORDING",
        help="a ROS 2 bag (folder, .mcap or .db3), a ROS 1 .bag, or a CARMEN log",
    )
    parser.add_argument("--initial-pose", metavar="X Y YAW", help=pose_help)
    parser.add_argument(
        "--truth", type=path, metavar="FILE.tum", help="true poses, to measure the error"
    )
    add_out(parser, "smc_out")
    add_replay(parser)


def parameter_sources(arguments: Namespace, node: str) -> list[dict[str, Any]]:
    """Return what each --params, -p and --seed set. Each goes over those before it.

    It leaves the file and line of each value in `arguments.places`.
    """
    from smc_localization.base.parameter_files import parse_assignment, read_settings

    files = [read_settings(source, node) for source in arguments.params]
    sources = [{name: setting.value for name, setting in file.items()} for file in files]
    sources.append(dict(map(parse_assignment, arguments.assignments)))
    sources += [] if arguments.seed is None else [{"seed": arguments.seed}]
    typed = {name for source in sources[len(files) :] for name in source}
    arguments.places = {n: s.place for file in files for n, s in file.items() if n not in typed}
    return sources


def parameter_values(arguments: Namespace, node: str) -> dict[str, Any]:
    """Return those as one."""
    sources = parameter_sources(arguments, node)
    return {name: value for source in sources for name, value in source.items()}
