import numpy as np
import pytest

from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.walls import REACH, on_walls


@pytest.mark.parametrize("resolution", [0.02, 0.05])
def test_a_point_is_on_a_wall_within_the_reach_of_one_to_a_cell(resolution):
    random = np.random.default_rng(0)
    cells = np.int8(random.choice([-1, 0, 50, 100], (60, 80), p=[0.3, 0.6, 0.095, 0.005]))
    grid = OccupancyGrid(cells[::-1], resolution, (1.0, -2.0, 0.4))
    points = np.add((1, -2), random.uniform(-30, 100, (3000, 2)) * resolution)
    walls = np.argwhere(grid.cells == 100)[:, ::-1] + 0.5
    gaps = resolution * np.linalg.norm(grid.to_cells(points)[:, None] - walls, axis=2).min(axis=1)
    found = on_walls(grid, points)
    assert found.sum() > 30
    assert gaps[found].max() < REACH + resolution
    assert gaps[~found].min() > REACH - resolution
    assert not on_walls(grid, np.array([(np.nan, 0), (np.inf, 1e300)])).any()
