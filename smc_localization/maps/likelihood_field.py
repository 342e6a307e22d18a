"""What the localizer keeps of a grid: how far each cell is from a surface, and what that scores.

A surface is the face of an obstacle that a lidar can see. The inside of a thick or filled wall is
none, so a scan is drawn to the wall's face and not into it.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Mask, Records, record
from smc_localization.base.kernels import inner, kernel
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid

Bytes: TypeAlias = NDArray[np.uint8]
Index: TypeAlias = Any  # an integer of any kind; kernels index quickest with an unsigned one

OPEN, UNSEEN, SOLID, SURFACE = range(4)  # the kinds of cell
FAR = 255  # in `distances`: no surface is within reach
HIT_GAIN = 3.0  # nats by which a beam that ends on a surface beats one that ends far from any
# People end beams in open space. Behind a surface, a beam is this many nats less likely still.
_BEHIND_COST = 3.0
NATS_PER_SCORE = (HIT_GAIN + _BEHIND_COST) / 255

_OPEN_BELOW, _SOLID_FROM = 50, 65  # per cent
_BLUR = 2  # cells of grey that may lie between open space and a wall
_SIGMA = 0.04  # metres, of a beam's end about its surface
_REACH = 12.0  # sigmas
_LONGEST_REACH = 120  # cells: two squares of it must fit in 16 bits
_PATCHES = 1 << 16
PATCH = record(
    cell=np.int32, x=np.float32, y=np.float32, xx=np.float32, xy=np.float32, yy=np.float32
)


class LikelihoodField(NamedTuple):
    """Its frame is the grid's, moved to the corner of a margin. Rows run along that frame's y."""

    kinds: Bytes
    distances: Bytes  # to the nearest surface, in units of `step`
    scores: Bytes  # the log-likelihood of a beam's end, from 0 up
    patches: Records  # the cache of `maps.surfaces`
    cell: float  # metres
    step: float  # metres
    sigma: float  # metres


@inner
def hit_gain(square: float) -> float:
    """Return the log-likelihood of a beam that ends sqrt(square) sigmas from a surface.

    Close by it falls like a Gaussian's. Far away it levels out at 0, so clutter does not pull.
    """
    return HIT_GAIN / (1.0 + square * (0.5 / HIT_GAIN))


def likelihood_field(grid: OccupancyGrid) -> tuple[LikelihoodField, Transform]:
    """Return a grid's field, and the pose of the field's frame in the map."""
    cell = float(grid.resolution)
    sigma = max(_SIGMA, 0.8 * cell)
    reach = min(math.ceil(_REACH * sigma / cell), _LONGEST_REACH)
    kinds = np.pad(_kinds(grid.cells), reach + 1, constant_values=UNSEEN)

    metres = np.sqrt(np.arange(reach**2 + 1)) * cell
    step = reach * cell / FAR
    gains = hit_gain((metres / sigma) ** 2)  # type: ignore[arg-type]
    gains = (gains - np.min(gains)) / NATS_PER_SCORE
    in_the_open, behind = (
        gains + _BEHIND_COST / NATS_PER_SCORE,
        gains * (1 + _BEHIND_COST / HIT_GAIN),
    )
    tables = np.rint([metres / step, in_the_open, behind])
    distances, scores = np.empty_like(kinds), np.empty_like(kinds)
    _rows_to_surface(kinds, reach, distances)
    lines = np.full((2, kinds.shape[1] + 2 * reach), reach**2, np.uint16)
    _fill(reach, tables.astype(np.uint8), lines, kinds, distances, scores)

    margin = -(reach + 1) * cell
    frame = Transform.planar(*grid.origin) @ Transform(margin, margin)
    patches = np.zeros(_PATCHES, PATCH)
    return LikelihoodField(kinds, distances, scores, patches, cell, step, sigma), frame


def _kinds(cells: NDArray[np.int8]) -> Bytes:
    solid = cells >= _SOLID_FROM
    is_open = cells.view(np.uint8) < _OPEN_BELOW
    if not is_open.any():  # a drawing of the walls alone
        is_open = ~solid
    passable, lit = ~solid, is_open
    for _ in range(_BLUR):
        lit = _grown(lit)
        lit &= passable
    faces = _grown(lit)
    faces &= solid
    kinds = (~is_open).view(np.uint8)
    kinds += solid
    kinds += faces
    return kinds


def _grown(mask: Mask) -> Mask:
    grown = mask.copy()
    grown[1:] |= mask[:-1]
    grown[:-1] |= mask[1:]
    grown[:, 1:] |= mask[:, :-1]
    grown[:, :-1] |= mask[:, 1:]
    return grown


@kernel
def _rows_to_surface(kinds: Bytes, reach: int, out: Bytes) -> None:
    """Fill `out` with the distance to a surface in the same column, up to `reach`."""
    rows, cols = kinds.shape
    most = np.uint8(reach)
    for col in range(cols):
        out[0, col] = most
    for row in range(1, rows):
        kind, below, own = kinds[row], out[row - 1], out[row]
        for col in range(cols):
            own[col] = min(np.uint8(below[col] + 1), most) * (kind[col] != SURFACE)
    for row in range(rows - 2, -1, -1):
        above, own = out[row + 1], out[row]
        for col in range(cols):
            own[col] = min(own[col], np.uint8(above[col] + 1))


@kernel
def _fill(
    reach: int,
    tables: Bytes,
    lines: NDArray[np.uint16],
    kinds: Bytes,
    distances: Bytes,
    scores: Bytes,
) -> None:
    """Turn distances within columns into Euclidean ones. Those past `reach` are not needed."""
    rows, cols = distances.shape
    squares, least = lines[0, reach:], lines[1]
    for row in range(rows):
        kind, distance, score = kinds[row], distances[row], scores[row]
        for col in range(cols):
            squares[col] = least[col] = np.uint16(distance[col]) * np.uint16(distance[col])
        for aside in range(1, reach):
            left, right = lines[0, reach - aside :], lines[0, reach + aside :]
            for col in range(cols):
                least[col] = min(least[col], np.uint16(min(left[col], right[col]) + aside * aside))
        for col in range(cols):
            distance[col] = tables[0, least[col]]
            score[col] = tables[1 + (kind[col] != OPEN), least[col]]


@inner
def cell_at(field: LikelihoodField, x: float, y: float) -> tuple[Index, Index]:
    """Return the row and column of a point given in cells. Off the field, one of its rim."""
    rows, cols = field.kinds.shape
    # Written so that NaN also ends on the rim.
    col = min(x, cols - 1.0) if x > 0.0 else 0.0
    row = min(y, rows - 1.0) if y > 0.0 else 0.0
    return np.uint64(np.int64(row)), np.uint64(np.int64(col))
