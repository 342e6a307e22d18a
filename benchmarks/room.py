"""A circle in a room with 40 crates, on which the localizer is timed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import numpy as np

from benchmarks.lidar_logs import Frame, follow, started
from smc_localization.estimators.localizer.filter import Localizer
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.models.scan import Scan
from smc_localization.sim.floor_plan import floor_plan
from smc_localization.sim.world import Rays, World, box

_RUN_UP, FRAMES = 12, 1500  # in the first, it searches the map and finds itself
_ANGLES = np.linspace(-np.pi, np.pi, 1440, endpoint=False)


@cache
def room() -> tuple[OccupancyGrid, list[Frame]]:
    """Return the map and the drive."""
    random = np.random.default_rng(11)
    crates = random.uniform((-14, -12, 0.4, 0.4, 0), (14, 16, 1.5, 1.5, 3), (80, 5))
    crates = crates[abs(np.hypot(crates[:, 0], crates[:, 1] - 4.0) - 4.0) > 1.5][:40]
    sides = [side for each in [(0, 2, 30, 30, 0.1), *crates] for side in box(*each, 1.0)]
    world, pose, odometry, frames = World(np.zeros((0, 4)), np.array(sides)), IDENTITY, IDENTITY, []
    for k in range(_RUN_UP + FRAMES):
        rays = Rays(*np.outer(pose[:2], np.ones(len(_ANGLES))), _ANGLES + pose.yaw, 25.0)
        ranges = world.cast(rays, np.zeros((0, 4)))[0] + random.normal(0, 0.01, len(_ANGLES))
        ends = ranges[seen := np.isfinite(ranges)] * np.exp(1j * _ANGLES[seen])
        frames.append(Frame(k * 10**8, odometry, Scan(np.column_stack([ends.real, ends.imag]))))
        pose @= Transform.planar(0.08, 0.0, 0.02)
        odometry @= Transform.planar(0.082, 0.0, 0.021)
    return floor_plan(world), frames


def tracking(updates: int, **values: object) -> Callable[[], object]:
    """Return a job of some updates, for a localizer that has found itself."""
    grid, frames = room()
    localizer = started(grid, None, **values)
    assert follow(localizer, frames[:_RUN_UP]).tracking[-1]
    return partial(_drive, localizer, frames[_RUN_UP - 1 : _RUN_UP + updates])


def _drive(localizer: Localizer, frames: list[Frame]) -> list[Transform]:
    return [
        localizer.update(stamp, [before.odometry, odometry], scan).pose
        for before, (stamp, odometry, scan) in pairwise(frames)
    ]


def rooms(pairs: int) -> OccupancyGrid:
    """Return a map of some pairs of such rooms."""
    grid = room()[0]
    return replace(grid, cells=np.tile(grid.cells, (pairs, 2)))


def first_search(localizer: Localizer) -> None:
    """Search the whole map with one scan."""
    localizer.forget_pose()
    while localizer.update(0, [IDENTITY], room()[1][0].scan).reason == "looking for the pose":
        pass
