"""Maps of a room with a partition that has no thickness, from two laps at known poses."""

import numpy as np
import pytest
from scipy.ndimage import label

from smc_localization.estimators.mapper.keys import Archive
from smc_localization.estimators.mapper.rendering import rendered
from smc_localization.maps.grid import OCCUPIED
from smc_localization.models.contour import contour_of
from smc_localization.models.scan import Scan
from smc_localization.sim.world import Rays, World, box

ANGLES = np.radians(np.arange(-180.0, 180.0, 0.5))
POST = 0.0, 1.2, 0.03, 1.0


def occupied(y, closed_for, resolution):
    """Return the cells about a partition at `y`, whose door is closed for a share of the drive."""
    random, archive = np.random.default_rng(0), Archive()
    walls = [*box(0, 0, 10, 8, 0, 1), (-3.0, y, -1.8, y, 1), (-0.8, y, 3.0, y, 1)]
    for k, turn in enumerate(np.linspace(0.0, 4 * np.pi, 120)):
        door = [(-1.8, y, -0.8, y, 1)] * (k < closed_for * 120)
        pose = np.array([4.0 * np.cos(turn), 2.5 * np.sin(turn), turn])
        rays = Rays(*np.outer(pose[:2], np.ones(len(ANGLES))), ANGLES + turn, 12.0)
        ranges = World(np.array([POST]), np.array(walls + door)).cast(rays, np.zeros((0, 4)))[0]
        ranges += random.normal(0.0, 0.01, len(ANGLES))
        hits = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]) * ranges[:, None]
        archive.add(contour_of(Scan(hits)), pose + random.normal(0.0, (0.004, 0.004, 0.001)), k - 1)
    grid = rendered(archive.scans, resolution)
    (left, bottom), (right, top) = grid.to_cells(np.array([[-2.9, -0.5], [2.9, 1.5]])).astype(int)
    return grid.cells[bottom:top, left:right] == OCCUPIED


@pytest.mark.parametrize("resolution", [0.05, 0.02])
@pytest.mark.parametrize("y", [0.015, 0.03, 0.07])
def test_a_thin_wall_is_one_unbroken_line_and_a_thin_post_is_there(y, resolution):
    wall, post = np.array_split(occupied(y, 1.0, resolution), 2)
    assert wall.any(axis=0).all()
    assert wall.sum(axis=0).mean() < 1.3
    assert post.any()


@pytest.mark.parametrize(("closed_for", "gap"), [(0.2, 1.0), (0.35, 1.0), (0.45, 0.0), (0.6, 0.0)])
def test_a_door_that_was_opened_is_gone_or_whole_and_leaves_no_dots(closed_for, gap):
    wall = np.array_split(occupied(0.045, closed_for, 0.02), 2)[0].any(axis=0)
    assert label(wall)[1] == (2 if gap else 1)
    assert (~wall).sum() * 0.02 == pytest.approx(gap, abs=0.05)
