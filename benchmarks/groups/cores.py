"""FastSLAM and the bootstrap filter on two cores, and FastSLAM with ever more particles."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks import fields
from benchmarks import smc_models as models
from benchmarks.cores import large_run, small_run
from benchmarks.fields import Frame
from benchmarks.figure import Figure, Target
from benchmarks.harness import settings
from smc_localization import smc
from smc_localization.estimators.fastslam.filter import FastSlam

_SENSES = fields.Senses(reach=22.0, detection=0.9, clutter=0.5)
_PARTICLES = (100, 1000, 10_000)
_FRAMES, _STEPS = 60, 30


def measure(seeds: int | None) -> Iterator[Figure]:
    """Time whole updates, with about 13 observations each, and whole runs of the library."""
    route = fields.circle(50.0, laps=1.0)[:_FRAMES]
    frames = fields.drive(route, fields.scatter(route, 10.0, 20.0, seed=3), _SENSES, seed=3)
    yield from large_run("FastSLAM, 10,000 particles", partial(_mapping, frames, 10_000), 3)
    yield from small_run("FastSLAM, 100 particles", partial(_mapping, frames, 100))
    rounds = [[_seconds(_mapping(frames, n, 1)) for n in _PARTICLES] for _ in range(3)]
    each = np.min(rounds, axis=0) / _PARTICLES / len(frames)
    for count, seconds in zip(_PARTICLES, each, strict=True):
        yield Figure(f"FastSLAM, {count:,} particles: update time for each", 1e6 * seconds, "µs")
    name = "FastSLAM, the slowest of those against the quickest"
    yield Figure(name, each.max() / each.min(), "×", Target(most=2), Target(most=1.2))

    for kind, model in (("compiled", models.compiled(models.MIRROR)), ("numpy", models.MIRROR)):
        name = f"{kind} bootstrap"
        yield from large_run(f"{name}, 1,000,000 particles", partial(_filter, model, 10**6), 3)
        yield from small_run(f"{name}, 1,000 particles", partial(_filter, model, 1000))


def _seconds(run: Callable[[], object]) -> float:
    begun = time.process_time()
    run()
    return time.process_time() - begun


def _mapping(frames: list[Frame], particles: int, threads: int) -> Callable[[], object]:
    estimator = FastSlam(settings(particles=particles, threads=threads))

    def run() -> object:
        estimates = [estimator.update(*frame) for frame in frames]
        return [(each.pose, each.ess) for each in estimates]

    return run


def _filter(model: smc.Model, particles: int, threads: int) -> Callable[[], object]:
    tracker, ys = smc.ParticleFilter(model, particles, threads=threads), models.mirror_data(_STEPS)
    return lambda: [column.tobytes() for column in tracker.run(ys)]
