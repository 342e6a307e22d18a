"""The mapper in simulated buildings with long corridors and one long loop."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.figure import Figure, Target
from benchmarks.simulated import rms
from smc_localization.geometry import planar
from smc_localization.offline.mapper import MapperReplay
from smc_localization.offline.results import SMOOTHED
from smc_localization.offline.simulated import SimulatedDrive
from smc_localization.pipeline.interruption import Interruption
from smc_localization.pipeline.mapper import MapperSettings
from smc_localization.sim.offices import offices
from smc_localization.sim.scene import Scene
from smc_localization.sim.simulation import Simulation

_SEEDS = 3
# The size of the ring, the widths of the rooms, and the share of open doors.
_BUILDINGS = {
    "offices, 420 m": ((140.0, 70.0), (3.0, 7.0), 0.6),
    "identical closed doors, 280 m": ((100.0, 40.0), (4.0, 4.0), 0.0),
    "a door every 30 m, 420 m": ((150.0, 60.0), (20.0, 40.0), 0.3),
    "bare walls, 260 m": ((80.0, 50.0), (200.0, 200.0), 0.0),
}


def measure(seeds: int | None) -> Iterator[Figure]:
    """Report the worst seed. Each has its own rooms, start, noise and passers-by."""
    for name, layout in _BUILDINGS.items():
        for robot, change in (("", lambda scene: scene), (", poor robot", _poor)):
            runs = [
                _errors(change(offices(np.random.default_rng(seed), *layout)), seed)
                for seed in range(seeds or _SEEDS)
            ]
            error, gap = np.max(runs, axis=0)
            yield Figure(f"{name}{robot}, RMS error", error, "m")
            yield Figure(f"{name}{robot}, gap between laps", gap, "m", aim=Target(most=0.05))


def _poor(scene: Scene) -> Scene:
    """Return it with a coarse lidar at 5 Hz, odometry about three times as bad, and 25 people."""
    lidar = {"beams": 270, "angle_increment": math.radians(1.0), "period_ns": 200_000_000}
    biases = {"scale_error": 0.04, "turn_scale_error": 0.06, "steering_error": 0.03}
    noise = {"distance_noise": 0.04, "heading_noise": 0.03, "turn_noise": 0.05}
    scene = scene.with_changed("lidar", range_max=10.0, range_noise=0.02, **lidar)
    return replace(scene, passers_by=25, vehicle=replace(scene.vehicle, **biases, **noise))


def _errors(scene: Scene, seed: int) -> tuple[float, float]:
    """Return the aligned error, and the RMS error between the two visits of a place."""
    drive = SimulatedDrive(Simulation(scene, seed, start=37.0 * seed))
    job = MapperReplay("", MapperSettings(seed=seed), drive.topics())
    with tempfile.TemporaryDirectory() as out:
        results = job.run(drive.measurements(), Path(out), Interruption())
    results.compare_with(drive.truth())
    path = results.paths[SMOOTHED]
    ours, true = path.planar(), drive.truth().at(path.stamps).planar()
    along = np.append(0.0, np.hypot(*np.diff(true[:, :2], axis=0).T).cumsum())
    again = np.flatnonzero(along > scene.route.length + 1.0)
    first = np.searchsorted(along, along[again] - scene.route.length)
    gaps = planar.relative(ours[first], ours[again]) - planar.relative(true[first], true[again])
    return rms(results.errors[SMOOTHED].distances), rms(np.hypot(gaps[:, 0], gaps[:, 1]))
