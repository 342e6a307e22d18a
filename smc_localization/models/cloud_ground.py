"""The ground under a point cloud: a plane, and the bumps on it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import dot, inverse, matrix
from smc_localization.models.cloud_blocks import BLOCK, Block, Turn, new_block, turned

_CELLS = 40  # along each side of the grid
OFF_GRID = _CELLS * _CELLS
# m; how far above the plane a cell may be, pass by pass. The last pass only counts.
_BANDS = 1.5, 0.8, 0.4, 0.2, 0.15, 0.0
_FEWEST_CELLS = 12
_STEEPEST = math.tan(math.radians(25.0))
_HIGHEST_BUMP = 1.0  # m


class Ground(NamedTuple):
    """The ground in a square around the origin of a roughly level frame."""

    plane: tuple[float, float, float]  # z = a x + b y + c
    bumps: Floats  # each cell's height over the plane, and NaN for OFF_GRID
    half_side: float


def find_ground(
    points: NDArray[np.float32], turn: Turn, body_reach: float, half_side: float
) -> Ground | None:
    """Return the ground of (3, N) points that `turn` makes roughly level, if it shows."""
    lowest = np.full((3, OFF_GRID + 1), half_side)
    _find_lowest(points, turn, (body_reach, half_side), new_block(), lowest)
    over = np.empty((_CELLS, _CELLS))
    a, b, c, cells = _fit_plane(lowest, half_side, over.reshape(-1))
    if cells < _FEWEST_CELLS or math.hypot(a, b) > _STEEPEST:
        return None
    padded = np.full((_CELLS + 2, _CELLS + 2), math.inf)
    padded[1:-1, 1:-1] = np.where(np.abs(over) < _HIGHEST_BUMP, over, math.inf)
    # A cell's lowest point may be the foot of a car, so its neighbours have a say.
    strips = np.minimum(np.minimum(padded[:-2], padded[2:]), padded[1:-1])
    bumps = np.minimum(np.minimum(strips[:, :-2], strips[:, 2:]), strips[:, 1:-1])
    return Ground((a, b, c), np.append(np.where(np.isfinite(bumps), bumps, 0.0), np.nan), half_side)


@kernel
def _fit_plane(lowest: Floats, unseen: float, over: Floats) -> tuple[float, float, float, int]:
    """Return a, b and c of the plane, and how many cells lie on it; fill in their heights over it.

    unseen: the z of an empty cell.
    """
    # The ridge keeps the plane level along a direction that the cells do not span.
    ridge = matrix(((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1e-9)))
    plane, cells = matrix(((0.0,), (0.0,), (0.0,))), 0
    below, above = -math.inf, 0.0  # far from the lidar, a ceiling may be all that it sees
    for band in _BANDS:
        normal, sums, cells = ridge, plane * 0.0, 0
        for k in range(len(over)):
            row, z = matrix(((lowest[0, k],), (lowest[1, k],), (1.0,))), lowest[2, k]
            over[k] = z - dot(row, plane) if z < unseen else math.inf
            if below < over[k] < above:
                normal, sums, cells = normal + row @ row.T, sums + row * z, cells + 1
        if band:
            plane = inverse(normal) @ sums
            # What is not ground lies above it, but for the odd reflection.
            below, above = -3.0 * band, band
    return plane[0, 0], plane[1, 0], plane[2, 0], cells


@inner
def level_block(
    points: NDArray[np.float32],
    start: int,
    turn: Turn,
    limits: tuple[float, float],
    block: Block,
) -> int:
    """Put the points from `start` on, turned, in the first three rows of a block; count them.

    Their cells of the grid become OFF_GRID for NaN, and outside the limits: the body's reach and
    half the grid's side.
    """
    (rows, cells), (nearest, half_side), stop = block, limits, start + BLOCK
    xs, ys, zs = points[0, start:stop], points[1, start:stop], points[2, start:stop]
    scale, last = 0.5 * _CELLS / half_side, _CELLS - 1.0
    for k in range(len(xs)):
        x, y, z = turned(turn, np.float64(xs[k]), np.float64(ys[k]), np.float64(zs[k]))
        rows[0, k], rows[1, k], rows[2, k], square = x, y, z, x * x + y * y
        is_within = (square > nearest * nearest) & (square < half_side * half_side)
        i = np.int32(min((x + half_side) * scale, last) if is_within else 0.0)
        j = np.int32(min((y + half_side) * scale, last) if is_within else OFF_GRID)
        cells[k] = i * _CELLS + j
    return len(xs)


@kernel
def _find_lowest(
    points: NDArray[np.float32],
    turn: Turn,
    limits: tuple[float, float],
    block: Block,
    lowest: Floats,
) -> None:
    """Lower the z of each cell's column of `lowest` to that of its lowest point, with x and y."""
    rows, cells = block
    for start in range(0, points.shape[1], BLOCK):
        for k in range(level_block(points, start, turn, limits, block)):
            cell, z = np.uint32(cells[k]), rows[2, k]
            if z < lowest[2, cell] and z > -limits[1]:
                lowest[0, cell], lowest[1, cell], lowest[2, cell] = rows[0, k], rows[1, k], z
