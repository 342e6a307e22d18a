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
from functools import partial
from typing import TYPE_CHECKING, Any

from smc_localization.cli import drive, fastslam, localize, mapping, options
from smc_localization.cli.console import warn

if TYPE_CHECKING:
    from smc_localization.offline.job import Job
    from smc_localization.sim.scene import Scene


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    drive.add_arguments(parser)
    options.add_out(parser, "smc_demo")
    options.add_replay(parser)


def run(arguments: Namespace) -> None:
    """Localize in a scene that has an occupancy map, make one of the offices, else run FastSLAM."""
    from smc_localization.cli.job import Source, input_files, run_job

    scene = drive.scene(arguments)
    kind, values = _job(arguments, scene)
    checked = kind.settings.from_values(values)
    simulated = drive.simulated(arguments, scene, checked.values()["seed"])
    topics = simulated.topics()
    values |= topics.parameters(checked.topic_parameters())
    if (key := kind.map_parameter) and not values.get(key):
        file = simulated.saved_map(arguments.out, input_files(arguments, kind, values), warn)
        values[key] = str(file or "")

    name = f"in the simulated {arguments.scene.replace('_', ' ')}"
    truth = partial(simulated.saved_truth, arguments.out, warn)
    source = Source(name, topics, simulated.measurements(), simulated.measurement_count, truth)
    run_job(arguments, kind, values, source)


def _job(arguments: Namespace, scene: "Scene") -> "tuple[type[Job[Any]], dict[str, Any]]":
    """Return the scene's estimator and its parameters. The others are not imported."""
    from smc_localization.base.parameter_files import read_parameters
    from smc_localization.cli.job import NO_FRAMES

    if scene.mapped:
        from smc_localization.offline.localizer import LocalizerReplay

        values = read_parameters(scene.preset, "amcl") | localize.parameter_values(arguments)
        return LocalizerReplay, values | NO_FRAMES  # a Nav2 file's are another robot's
    if scene.unmapped:
        from smc_localization.offline.mapper import MapperReplay

        return MapperReplay, mapping.parameter_values(arguments)
    from smc_localization.offline.fastslam import FastSlamReplay

    given = fastslam.parameter_values(arguments)
    return FastSlamReplay, read_parameters(scene.preset, "fastslam") | given
