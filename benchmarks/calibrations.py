"""Calibrations of simulated drives and of recordings, from messages in memory."""

import tempfile
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any

from smc_localization.base.parameter_files import read_parameters
from smc_localization.estimators.calibration.posterior import Calibration, Drive, calibrate
from smc_localization.maps.grid_file import write_grid
from smc_localization.offline.calibration import GridCalibrationReplay, LandmarkCalibrationReplay
from smc_localization.offline.simulated import SimulatedDrive
from smc_localization.offline.topics import Topics
from smc_localization.pipeline.interruption import Interruption
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation


def miscalibrated(scene: str, seed: int) -> tuple[Simulation, dict[str, float]]:
    """Return a drive whose distances are 5 % off, and the values that a calibration should find."""
    simulation = Simulation(scene_named(scene, seed), seed)
    scale, turn_scale, steering = simulation.odometer.biases
    scale = simulation.odometer.biases[0] = 0.05 if scale > 0 else -0.05
    return simulation, {
        "distance_scale": 1 / (1 + scale),
        "turn_scale": 1 / (1 + turn_scale),
        "turn_bias": -steering / (1 + turn_scale) / (1 + scale),
    }


def of_messages(
    messages: Iterable[tuple[str, Any]],
    topics: Topics,
    values: dict[str, Any],
    executor: Executor | None = None,
) -> Calibration:
    """Calibrate as the command does: in the map that the values name, or else with landmarks."""
    drive, settings = surveyed(messages, topics, values)
    return calibrate(drive, settings, settings.seed, executor)


def surveyed(
    messages: Iterable[tuple[str, Any]], topics: Topics, values: dict[str, Any]
) -> tuple[Drive, Any]:
    """Replay a drive for a calibration, and also return the settings."""
    kind = GridCalibrationReplay if "map" in values else LandmarkCalibrationReplay
    group = kind.settings
    settings = group.from_values(values | topics.parameters(group().topic_parameters()))
    job = kind("", replace(settings, threads=1), topics)
    with tempfile.TemporaryDirectory() as out:
        job.run(messages, Path(out), Interruption())
    return job.drive(), settings


def of_scene(scene: str, seed: int) -> tuple[Calibration, dict[str, float]]:
    """Calibrate a `miscalibrated` drive, in the scene's grid if it has one."""
    simulation, truth = miscalibrated(scene, seed)
    drive, values = SimulatedDrive(simulation), {"seed": seed}
    with tempfile.TemporaryDirectory() as folder:
        if grid := simulation.scene.grid:
            write_grid(Path(folder, "map.yaml"), grid)
            values["map"] = f"{folder}/map.yaml"
        else:
            values |= read_parameters(simulation.scene.preset, "fastslam")
        return of_messages(drive.measurements(), drive.topics(), values), truth
