"""Whether points lie on the walls of an occupancy grid."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats, Mask
from smc_localization.base.kernels import kernel
from smc_localization.maps.grid import OccupancyGrid

WALL = 65  # per cent from which a cell is one
REACH = 0.1  # metres
_MOST_STEPS = 10


def on_walls(grid: OccupancyGrid, points: Floats) -> NDArray[np.bool_]:
    """Say which of (N, 2) points of the map frame are within REACH of a wall, to a cell."""
    found = np.zeros(len(points), bool)
    cells = np.ascontiguousarray(grid.cells).view()
    cells.flags.writeable = False  # so that one kernel serves a map of any origin
    _mark(cells, grid.to_cells(points), _around(REACH / grid.resolution), found)
    return found


@kernel
def _mark(cells: NDArray[np.int8], places: Floats, around: Floats, found: Mask) -> None:
    rows, cols = cells.shape
    for k in range(len(places)):
        for step in range(len(around)):
            col, row = places[k, 0] + around[step, 0], places[k, 1] + around[step, 1]
            if 0 <= col < cols and 0 <= row < rows and cells[int(row), int(col)] >= WALL:
                found[k] = True
                break


@lru_cache(4)
def _around(reach: float) -> Floats:
    """Return the (K, 2) offsets that cover a disc of this many cells, from its middle out."""
    steps = min(max(round(reach), 1), _MOST_STEPS)
    square = np.mgrid[-steps : steps + 1, -steps : steps + 1].reshape(2, -1)
    order = np.argsort(lengths := np.hypot(*square))[: np.count_nonzero(lengths <= steps)]
    return np.ascontiguousarray(square.T[order] * (reach / steps))


def warm_up() -> None:
    """Load or compile the kernel."""
    on_walls(OccupancyGrid(np.zeros((2, 2), np.int8), REACH), np.zeros((2, 2)))
