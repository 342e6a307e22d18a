"""What callers give an estimator, made fit for its kernels."""

import math
from collections.abc import Sequence

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import Transform

_FARTHEST = 1e9  # metres


def odometry_matrices(path: Sequence[Transform], dimension: int) -> Floats:
    """Return odometry's poses as one array of matrices."""
    if not all(sum(map(abs, pose)) < _FARTHEST for pose in path):
        raise InputError("odometry must be finite, and within a million kilometres")
    if dimension == 3:
        return np.array([pose.matrix(3) for pose in path])
    entries: list[float] = []  # one array for all: making one costs more than a small update
    for pose in path:
        yaw = pose.yaw
        cos, sin = math.cos(yaw), math.sin(yaw)
        entries += cos, -sin, pose.x, sin, cos, pose.y
    return np.array(entries).reshape(-1, 2, 3)
