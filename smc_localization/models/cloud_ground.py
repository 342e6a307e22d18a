"""The ground under a point cloud: a plane, and the bumps on it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import inner, kernel

_CELLS = 40  # along each side of the grid
_BANDS = 1.5, 0.8, 0.4, 0.2, 0.15  # m; how far above the plane a cell may be, pass by pass
_FEWEST_CELLS = 12
_STEEPEST = math.tan(math.radians(25.0))
_HIGHEST_BUMP = 1.0  # m


class Ground(NamedTuple):
    """The ground in a square around the origin of a roughly level frame."""

    plane: tuple[float, float, float]  # z = a x + b y + c
    bumps: Floats  # each cell's height over the plane
    half_side: float


def find_ground(
    points: NDArray[np.float32], turn: Floats, body_reach: float, half_side: float
) -> Ground | None:
    """Return the ground of (3, N) points that `turn` makes roughly level, if it shows."""
    lowest = np.full((_CELLS, _CELLS, 3), math.inf)
    _find_lowest(points, turn, body_reach, half_side, lowest)
    seen = np.isfinite(lowest[:, :, 2])
    A = lowest[seen]
    heights, A[:, 2] = A[:, 2].copy(), 1.0
    kept = heights < 0.0  # far from the lidar, a ceiling may be all that it sees
    for band in _BANDS:
        rows = A[kept]
        # The ridge keeps the plane level along a direction that the cells do not span.
        plane = np.linalg.solve(rows.T @ rows + np.diag((1.0, 1.0, 1e-9)), rows.T @ heights[kept])
        over = heights - A @ plane
        # What is not ground lies above it, but for the odd reflection.
        kept = (over < band) & (over > -3.0 * band)
    a, b, c = plane.tolist()
    if kept.sum() < _FEWEST_CELLS or math.hypot(a, b) > _STEEPEST:
        return None
    padded = np.full((_CELLS + 2, _CELLS + 2), math.inf)
    padded[1:-1, 1:-1][seen] = np.where(np.abs(over) < _HIGHEST_BUMP, over, math.inf)
    # A cell's lowest point may be the foot of a car, so its neighbours have a say.
    strips = np.minimum(np.minimum(padded[:-2], padded[2:]), padded[1:-1])
    bumps = np.minimum(np.minimum(strips[:, :-2], strips[:, 2:]), strips[:, 1:-1])
    return Ground((a, b, c), np.where(np.isfinite(bumps), bumps, 0.0), half_side)


@inner
def turned(turn: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Return a vector times a rotation matrix."""
    return (
        turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] * z,
        turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] * z,
        turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z,
    )


@inner
def is_within(x: float, y: float, body_reach: float, half_side: float) -> bool:
    """Say whether a place is on the grid and off the vehicle. NaN is not."""
    return body_reach * body_reach < x * x + y * y < half_side * half_side


@inner
def _cell(coordinate: float, half_side: float) -> int:
    return min(int((coordinate + half_side) * (0.5 * _CELLS / half_side)), _CELLS - 1)


@inner
def height_over(ground: Ground, x: float, y: float, z: float) -> float:
    """Return how high a point on the grid is above the ground."""
    a, b, c = ground.plane
    bump = ground.bumps[_cell(x, ground.half_side), _cell(y, ground.half_side)]
    return z - (a * x + b * y + c + bump)


@kernel
def _find_lowest(
    points: NDArray[np.float32], turn: Floats, body_reach: float, half_side: float, lowest: Floats
) -> None:
    for k in range(points.shape[1]):
        x, y, z = turned(turn, points[0, k], points[1, k], points[2, k])
        if is_within(x, y, body_reach, half_side):
            i, j = _cell(x, half_side), _cell(y, half_side)
            if -half_side < z < min(lowest[i, j, 2], half_side):
                lowest[i, j, 0], lowest[i, j, 1], lowest[i, j, 2] = x, y, z
