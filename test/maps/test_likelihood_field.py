import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.likelihood_field import FAR, SOLID, SURFACE, likelihood_field


@pytest.mark.parametrize("resolution", [0.002, 0.02, 0.05, 0.3])
def test_distances_are_scipys(resolution):
    cells = np.where(np.random.default_rng(0).random((90, 130)) < 0.002, 100, 0).astype(np.int8)
    field, _ = likelihood_field(OccupancyGrid(cells, resolution))
    true = distance_transform_edt(field.kinds != SURFACE) * resolution / field.step
    assert np.abs(field.distances - true.clip(max=FAR)).max() <= 0.5 + 1e-9
    assert not field.scores[[0, -1]].any()
    assert not field.scores[:, [0, -1]].any()


def test_only_the_face_of_a_filled_wall_is_a_surface():
    cells = np.pad(np.zeros((4, 6), np.int8), 5, constant_values=100)
    field, frame = likelihood_field(OccupancyGrid(cells, 0.1, (3.0, 4.0, np.pi / 2)))
    assert (field.kinds == SOLID).sum() == (cells == 100).sum() - 20
    rows, cols = np.nonzero(field.kinds == SURFACE)
    middle = frame.moved((np.column_stack([cols, rows]) + 0.5) * 0.1).mean(axis=0)
    assert middle == pytest.approx((3.0 - 0.7, 4.0 + 0.8))
