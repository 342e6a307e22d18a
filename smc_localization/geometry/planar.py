"""Planar poses as rows of x, y and yaw: in bulk, and on their way into and out of kernels."""

import math

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import inner
from smc_localization.base.matrices import Mat, matrix


def rotated(vectors: Floats, yaws: Floats) -> Floats:
    """Return (..., 2) vectors after a turn."""
    cos, sin, x, y = np.cos(yaws), np.sin(yaws), vectors[..., 0], vectors[..., 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)


def chained(first: Floats, second: Floats) -> Floats:
    """Return `second`, given in the frame of `first`, in the parent of `first`."""
    position = first[..., :2] + rotated(second[..., :2], first[..., 2])
    return np.concatenate([position, first[..., 2:] + second[..., 2:]], axis=-1)


def difference(first: Floats, second: Floats) -> Floats:
    """Return `second` minus `first`, with the shorter turn."""
    change = second - first
    change[..., 2] = (change[..., 2] + math.pi) % math.tau - math.pi
    return change


def relative(first: Floats, second: Floats) -> Floats:
    """Return `second` in the frame of `first`."""
    change = difference(first, second)
    change[..., :2] = rotated(change, -first[..., 2])
    return change


@inner
def pose_at(x: float, y: float, yaw: float) -> Mat:
    """Return a pose as `rigid` takes it."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return matrix(((cos, -sin, x), (sin, cos, y)))


@inner
def load_pose(row: Floats) -> Mat:
    """Return the pose in a row."""
    return pose_at(row[0], row[1], row[2])


@inner
def store_pose(row: Floats, pose: Mat) -> None:
    """Overwrite a row."""
    row[0], row[1], row[2] = pose[0, 2], pose[1, 2], math.atan2(pose[1, 0], pose[0, 0])


@inner
def placed(pose: Mat, x: float, y: float) -> tuple[float, float]:
    """Return a point in the pose's parent."""
    u, v = turned(pose, x, y)
    return pose[0, 2] + u, pose[1, 2] + v


@inner
def turned(pose: Mat, x: float, y: float) -> tuple[float, float]:
    """Return a direction in the pose's parent."""
    return pose[0, 0] * x + pose[0, 1] * y, pose[1, 0] * x + pose[1, 1] * y


@inner
def spread_of(shift: float, turn: float) -> Mat:
    """Return the covariance of a pose with these standard deviations."""
    return matrix(((shift * shift, 0.0, 0.0), (0.0, shift * shift, 0.0), (0.0, 0.0, turn * turn)))
