"""Telling a reset or jump of odometry from motion, and bridging it."""

import math
from collections import deque
from typing import NamedTuple

from smc_localization.geometry.buffer import HISTORY, SECOND
from smc_localization.geometry.transform import IDENTITY, Transform

_MEMORY = 2.0  # seconds in which the recent peaks fade to a third
_MARGIN = 2.0  # times what recent motion explains
_COAST = 0.25  # seconds for which the last velocity is trusted across a jump
_AT_ORIGIN = 0.01  # metres
_LEVEL = math.cos(0.1)  # a jump that tilts less than this leaves gravity where it was
# Out and back is a glitch. Anything that goes on is how this odometry moves.
_MOST_JUMPS, _WITHIN = 2, 3 * SECOND


class Twist(NamedTuple):
    """A velocity along the base's own axes."""

    linear: tuple[float, float, float]
    angular: tuple[float, float, float]


def twist_between(before: Transform, after: Transform, seconds: float) -> Twist:
    """Return the mean velocity over a short step, along the axes at its end; zero in no time."""
    x, y, z, qx, qy, qz, qw = after.inverse() @ before
    rate = -1.0 / seconds if seconds else 0.0
    sine = math.hypot(qx, qy, qz)
    turn = rate * math.copysign(2 * math.atan2(sine, abs(qw)), qw) / sine if sine else 0.0
    return Twist((rate * x, rate * y, rate * z), (turn * qx, turn * qy, turn * qz))


class _Reach:
    """How far one step can go, in metres or in radians, judging by the steps before it."""

    def __init__(self, floor: float, acceleration: float, unknown_rate: float) -> None:
        self._floor, self._acceleration = floor, acceleration
        self.rate, self._step = unknown_rate, 0.0

    def allows(self, step: float, seconds: float, stated_rate: float) -> bool:
        usual = max(self.rate * seconds, stated_rate * seconds, self._step)
        return step <= self._floor + _MARGIN * usual + self._acceleration * seconds**2 / 2

    def note(self, step: float, seconds: float, kept: float) -> None:
        # Stamps that come in bursts would make any step look fast.
        self.rate = max(step / max(seconds, 0.01), self.rate * kept)
        self._step = max(step, self._step * kept)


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
        self._distance, self._angle = _Reach(0.25, 10.0, 30.0), _Reach(0.3, 20.0, 5.0)
        self._last: tuple[int, Transform] | None = None
        self._last_step: tuple[Transform, Transform, float] | None = None

    def add(
        self, stamp: int, pose: Transform, twist: Twist | None = None, judge: bool = True
    ) -> None:
        """Take the next sample. Unless `judge`, its stamp is doubtful and it counts as motion."""
        last, self._last = self._last, (stamp, pose)
        if last is None:
            return
        then, before = last
        seconds, size = (stamp - then) / SECOND, self._dimension
        distance = math.dist(pose[:size], before[:size])
        chord = math.dist(pose[3:], before[3:])
        # Of q and -q, the nearer.
        angle = 4 * math.asin(math.sqrt(max(min(chord * chord, 4 - chord * chord), 0.0)) / 2)
        if judge and not self._is_motion(pose, distance, angle, seconds, twist):
            jumps = self.jumps
            if len(jumps) < _MOST_JUMPS or jumps[-_MOST_JUMPS].after < stamp - _WITHIN:
                self._bridge(then, stamp, before, pose)
                return
        kept = math.exp(-seconds / _MEMORY) if self._last_step else 0.0
        self._distance.note(distance, seconds, kept)
        self._angle.note(angle, seconds, kept)
        self._last_step = before, pose, seconds

    def _is_motion(
        self, pose: Transform, distance: float, angle: float, seconds: float, twist: Twist | None
    ) -> bool:
        speed = math.hypot(*twist.linear) if twist else 0.0
        turn_rate = math.hypot(*twist.angular) if twist else 0.0
        # A pause long enough to drive anywhere in, that ends exactly at the origin, is a restart.
        restarted = seconds > _COAST and math.hypot(*pose[:3]) < _AT_ORIGIN
        return self._distance.allows(
            distance, _COAST if restarted else seconds, speed
        ) and self._angle.allows(angle, seconds, turn_rate)

    def _bridge(self, then: int, stamp: int, before: Transform, pose: Transform) -> None:
        expected = before
        if self._last_step:
            start, end, seconds = self._last_step
            share = min(min((stamp - then) / SECOND, _COAST) / seconds, 3.0)
            expected = before @ IDENTITY.towards(start.inverse() @ end, share)
        jumps = self.jumps
        old = jumps[-1].seams[1] if jumps else IDENTITY
        jumps.append(Jump(then, stamp, (old, old @ seam(expected, pose, self._dimension))))
        while jumps[0].after < stamp - 2 * HISTORY:
            jumps.popleft()
        self.count += 1


def seam(wanted: Transform, reported: Transform, dimension: int) -> Transform:
    """Return the change of frame that takes `reported` to `wanted`; level, if it nearly is."""
    if dimension == 2:
        return wanted.flattened() @ reported.flattened().inverse()
    whole = wanted @ reported.inverse()
    if whole.rotate(0.0, 0.0, 1.0)[2] < _LEVEL:
        return whole
    turn = Transform.planar(0.0, 0.0, whole.yaw)
    return Transform(*wanted[:3]) @ turn @ Transform(*reported[:3]).inverse()
