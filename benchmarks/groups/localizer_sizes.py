"""The localizer on two cores, and with ever more particles, beams and cells."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.cores import large_run, small_run
from benchmarks.figure import Cost, Figure, Row, Target
from benchmarks.harness import quickest, seconds
from benchmarks.lidar_logs import started
from benchmarks.room import FRAMES, first_search, rooms, tracking
from smc_localization.maps.grid import OccupancyGrid

_PARTICLES = (1000, 10_000, 100_000, 1_000_000)
_WORK = 8_000_000  # particles times updates, of one timing


def measure(seeds: int | None) -> Iterator[Row]:
    """Time whole updates on a circle in a room with 40 crates."""
    yield from large_run("localizer, 200,000 particles", partial(_tracking, 200_000), 3)
    yield from small_run("localizer, 1,000 particles", partial(_tracking, 1000), 5)
    each = np.array([_update(count) / count for count in _PARTICLES])
    for count, own in zip(_PARTICLES, each, strict=True):
        yield Figure(f"localizer, {count:,} particles: update time for each", 1e9 * own, "ns")
    name = "localizer, the slowest of those against the quickest"
    yield Figure(name, each.max() / each.min(), "×", Target(most=2), Target(most=1.2))
    yield Cost("localizer's update, 40 beams", [_update(2000, beams=n) for n in (40, 400)])

    grids = rooms(1), rooms(10)
    blind = quickest(*(partial(_start, each) for each in grids), repeats=3)
    yield Cost(f"localizer's field and first search, {grids[0].cells.size:,} cells", blind)


def _updates(particles: int) -> int:
    return min(_WORK // particles, FRAMES)


def _tracking(particles: int, threads: int, **values: int) -> Callable[[], object]:
    return tracking(_updates(particles), particles=particles, threads=threads, **values)


def _update(particles: int, **values: int) -> float:
    """Return the seconds of one update on one thread."""
    runs = (_tracking(particles, 1, **values) for _ in range(3))
    return min(seconds(run, time.process_time) for run in runs) / _updates(particles)


def _start(grid: OccupancyGrid) -> None:
    first_search(started(grid, None))
