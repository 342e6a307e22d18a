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

from smc_localization.cli import drive, fastslam, localize, mapping, options

if TYPE_CHECKING:
    from smc_localization.offline.job import Job
    from smc_localization.offline.trajectory import Trajectory
    from smc_localization.pipeline.parameters import InputParameters


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    drive.add_arguments(parser)
    options.add_out(parser, "smc_demo")
    options.add_replay(parser)


def run(arguments: Namespace) -> int:
    """Localize in a scene that has an occupancy map, make one of the offices, else run FastSLAM."""
    from smc_localization.base.parameter_files import read_parameters
    from smc_localization.cli.job import run_job
    from smc_localization.offline import out_folder
    from smc_localization.offline.fastslam import FastSlamReplay
    from smc_localization.offline.localizer import LocalizerReplay
    from smc_localization.offline.mapper import MapperReplay
    from smc_localization.offline.simulated import SimulatedDrive
    from smc_localization.offline.tum import write_tum
    from smc_localization.pipeline.fastslam import FastSlamSettings
    from smc_localization.pipeline.localizer import LocalizerSettings
    from smc_localization.pipeline.mapper import MapperSettings

    scene = drive.scene(arguments)
    kind: type[Job[Any]]
    group: type[InputParameters]
    if scene.mapped:
        kind, group, key = LocalizerReplay, LocalizerSettings, "map"
        values = read_parameters(scene.preset, "amcl") | localize.parameter_values(arguments)
        values |= {"base_frame": "", "odom_frame": ""}  # a Nav2 file's are another robot's
    elif scene.unmapped:
        kind, group, key = MapperReplay, MapperSettings, ""
        values = mapping.parameter_values(arguments)
    else:
        kind, group, key = FastSlamReplay, FastSlamSettings, "landmarks"
        given = options.parameter_values(arguments, "fastslam")
        values = read_parameters(scene.preset, "fastslam") | given
    checked = group.from_values(values)
    simulated = SimulatedDrive(drive.simulation(arguments, scene, checked.values()["seed"]))
    topics = simulated.topics()
    values |= topics.parameters(checked.topic_parameters())
    if key and not values.get(key):
        file = drive.saved_map(scene, arguments.out, options.parameter_files(arguments))
        values[key] = str(file or "")

    def saved_truth() -> "Trajectory":
        write_tum(arguments.out / out_folder.TRUTH, simulated.truth())
        return simulated.truth()

    return run_job(
        arguments,
        kind,
        f"{kind.label} in the simulated {arguments.scene.replace('_', ' ')}",
        group.from_values(values),
        topics,
        simulated.measurements(),
        count=simulated.measurement_count,
        inputs=fastslam.map_file(values.get(key, "")),
        truth=saved_truth,
    )
