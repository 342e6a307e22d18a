"""Simulate a drive, run FastSLAM on it, and compare its error with odometry's.

examples:
  smc demo
  smc demo drone
  smc demo --sensors radar,camera --silence camera:20:40
  smc demo hall --seed 3 -p particles:=50
"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from smc_localization.cli import drive, options

if TYPE_CHECKING:
    from smc_localization.offline.trajectory import Trajectory


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    drive.add_arguments(parser)
    options.add_out(parser, "smc_demo")
    options.add_replay(parser)


def run(arguments: Namespace) -> int:
    """Run the demonstration, with the scene's preset under any parameters that are given."""
    from smc_localization.base.parameter_files import read_parameters
    from smc_localization.cli.job import run_fastslam
    from smc_localization.offline import out_folder
    from smc_localization.offline.simulated import SimulatedDrive
    from smc_localization.offline.tum import write_tum
    from smc_localization.pipeline.fastslam import FastSlamSettings

    scene = drive.scene(arguments)
    given = options.parameter_values(arguments, "fastslam")
    preset = read_parameters(scene.preset, "fastslam")
    seed = FastSlamSettings.from_values(preset | given).seed
    simulated = SimulatedDrive(drive.simulation(arguments, scene, seed))
    topics = simulated.topics()
    settings = FastSlamSettings.from_values(preset | given | topics.parameters())
    if not settings.landmarks:
        survey = drive.saved_survey(scene, arguments.out, options.parameter_files(arguments))
        settings = replace(settings, landmarks=str(survey or ""))

    def saved_truth() -> "Trajectory":
        write_tum(arguments.out / out_folder.TRUTH, simulated.truth())
        return simulated.truth()

    return run_fastslam(
        arguments,
        f"FastSLAM in the simulated {arguments.scene.replace('_', ' ')}",
        settings,
        topics,
        simulated.measurements(),
        count=simulated.measurement_count,
        inputs={},
        truth=saved_truth,
    )
