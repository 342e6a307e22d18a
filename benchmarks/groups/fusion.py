"""Radar with vision against each alone, while mapping the simulated town."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.figure import Figure, Target
from benchmarks.harness import fresh_processes
from benchmarks.simulated import Run, rms
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

_SEEDS = 9
_MIXES = ("radar", "camera", "radar, camera", "radar, boxes", "lidar, radar, camera, boxes")


def measure(seeds: int | None) -> Iterator[Figure]:
    """Give each mix the same drives, and take the median of the aligned online errors."""
    seeds = range(seeds or _SEEDS)
    with fresh_processes() as pool:
        runs = {mix: pool.map(partial(_error, mix), seeds) for mix in _MIXES}
        errors = {mix: float(np.median(list(each))) for mix, each in runs.items()}
    for mix, error in errors.items():
        yield Figure(f"town with {mix}", error, "m")
    ratio = errors["radar, camera"] / min(errors["radar"], errors["camera"])
    yield Figure("radar and camera, against the better alone", ratio, "×", Target(most=0.99))


def _error(mix: str, seed: int) -> float:
    scene = scene_named("town", seed).with_sensors(mix)
    return rms(Run(Simulation(scene, seed), seed).drive().aligned_errors())
