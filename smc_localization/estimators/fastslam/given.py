"""A map and a pose as users give them, made fit for a tracker."""

import math

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.geometry import poses
from smc_localization.geometry.headings import tag_headings
from smc_localization.maps.landmark_file import LandmarkMap

_DEFAULT_SHIFT, _DEFAULT_TURN = 0.5, math.radians(15.0)
_WIDEST_SHIFT, _WIDEST_TURN = 1e3, 1.0  # the joint Gaussian cannot hold a wider heading


def in_dimension(known: LandmarkMap | None, dimension: int) -> LandmarkMap:
    """Return a map for a planar or a spatial run. A spatial one can be flattened."""
    if known is None or not len(known.ids):
        return LandmarkMap.empty(dimension)
    if known.positions.shape[1] == dimension:
        return known
    if dimension == 3:
        raise InputError(
            "the landmark map is planar, but with motion_model flying it needs heights"
        )
    headings = poses.quaternions(tag_headings(poses.rotation_matrices(known.orientations)))
    return known._replace(
        positions=known.positions[:, :2].copy(),
        covariances=known.covariances[:, :2, :2].copy(),
        orientations=headings * known.orientations.any(axis=1, keepdims=True),
    )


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
