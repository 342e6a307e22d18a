"""Simulate a drive, run an estimator on it, and compare its error with odometry's.

examples:
  smc demo
  smc demo drone
  smc demo offices
  smc demo warehouse --start 30 --kidnap 40:55
  smc demo --sensors radar,camera --silence camera:20:40
  smc demo hall --seed 3 -p particles:=50
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from smc_localization.cli import drive, localize, mapping, options

if TYPE_CHECKING:
    from smc_localization.offline.job import Job
    from smc_localization.offline.trajectory import Trajectory


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    drive.add_arguments(parser)
    options.add_out(parser, "smc_demo")
    options.add_replay(parser)


def run(arguments: Namespace) -> None:
    """Localize in a scene that has an occupancy map, make one of the offices, else run FastSLAM."""
    from smc_localization.base.parameter_files import read_parameters
    from smc_localization.cli.job import NO_FRAMES, Source, input_files, run_job
    from smc_localization.offline import out_folder
    from smc_localization.offline.fastslam import FastSlamReplay
    from smc_localization.offline.localizer import LocalizerReplay
    from smc_localization.offline.mapper import MapperReplay
    from smc_localization.offline.simulated import SimulatedDrive
    from smc_localization.offline.tum import write_tum

    scene = drive.scene(arguments)
    kind: type[Job[Any]]
    if scene.mapped:
        kind = LocalizerReplay
        values = read_parameters(scene.preset, "amcl") | localize.parameter_values(arguments)
        values |= NO_FRAMES  # a Nav2 file's are another robot's
    elif scene.unmapped:
        kind, values = MapperReplay, mapping.parameter_values(arguments)
    else:
        kind, given = FastSlamReplay, options.parameter_values(arguments, "fastslam")
        values = read_parameters(scene.preset, "fastslam") | given
    checked = kind.settings.from_values(values)
    simulated = SimulatedDrive(drive.simulation(arguments, scene, checked.values()["seed"]))
    topics = simulated.topics()
    values |= topics.parameters(checked.topic_parameters())
    if (key := kind.map_parameter) and not values.get(key):
        file = drive.saved_map(scene, arguments.out, input_files(arguments, kind, values))
        values[key] = str(file or "")

    def saved_truth() -> "Trajectory":
        write_tum(arguments.out / out_folder.TRUTH, simulated.truth())
        return simulated.truth()

    name = f"in the simulated {arguments.scene.replace('_', ' ')}"
    source = Source(
        name, topics, simulated.measurements(), simulated.measurement_count, saved_truth
    )
    run_job(arguments, kind, values, source)
