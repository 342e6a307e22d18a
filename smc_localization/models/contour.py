"""A scan as the outline that it draws: points that know which way their surface faces."""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Record, Records, record, unfixed
from smc_localization.base.kernels import apart, inner, kernel
from smc_localization.geometry.axes import principal_axes
from smc_localization.models.scan import Scan

_REACH = 40.0  # metres; farther returns are too sparse to draw a wall
_SPACING = 0.05  # metres within which neighbouring returns become one point
# Tried in turn: metres to each side over which a line is fitted, and the fewest points before and
# after. A noisy lidar needs more, and next to a corner or an edge only one side is a line.
_NEIGHBOURHOODS = (0.22, 1, 1), (0.45, 2, 2), (0.3, 3, 0), (0.3, 0, 3)
_LONGEST_GAP, _UNEVEN = 3.0, 3.0  # between the points of a line: metres, and against the last gap
_ROUGH, _ROUND = 0.045, 0.16  # a line's greatest deviation: metres, and against its length's
_LONGEST_JOIN, _STEP, _PARALLEL = 1.5, 0.08, 0.95  # metres, metres across, and a cosine
_WIDER_THAN_PEOPLE = 0.8  # metres

POINT = record(
    x=np.float32,
    y=np.float32,
    normal_x=np.float32,  # towards the lidar; both zero where the surface is no line
    normal_y=np.float32,
    origin_x=np.int16,  # of the beam, in centimetres
    origin_y=np.int16,
    joined=bool,  # one surface runs from here to the next point
    solid=bool,  # that surface is too long to be a person
)


@inner
def _gap(points: Records, first: int, second: int) -> float:
    dx, dy = points[first].x - points[second].x, points[first].y - points[second].y
    return math.sqrt(dx * dx + dy * dy)


@inner
def _thin(hits: Floats, origin: tuple[float, float], points: Records) -> int:
    count = members = 0
    first_x = first_y = math.inf
    for beam in range(len(hits)):
        x, y = hits[beam, 0], hits[beam, 1]
        if not _SPACING**2 < (x - origin[0]) ** 2 + (y - origin[1]) ** 2 < _REACH**2:
            continue
        if (x - first_x) ** 2 + (y - first_y) ** 2 >= _SPACING**2:
            first_x, first_y, members = x, y, 0
            points[count].x = points[count].y = 0.0
            count += 1
        point, members = points[count - 1], members + 1
        point.x += (x - point.x) / members
        point.y += (y - point.y) / members
        point.origin_x, point.origin_y = round(100.0 * origin[0]), round(100.0 * origin[1])
    return count


@apart
def _extent(points: Records, middle: int, side: int, least: int, radius: float) -> int:
    """Return the last neighbour to one side. Where points are sparse, `least` of them will do."""
    end = middle
    while 0 <= end + side < len(points):
        if _gap(points, middle, end + side) > radius:
            if abs(end - middle) >= least or not 0 <= end - side < len(points):
                break
            gap = _gap(points, end, end + side)
            if gap > min(_LONGEST_GAP, _UNEVEN * _gap(points, end, end - side)):
                break
        end += side
        if abs(end - middle) > 4 * radius / _SPACING:  # dust, and no surface
            break
    return end


@apart
def _fit(points: Records, first: int, last: int, point: Record) -> bool:
    """Give a point the normal of a run of points, if they lie on a line."""
    if last - first < 2:
        return False
    sx = sy = xx = xy = yy = 0.0
    for k in range(first, last + 1):
        x, y = float(points[k].x - point.x), float(points[k].y - point.y)
        sx, sy, xx, xy, yy = sx + x, sy + y, xx + x * x, xy + x * y, yy + y * y
    share = 1.0 / (last - first + 1)
    xx, xy, yy = xx - sx * sx * share, xy - sx * sy * share, yy - sy * sy * share
    along, across, x, y = principal_axes(xx * share, xy * share, yy * share)
    if across > min(_ROUGH**2, _ROUND**2 * along):
        return False
    facing = x * (0.01 * point.origin_x - point.x) + y * (0.01 * point.origin_y - point.y)
    point.normal_x, point.normal_y = (x, y) if facing > 0.0 else (-x, -y)
    return True


@inner
def _join(points: Records) -> None:
    start, length = 0, 0.0
    for k in range(len(points)):
        here, after = points[k], points[min(k + 1, len(points) - 1)]
        gap = _gap(points, k, min(k + 1, len(points) - 1))
        step = here.normal_x * (after.x - here.x) + here.normal_y * (after.y - here.y)
        cosine = here.normal_x * after.normal_x + here.normal_y * after.normal_y
        here.joined = 0.0 < gap < _LONGEST_JOIN and abs(step) < _STEP and cosine > _PARALLEL
        if here.joined:
            length += gap
            continue
        for member in range(start, k + 1):
            points[member].solid = length > _WIDER_THAN_PEOPLE
        start, length = k + 1, 0.0


def contour_of(scan: Scan) -> Records:
    """Return its points, in the order of the sweep."""
    hits, (x, y) = np.ascontiguousarray(scan.hits, float), scan.origin
    room = np.empty(len(hits), POINT)
    return room[: _trace(hits, (float(x), float(y)), room)]


@kernel
def _trace(hits: Floats, origin: tuple[float, float], room: Records) -> int:
    """Fill the start of `room`, which is as long as `hits`; return the number of points."""
    points = room[: _thin(hits, origin, room)]
    for k in range(len(points)):
        point = points[k]
        back, on = unfixed(-1), unfixed(1)
        point.normal_x = point.normal_y = 0.0
        for radius, before, after in _NEIGHBOURHOODS:
            first = _extent(points, k, back, before, radius) if before else k
            last = _extent(points, k, on, after, radius) if after else k
            if _fit(points, first, last, point):
                break
    _join(points)
    return len(points)


def moved(points: Records, poses: Floats) -> Records:
    """Return points in the parent of their frame, given one x, y and yaw, or one for each."""
    turn, shift = np.exp(1j * poses[..., 2]), poses[..., 0] + 1j * poses[..., 1]
    result = points.copy()
    for name, offset in (("", shift), ("normal_", 0.0), ("origin_", 100.0 * shift)):
        vectors = (points[f"{name}x"] + 1j * points[f"{name}y"]) * turn + offset
        result[f"{name}x"], result[f"{name}y"] = vectors.real, vectors.imag
    return result
