import numpy as np
import pytest

from smc_localization.models.contour import contour_of, moved
from smc_localization.models.scan import Scan


def contour(hits, origin=(0.0, 0.0)):
    return contour_of(Scan(np.reshape(hits, (-1, 2)), origin))


@pytest.mark.parametrize("noise", [0.0, 0.03])
def test_a_wall_faces_the_lidar_and_is_solid_but_a_person_is_not(noise):
    angles = np.radians(np.arange(-60.0, 60.0, 0.5))
    is_person = np.abs(angles) < 0.15
    ranges = np.where(is_person, 1.0, 3.0) / np.cos(angles)
    ranges += np.random.default_rng(0).normal(0.0, noise, len(angles))
    points = contour(np.column_stack([np.cos(angles), np.sin(angles)]) * ranges[:, None])
    wall = points["x"] > 2.0
    assert (points["normal_x"][wall] < -0.95).mean() > 0.9
    assert points["solid"][wall].mean() > 0.6
    assert not points["solid"][~wall].any()
    assert not points["joined"][:-1][wall[:-1] != wall[1:]].any()


def test_unusable_returns_are_left_out():
    assert not len(contour([]))
    points = contour([(np.nan, 1.0), (np.inf, 0.0), (1e9, 0.0), (0.2, 0.0), (1.0, 2.0)], (0.2, 0.0))
    assert points[["x", "y", "normal_x", "origin_x"]].tolist() == [(1.0, 2.0, 0.0, 20)]


def test_moving_turns_the_normals_and_carries_the_origin():
    points = moved(contour([(2.0, y) for y in (-0.1, 0.0, 0.1)]), np.array([1.0, 0.5, np.pi / 2]))
    assert points[1].tolist()[:6] == pytest.approx((1.0, 2.5, 0.0, -1.0, 100, 50), abs=1e-6)
