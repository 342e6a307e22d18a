"""Wheels that turn while the view stands still: their motion is taken out of odometry.

A few pillars cannot outweigh odometry in any one match against a map. But when several things stay
at their ranges, bearing by bearing, while the wheels go on, the robot stands. Bare walls along the
way say nothing, and neither does whatever rides along.
"""

import math
from collections.abc import Sequence

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import Mat
from smc_localization.geometry.planar import placed, pose_at
from smc_localization.geometry.rigid import between, compose
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.scan import Scan
from smc_localization.models.scan_change import BEARINGS, bearing_of

_STRIDE = 0.12  # metres of odometry between two looks
_LOOKS = 2  # in a row; a driver may send one scan twice
_TOLERANCE, _TOLERANCE_BY_RANGE = 0.03, 0.003  # metres, and a share
_MOST_CREEP = 0.1  # metres within one view
_OWN, _APART = 1.5, 1.0  # metres: within which a thing may be the robot's, and between two things
_FEWEST = 3  # things; fewer may be people who keep pace
_STOPPED, _PIVOT = 1e-3, 0.2  # metres in a step, and more for each radian: the wheels do not drive
_RANGE, _X, _Y = range(3)  # the rows of a view: the nearest return at each bearing, from the lidar
# Positive floats sort as their bits do, so the lowest of those can carry a beam's number.
_BEAM_BITS, _NOTHING = 2**24 - 1, int(np.float64(math.inf).view(np.int64))
_NO_HIT = _NOTHING, 0  # its key and bearing

_Point = tuple[float, float]
_Stride = tuple[float, float, float]  # x, y and yaw


class _Tally:
    """What all lidars have seen of odometry."""

    def __init__(self) -> None:
        self.updates = 0
        self.way = self.way_before = 0.0  # metres: up to the last update, and to the one before


class _Watch:
    """One lidar's view of some way back, and what has happened since."""

    def __init__(self, tally: _Tally) -> None:
        self._now, self._then, self._elsewhere = np.full((3, 3, BEARINGS), math.inf)
        self._scratch = np.zeros((3, BEARINGS), np.int64)
        self._looked_at: Transform | None = None  # odometry's pose
        self._stride = 0.0, 0.0, 0.0  # its motion between the last two looks
        self.looks = 0  # in a row that have found the same view
        self._crept = 0.0  # metres along the stride, within that view
        self._tally = tally
        self._settle()

    def _settle(self) -> None:
        """Take the estimate after this scan as right."""
        self._pose: Transform | None = None  # that estimate, once it is known
        self._update, self._way = self._tally.updates, self._tally.way  # as they are then
        self._owed = 0.0  # metres crept since then

    def note(self, poses: Sequence[Transform]) -> None:
        """Take the estimates up to the last update."""
        self._pose = self._pose or poses[self._update - self._tally.updates - 1]

    def stands(self, before: Transform, odometry: Transform, scan: Scan) -> bool:
        """Take a scan at the end of one of odometry's steps, and say whether the wheels spin."""
        looked_at, has_stood = self._looked_at, self.looks >= _LOOKS
        if looked_at and _way(looked_at, odometry) >= _STRIDE:
            stride = looked_at.step_to(odometry)
            self._stride, self._looked_at = (stride.x, stride.y, stride.yaw), odometry
        elif looked_at and not has_stood:
            return False
        hits, lidar = scan.hits.ravel(), scan.origin
        now, then, elsewhere = self._now, self._then, self._elsewhere
        still, moved = _compare(hits, self._scratch, lidar, self._stride, now, then, elsewhere)
        is_still = still - moved >= _FEWEST - has_stood
        if is_still or has_stood:
            crept = _creep(lidar, self._stride, now, then, elsewhere)
            self._owed, self._crept = self._owed + crept - self._crept, crept
        if is_still and (not has_stood or _drives(before, odometry)):
            self.looks += 1
            return self.looks >= _LOOKS
        if moved > still + _FEWEST:
            self._then, self._elsewhere = self._elsewhere, self._then
        self._now, self._then = self._then, self._now
        self._looked_at, self._crept = odometry, 0.0
        # A robot that is stuck still yaws and creeps, so its view changes now and then.
        self.looks = _LOOKS - 1 if has_stood else 0
        if not has_stood:
            self._settle()
        return False

    def true_step(self, pose: Transform) -> Transform:
        """Return what the robot has crept, less what the estimate has followed of the spin."""
        gone, (x, y, _) = (self._pose or pose).step_to(pose), self._stride
        length = math.hypot(x, y)
        let_through = self._tally.way_before - self._way
        followed = min(max((gone.x * x + gone.y * y) / length, 0.0), let_through)
        share = (self._owed - followed) / length
        self._settle()
        return Transform(share * x, share * y)


class Standstill:
    """Stands between odometry and an estimator."""

    def __init__(self) -> None:
        self._watches: dict[str, _Watch] = {}
        self._tally = _Tally()
        self._offset: Transform | None = None  # from odometry's frame to the one that is handed on
        self._pose = IDENTITY  # the last estimate
        self.spinning = False
        self.is_wary = False  # the next scan may show a spin, so it must wait for `note`

    def note(self, poses: Sequence[Transform]) -> None:
        """Take the estimate of each scan since the last call."""
        self._pose = poses[-1]
        for watch in self._watches.values():
            watch.note(poses)

    def without_spin(self, path: Sequence[Transform], scan: Scan) -> Sequence[Transform]:
        """Return odometry's path since the last update, or one that stays where the view stands."""
        if not (watch := self._watches.get(scan.sensor)):
            watch = self._watches[scan.sensor] = _Watch(self._tally)
        first, last, tally = path[0], path[-1], self._tally
        tally.way_before, tally.way = tally.way, tally.way + _way(first, last)
        tally.updates += 1
        self.spinning = watch.stands(first, last, scan)
        if watch.looks or self.is_wary:
            self.is_wary = any(each.looks for each in self._watches.values())
        if not self.spinning:
            return [self._offset @ pose for pose in path] if self._offset else path
        start = self._offset @ first if self._offset else first
        end = start @ watch.true_step(self._pose)
        self._offset = end @ last.inverse()
        return [start, end]


def warm_up() -> None:
    """Load or compile the kernels."""
    Standstill().without_spin([Transform()], Scan(np.zeros((0, 2))))
    _creep((0.0, 0.0), (1.0, 0.0, 0.0), *np.ones((3, 3, BEARINGS)))


def _drives(start: Transform, end: Transform) -> bool:
    turn = abs(math.remainder(end.yaw - start.yaw, math.tau))
    return _way(start, end) > _STOPPED + _PIVOT * turn


def _way(start: Transform, end: Transform) -> float:
    return math.hypot(end.x - start.x, end.y - start.y)


@kernel
def _compare(
    hits: Floats,
    scratch: Ints,
    lidar: _Point,
    stride: _Stride,
    now: Floats,
    then: Floats,
    elsewhere: Floats,
) -> tuple[int, int]:
    """Fill `now`. Count the things that stay despite a stride, and those that bear it out.

    hits: x and y by turns. The second count stops once it is more than `_FEWEST` ahead.
    """
    _look(hits, lidar, scratch, now)
    ahead, back = _there_and_back(lidar, stride)
    still = moved = 0
    last_still = last_moved = math.inf, math.inf
    for bearing in range(BEARINGS):
        is_kept = _is_near(now[_RANGE, bearing], then[_RANGE, bearing])
        if is_kept and _is_telling(now, bearing, then, elsewhere, (ahead, back), stride):
            x, y = now[_X, bearing], now[_Y, bearing]
            still, last_still = still + _is_apart(last_still, x, y), (x, y)
    for bearing in range(BEARINGS):
        new, old = now[_RANGE, bearing], then[_RANGE, bearing]
        if _is_near(new, old):
            continue
        view, other, motion = (now, then, ahead) if new < old else (then, now, back)
        x, y = view[_X, bearing], view[_Y, bearing]
        if _is_before(other, bearing, min(new, old)) and _is_there(other, *placed(motion, x, y)):
            moved, last_moved = moved + _is_apart(last_moved, x, y), (x, y)
            if moved > still + _FEWEST:
                break
    return still, moved


@kernel
def _creep(lidar: _Point, stride: _Stride, now: Floats, then: Floats, elsewhere: Floats) -> float:
    """Return how far the lidar has crept along the stride, by the things ahead and behind."""
    motions = _there_and_back(lidar, stride)
    nearer, weights, length = 0.0, 1e-9, math.hypot(stride[0], stride[1])
    for bearing in range(BEARINGS):
        if _is_telling(now, bearing, then, elsewhere, motions, stride):
            distance, x, y = now[_RANGE, bearing], now[_X, bearing], now[_Y, bearing]
            cos = (x * stride[0] + y * stride[1]) / (length * distance)
            nearer += (then[_RANGE, bearing] - distance) * cos**3
            weights += cos**4
    return nearer / weights


@inner
def _look(hits: Floats, lidar: _Point, scratch: Ints, view: Floats) -> None:
    """Fill in a view. Which return is nearest is down to noise, so no branch depends on it."""
    nearest, keys, bearings = scratch[0], scratch[1], scratch[2]
    for place in range(BEARINGS):
        nearest[place] = _NOTHING
    for first in range(0, len(hits) // 2, len(keys)):
        block = hits[2 * first : 2 * (first + len(keys))]
        for k in range(len(block) // 2):  # on vectors
            x, y = block[2 * k] - lidar[0], block[2 * k + 1] - lidar[1]
            key = np.float64(x * x + y * y).view(np.int64) & ~_BEAM_BITS | first + k
            keys[k], bearings[k] = (key, bearing_of(x, y)) if x * x + y * y < math.inf else _NO_HIT
        for k in range(len(block) // 2):
            at = np.uint64(bearings[k])
            nearest[at] = min(nearest[at], keys[k])
    ranges, xs, ys = view[_RANGE], view[_X], view[_Y]
    for place in range(BEARINGS):
        xs[place] = ys[place] = math.inf
        if nearest[place] < _NOTHING:
            at = 2 * (nearest[place] & _BEAM_BITS)
            xs[place], ys[place] = hits[at] - lidar[0], hits[at + 1] - lidar[1]
    for place in range(BEARINGS):
        ranges[place] = math.sqrt(xs[place] ** 2 + ys[place] ** 2)


@inner
def _there_and_back(lidar: _Point, stride: _Stride) -> tuple[Mat, Mat]:
    """Return the lidar's own motion in a stride of the base, and its reverse."""
    mount = pose_at(lidar[0], lidar[1], 0.0)
    ahead = between(mount, compose(pose_at(stride[0], stride[1], stride[2]), mount))
    return ahead, between(ahead, pose_at(0.0, 0.0, 0.0))


@inner
def _is_telling(
    now: Floats,
    bearing: int,
    then: Floats,
    elsewhere: Floats,
    motions: tuple[Mat, Mat],
    stride: _Stride,
) -> bool:
    """Say whether a return is about where it was, is not the robot's, and would show a stride."""
    distance, x, y = now[_RANGE, bearing], now[_X, bearing], now[_Y, bearing]
    is_own = distance < _OWN or _is_near(distance, elsewhere[_RANGE, bearing])
    if is_own or not abs(then[_RANGE, bearing] - distance) < _MOST_CREEP:
        return False
    # Odometry's turn may be wrong, or the corridor may bend with it: both must show.
    return (
        _would_show(then, x + stride[0], y + stride[1])
        | _would_show(then, x - stride[0], y - stride[1])
    ) and (
        _would_show(then, *placed(motions[0], x, y)) | _would_show(then, *placed(motions[1], x, y))
    )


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
    ranges = view[_RANGE]
    before, after = ranges[(bearing - 1) % BEARINGS], ranges[(bearing + 1) % BEARINGS]
    return bool(distance + _tolerance(distance) < min(before, ranges[bearing], after))


@inner
def _would_show(view: Floats, x: float, y: float) -> bool:
    """Say whether a point lies where beams have passed."""
    bearing = bearing_of(x, y)
    return (view[_RANGE, bearing] < math.inf) & _is_before(view, bearing, math.sqrt(x * x + y * y))


@inner
def _is_there(view: Floats, x: float, y: float) -> bool:
    """Say whether a view has a return at about a point."""
    middle, distance, found = bearing_of(x, y), math.sqrt(x * x + y * y), False
    for beside in range(middle - 1, middle + 2):
        found |= _is_near(distance, view[_RANGE, beside % BEARINGS])
    return found
