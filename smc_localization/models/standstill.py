"""Wheels that turn while the view stands still: their motion is taken out of odometry.

A few pillars cannot outweigh odometry in any one match against a map. But when several things stay
at their ranges, bearing by bearing, while the wheels go on, the robot stands. Bare walls along the
way say nothing, and neither does whatever rides along.
"""

import math
from collections.abc import Sequence

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import apart, inner, kernel
from smc_localization.base.matrices import Mat
from smc_localization.geometry.planar import placed, pose_at
from smc_localization.geometry.rigid import between, compose
from smc_localization.geometry.transform import Transform
from smc_localization.models.scan import Scan
from smc_localization.models.scan_change import BEARINGS, bearing_of

_STRIDE = 0.12  # metres of odometry between two looks
_LOOKS = 2  # in a row; a driver may send one scan twice
_TOLERANCE, _TOLERANCE_BY_RANGE = 0.03, 0.003  # metres, and a share
_OWN, _APART = 1.5, 1.0  # metres: within which a thing may be the robot's, and between two things
_FEWEST = 3  # things; fewer may be people who keep pace
_STOPPED, _PIVOT = 1e-3, 0.2  # metres in a step, and more for each radian: the wheels do not drive
_RANGE, _X, _Y = range(3)  # of the nearest return at each bearing, from the lidar


class _Watch:
    """One lidar's view of some way back, and what has happened since."""

    def __init__(self) -> None:
        self.now, self.then, self.elsewhere = np.full((3, BEARINGS, 3), math.inf)
        self.looked_at: Transform | None = None  # odometry's pose
        self.stride = 0.0, 0.0, 0.0  # its motion between the last two looks
        self.looks = 0  # in a row that have found the same view
        self.pose: Transform | None = None  # the estimate when that view began
        self.let_through = 0.0  # metres of odometry since then

    def stands(self, step: tuple[Transform, Transform], scan: Scan) -> bool:
        """Take in a scan at the end of one of odometry's steps, and say if the wheels spin."""
        before, odometry = step
        start = self.looked_at or odometry
        if math.hypot(odometry.x - start.x, odometry.y - start.y) >= _STRIDE:
            stride = start.inverse() @ odometry
            self.stride, self.looked_at = (stride.x, stride.y, stride.yaw), odometry
        elif self.looked_at and self.looks < _LOOKS:
            return False
        hits, origin = np.ascontiguousarray(scan.hits, float), scan.origin
        lidar = float(origin[0]), float(origin[1])
        still, moved = _compare(hits, lidar, self.stride, self.now, self.then, self.elsewhere)
        if self.looks < _LOOKS:
            is_same = still - 2 * moved >= _FEWEST
        else:
            is_same = still > moved and _drives(before, odometry)
        if is_same:
            self.looks += 1
            return self.looks >= _LOOKS
        if moved > still + _FEWEST:
            self.then, self.elsewhere = self.elsewhere, self.then
        self.now, self.then = self.then, self.now
        if self.looks >= _LOOKS:  # a robot that is stuck still yaws and creeps
            self.looks = _LOOKS - 1
        else:
            self.looks, self.pose, self.let_through = 0, None, 0.0
        self.looked_at = odometry
        return False

    def way_back(self, pose: Transform, most: float) -> Transform:
        """Return the step that undoes as much of the spin as the estimate has followed."""
        gone, (x, y, _) = (self.pose or pose).inverse() @ pose, self.stride
        length = math.hypot(x, y)
        share = min(max((gone.x * x + gone.y * y) / length, 0.0), most) / length
        return Transform(-share * x, -share * y)


class Standstill:
    """Stands between odometry and an estimator."""

    def __init__(self) -> None:
        self._watches: dict[str, _Watch] = {}
        self._offset: Transform | None = None  # from odometry's frame to the one that is handed on
        self.spinning = False

    def without_spin(
        self, path: Sequence[Transform], scan: Scan, pose: Transform
    ) -> Sequence[Transform]:
        """Return odometry's path since the last update, or one that stays where the view stands.

        pose: the estimate at that update.
        """
        if scan.sensor not in self._watches:
            self._watches[scan.sensor] = _Watch()
        watch, first, last = self._watches[scan.sensor], path[0], path[-1]
        way = math.hypot(last.x - first.x, last.y - first.y)
        for each in self._watches.values():
            each.pose, each.let_through = each.pose or pose, each.let_through + way
        self.spinning = watch.stands((first, last), scan)
        if not self.spinning:
            return [self._offset @ pose for pose in path] if self._offset else path
        start = self._offset @ first if self._offset else first
        end = start @ watch.way_back(pose, watch.let_through - way)
        self._offset, watch.pose, watch.let_through = end @ last.inverse(), None, 0.0
        return [start, end]


def warm_up() -> None:
    """Load or compile the kernel."""
    Standstill().without_spin([Transform()], Scan(np.zeros((0, 2))), Transform())


def _drives(start: Transform, end: Transform) -> bool:
    turn = abs(math.remainder(end.yaw - start.yaw, math.tau))
    return math.hypot(end.x - start.x, end.y - start.y) > _STOPPED + _PIVOT * turn


@kernel
def _compare(
    hits: Floats,
    lidar: tuple[float, float],
    stride: tuple[float, float, float],
    now: Floats,
    then: Floats,
    elsewhere: Floats,
) -> tuple[int, int]:
    """Fill `now`. Count the things that stay despite a stride, and those that bear it out."""
    now.fill(math.inf)
    for beam in range(len(hits)):
        x, y = hits[beam, 0] - lidar[0], hits[beam, 1] - lidar[1]
        distance = math.sqrt(x * x + y * y)
        nearest = now[bearing_of(x, y) if distance < math.inf else 0]
        if distance < nearest[_RANGE]:
            nearest[_RANGE], nearest[_X], nearest[_Y] = distance, x, y
    mount = pose_at(lidar[0], lidar[1], 0.0)
    ahead = between(mount, compose(pose_at(stride[0], stride[1], stride[2]), mount))
    back, straight = between(ahead, pose_at(0.0, 0.0, 0.0)), pose_at(stride[0], stride[1], 0.0)
    still = moved = 0
    last_still = last_moved = math.inf, math.inf
    for bearing in range(BEARINGS):
        new, old = now[bearing], then[bearing]
        if _is_near(new[_RANGE], old[_RANGE]):
            x, y = new[_X], new[_Y]
            if new[_RANGE] < _OWN or _is_near(new[_RANGE], elsewhere[bearing, _RANGE]):
                continue
            # Odometry's turn may be wrong, or the corridor may bend with it.
            if _would_show(then, ahead, x, y) and _would_show(then, straight, x, y):
                still, last_still = still + _is_apart(last_still, x, y), (x, y)
            continue
        point, other, motion = (new, then, ahead) if new[_RANGE] < old[_RANGE] else (old, now, back)
        x, y = point[_X], point[_Y]
        if point[_RANGE] < math.inf and _has_come(other, motion, bearing, point):
            moved, last_moved = moved + _is_apart(last_moved, x, y), (x, y)
    return still, moved


@inner
def _tolerance(distance: float) -> float:
    return _TOLERANCE + _TOLERANCE_BY_RANGE * distance


@inner
def _is_near(first: float, second: float) -> bool:
    return abs(first - second) < _tolerance(min(first, second))


@inner
def _is_apart(last: tuple[float, float], x: float, y: float) -> bool:
    return (x - last[0]) ** 2 + (y - last[1]) ** 2 > _APART**2


@inner
def _is_before(view: Floats, bearing: int, distance: float) -> bool:
    """Say whether a range ends before all returns at and beside a bearing."""
    before, after = view[(bearing - 1) % BEARINGS], view[(bearing + 1) % BEARINGS]
    nearest = min(before[_RANGE], view[bearing, _RANGE], after[_RANGE])
    return bool(distance + _tolerance(distance) < nearest)


@apart
def _would_show(view: Floats, motion: Mat, x: float, y: float) -> bool:
    """Say whether a motion, or its reverse, takes a point to where beams have passed."""
    for way in (motion, between(motion, pose_at(0.0, 0.0, 0.0))):
        u, v = placed(way, x, y)
        bearing = bearing_of(u, v)
        is_seen = view[bearing, _RANGE] < math.inf
        if is_seen and _is_before(view, bearing, math.sqrt(u * u + v * v)):
            return True
    return False


@inner
def _has_come(view: Floats, motion: Mat, bearing: int, point: Floats) -> bool:
    """Say whether a point is missing in another view, but is there after a motion."""
    if not _is_before(view, bearing, point[_RANGE]):
        return False
    x, y = placed(motion, point[_X], point[_Y])
    middle, distance, found = bearing_of(x, y), math.sqrt(x * x + y * y), False
    for beside in range(middle - 1, middle + 2):
        found |= _is_near(distance, view[beside % BEARINGS, _RANGE])
    return found
