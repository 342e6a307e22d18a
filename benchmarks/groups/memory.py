"""The memory that 1,000 particles need for a map of 10,000 landmarks."""

import ctypes
import gc
from collections.abc import Iterator

from benchmarks.figure import Figure, Target
from benchmarks.harness import feed, fresh_processes, resident_bytes, settings
from benchmarks.long_drive import long_drive, mapped_count
from smc_localization.estimators.fastslam.filter import FastSlam, warm_up

_PARTICLES = 1000


def measure(seeds: int | None) -> Iterator[Figure]:
    """Make the drive in a process of its own."""
    with fresh_processes() as pool:
        growth, count = pool.submit(_drive).result()
    name = f"memory, {_PARTICLES:,} particles, {count:,} landmarks"
    yield Figure(name, growth / 1e6, "MB", Target(most=100))


def _drive() -> tuple[int, int]:
    warm_up(2)
    frames, _ = long_drive()
    # Freed memory that is still resident would be used again, and hide as much growth.
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    before = resident_bytes()
    estimator = FastSlam(settings(particles=_PARTICLES))
    feed(estimator, frames)
    return resident_bytes() - before, mapped_count(estimator)
