"""Many planar poses at once, as arrays whose last axis is x, y and yaw."""

import numpy as np

from smc_localization.base.arrays import Floats


def wrapped(angles: Floats) -> Floats:
    """Return angles between -pi and pi."""
    return (angles + np.pi) % (2.0 * np.pi) - np.pi


def compose(first: Floats, second: Floats) -> Floats:
    """Return `second`, given in the frame of `first`, in the parent of `first`."""
    (x, y, yaw), (u, v, turn) = first.T, second.T
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.stack([x + cos * u - sin * v, y + sin * u + cos * v, wrapped(yaw + turn)], axis=-1)


def inverse(poses: Floats) -> Floats:
    """Return the pose of each parent in its child."""
    x, y, yaw = poses.T
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.stack([-cos * x - sin * y, sin * x - cos * y, -yaw], axis=-1)
