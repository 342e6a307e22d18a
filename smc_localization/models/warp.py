"""A sensor's systematic errors, its warp, which the estimator learns as it runs.

A warp is a few numbers, each in units of its likely size. The first is a turn of the mount.
"""

import math

from smc_localization.base.arrays import Record
from smc_localization.base.kernels import inner
from smc_localization.base.matrices import Mat, beside, dot, load, replaced, store

# The kinds, each named by how many numbers it has.
MOUNT_WARP = 1
RADAR_WARP = 3  # it ranges a thing's surface, not its centre, and stretches azimuths
CAMERA_WARP = 4  # it looks along x, and misjudges its focal length, all ranges, and those off axis
RANGE_SCALE_INDEX = 2  # among a camera's numbers
TURN = 0.01  # radians in a unit of the first number

_SURFACE, _AZIMUTH_SCALE, _FOCAL_LENGTH, _RANGE_SCALE = 0.3, 0.005, 0.01, 0.015
_OFF_AXIS = 0.25  # a camera that reports depth for range has twice this
_CALIBRATED_AT = 0.06  # the squared sine off its axis at which a camera is right, on average


@inner
def by_warp(point: Mat, kind: int) -> Mat:
    """Return how a point in the sensor's frame seems to move with each number of a warp."""
    square = dot(point, point)
    across = replaced(replaced(point * 0.0, 0, -point[1, 0]), 1, point[0, 0])
    camera = 1.0 if kind == CAMERA_WARP else 0.0
    second = replaced(point, 0, 0.0) * (_FOCAL_LENGTH * camera)
    third = point * (_RANGE_SCALE * camera)
    if kind == RADAR_WARP:
        second = point * (_SURFACE / math.sqrt(square + _SURFACE**2))
        third = across * (_AZIMUTH_SCALE * math.atan2(point[1, 0], point[0, 0]))
    off_axis = _OFF_AXIS * (1.0 - point[0, 0] ** 2 / square - _CALIBRATED_AT)
    return beside(beside(across * TURN, second), beside(third, point * (off_axis * camera)))


@inner
def unwarp(observation: Record, kind: int, warp: Mat) -> None:
    """Take a warp out of an observation."""
    point = load(observation.point)
    point -= by_warp(point, kind) @ warp
    store(observation.point, point)
    observation.range = math.sqrt(dot(point, point))
