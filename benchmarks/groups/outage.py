"""Mapping the simulated town while one sensor is silent for 20 s."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.figure import Figure, Target
from benchmarks.harness import fresh_processes
from benchmarks.simulated import Run
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

_SEEDS = 5
_ALL, _TWO = "lidar, radar, camera, boxes", "radar, camera"
_SILENCE, _AFTER = 20.0, 10.0  # seconds; the drive goes on for a while after it
_FARTHEST = 1.0  # metres; further off, the pose counts as lost whatever the status says


def measure(seeds: int | None) -> Iterator[Figure]:
    """Silence each of all four sensors, and each of only two, on ground that is new."""
    seeds = range(seeds or _SEEDS)
    with fresh_processes() as pool:
        runs = {
            (mix, silent): pool.map(partial(_drive, mix, silent), seeds)
            for mix in (_ALL, _TWO)
            for silent in mix.split(", ")
        }
        for (mix, silent), each in runs.items():
            errors, untracked = np.transpose(list(each))
            name = f"{silent} silent, of {'all four' if mix == _ALL else 'radar and camera'}"
            yield Figure(f"{name}, largest error", errors.max(), "m", Target(most=_FARTHEST))
            yield Figure(f"{name}, not tracking", 100 * untracked.mean(), "%", Target(most=0))


def _drive(mix: str, silent: str, seed: int) -> tuple[float, float]:
    simulation = Simulation(scene_named("town", seed).with_sensors(mix), seed)
    begin = np.random.default_rng(seed).uniform(10.0, 25.0)
    simulation.silence(silent, begin, _SILENCE)
    track = Run(simulation, seed).drive(begin + _SILENCE + _AFTER)
    assert np.diff(track.seconds[track.updated]).max() < 1.0, "the updates stopped"
    return track.aligned_errors().max(), np.mean(~track.tracking)
