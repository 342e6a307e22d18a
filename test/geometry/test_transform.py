import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation, Slerp

from smc_localization.geometry.transform import Transform


def homogeneous(pose):
    assert np.linalg.norm(pose[3:]) == pytest.approx(1, abs=1e-11)
    result = np.eye(4)
    result[:3, :3], result[:3, 3] = Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]
    return result


@pytest.fixture
def pairs():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 2, 7))
    rows[..., 3:] /= np.linalg.norm(rows[..., 3:], axis=-1, keepdims=True)
    return [(Transform(*first), Transform(*second)) for first, second in rows]


def test_composition_inverse_and_rotation_agree_with_scipy(pairs):
    for a, b in pairs:
        assert_allclose(homogeneous(a @ b), homogeneous(a) @ homogeneous(b), atol=1e-12)
        assert_allclose(homogeneous(a.inverse()), np.linalg.inv(homogeneous(a)), atol=1e-12)
        assert_allclose(homogeneous(a @ a.step_to(b)), homogeneous(b), atol=1e-12)
        assert_allclose(a.rotate(*b[:3]), Rotation.from_quat(a[3:]).apply(b[:3]), atol=1e-12)


def test_flattening_keeps_position_and_heading(pairs):
    for a, _ in pairs:
        yaw = Rotation.from_quat(a[3:]).as_euler("ZYX")[0]
        expected = homogeneous((a.x, a.y, 0, *Rotation.from_euler("z", yaw).as_quat()))
        assert a.yaw == pytest.approx(yaw)
        assert_allclose(homogeneous(a.flattened()), expected, atol=1e-12)
        assert_allclose(a.matrix(), expected[:2, [0, 1, 3]], atol=1e-12)
        assert_allclose(homogeneous(Transform.from_matrix(a.matrix())), expected, atol=1e-12)


@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_interpolation_agrees_with_slerp(pairs, share):
    for a, far in pairs:
        negated = Transform(*far[:3], *-np.array(a[3:]))
        for b in (far, a, negated, a @ Transform.planar(1, 0, 1e-7)):
            turn = Slerp([0, 1], Rotation.from_quat([a[3:], b[3:]]))(share).as_quat()
            place = np.add(np.multiply(1 - share, a[:3]), np.multiply(share, b[:3]))
            expected = homogeneous((*place, *turn))
            assert_allclose(homogeneous(a.towards(b, share)), expected, atol=1e-9)


def test_a_step_between_level_poses_is_that_between_any():
    start, end = Transform.planar(1.0, -2.0, 2.5)._replace(z=0.4), Transform.planar(-3.0, 0.5, -1.2)
    assert start.step_to(end) == pytest.approx(start.inverse() @ end)
