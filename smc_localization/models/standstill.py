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
_MOST_CREEP = 0.1  # metres within one view
_OWN, _APART = 1.5, 1.0  # metres: within which a thing may be the robot's, and between two things
_FEWEST = 3  # things; fewer may be people who keep pace
_STOPPED, _PIVOT = 1e-3, 0.2  # metres in a step, and more for each radian: the wheels do not drive
_RANGE, _X, _Y = range(3)  # of the nearest return at each bearing, from the lidar


class _Watch:
    """One lidar's view of some way back, and what has happened since."""

    def __init__(self) -> None:
        self._now, self._then, self._elsewhere = np.full((3, BEARINGS, 3), math.inf)
        self._looked_at: Transform | None = None  # odometry's pose
        self._stride = 0.0, 0.0, 0.0  # its motion between the last two looks
        self._looks = 0  # in a row that have found the same view
        self._crept = 0.0  # metres along the stride, within that view
        self._pose: Transform | None = None  # the last estimate that is taken as right
        self._let_through = self._way = 0.0  # metres of odometry: since then, and in this step
        self._owed = 0.0  # metres crept since then

    def note(self, pose: Transform, way: float) -> None:
        """Take the last estimate, and the metres that odometry has gone since."""
        self._pose, self._let_through = self._pose or pose, self._let_through + self._way
        self._way = way

    def stands(self, before: Transform, odometry: Transform, scan: Scan) -> bool:
        """Take a scan at the end of one of odometry's steps, and say whether the wheels spin."""
        start, has_stood = self._looked_at or odometry, self._looks >= _LOOKS
        if _way(start, odometry) >= _STRIDE:
            stride = start.inverse() @ odometry
            self._stride, self._looked_at = (stride.x, stride.y, stride.yaw), odometry
        elif self._looked_at and not has_stood:
            return False
        hits, (x, y) = np.ascontiguousarray(scan.hits, float), scan.origin
        views = self._now, self._then, self._elsewhere
        still, moved, crept = _compare(hits, (float(x), float(y)), self._stride, *views)
        self._owed, self._crept = self._owed + crept - self._crept, crept
        if still - moved >= _FEWEST - has_stood and (not has_stood or _drives(before, odometry)):
            self._looks += 1
            return self._looks >= _LOOKS
        if moved > still + _FEWEST:
            self._then, self._elsewhere = self._elsewhere, self._then
        self._now, self._then = self._then, self._now
        self._looked_at, self._crept = odometry, 0.0
        # A robot that is stuck still yaws and creeps, so its view changes now and then.
        self._looks = _LOOKS - 1 if has_stood else 0
        if not has_stood:
            self._settle()
        return False

    def true_step(self, pose: Transform) -> Transform:
        """Return what the robot has crept, less what the estimate has followed of the spin."""
        gone, (x, y, _) = (self._pose or pose).inverse() @ pose, self._stride
        length = math.hypot(x, y)
        followed = min(max((gone.x * x + gone.y * y) / length, 0.0), self._let_through)
        share = (self._owed - followed) / length
        self._settle()
        return Transform(share * x, share * y)

    def _settle(self) -> None:
        """Take the estimate after this scan as right."""
        self._pose, self._let_through, self._way, self._owed = None, 0.0, 0.0, 0.0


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
        for each in self._watches.values():
            each.note(pose, _way(first, last))
        self.spinning = watch.stands(first, last, scan)
        if not self.spinning:
            return [self._offset @ pose for pose in path] if self._offset else path
        start = self._offset @ first if self._offset else first
        end = start @ watch.true_step(pose)
        self._offset = end @ last.inverse()
        return [start, end]


def warm_up() -> None:
    """Load or compile the kernel."""
    Standstill().without_spin([Transform()], Scan(np.zeros((0, 2))), Transform())


def _drives(start: Transform, end: Transform) -> bool:
    turn = abs(math.remainder(end.yaw - start.yaw, math.tau))
    return _way(start, end) > _STOPPED + _PIVOT * turn


def _way(start: Transform, end: Transform) -> float:
    return math.hypot(end.x - start.x, end.y - start.y)


@kernel
def _compare(
    hits: Floats,
    lidar: tuple[float, float],
    stride: tuple[float, float, float],
    now: Floats,
    then: Floats,
    elsewhere: Floats,
) -> tuple[int, int, float]:
    """Fill `now`. Count the things that stay despite a stride, and those that bear it out.

    Also return how far the lidar has crept along the stride, by the things ahead and behind.
    """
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
    nearer, weights, length = 0.0, 1e-9, math.hypot(stride[0], stride[1])
    for bearing in range(BEARINGS):
        new, old = now[bearing], then[bearing]
        x, y, distance, change = new[_X], new[_Y], new[_RANGE], old[_RANGE] - new[_RANGE]
        is_own = distance < _OWN or _is_near(distance, elsewhere[bearing, _RANGE])
        # Odometry's turn may be wrong, or the corridor may bend with it: both must show.
        is_telling = abs(change) < _MOST_CREEP and not is_own and _would_show(then, ahead, x, y)
        if is_telling and _would_show(then, straight, x, y):
            cos = (x * stride[0] + y * stride[1]) / (length * distance)
            nearer, weights = nearer + change * cos**3, weights + cos**4
            if _is_near(distance, old[_RANGE]):
                still, last_still = still + _is_apart(last_still, x, y), (x, y)
        point, other, motion = (new, then, ahead) if change > 0.0 else (old, now, back)
        x, y = point[_X], point[_Y]
        if _has_come(other, motion, bearing, point):
            moved, last_moved = moved + _is_apart(last_moved, x, y), (x, y)
    return still, moved, nearer / weights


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
