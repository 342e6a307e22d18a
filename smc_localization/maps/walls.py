"""Whether points lie on the walls of an occupancy grid."""

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats
from smc_localization.maps.grid import OccupancyGrid

WALL = 65  # per cent from which a cell is one
REACH = 0.1  # metres
_MOST_STEPS = 10


def on_walls(grid: OccupancyGrid, points: Floats) -> NDArray[np.bool_]:
    """Say which of (N, 2) points of the map frame are within REACH of a wall, to a cell."""
    reach = REACH / grid.resolution
    steps = min(max(round(reach), 1), _MOST_STEPS)
    around = np.mgrid[-steps : steps + 1, -steps : steps + 1].reshape(2, -1).T
    around = around[np.hypot(*around.T) <= steps] * (reach / steps)
    cells, (rows, cols) = grid.to_cells(points), grid.cells.shape
    found = np.zeros(len(points), bool)
    for offset in around:
        col, row = (cells + offset).T
        inside = (col >= 0) & (col < cols) & (row >= 0) & (row < rows)
        found[inside] |= grid.cells[row[inside].astype(int), col[inside].astype(int)] >= WALL
    return found
