"""A planar scan as the grid estimators take it."""

import math
from typing import NamedTuple

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import inner, kernel

_SPACING = 0.1  # metres
_SPECK, _BEHIND = 4, 1.1  # beams to each side, and the ratio of their range to a speck's
_MOST_SPECKS = 0.15  # of the hits
_FARTHEST = 1e4  # metres
_INDEPENDENT_BEAMS = 45  # that a whole scan is worth


class Scan(NamedTuple):
    """The returns of one lidar, in the base frame at the scan's stamp."""

    hits: Floats  # (B, 2) end points in the order of the sweep; beams without a return left out
    origin: tuple[float, float] = (0.0, 0.0)  # where the lidar is
    sensor: str = ""


@inner
def _is_speck(squares: Floats, first: int) -> bool:
    """Say whether the hit `_SPECK` after `first` has farther ones close by on both sides."""
    before = after = 0.0
    for aside in range(_SPECK):
        before = max(before, squares[first + aside])
        after = max(after, squares[first + _SPECK + 1 + aside])
    return bool(min(before, after) > squares[first + _SPECK] * _BEHIND**2)


@inner
def _count_specks(hits: Floats, origin: tuple[float, float], squares: Floats) -> int:
    """Fill in the squared ranges. Neither loop has a branch, so both run on vectors."""
    for beam in range(len(hits)):
        squares[beam] = (hits[beam, 0] - origin[0]) ** 2 + (hits[beam, 1] - origin[1]) ** 2
    specks = 0
    for first in range(len(hits) - 2 * _SPECK):
        specks += _is_speck(squares, first)
    return specks


@kernel
def choose_beams(
    hits: Floats, origin: tuple[float, float], phase: float, points: Floats, scratch: Floats
) -> tuple[int, int]:
    """Fill `points` with as many hits as it holds, spread along the outline that they draw.

    Beams crowd on whatever is near, and say the same there, so those that stand apart come first.
    Narrow things in the foreground are posts if they are few. If they are many they are legs, dust
    or rain, and are left out. Return how many were chosen, and how many of them stand apart.

    phase: from 0 to 1; another gives other beams. scratch: two rows, as long as `hits`.
    """
    squares, order = scratch[0], scratch[1]
    is_speckled = _count_specks(hits, origin, squares) > _MOST_SPECKS * len(hits)
    apart, crowded, last_x, last_y = 0, 0, math.inf, math.inf
    for beam in range(len(hits)):
        x, y = hits[beam, 0], hits[beam, 1]
        is_doubted = is_speckled and _SPECK <= beam < len(hits) - _SPECK
        if not abs(x) + abs(y) < _FARTHEST or (is_doubted and _is_speck(squares, beam - _SPECK)):
            continue
        if (x - last_x) ** 2 + (y - last_y) ** 2 >= _SPACING**2:
            order[apart], last_x, last_y = beam, x, y
            apart += 1
        else:
            crowded += 1
            order[len(hits) - crowded] = beam
    first, count = min(apart, len(points)), min(apart + crowded, len(points))
    for k in range(count):
        if k < first:
            beam = int(order[min(int((k + phase) * apart / first), apart - 1)])
        else:
            place = min(int((k - first + phase) * crowded / (count - first)), crowded - 1)
            beam = int(order[len(hits) - 1 - place])
        points[k, 0], points[k, 1] = hits[beam, 0], hits[beam, 1]
    return count, first


@inner
def beam_weight(count: int, apart: int) -> float:
    """Return the power of each beam's likelihood. Neighbours share the errors of the map."""
    return min(apart, _INDEPENDENT_BEAMS) / max(count, 1)
