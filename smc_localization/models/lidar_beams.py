"""A laser scan as beams in one level frame: cleaned, levelled and de-skewed."""

import math
from struct import Struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats, Records, record
from smc_localization.base.kernels import inner
from smc_localization.geometry.transform import Transform


class Scan(NamedTuple):
    """The fields of a LaserScan that matter here."""

    ranges: NDArray[np.float32]
    intensities: NDArray[np.float32]  # ignored unless there is one for each range
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float


class Beam(NamedTuple):
    """It leaves `origin` along the unit vector `ray`, and ends `range` away, seen from above."""

    origin_x: float
    origin_y: float
    ray_x: float
    ray_y: float
    range: float
    glow: float


class Ring(NamedTuple):
    """Beams all round."""

    table: Floats  # a row for each field of `Beam`, so that it can be filled on vectors
    length: int  # of the columns in use


BEAM = record(**dict.fromkeys(Beam._fields, float))
RANGE, GLOW = map(Beam._fields.index, ("range", "glow"))
# The two ranges that are no measurement, chosen so that they compare as what they mean.
BLOCKED, NO_RETURN = 0.0, math.inf
# Of the scratch array in which a scan is worked on, a column a beam.
ROWS = 5
# A kernel gets a scan's first angle, increment, least and greatest range, and the base's x, y and
# yaw over the sweep, in one array. That reaches it sooner than a tuple, if it is filled like this.
SWEEP = 7
FILL_SWEEP = Struct(f"{SWEEP}d").pack_into

Plane = tuple[float, float, float]  # forward, lean and left, as in `Level`

_SMALL_ANGLE = 0.1  # radians, below which the tangent stands for it
_LEAST_UPRIGHTNESS, _LEVEL = math.cos(math.radians(45.0)), math.cos(1e-6)


class Level(NamedTuple):
    """How a lidar's plane lies in the level frame at the same place and with the same heading."""

    frame: Transform  # in the base frame
    # The lidar's x axis is (forward, 0) there, and its y axis (lean, left).
    forward: float
    lean: float
    left: float  # negative if the lidar is upside down

    @classmethod
    def of(cls, mount: Transform) -> "Level":
        """Return the level frame of a lidar, from its pose in the base frame."""
        frame = mount.flattened()
        tilt = frame.inverse() @ mount
        return cls(frame, tilt.rotate(1.0, 0.0, 0.0)[0], *tilt.rotate(0.0, 1.0, 0.0)[:2])

    @property
    def is_upright(self) -> bool:
        """Whether the scan is nearer to horizontal than to vertical."""
        return abs(self.forward * self.left) >= _LEAST_UPRIGHTNESS

    def table(self) -> Floats:
        """Return it for a kernel: the six entries of the frame's matrix, and the plane."""
        return np.array([*self.frame.entries(2), *self[1:]])


def ring_of(beams: Records) -> Ring:
    """Return a copy of `BEAM` records."""
    return Ring(beams.view(float).reshape(len(beams), -1).T.copy(), len(beams))


@inner
def level_motion(level: Floats, u: float, v: float, turn: float) -> tuple[float, float, float]:
    """Return the x, y and yaw by which a `Level.table` moves while the base moves by these."""
    cos, sin, x, y = level[0], level[3], level[2], level[5]
    shrink, swing = math.cos(turn) - 1.0, math.sin(turn)
    x, y = u + shrink * x - swing * y, v + swing * x + shrink * y
    return cos * x + sin * y, cos * y - sin * x, turn


@inner
def rotated(vector: tuple[float, float], by: tuple[float, float]) -> tuple[float, float]:
    """Return a vector turned by the angle of a unit vector."""
    return vector[0] * by[0] - vector[1] * by[1], vector[0] * by[1] + vector[1] * by[0]


@inner
def _fan(first: float, step: float, xs: Floats, ys: Floats) -> None:
    """Fill in unit vectors at even angles. Each pass doubles them, so the loop runs on vectors."""
    xs[:1].fill(math.cos(first))
    ys[:1].fill(math.sin(first))
    done, by = 1, (math.cos(step), math.sin(step))
    while done < len(xs):
        more_xs, more_ys = xs[done : 2 * done], ys[done : 2 * done]
        for k in range(len(more_xs)):
            more_xs[k], more_ys[k] = rotated((xs[k], ys[k]), by)
        done, by = 2 * done, rotated(by, by)


@inner
def level_rays(angles: tuple[float, float], plane: Plane, xs: Floats, ys: Floats) -> None:
    """Fill in the lidar's unit rays as they look from above. angles: the first and the step."""
    forward, lean, left = plane
    _fan(angles[0], angles[1], xs, ys)
    for k in range(len(xs)):
        xs[k], ys[k] = forward * xs[k] + lean * ys[k], left * ys[k]


@inner
def is_tilted(plane: Plane) -> bool:
    """Say whether a lidar is neither level nor exactly upside down."""
    return abs(plane[0] * plane[2]) < _LEVEL


@inner
def swept_rays(
    angles: tuple[float, float], plane: Plane, turn: float, xs: Floats, ys: Floats, scratch: Floats
) -> None:
    """Fill in `level_rays`, each turned by its share of a sweep's turn. scratch: two rows."""
    turn /= max(len(xs) - 1, 1)
    if not is_tilted(plane):
        side = math.copysign(1.0, plane[2])
        _fan(side * angles[0], side * angles[1] + turn, xs, ys)
        return
    level_rays(angles, plane, xs, ys)
    cos, sin = scratch[0], scratch[1]
    _fan(0.0, turn, cos, sin)
    for k in range(len(xs)):
        xs[k], ys[k] = rotated((xs[k], ys[k]), (cos[k], sin[k]))


@inner
def cleaned(reading: float, range_min: float, range_max: float) -> float:
    """Return a range, BLOCKED or NO_RETURN. REP 117, and zero or range_max for no return."""
    if (reading == 0.0) | (not reading < range_max):
        return NO_RETURN
    return BLOCKED if reading < max(range_min, 0.0) else reading


@inner
def trace_beams(
    rows: Floats,
    angles: tuple[float, float],
    limits: tuple[float, float, float],
    plane: Plane,
    motion: tuple[float, float, float],
    table: Floats,
) -> None:
    """Fill a `Ring.table` that has the intensities, in the level frame as it was at the first beam.

    rows: the ranges, and scratch; the third and fourth get the end points, for `clear_ranges`.
    angles: the first and the increment. limits: range_min, range_max and the body's reach.
    motion: as `level_motion` gives it.
    """
    readings, end_xs, end_ys, count = rows[0], rows[2], rows[3], rows.shape[1]
    xs, ys, ranges, glows = table[2, :count], table[3, :count], table[RANGE], table[GLOW]
    swept_rays(angles, plane, motion[2], xs, ys, rows[2:])
    for k in range(count):
        flat = math.sqrt(xs[k] * xs[k] + ys[k] * ys[k])
        distance, scale = cleaned(readings[k], limits[0], limits[1]) * flat, 1.0 / flat
        xs[k], ys[k] = xs[k] * scale, ys[k] * scale
        ranges[k] = distance if distance > limits[2] else BLOCKED
    for k in range(count):
        glows[k] = glows[k] if (glows[k] > 0.0) & (glows[k] < math.inf) else 0.0
    share = 1.0 / max(count - 1, 1)
    _go_along(motion[0] * share, xs, ranges, table[0], end_xs)
    _go_along(motion[1] * share, ys, ranges, table[1], end_ys)


@inner
def _go_along(step: float, rays: Floats, ranges: Floats, origins: Floats, ends: Floats) -> None:
    """Fill in one coordinate of the origins and the ends."""
    for k in range(len(rays)):
        origins[k] = origin = step * np.int32(k)  # AVX2 has no vectors for a longer integer
        ends[k] = origin + ranges[k] * rays[k]


@inner
def clear_ranges(
    rows: Floats, ranges: Floats, first: float, step: float, reach: float, clear: Floats
) -> None:
    """Fill in how far each ray of an even fan from the level frame's origin was seen to be clear.

    rows, ranges: as `trace_beams` has left them. first, step: the fan's bearings. reach: how far a
    beam without a return is trusted.
    """
    readings, asides, xs, ys = rows[0], rows[1], rows[2], rows[3]
    distances = rows[4]
    for k in range(len(clear)):
        clear[k] = 0.0 if math.isnan(readings[k]) else min(ranges[k], reach)
    # Tilt and motion put a return on another ray than its own, which it then shades too.
    _fan(-first, -step, asides, distances)
    for k in range(len(clear)):
        xs[k], ys[k] = rotated((xs[k], ys[k]), (asides[k], distances[k]))
    per_step, count, far_aside = 1.0 / step, float(len(clear)), 0
    for k in range(len(clear)):
        is_hit = (ranges[k] > BLOCKED) & (ranges[k] < reach)
        distances[k] = math.sqrt(xs[k] * xs[k] + ys[k] * ys[k]) if is_hit else NO_RETURN
        far_aside += is_hit & (abs(ys[k]) >= _SMALL_ANGLE * xs[k])
    for k in range(len(clear)):
        asides[k] = ys[k] / xs[k]
    for k in range(len(clear) if far_aside else 0):  # apart, since a call slows the loop it is in
        if distances[k] < NO_RETURN and abs(ys[k]) >= _SMALL_ANGLE * xs[k]:
            asides[k] = math.atan2(ys[k], xs[k])
    for k in range(len(clear)):
        shaded = k + asides[k] * per_step + 0.5
        if 0.0 <= shaded < count:
            ray = np.uint64(int(shaded))
            clear[ray] = distances[k] if distances[k] < clear[ray] else clear[ray]
