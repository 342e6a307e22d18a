"""What callers give an estimator, made fit for its kernels."""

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
    return np.array([pose.matrix(dimension) for pose in path])
