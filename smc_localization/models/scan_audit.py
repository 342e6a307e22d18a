"""Whether a scan can have been taken at a pose.

A beam that ends short of the map's walls may have met a person. One that passes through a wall
cannot be explained so. The likelihood field sees only end points, and cannot tell the two apart.
"""

import math

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import apart, inner
from smc_localization.base.matrices import Mat
from smc_localization.maps.likelihood_field import SOLID, LikelihoodField, cell_at

_MOST_BEAMS = 64
_NEAR = 2.5  # sigmas from a surface within which a beam has hit it
_NEAR_BY_RANGE = 0.005  # and this share of its range more
_DEPTH = 7.0  # sigmas that a beam must go on behind a surface to have passed it
_SHORTEST_STRIDE = 0.7  # cells


@inner
def _is_blocked(
    field: LikelihoodField, x: float, y: float, dx: float, dy: float, end: float
) -> bool:
    """Say whether a ray from x, y along a unit vector meets an obstacle; all in cells."""
    along, per_step = _DEPTH * field.sigma / field.cell, field.step / field.cell
    while along < end:
        row, col = cell_at(field, x + along * dx, y + along * dy)
        if field.kinds[row, col] >= SOLID:
            return True
        along += max(float(field.distances[row, col]) * per_step - 1.0, _SHORTEST_STRIDE)
    return False


@apart
def audit_scan(
    field: LikelihoodField, points: Floats, origin: tuple[float, float], pose: Mat, lenient: bool
) -> tuple[float, float]:
    """Return the shares of beams that end on the first surface, and that end nowhere behind it.

    points, origin: the beams' ends and the lidar, in the base frame.
    lenient: take any surface for the first, which is much quicker where most beams end on one.
    """
    origin_x, origin_y = origin
    cell, cos, sin = field.cell, pose[0, 0], pose[1, 0]
    x = (pose[0, 2] + cos * origin_x - sin * origin_y) / cell
    y = (pose[1, 2] + sin * origin_x + cos * origin_y) / cell
    count = min(len(points), _MOST_BEAMS)
    hits = through = 0
    for k in range(count):
        beam = k * len(points) // count
        u, v = (points[beam, 0] - origin_x) / cell, (points[beam, 1] - origin_y) / cell
        dx, dy, length = cos * u - sin * v, sin * u + cos * v, math.sqrt(u * u + v * v) + 1e-9
        row, col = cell_at(field, x + dx, y + dy)
        near = _NEAR * field.sigma + min(_NEAR_BY_RANGE * length * cell, _NEAR * field.sigma)
        on_surface = float(field.distances[row, col]) * field.step <= near
        end = length - _DEPTH * field.sigma / cell
        is_traced = not (lenient and on_surface)
        blocked = is_traced and _is_blocked(field, x, y, dx / length, dy / length, end)
        # Blocked and yet on a surface is neither: such a beam has mostly grazed a wall.
        hits += on_surface and not blocked
        through += blocked and not on_surface
    return hits / max(count, 1), through / max(count, 1)
