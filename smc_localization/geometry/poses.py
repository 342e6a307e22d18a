"""Many poses at once, as arrays whose last axis is x y z qx qy qz qw."""

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import Transform


def rotation_matrices(quaternions: Floats) -> Floats:
    """Return the (N, 3, 3) matrices of (N, 4) unit quaternions."""
    turns = Transform(0.0, 0.0, 0.0, *quaternions.T)
    return np.array([turns.rotate(*axis) for axis in np.eye(3)]).T


def quaternions(rotations: Floats) -> Floats:
    """Return the (N, 4) quaternions of (N, 2, 2) or (N, 3, 3) rotation matrices."""
    count, dimension, _ = rotations.shape
    full = np.tile(np.eye(3), (count, 1, 1))
    full[:, :dimension, :dimension] = rotations
    trace = np.trace(full, axis1=1, axis2=2)
    # Four times the quaternion's outer product with itself; its largest row is the best kept.
    outer = np.empty((count, 4, 4))
    outer[:, :3, :3] = full + full.swapaxes(1, 2) + (1.0 - trace)[:, None, None] * np.eye(3)
    outer[:, 3, :3] = outer[:, :3, 3] = (full - full.swapaxes(1, 2))[:, (2, 0, 1), (1, 2, 0)]
    outer[:, 3, 3] = 1.0 + trace
    best = outer[np.arange(count), np.einsum("nii->ni", outer).argmax(axis=1)]
    return best / np.copysign(np.linalg.norm(best, axis=1), best[:, 3])[:, None]


def from_matrices(matrices: Floats) -> Floats:
    """Return the poses of planar or spatial [rotation | position] matrices."""
    poses = np.zeros((len(matrices), 7))
    poses[:, : matrices.shape[1]], poses[:, 3:] = matrices[..., -1], quaternions(matrices[..., :-1])
    return poses


def from_planar(planar: Floats) -> Floats:
    """Return the poses of (N, 3) x, y and yaw."""
    poses = np.zeros((len(planar), 7))
    poses[:, :2] = planar[:, :2]
    poses[:, 5], poses[:, 6] = np.sin(planar[:, 2] / 2), np.cos(planar[:, 2] / 2)
    return poses


def _as_one(poses: Floats) -> Transform:
    """Return a `Transform` whose fields are arrays. Its formulas work on them as on numbers."""
    return Transform(*np.ascontiguousarray(np.moveaxis(poses, -1, 0)))


def compose(first: Floats, second: Floats) -> Floats:
    """Return `second`, given in the frame of `first`, in the parent of `first`."""
    return np.stack(_as_one(first) @ _as_one(second), axis=-1)


def inverse(poses: Floats) -> Floats:
    """Return the pose of each parent in its child."""
    return np.stack(_as_one(poses).inverse(), axis=-1)


def blend(first: Floats, second: Floats, share: Floats) -> Floats:
    """Return the poses that lie a share of the way from `first` to a nearby `second`."""
    second = second.copy()
    second[(first[:, 3:] * second[:, 3:]).sum(axis=1) < 0.0, 3:] *= -1.0
    poses = first + (second - first) * share[:, None]
    poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    return poses
