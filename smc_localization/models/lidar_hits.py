"""The grid estimators' front ends: a laser scan, or a slice of a cloud, becomes end points."""

import math
from dataclasses import dataclass

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.base.kernels import kernel
from smc_localization.base.parameters import Parameters, parameter
from smc_localization.geometry.transform import IDENTITY, Transform, packed
from smc_localization.maps import walls
from smc_localization.models import lidar_beams
from smc_localization.models.cloud_blocks import BLOCK, Block, Cloud, new_block, sector_of
from smc_localization.models.lidar_beams import (
    BLOCKED,
    FILL_SWEEP,
    NO_RETURN,
    ROWS,
    SWEEP,
    Level,
    cleaned,
    is_tilted,
    level_motion,
    level_rays,
    swept_rays,
)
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
        self._sweep = np.zeros(SWEEP)
        self._make_room(0)
        self._adopt(IDENTITY)

    def sighting(self, scan: lidar_beams.Scan, moment: Moment) -> Scan:
        """Return the end points from above, as they were at the first beam."""
        if moment.mount != self._mount:
            self._adopt(moment.mount)
        ranges, _, first, increment, least, most = scan
        if not self._is_upright:
            return Scan(np.zeros((0, 2)), self._origin, moment.sensor)
        if (count := len(ranges)) != len(self._ranges):
            self._make_room(count)
        self._ranges[...], hits = ranges, np.empty((count, 2))
        nearest = least if least > self._nearest else self._nearest
        farthest = most if 0.0 < most < self._farthest else self._farthest
        step = moment.step
        FILL_SWEEP(self._sweep, 0, first, increment, nearest, farthest, step.x, step.y, step.yaw)
        count = _end_points(self._rows, self._sweep, self._lie, hits)
        return packed(Scan, (hits[:count], self._origin, moment.sensor))

    def notes(self) -> dict[str, str]:
        """Return what is unusual about the mount."""
        if not self._is_upright:
            return {"mount": "tilted by over 45°, so its scans are of no use"}
        return {"mount": "upside down"} if self._level.left < 0.0 else {}

    def _make_room(self, count: int) -> None:
        self._rows = np.zeros((ROWS, count))
        self._ranges = self._rows[0]

    def _adopt(self, mount: Transform) -> None:
        self._mount, self._level = mount, Level.of(mount)
        self._origin, self._is_upright = (float(mount.x), float(mount.y)), self._level.is_upright
        x, y, z = (self._level.frame.inverse() @ mount).rotate(0.0, 0.0, 1.0)
        # A lidar no higher than the base frame does not tell where the floor is.
        lowest = _FLOOR - mount.z if mount.z > 2 * _FLOOR else -math.inf
        rise = (-x / z, -y / z, lowest) if z else (0.0, 0.0, lowest)
        self._lie = np.append(self._level.table(), rise)


@kernel
def _end_points(rows: Floats, sweep: Floats, lie: Floats, hits: Floats) -> int:
    """Fill `hits` with the returns, and say how many there are.

    rows: the ranges, and scratch.
    lie: a `Level.table`, and its plane's slopes along x and y, with the least rise.
    """
    ranges, xs, ys, share = rows[0], rows[1], rows[2], 1.0 / max(len(hits) - 1, 1)
    a, b, c, d, e, f, forward, lean, left, slope_x, slope_y, lowest = lie
    first, increment, nearest, farthest, u, v, turn = sweep
    u, v, turn = level_motion(lie, u, v, turn)
    angles, plane = (first, increment), (forward, lean, left)
    if is_tilted(plane):
        level_rays(angles, plane, xs, ys)
        for k in range(len(xs)):
            rise = ranges[k] * (slope_x * xs[k] + slope_y * ys[k])
            ranges[k] = ranges[k] if (lowest < rise) & (rise < _CEILING) else NO_RETURN
    swept_rays(angles, plane, turn, xs, ys, rows[3:])
    for k in range(len(xs)):
        distance, place = cleaned(ranges[k], nearest, farthest), np.int32(k)  # AVX2 takes no wider
        ranges[k] = distance if distance > BLOCKED else NO_RETURN
        x, y = distance * xs[k] + u * share * place, distance * ys[k] + v * share * place
        xs[k], ys[k] = a * x + b * y + c, d * x + e * y + f
    count = np.uint64(0)
    for k in range(len(xs)):
        hits[count, 0], hits[count, 1] = xs[k], ys[k]
        count += np.uint64(ranges[k] < NO_RETURN)
    return int(count)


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
        _slice(cloud, start, change, self._limits, new_block(), nearest)
        return Scan(nearest[np.isfinite(nearest[:, 2]), :2], (first.x, first.y), moment.sensor)

    def notes(self) -> dict[str, str]:
        """Return nothing: nothing is learnt of a cloud."""
        return {}


@kernel
def _slice(
    cloud: Cloud,
    start: Floats,
    change: Floats,
    limits: tuple[float, float, float, float],
    block: Block,
    nearest: Floats,
) -> None:
    """Keep in each row of `nearest` the x, y and squared range of a bearing's nearest point.

    start, change: the sensor's pose matrix at the stamp, and what the sweep adds to it.
    """
    (points, shares), (rows, sectors) = cloud, block
    least, most, origin = limits[0] ** 2, limits[1] ** 2, (start[0, 3], start[1, 3])
    for first in range(0, points.shape[1], BLOCK):
        stop = first + BLOCK
        xs, ys, zs = points[0, first:stop], points[1, first:stop], points[2, first:stop]
        own = shares[first:stop]
        for k in range(len(xs)):
            rows[3, k] = own[k] if len(own) else 0.0
        for axis in range(3):
            a, b, c, d = start[axis]
            e, f, g, h = change[axis]
            for k in range(len(xs)):
                moved = rows[3, k] * (e * xs[k] + f * ys[k] + g * zs[k] + h)
                rows[axis, k] = a * xs[k] + b * ys[k] + c * zs[k] + d + moved
        for k in range(len(xs)):
            x, y = rows[0, k] - origin[0], rows[1, k] - origin[1]
            rows[3, k], sectors[k] = x * x + y * y, sector_of(x, y, len(nearest))
        for k in range(len(xs)):
            if limits[2] <= rows[2, k] <= limits[3] and least < rows[3, k] < most:
                row = nearest[sectors[k]]
                # Drivers put a beam without a return at the sensor itself.
                if rows[3, k] < row[2] and (xs[k] != 0.0 or ys[k] != 0.0):
                    row[0], row[1], row[2] = rows[0, k], rows[1, k], rows[3, k]


def warm_up() -> None:
    """Load or compile the kernels."""
    walls.warm_up()  # for the order of the beams
    ones = np.ones((3, 2), np.float32)
    scan = lidar_beams.Scan(ones[0], ones[0], 0.0, 0.1, 0.0, 10.0)
    ScanHits(HitParameters()).sighting(scan, Moment())
    CloudHits(HitParameters()).sighting(Cloud(ones, ones[0]), Moment())
