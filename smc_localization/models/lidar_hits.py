"""The grid estimators' front ends: a laser scan, or a slice of a cloud, becomes end points."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats, Records
from smc_localization.base.errors import InputError
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.parameters import Parameters, parameter
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models import lidar_beams
from smc_localization.models.cloud import Cloud
from smc_localization.models.lidar_beams import BEAM, BLOCKED, NO_RETURN, Level, trace_beams
from smc_localization.models.moment import Moment
from smc_localization.models.scan import Scan

_FLOOR = 0.05  # metres above the base; what a tilted lidar hits below that is on no map
_CEILING = 1.8  # metres above the lidar; likewise
_BEARINGS = 720  # of a cloud's slice


@dataclass(frozen=True)
class HitParameters(Parameters):
    """Which returns are used."""

    laser_min_range: float = parameter(
        -1.0, "Nearer returns are left out; 0 or less keeps the lidar's limit.", "m"
    )
    laser_max_range: float = parameter(
        -1.0, "Farther returns are left out; 0 or less keeps the lidar's limit.", "m"
    )
    min_height: float = parameter(0.2, "Bottom of a cloud's slice, above the base frame.", "m")
    max_height: float = parameter(1.2, "Top of a cloud's slice, above the base frame.", "m")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_height >= self.max_height:
            raise InputError("parameter min_height must be below max_height")
        if 0.0 < self.laser_max_range <= self.laser_min_range:
            raise InputError("parameter laser_min_range must be below laser_max_range")

    @property
    def range_limits(self) -> tuple[float, float]:
        """The nearest and the farthest range."""
        farthest = self.laser_max_range if self.laser_max_range > 0.0 else math.inf
        return max(self.laser_min_range, 0.0), farthest


class ScanHits:
    """The front end of a planar lidar, however it is mounted."""

    def __init__(self, parameters: HitParameters) -> None:
        self._nearest, self._farthest = parameters.range_limits
        self._readings, self._beams = np.zeros((2, 0)), np.zeros(0, BEAM)
        self._adopt(IDENTITY)

    def sighting(self, scan: lidar_beams.Scan, moment: Moment) -> Scan:
        """Return the end points from above, as they were at the first beam."""
        if moment.mount != self._mount:
            self._adopt(moment.mount)
        level, count = self._level, len(scan.ranges)
        origin = level.frame.x, level.frame.y
        if not level.is_upright:
            return Scan(np.zeros((0, 2)), origin)
        if count != len(self._beams):
            self._readings, self._beams = np.zeros((2, count)), np.zeros(count, BEAM)
        self._readings[0] = scan.ranges
        stated = scan.range_max if scan.range_max > 0.0 else math.inf
        limits = max(self._nearest, float(scan.range_min)), min(self._farthest, float(stated)), 0.0
        angles = float(scan.angle_min), float(scan.angle_increment)
        motion = level.motion(moment.step)
        trace_beams(self._readings, angles, limits, level[1:], motion, self._beams)
        hits = np.empty((count, 2))
        found = _end_points(self._beams, self._place, self._rise, motion[2], hits)
        return Scan(hits[:found], origin)

    def notes(self) -> dict[str, str]:
        """Return what is unusual about the mount."""
        if not self._level.is_upright:
            return {"mount": "tilted by over 45°, so its scans are of no use"}
        return {"mount": "upside down"} if self._level.left < 0.0 else {}

    def _adopt(self, mount: Transform) -> None:
        self._mount, self._level = mount, Level.of(mount)
        self._place = self._level.frame.matrix()
        x, y, z = (self._level.frame.inverse() @ mount).rotate(0.0, 0.0, 1.0)
        # A lidar no higher than the base frame does not tell where the floor is.
        lowest = _FLOOR - mount.z if mount.z > 2 * _FLOOR else -math.inf
        self._rise = (-x / z, -y / z, lowest) if z else (0.0, 0.0, lowest)


@kernel
def _end_points(
    beams: Records, place: Floats, rise: tuple[float, float, float], turn: float, hits: Floats
) -> int:
    """Fill `hits` with the returns, and say how many there are.

    place: the level frame in the base. rise: the plane's slopes along x and y, and the least rise.
    turn: of the lidar during the sweep, and small.
    """
    count = 0
    for k, beam in enumerate(beams):
        if BLOCKED < beam.range < NO_RETURN:
            x, y = beam.range * beam.ray_x, beam.range * beam.ray_y
            turned = turn * k / len(beams)
            if rise[2] < rise[0] * (x + turned * y) + rise[1] * (y - turned * x) < _CEILING:
                x, y = x + beam.origin_x, y + beam.origin_y
                for axis in range(2):
                    hits[count, axis] = place[axis, 0] * x + place[axis, 1] * y + place[axis, 2]
                count += 1
    return count


class CloudHits:
    """The front end of a 3-D lidar or a depth camera."""

    def __init__(self, parameters: HitParameters) -> None:
        self._limits = *parameters.range_limits, parameters.min_height, parameters.max_height

    def sighting(self, cloud: Cloud, moment: Moment) -> Scan:
        """Return the slice's nearest point in each direction, as it was at the stamp."""
        first = moment.tilt @ moment.mount
        start = first.matrix(3)
        change = (moment.tilt @ moment.step @ moment.mount).matrix(3) - start
        nearest = np.full((_BEARINGS, 3), np.inf)
        _slice(cloud.points, cloud.shares, start, change, self._limits, nearest)
        return Scan(nearest[np.isfinite(nearest[:, 2]), :2], (first.x, first.y))

    def notes(self) -> dict[str, str]:
        """Return nothing: nothing is learnt of a cloud."""
        return {}


@kernel
def _slice(
    points: NDArray[np.float32],
    shares: NDArray[np.float32],
    start: Floats,
    change: Floats,
    limits: tuple[float, float, float, float],
    nearest: Floats,
) -> None:
    """Keep in each row of `nearest` the x, y and range of a bearing's nearest point.

    start, change: the sensor's pose matrix at the stamp, and what the sweep adds to it.
    """
    for k in range(points.shape[1]):
        share = shares[k] if len(shares) else 0.0
        point = points[0, k], points[1, k], points[2, k]
        if not limits[2] <= _along(2, start, point) + share * _along(2, change, point) <= limits[3]:
            continue
        x = _along(0, start, point) + share * _along(0, change, point)
        y = _along(1, start, point) + share * _along(1, change, point)
        dx, dy = x - start[0, 3], y - start[1, 3]
        distance = math.sqrt(dx * dx + dy * dy)
        # Drivers put a beam without a return at the sensor itself.
        if limits[0] < distance < limits[1] and (point[0] != 0.0 or point[1] != 0.0):
            row = min(int((math.atan2(dy, dx) / math.tau + 0.5) * len(nearest)), len(nearest) - 1)
            if distance < nearest[row, 2]:
                nearest[row, 0], nearest[row, 1], nearest[row, 2] = x, y, distance


@inner
def _along(axis: int, pose: Floats, point: tuple[float, float, float]) -> float:
    row = pose[axis]
    return float(row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3])


def warm_up() -> None:
    """Load or compile the kernels."""
    ones = np.ones((3, 2), np.float32)
    scan = lidar_beams.Scan(ones[0], ones[0], 0.0, 0.1, 0.0, 10.0)
    ScanHits(HitParameters()).sighting(scan, Moment())
    CloudHits(HitParameters()).sighting(Cloud(ones, ones[0]), Moment())
