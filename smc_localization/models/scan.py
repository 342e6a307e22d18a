"""A planar scan as the grid estimators take it."""

import math
from typing import NamedTuple

from smc_localization.base.arrays import Floats, Ints
from smc_localization.base.kernels import inner, kernel

_SPACING = 0.1  # metres
_FARTHEST = 1e4  # metres
_INDEPENDENT_BEAMS = 30  # that a whole scan is worth


class Scan(NamedTuple):
    """The returns of one lidar, in the base frame at the scan's stamp."""

    hits: Floats  # (B, 2) end points in the order of the sweep; beams without a return left out
    origin: tuple[float, float] = (0.0, 0.0)  # where the lidar is
    sensor: str = ""


@kernel
def choose_beams(hits: Floats, phase: float, points: Floats, scratch: Ints) -> tuple[int, int]:
    """Fill `points` with as many hits as it holds, spread along the outline that they draw.

    Beams crowd on whatever is near, and say the same there, so those that stand apart come first.
    Return how many were chosen, and how many of them stand apart.

    phase: from 0 to 1; another gives other beams. scratch: as long as `hits`.
    """
    apart, crowded, last_x, last_y = 0, 0, math.inf, math.inf
    for beam in range(len(hits)):
        x, y = hits[beam, 0], hits[beam, 1]
        if not abs(x) + abs(y) < _FARTHEST:
            continue
        if (x - last_x) ** 2 + (y - last_y) ** 2 >= _SPACING**2:
            scratch[apart], last_x, last_y = beam, x, y
            apart += 1
        else:
            crowded += 1
            scratch[len(hits) - crowded] = beam
    first, count = min(apart, len(points)), min(apart + crowded, len(points))
    for k in range(count):
        if k < first:
            beam = scratch[min(int((k + phase) * apart / first), apart - 1)]
        else:
            place = min(int((k - first + phase) * crowded / (count - first)), crowded - 1)
            beam = scratch[len(hits) - 1 - place]
        points[k, 0], points[k, 1] = hits[beam, 0], hits[beam, 1]
    return count, first


@inner
def beam_weight(count: int, apart: int) -> float:
    """Return the power of each beam's likelihood. Neighbours share the errors of the map."""
    return min(apart, _INDEPENDENT_BEAMS) / max(count, 1)
