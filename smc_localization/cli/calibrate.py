"""Learn a robot's odometry errors and sensor noise from its own recording.

It needs no ground truth. With --map it matches scans against the walls; without, it uses
landmarks. Drive some tens of metres, with turns both ways.

examples:
  smc calibrate drive/ --map office.yaml
  smc calibrate drive/ --params car --out tuned
  smc fastslam next/ --params tuned/params.yaml
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smc_localization.cli import fastslam, localize, options
from smc_localization.cli.console import print_table, tell, warn

if TYPE_CHECKING:
    from smc_localization.estimators.calibration.posterior import Calibration


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    known = parser.add_mutually_exclusive_group()
    options.add_map(known)
    options.add_landmarks(known, "a landmark map; by default one is made")
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run the chains on the Dask cluster at this address, not in local processes",
    )
    options.add_recording(parser)


def run(arguments: Namespace) -> None:
    """Replay the recording, and calibrate with what the estimator saw."""
    from smc_localization.base.files import write_atomically
    from smc_localization.base.kernels import announcing_compilation
    from smc_localization.cli.job import input_files, run_recording, with_options
    from smc_localization.estimators.calibration.posterior import calibrate
    from smc_localization.offline import calibration, findings, out_folder
    from smc_localization.offline.interruption import abandonable
    from smc_localization.offline.workers import workers

    kind: Any
    if arguments.map is not None:
        kind, given = calibration.GridCalibrationReplay, localize.parameter_values(arguments)
    else:
        kind, given = calibration.LandmarkCalibrationReplay, fastslam.parameter_values(arguments)
    values = with_options(arguments, kind, given)
    settings = kind.settings.from_values(values)
    out, inputs = arguments.out, input_files(arguments, kind, values)
    out_folder.claim(out, [out_folder.PARAMETERS], inputs)
    replay = Namespace(**vars(arguments) | {"out": out / out_folder.REPLAY})
    with workers(arguments.scheduler, settings.threads) as executor:
        job = run_recording(replay, kind, given)
        with announcing_compilation(tell):
            result = abandonable(lambda: calibrate(job.drive(), settings, settings.seed, executor))

    given.pop("seed", None)
    learnt = given | findings.learnt_values(result, settings)
    target = out / out_folder.PARAMETERS
    with out_folder.naming_leftovers(out, [*inputs, replay.out], tell):
        out_folder.set_aside(target, warn)  # and it is not marked, so no replay replaces it
        write_atomically(target, findings.parameter_file(result, learnt))
        _summarise(result, learnt.get("distance_noise", 0.0), target)


def _summarise(result: "Calibration", distance_noise: float, target: Path) -> None:
    from smc_localization.offline.findings import table

    print(f"\nCalibrated over {result.steps:,} steps.\n")
    print_table(rows := table(result))
    if unknown := [name for name, *_ in rows[1:] if not result.findings[name].determined]:
        print(f"\nThis recording cannot determine {', '.join(unknown)}; left as before.")
    own = result.findings["distance_noise"]
    if distance_noise > own.high and own.determined:
        print(f"\ndistance_noise is set to {distance_noise:.3g}, to cover sideways_noise.")
    print(f"\nParameters: {target}")
    if not result.chains.reliable:
        r_hat, ess = result.chains.r_hat.max(), result.chains.ess.min()
        warn(f"the intervals are rough (R-hat {r_hat:.2f}, ESS {ess:.0f})")
