"""A world's occupancy grid, as a mapping run that went everywhere would have drawn it."""

import numpy as np

from smc_localization.maps.grid import OccupancyGrid
from smc_localization.sim.world import World

_RESOLUTION = 0.05
_MARGIN = 10.5  # cells; the half puts walls at round coordinates through the middle of theirs


def floor_plan(world: World) -> OccupancyGrid:
    """Return the segments as occupied, what can be reached from the origin as free."""
    from scipy.ndimage import label  # slow to import

    ends = world.segments[:, :4].reshape(-1, 2, 2) / _RESOLUTION
    corner = np.round(ends.min(axis=(0, 1))) - _MARGIN
    ends -= corner
    columns, rows = np.ceil(ends.max(axis=(0, 1)) + _MARGIN).astype(int)
    walls = np.zeros((rows, columns), bool)
    for start, end in ends:
        x, y = np.linspace(start, end, 2 + int(2 * np.hypot(*(end - start)))).astype(int).T
        walls[y, x] = True
    rooms, _ = label(~walls)
    free = rooms == rooms[int(-corner[1]), int(-corner[0])]
    cells = np.select([walls, free], [100, 0], -1).astype(np.int8)
    x, y = np.round(corner * _RESOLUTION, 6).tolist()
    return OccupancyGrid(cells, _RESOLUTION, (x, y, 0.0))
