"""A laser scan as beams in one level frame: cleaned, levelled and de-skewed."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats, Records, record
from smc_localization.base.kernels import inner, kernel
from smc_localization.geometry.transform import Transform


class Scan(NamedTuple):
    """The fields of a LaserScan that matter here."""

    ranges: NDArray[np.float32]
    intensities: NDArray[np.float32]  # ignored unless there is one for each range
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float


# A beam leaves `origin` along the unit vector `ray`, and ends `range` away, seen from above.
BEAM = record(origin_x=float, origin_y=float, ray_x=float, ray_y=float, range=float, glow=float)
# The two ranges that are no measurement, chosen so that they compare as what they mean.
BLOCKED, NO_RETURN = 0.0, math.inf

_LEAST_UPRIGHTNESS = math.cos(math.radians(45.0))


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

    def motion(self, sweep: Transform) -> tuple[float, float, float]:
        """Return the x, y and yaw by which this frame moves while the base moves by `sweep`."""
        x, y, _, _, _, qz, qw = self.frame
        cos, sin, turn = qw * qw - qz * qz, 2.0 * qw * qz, sweep.yaw
        shrink, swing = math.cos(turn) - 1.0, math.sin(turn)
        x, y = sweep.x + shrink * x - swing * y, sweep.y + swing * x + shrink * y
        return cos * x + sin * y, cos * y - sin * x, turn


@inner
def rotated(vector: tuple[float, float], by: tuple[float, float]) -> tuple[float, float]:
    """Return a vector turned by the angle of a unit vector."""
    return vector[0] * by[0] - vector[1] * by[1], vector[0] * by[1] + vector[1] * by[0]


@inner
def from_above(ray: tuple[float, float], plane: tuple[float, float, float]) -> tuple[float, float]:
    """Return a ray of the lidar's plane in the level frame."""
    forward, lean, left = plane
    return forward * ray[0] + lean * ray[1], left * ray[1]


@inner
def cleaned(reading: float, range_min: float, range_max: float) -> float:
    """Return a range, BLOCKED or NO_RETURN. REP 117, and zero or range_max for no return."""
    if reading == 0.0 or not reading < range_max:
        return NO_RETURN
    return BLOCKED if reading < range_min or reading < 0.0 else reading


@kernel
def trace_beams(
    readings: Floats,
    angles: tuple[float, float],
    limits: tuple[float, float, float],
    plane: tuple[float, float, float],
    motion: tuple[float, float, float],
    beams: Records,
) -> None:
    """Fill `beams`, in the level frame as it was at the first beam.

    readings: (2, N) ranges and intensities. angles: the first and the increment.
    limits: range_min, range_max and the body's reach. plane, motion: as `Level` gives them.
    """
    count = readings.shape[1]
    share = 1.0 / max(count - 1, 1)
    own, own_step = unit(angles[0]), unit(angles[1])
    turn, turn_step = (1.0, 0.0), unit(motion[2] * share)
    for k in range(count):
        beam = beams[k]
        x, y = rotated(from_above(own, plane), turn)
        flat = math.sqrt(x * x + y * y)
        beam.origin_x, beam.origin_y = motion[0] * share * k, motion[1] * share * k
        beam.ray_x, beam.ray_y = x / flat, y / flat
        distance = cleaned(readings[0, k], limits[0], limits[1]) * flat
        beam.range = distance if distance > limits[2] else BLOCKED
        beam.glow = readings[1, k] if 0.0 < readings[1, k] < math.inf else 0.0
        own, turn = rotated(own, own_step), rotated(turn, turn_step)


@inner
def unit(angle: float) -> tuple[float, float]:
    """Return the unit vector at an angle."""
    return math.cos(angle), math.sin(angle)


@kernel
def clear_ranges(
    readings: Floats, beams: Records, first: float, step: float, reach: float, clear: Floats
) -> None:
    """Fill in how far each ray of an even fan from the level frame's origin was seen to be clear.

    first, step: the fan's bearings. reach: how far a beam without a return is trusted.
    """
    for k in range(len(clear)):
        clear[k] = 0.0 if math.isnan(readings[0, k]) else min(beams[k].range, reach)
    # Tilt and motion put a return on another ray than its own, which it then shades too.
    ray, ray_step, per_step = unit(first), unit(step), 1.0 / step
    for k in range(len(clear)):
        beam = beams[k]
        if BLOCKED < beam.range < reach:
            x, y = beam.origin_x + beam.range * beam.ray_x, beam.origin_y + beam.range * beam.ray_y
            along, across = rotated((x, y), (ray[0], -ray[1]))
            aside = across / along if abs(across) < 0.1 * along else math.atan2(across, along)
            shaded = k + aside * per_step + 0.5
            if 0.0 <= shaded < len(clear):
                clear[int(shaded)] = min(clear[int(shaded)], math.sqrt(x * x + y * y))
        ray = rotated(ray, ray_step)
