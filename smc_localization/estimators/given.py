"""What callers give an estimator, made fit for its kernels."""

import math
from collections.abc import Sequence

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import Transform

_FARTHEST = 1e9  # metres
_DEFAULT_SHIFT, _DEFAULT_TURN = 0.5, math.radians(15.0)
_WIDEST_SHIFT, _WIDEST_TURN = 1e3, 1.0  # a Gaussian cannot hold a wider heading


def odometry_matrices(path: Sequence[Transform], dimension: int) -> Floats:
    """Return odometry's poses as one array of matrices."""
    entries: list[float] = []  # one array for all: making one costs more than a small update
    for pose in path:
        if not math.hypot(*pose) < _FARTHEST:
            raise InputError("odometry must be finite, and within a million kilometres")
        entries += pose.entries(dimension)
    return np.array(entries, float).reshape(-1, dimension, dimension + 1)


def usable_spread(covariance: Floats, dimension: int) -> Floats:
    """Return the covariance of a given pose; 0.5 m and 15 degrees where it has none."""
    is_shift = np.arange(dimension * (dimension + 1) // 2) < dimension
    default = np.diag(np.where(is_shift, _DEFAULT_SHIFT, _DEFAULT_TURN)) ** 2
    spread = (np.array(covariance, float) + np.transpose(covariance)) / 2.0
    if not np.isfinite(spread).all() or np.linalg.eigvalsh(spread)[0] < -1e-12:
        return default
    # RViz, for one, gives no variance for height, roll and pitch.
    spread = spread + default * (spread.diagonal() == 0.0)
    widest = np.where(is_shift, _WIDEST_SHIFT, _WIDEST_TURN)
    scale = widest / np.maximum(np.sqrt(spread.diagonal().clip(0.0)), widest)
    return spread * np.outer(scale, scale)
