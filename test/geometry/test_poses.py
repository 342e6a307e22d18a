import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from smc_localization.geometry import poses

HALF_TURNS = Rotation.from_rotvec(np.pi * np.vstack([np.eye(3), np.ones(3) / 3**0.5]))


def random_poses(seed):
    random = np.random.default_rng(seed)
    turns = Rotation.concatenate([Rotation.from_quat(random.normal(size=(50, 4))), HALF_TURNS])
    return np.hstack([random.normal(size=(len(turns), 3)), turns.as_quat()])


def matrices(rows):
    full = np.tile(np.eye(4), (len(rows), 1, 1))
    full[:, :3, :3], full[:, :3, 3] = Rotation.from_quat(rows[:, 3:]).as_matrix(), rows[:, :3]
    return full


def test_conversions_agree_with_scipy_at_half_turns_too():
    given = random_poses(0)
    full = matrices(given)
    assert poses.rotation_matrices(given[:, 3:]) == pytest.approx(full[:, :3, :3])
    assert matrices(poses.from_matrices(full[:, :3])) == pytest.approx(full)


def test_composing_and_inverting_agree_with_matrices():
    first, second = random_poses(0), random_poses(1)
    assert matrices(poses.compose(first, second)) == pytest.approx(
        matrices(first) @ matrices(second)
    )
    assert matrices(poses.inverse(first)) == pytest.approx(np.linalg.inv(matrices(first)))


def test_blending_takes_the_short_way_whatever_the_quaternions_sign():
    first, second = (np.array([[x, 0, 0, 0, 0, np.sin(x / 2), np.cos(x / 2)]]) for x in (0.1, 0.3))
    second[:, 3:] *= -1.0
    (half,) = poses.blend(first, second, np.array([0.5]))
    assert half == pytest.approx([0.2, 0, 0, 0, 0, np.sin(0.1), np.cos(0.1)])
