"""The localizer on two cores, and with ever more particles, beams and cells."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import numpy as np

from benchmarks.cores import large_run, small_run
from benchmarks.figure import Cost, Figure, Row, Target
from benchmarks.harness import quickest, seconds
from benchmarks.lidar_logs import Frame, follow, started
from smc_localization.estimators.localizer.filter import Localizer
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.models.scan import Scan
from smc_localization.sim.floor_plan import floor_plan
from smc_localization.sim.world import Rays, World, box

_PARTICLES = (1000, 10_000, 100_000, 1_000_000)
_WORK = 8_000_000  # particles times updates, of one timing
_RUN_UP, _FRAMES = 12, 1500  # in the first, it searches the map and finds itself
_ANGLES = np.linspace(-np.pi, np.pi, 1440, endpoint=False)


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

    grid, frames = _room()
    grids = [replace(grid, cells=np.tile(grid.cells, (n, 2))) for n in (1, 10)]
    blind = quickest(*(partial(_start, each, frames) for each in grids), repeats=3)
    yield Cost(f"localizer's field and first search, {grids[0].cells.size:,} cells", blind)


@cache
def _room() -> tuple[OccupancyGrid, list[Frame]]:
    random = np.random.default_rng(11)
    crates = random.uniform((-14, -12, 0.4, 0.4, 0), (14, 16, 1.5, 1.5, 3), (80, 5))
    crates = crates[abs(np.hypot(crates[:, 0], crates[:, 1] - 4.0) - 4.0) > 1.5][:40]
    sides = [side for each in [(0, 2, 30, 30, 0.1), *crates] for side in box(*each, 1.0)]
    world, pose, odometry, frames = World(np.zeros((0, 4)), np.array(sides)), IDENTITY, IDENTITY, []
    for k in range(_RUN_UP + _FRAMES):
        rays = Rays(*np.outer(pose[:2], np.ones(len(_ANGLES))), _ANGLES + pose.yaw, 25.0)
        ranges = world.cast(rays, np.zeros((0, 4)))[0] + random.normal(0, 0.01, len(_ANGLES))
        ends = ranges[seen := np.isfinite(ranges)] * np.exp(1j * _ANGLES[seen])
        frames.append(Frame(k * 10**8, odometry, Scan(np.column_stack([ends.real, ends.imag]))))
        pose @= Transform.planar(0.08, 0.0, 0.02)
        odometry @= Transform.planar(0.082, 0.0, 0.021)
    return floor_plan(world), frames


def _updates(particles: int) -> int:
    return min(_WORK // particles, _FRAMES)


def _tracking(particles: int, threads: int, **values: int) -> Callable[[], object]:
    grid, frames = _room()
    localizer = started(grid, None, particles=particles, threads=threads, **values)
    assert follow(localizer, frames[:_RUN_UP]).tracking[-1]
    return partial(_drive, localizer, frames[_RUN_UP - 1 : _RUN_UP + _updates(particles)])


def _drive(localizer: Localizer, frames: list[Frame]) -> list[Transform]:
    return [
        localizer.update(stamp, [before.odometry, odometry], scan).pose
        for before, (stamp, odometry, scan) in pairwise(frames)
    ]


def _update(particles: int, **values: int) -> float:
    """Return the seconds of one update on one thread."""
    runs = (_tracking(particles, 1, **values) for _ in range(3))
    return min(seconds(run, time.process_time) for run in runs) / _updates(particles)


def _start(grid: OccupancyGrid, frames: list[Frame]) -> None:
    localizer = started(grid, None)
    while localizer.update(0, [IDENTITY], frames[0].scan).reason == "looking for the pose":
        pass
