from dataclasses import replace

import numpy as np
import pytest

from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.pose_file import read_pose, write_pose

GRID = OccupancyGrid(np.zeros((4, 5), np.int8), 0.05, (500_000.0, 2.0, 3.2))
POSE = Transform.planar(500_001.25, 3.5, -2.0)


def test_a_pose_survives_retouching_but_not_another_map(tmp_path):
    write_pose(tmp_path / "pose.json", POSE, GRID)
    retouched = OccupancyGrid(GRID.cells + 100, 0.05, (500_000.0, 2.0, 3.2 - 2 * np.pi))
    assert read_pose(tmp_path / "pose.json", retouched) == pytest.approx(POSE, abs=1e-9)
    for other in replace(GRID, cells=GRID.cells.T), replace(GRID, origin=(500_001.0, 2.0, 3.2)):
        with pytest.raises(InputError, match="another map"):
            read_pose(tmp_path / "pose.json", other)


@pytest.mark.parametrize(
    ("old", "new"), [("}", ""), ("3.5", "NaN"), ("3.5", "null"), ('"version": 1', '"version": 2')]
)
def test_a_damaged_file_is_refused(tmp_path, old, new):
    file = tmp_path / "pose.json"
    write_pose(file, POSE, GRID)
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match="not a saved pose"):
        read_pose(file, GRID)
