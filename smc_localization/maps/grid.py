"""The occupancy grid, laid out as in nav_msgs/OccupancyGrid."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError, SettingError

UNKNOWN, FREE, OCCUPIED = -1, 0, 100
MOST_CELLS = 160_000_000
_FINEST, _COARSEST = 0.002, 10.0  # metres


@dataclass(frozen=True, eq=False)
class OccupancyGrid:
    """A map. Row 0 is the bottom one, and cell (row, col) spans col to col + 1 cells along x."""

    cells: NDArray[np.int8]  # (rows, cols) chance of an obstacle in per cent, or UNKNOWN
    resolution: float  # metres a cell
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)  # x, y, yaw of cell (0, 0)'s outer corner

    def __post_init__(self) -> None:
        check_size(*self.cells.shape)
        if not _FINEST <= self.resolution <= _COARSEST:
            raise SettingError(
                f"a map's resolution must be from {_FINEST:g} to {_COARSEST:g} m a cell, "
                f"not {self.resolution:g}",
                "resolution",
            )
        if not all(map(math.isfinite, self.origin)):
            raise InputError(f"a map's origin must be finite, not {list(self.origin)}")

    def to_cells(self, points: Floats) -> Floats:
        """Return (N, 2) points of the map frame as fractional (col, row)."""
        x, y, yaw = self.origin
        cos, sin = math.cos(yaw), math.sin(yaw)
        return (points - (x, y)) @ np.array(((cos, -sin), (sin, cos))) / self.resolution


def check_size(rows: int, cols: int) -> None:
    """Refuse a map that is empty or too large, before it takes any memory."""
    if not 0 < rows * cols <= MOST_CELLS:
        raise InputError(f"a map must have from 1 to {MOST_CELLS:,} cells, not {cols} × {rows}")
