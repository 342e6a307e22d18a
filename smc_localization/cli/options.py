"""The options that commands share."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any


def path(text: str) -> Path:
    """Read a path, with the ~ that a shell leaves alone in --out=~/maps."""
    if not text:
        raise ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(text))  # noqa: PTH111  Path's own raises on ~nobody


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


def parameter_values(arguments: Namespace, node: str) -> dict[str, Any]:
    """Return what --params, -p and --seed set, each over those before it."""
    from smc_localization.base.parameter_files import parse_assignment, read_parameters

    values = {}
    for source in arguments.params:
        values.update(read_parameters(source, node))
    values.update(map(parse_assignment, arguments.assignments))
    if arguments.seed is not None:
        values["seed"] = arguments.seed
    return values


def parameter_files(arguments: Namespace) -> dict[Path, str]:
    """Return the files of --params, as `out_folder.claim` takes its inputs."""
    return {path(source): "the parameter file" for source in arguments.params if source}
