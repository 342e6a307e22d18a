"""Files that earlier releases wrote. When a format changes, add a file; never change one."""

from pathlib import Path

import numpy as np
import pytest

from smc_localization.base.parameter_files import read_parameters
from smc_localization.maps.grid_file import read_grid
from smc_localization.maps.pose_file import read_pose
from smc_localization.maps.survey_file import read_map
from smc_localization.offline.recording import open_recording
from smc_localization.offline.tum import read_tum
from smc_localization.pipeline.fastslam import FastSlamSettings

FILES = Path(__file__).with_name("files")


def test_a_grid_and_the_pose_in_it():
    grid = read_grid(FILES / "map.yaml")
    assert grid.cells.tolist() == [[0, 0, 100], [-1, 0, 100]]
    assert (grid.resolution, grid.origin) == (0.05, (1, -2, 0.5))
    pose = read_pose(FILES / "pose.json", grid)
    assert (pose.x, pose.y, pose.yaw) == pytest.approx((1.25, -1.5, 0.75))


@pytest.mark.parametrize("name", ["landmarks.json", "survey.csv"])
def test_landmarks(name):
    landmarks, surveyed = read_map(FILES / name)
    assert landmarks.positions.tolist() == [[1.5, -2, 0.25], [3, 4, 1]]
    assert landmarks.orientations.tolist() == [[0, 0.6, 0, 0.8], [0, 0, 0, 0]]
    assert (list(landmarks.tags), list(landmarks.classes)) == (["tag36h11:7", "12"], ["", "post"])
    if not surveyed:
        assert (list(landmarks.ids), list(landmarks.distortions)) == ([3, 7], [0, 0.25])
        assert np.array_equal(landmarks.covariances, [0.01 * np.eye(3), 0.04 * np.eye(3)])


def test_a_trajectory():
    trajectory = read_tum(FILES / "trajectory.tum")
    assert trajectory.stamps.tolist() == [1_700_000_000_000_000_001, 1_700_000_000_100_000_000]
    assert trajectory.poses.tolist() == [[1, -2, 0, 0, 0, 0, 1], [1.5, 2, 0, 0, 0, 1, 0]]


def test_a_replays_parameters():
    settings = FastSlamSettings.from_values(read_parameters(str(FILES / "params.yaml"), "fastslam"))
    assert (settings.seed, settings.initial_pose) == (3, "1 -2 0.5")


# The last two are by the `mcap` package's writer, with the first two messages swapped.
@pytest.mark.parametrize("name", ["bag", "no_chunks.mcap", "lz4_no_index.mcap"])
def test_a_bag(name):
    with open_recording(FILES / name) as bag:
        ranges = [scan.ranges.tolist() for _, scan in bag.messages(["/scan"])]
    assert (ranges, bag.warnings) == ([[1.5, 2.5, last] for last in (1, 2, 3)], [])
