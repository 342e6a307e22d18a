"""Measure a trajectory's absolute and relative error, as evo does.

example:
  smc evaluate smc_out/trajectory.tum truth.tum --delta 10
"""

import math
from argparse import ArgumentParser, Namespace

from smc_localization.base.errors import InputError
from smc_localization.cli import options
from smc_localization.cli.console import print_table


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("estimate", type=options.path, metavar="ESTIMATE.tum")
    parser.add_argument("truth", type=options.path, metavar="TRUTH.tum")
    parser.add_argument(
        "--delta",
        type=float,
        default=1.0,
        metavar="METRES",
        help="length of the stretches of the relative error (default 1); 0 goes from pose to pose",
    )
    parser.add_argument(
        "--no-align", action="store_true", help="both are in one frame: compare them as they are"
    )
    parser.add_argument(
        "--interpolate",
        action="store_true",
        help="interpolate the denser trajectory, instead of pairing stamps within 10 ms",
    )


def run(arguments: Namespace) -> None:
    """Print the errors."""
    import numpy as np

    from smc_localization.offline import evaluation
    from smc_localization.offline.tum import read_tum

    if not 0 <= arguments.delta < math.inf:
        raise InputError(f"--delta must be a length of 0 or more, not {arguments.delta:g}")
    estimate, truth = read_tum(arguments.estimate), read_tum(arguments.truth)
    pairs = evaluation.pair_up(estimate, truth, arguments.interpolate)
    distances, angles = evaluation.relative_errors(pairs, arguments.delta)
    fit = "not aligned" if arguments.no_align else "aligned"
    stretch = f"per {arguments.delta:g} m" if arguments.delta else "per pose"
    errors = {
        f"absolute, {fit} [m]": evaluation.absolute_errors(pairs, not arguments.no_align),
        f"relative, {stretch} [m]": distances,
        f"relative, {stretch} [deg]": np.degrees(angles),
    }
    print(
        f"{len(pairs.truth.stamps):,} pairs, of {len(estimate.stamps):,} estimated "
        f"and {len(truth.stamps):,} true poses"
    )
    print_table(
        [["error", *evaluation.Statistics._fields]]
        + [
            [name, *(f"{figure:.6f}" for figure in evaluation.Statistics.of(values))]
            for name, values in errors.items()
            if len(values)
        ]
    )
    if not len(distances):
        print(f"There is no relative error: the path is shorter than {arguments.delta:g} m.")
