"""What is left of a tag's orientation in the plane."""

import math

import numpy as np

from smc_localization.base.arrays import Floats

# Every such rule jumps somewhere. This one does so between the usual slopes of 30° and 45°.
_LYING = math.cos(math.radians(37.5))


def tag_headings(rotations: Floats) -> Floats:
    """Return (N, 2, 2) headings of (N, 3, 3) orientations in a frame whose z is up.

    A tag on a wall heads along its z axis, the normal. One on a floor or ceiling heads along x.
    """
    x_axis, y_axis, normal = (rotations[:, 0] + 1j * rotations[:, 1]).T
    rise = rotations[:, 2, 2]
    # With both axes in the tag's plane, a small tilt does not turn the heading.
    angles = np.angle(np.where(np.abs(rise) > _LYING, x_axis - 1j * np.sign(rise) * y_axis, normal))
    cos, sin = np.cos(angles), np.sin(angles)
    return np.array(((cos, -sin), (sin, cos))).transpose(2, 0, 1)
