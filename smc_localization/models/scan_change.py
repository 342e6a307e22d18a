"""How much a scan differs from the lidar's last one, given the motion between them.

It needs no map. Moved furniture leaves it small; a kidnap, or a wrong motion, does not.
"""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Record, record
from smc_localization.base.kernels import apart, inner
from smc_localization.base.matrices import Mat, load, store
from smc_localization.geometry.rigid import between

BEARINGS = 256  # a power of two
_TOLERANCE, _TOLERANCE_BY_RANGE = 0.1, 0.01  # metres, and a share
_FEWEST = 10  # points; a share of fewer is scaled down

OUTLINE = record(pose=(2, 3), origin=(2,), nearest=(BEARINGS,), farthest=(BEARINGS,))


@inner
def bearing_of(x: float, y: float) -> int:
    """Return the bin of a direction. Bins are even along a square, which spares an arctangent."""
    slope = y / (abs(x) + abs(y) + 1e-12)
    quarters = slope + 1.0 if x > 0.0 else 3.0 - slope
    return int(np.int32(quarters * (BEARINGS / 4))) & (BEARINGS - 1)  # AVX2 converts no wider


@inner
def remember(outline: Record, hits: Floats, origin: tuple[float, float], pose: Mat) -> None:
    """Keep a scan that was taken with the base at `pose`."""
    store(outline.pose, pose)
    outline.origin[0], outline.origin[1] = origin
    outline.nearest.fill(math.inf)
    outline.farthest.fill(0.0)
    for beam in range(len(hits)):
        x, y = hits[beam, 0] - origin[0], hits[beam, 1] - origin[1]
        square = x * x + y * y
        if square < math.inf:
            bearing = np.uint64(bearing_of(x, y))
            outline.nearest[bearing] = min(outline.nearest[bearing], square)
            outline.farthest[bearing] = max(outline.farthest[bearing], square)
    for each in range(BEARINGS):
        outline.nearest[each] = math.sqrt(outline.nearest[each])
        outline.farthest[each] = math.sqrt(outline.farthest[each])


@apart
def changed_share(outline: Record, points: Floats, pose: Mat) -> float:
    """Return the share of points, seen from `pose`, that lie before or behind the outline."""
    step = between(load(outline.pose), pose)
    cos, sin = step[0, 0], step[1, 0]
    compared = changed = 0
    for beam in range(len(points)):
        x = step[0, 2] + cos * points[beam, 0] - sin * points[beam, 1] - outline.origin[0]
        y = step[1, 2] + sin * points[beam, 0] + cos * points[beam, 1] - outline.origin[1]
        nearest, farthest, middle = math.inf, 0.0, bearing_of(x, y)
        for bearing in range(middle - 1, middle + 2):
            nearest = min(nearest, outline.nearest[bearing % BEARINGS])
            farthest = max(farthest, outline.farthest[bearing % BEARINGS])
        if farthest > 0.0:
            distance = math.sqrt(x * x + y * y)
            tolerance = _TOLERANCE + _TOLERANCE_BY_RANGE * distance
            compared += 1
            changed += not nearest - tolerance < distance < farthest + tolerance
    return changed / max(compared, _FEWEST)
