"""Telling a reset or jump of odometry from motion, and bridging it."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from smc_localization.geometry.buffer import HISTORY, SECOND
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.pipeline.messages import Message

_MEMORY = 2.0  # seconds in which a step's evidence fades to a third
MOST_STEPS = 400
_MARGIN = 2.0  # times what recent motion explains
_COAST = 0.25  # seconds for which the last velocity is trusted across a jump
_AT_ORIGIN = 0.01  # metres
_LEVEL = math.cos(0.1)  # a jump that tilts less than this leaves gravity where it was
# Out and back is a glitch. Anything that goes on is how this odometry moves.
_MOST_JUMPS, _WITHIN = 2, 3 * SECOND
_TAKING_TURNS = SECOND // 2  # the longest pause of either of two publishers


class Twist(NamedTuple):
    """A velocity along the base's own axes."""

    linear: tuple[float, float, float]
    angular: tuple[float, float, float]


def stated_twist(twist: Message | None) -> Twist | None:
    """Return a geometry_msgs/Twist, unless it is left at zero or is not a number."""
    if twist is None:
        return None
    linear, angular = ((part.x, part.y, part.z) for part in (twist.linear, twist.angular))
    return Twist(linear, angular) if 0.0 < math.hypot(*linear, *angular) < math.inf else None


def twist_between(before: Transform, after: Transform, seconds: float) -> Twist:
    """Return the mean velocity over a short step, along the axes at its end; zero in no time."""
    x, y, z, qx, qy, qz, qw = after.inverse() @ before
    rate = -1.0 / seconds if seconds else 0.0
    sine = math.hypot(qx, qy, qz)
    turn = rate * math.copysign(2 * math.atan2(sine, abs(qw)), qw) / sine if sine else 0.0
    return Twist((rate * x, rate * y, rate * z), (turn * qx, turn * qy, turn * qz))


class _Reach(NamedTuple):
    """How far one step can go, in metres or in radians, judging by the steps before it."""

    floor: float
    acceleration: float
    unknown_rate: float  # for the very first step

    def allows(self, step: float, seconds: float, usual: Iterable[float]) -> bool:
        excess = step - self.floor - self.acceleration * seconds**2 / 2
        return excess <= 0.0 or any(excess <= _MARGIN * size for size in usual)


_REACHES = _Reach(0.25, 10.0, 30.0), _Reach(0.3, 20.0, 5.0)
# Shorter than this in position and quaternion together, a step is within both floors.
SMALL = min(_REACHES[0].floor, 2 * math.sin(_REACHES[1].floor / 4))

_Sample = tuple[int, Transform]


class Jump(NamedTuple):
    """Two samples that no motion joins."""

    before: int
    after: int
    seams: tuple[Transform, Transform]  # what makes the poses continuous, up to it and from it on


class Bridge:
    """Follows the samples of one source, and keeps the recent jumps among them."""

    def __init__(self, dimension: int) -> None:
        self.jumps: deque[Jump] = deque()
        self.count = 0
        self._dimension = dimension
        self.restart()

    def restart(self) -> None:
        """Take the next sample as the first."""
        self.jumps.clear()
        self._last: _Sample | None = None
        self._doubted: _Sample | None = None
        # When what may be a second publisher last spoke, and what takes our poses to its own.
        self.twin: _Sample | None = None
        self._left: _Sample | None = None  # the sample before the last large step
        self._returns: deque[int] = deque(maxlen=_MOST_JUMPS + 1)  # leaps back to where it was
        self._steps: deque[tuple[_Sample, _Sample]] = deque(maxlen=MOST_STEPS)  # but the jumps

    @property
    def is_restless(self) -> bool:
        """Whether it keeps leaping there and back, as when two nodes publish it."""
        if self._last is None or len(self._returns) <= _MOST_JUMPS:
            return False
        return self._last[0] - self._returns[0] < _WITHIN

    def doubt(self) -> None:
        """Take the next step for motion: the last stamp was too late, so its time is unknown."""
        self._doubted = self._last

    def add(self, stamp: int, pose: Transform, twist: Message | None = None) -> bool:
        """Take the next sample, with a geometry_msgs/Twist if it has one; say whether it jumped."""
        last = self._last
        self._last = sample = stamp, pose
        if last is None:
            return False
        if math.dist(last[1], pose) > SMALL:
            left, self._left, jumps = self._left, last, self.jumps
            is_due = len(jumps) < _MOST_JUMPS or jumps[-_MOST_JUMPS].after < stamp - _WITHIN
            if left and stamp - left[0] < _TAKING_TURNS and _leaps_back(left[1], last[1], pose):
                self._returns.append(stamp)
                self.twin, self._left = (last[0], last[1] @ pose.inverse()), None
                is_due = bool(jumps) and jumps[-1].before == left[0]  # back as it was out
            if is_due and last is not self._doubted and not self._is_motion(last, sample, twist):
                self._bridge(*last, *sample)
                return True
        self._steps.append((last, sample))
        return False

    def add_small_steps(self, stamps: list[int], poses: list[Transform]) -> None:
        """Take further samples, each within `SMALL` of the one before."""
        assert self._last
        kept = slice(-MOST_STEPS - 1, None)
        samples = [self._last, *zip(stamps[kept], poses[kept], strict=True)]
        self._steps += pairwise(samples)
        self._last = samples[-1]

    def is_twins(self, stamp: int, pose: Transform) -> bool:
        """Say whether a sample is the twin's, while the one that is followed also goes on."""
        assert self.twin
        assert self._last
        if stamp - min(self.twin[0], self._last[0]) > _TAKING_TURNS:
            self.twin = None
        elif _leaps_back(self.twin[1] @ self._last[1], self._last[1], pose):
            self.twin = stamp, pose @ self._last[1].inverse()
            self._returns.append(stamp)
            return True
        return False

    def _is_motion(self, start: _Sample, end: _Sample, twist: Message | None) -> bool:
        for part, reach in enumerate(_REACHES):
            size, seconds = self._size(part, start, end)
            # A pause long enough to drive anywhere in, that ends at the very origin, is a restart.
            if part == 0 and math.hypot(*end[1][:3]) < _AT_ORIGIN:
                seconds = min(seconds, _COAST)
            if not reach.allows(size, seconds, self._usual(part, seconds, twist)):
                return False
        return True

    def _usual(self, part: int, seconds: float, twist: Message | None) -> Iterator[float]:
        """Yield the size of step that each earlier step explains, and that the twist does."""
        if not self._steps:
            yield _REACHES[part].unknown_rate * seconds
        for start, end in reversed(self._steps):
            size, its_seconds = self._size(part, start, end)
            # Stamps that come in bursts would make any step look fast.
            stretch = max(seconds / max(its_seconds, 0.01), 1.0)
            yield size * stretch * math.exp((end[0] - self._steps[-1][1][0]) / SECOND / _MEMORY)
        if stated := stated_twist(twist):
            yield math.hypot(*stated[part]) * seconds

    def _size(self, part: int, start: _Sample, end: _Sample) -> tuple[float, float]:
        """Return a step's distance (part 0) or angle (part 1), and its seconds."""
        (then, before), (now, after) = start, end
        if part == 0:
            size = math.dist(before[: self._dimension], after[: self._dimension])
        else:
            square = math.dist(before[3:], after[3:]) ** 2
            size = 4 * math.asin(math.sqrt(abs(min(square, 4 - square))) / 2)  # q is also -q
        return size, (now - then) / SECOND

    def _bridge(self, then: int, before: Transform, stamp: int, pose: Transform) -> None:
        expected = before
        if self._steps:
            (began, start), (ended, end) = self._steps[-1]
            share = min(min(stamp - then, _COAST * SECOND) / (ended - began), 3.0)
            expected = before @ IDENTITY.towards(start.inverse() @ end, share)
        jumps = self.jumps
        old = jumps[-1].seams[1] if jumps else IDENTITY
        jumps.append(Jump(then, stamp, (old, old @ seam(expected, pose, self._dimension))))
        while jumps[0].after < stamp - 2 * HISTORY:
            jumps.popleft()
        self.count += 1


def _leaps_back(first: Transform, second: Transform, third: Transform) -> bool:
    return _apart(second, third) > max(SMALL, 3 * _apart(first, third))


def _apart(first: Transform, second: Transform) -> float:
    """Return the distance in position and quaternion together, where q is also -q."""
    square = math.dist(first[3:], second[3:]) ** 2
    return math.sqrt(math.dist(first[:3], second[:3]) ** 2 + abs(min(square, 4 - square)))


def seam(wanted: Transform, reported: Transform, dimension: int) -> Transform:
    """Return the change of frame that takes `reported` to `wanted`; level, if it nearly is."""
    if dimension == 2:
        return wanted.flattened() @ reported.flattened().inverse()
    whole = wanted @ reported.inverse()
    if whole.rotate(0.0, 0.0, 1.0)[2] < _LEVEL:
        return whole
    turn = Transform.planar(0.0, 0.0, whole.yaw)
    return Transform(*wanted[:3]) @ turn @ Transform(*reported[:3]).inverse()
