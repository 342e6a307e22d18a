"""One radar round a simulated kilometre, with half its returns clutter; then a second drive."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.figure import Figure, Target
from benchmarks.harness import fresh_processes
from benchmarks.simulated import Run, rms
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

_SEEDS = 5
_SECOND_SEEDS = 1000  # added to the first drive's


def measure(seeds: int | None) -> Iterator[Figure]:
    """Take the median of each error over the seeds, each with a layout of its own."""
    seeds = range(seeds or _SEEDS)
    with fresh_processes() as pool, TemporaryDirectory() as folder:
        mapped = pool.map(partial(_map_and_return, Path(folder)), seeds)
        reckoned = pool.map(_without_landmarks, seeds)
        error, landmarks, placed, unplaced = np.median(list(mapped), axis=0)
        doppler, odometry = np.median(list(reckoned), axis=0)
    yield Figure("radar loop, online", error, "m", Target(most=0.5))
    yield Figure("radar loop, Doppler without landmarks", doppler, "m")
    yield Figure("radar loop, odometry", odometry, "m")
    yield Figure("radar loop, against Doppler alone", error / doppler, "×", Target(most=0.5))
    yield Figure("radar loop, landmarks mapped for each that is there", landmarks, "×")
    yield Figure("second drive, in the map as the first places it", placed, "m", Target(most=0.3))
    yield Figure("second drive, with nothing aligned", unplaced, "m", Target(most=0.3))


def _map_and_return(folder: Path, seed: int) -> tuple[float, ...]:
    """The second drive has other noise, biases and traffic, and starts blind anywhere."""
    scene, path = scene_named("ring_road", seed), folder / f"{seed}.json"
    first = Run(Simulation(scene, seed), seed)
    track = first.drive()
    placed = first.save_map(path, track)
    start = np.random.default_rng(seed).uniform(0.0, scene.route.length)
    simulation = Simulation(scene, _SECOND_SEEDS + seed, start=start)
    second = Run(simulation, seed, landmarks=str(path), mapping=False).drive()
    there = len(scene.landmarks) + len(scene.world.segments)  # a parked car has four corners
    return (
        rms(track.aligned_errors()),
        len(first.pipeline.estimator.landmarks().ids) / there,
        second.rms_once_found(placed),
        second.rms_once_found(),
    )


def _without_landmarks(seed: int) -> tuple[float, float]:
    """Return the error of the same filter when it is given only the velocities, and odometry's."""
    run = Run(Simulation(scene_named("ring_road", seed), seed), seed)
    update = run.pipeline.estimator.update
    run.pipeline.estimator.update = lambda stamp, path, sighting: update(
        stamp, path, sighting._replace(observations=sighting.observations[:0])
    )
    track = run.drive()
    return rms(track.aligned_errors()), rms(
        track._replace(positions=track.odometry).aligned_errors()
    )
