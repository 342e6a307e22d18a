"""Whether points lie on the walls of an occupancy grid."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats
from smc_localization.maps.grid import OccupancyGrid

WALL = 65  # per cent from which a cell is one
REACH = 0.1  # metres
_MOST_STEPS, _AT_ONCE = 10, 4096


def on_walls(grid: OccupancyGrid, points: Floats) -> NDArray[np.bool_]:
    """Say which of (N, 2) points of the map frame are within REACH of a wall, to a cell."""
    (rows, cols), found = grid.cells.shape, np.zeros(len(points), bool)
    for start in range(0, len(points), _AT_ONCE):
        cells = grid.to_cells(points[start : start + _AT_ONCE])
        col, row = cells.T[:, :, None] + _around(REACH / grid.resolution)
        inside = (col >= 0) & (col < cols) & (row >= 0) & (row < rows)
        values = grid.cells[(row * inside).astype(int), (col * inside).astype(int)]
        found[start : start + _AT_ONCE] = (inside & (values >= WALL)).any(axis=1)
    return found


@lru_cache(4)
def _around(reach: float) -> Floats:
    """Return the (2, 1, K) offsets that cover a disc of this many cells."""
    steps = min(max(round(reach), 1), _MOST_STEPS)
    square = np.mgrid[-steps : steps + 1, -steps : steps + 1].reshape(2, -1)
    return square[:, None, np.hypot(*square) <= steps] * (reach / steps)
