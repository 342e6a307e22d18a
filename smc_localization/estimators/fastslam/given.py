"""A map as users give it, made fit for a tracker."""

from smc_localization.base.errors import InputError
from smc_localization.geometry import poses
from smc_localization.geometry.headings import tag_headings
from smc_localization.maps.landmark_file import LandmarkMap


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
