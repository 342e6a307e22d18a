"""The normal equations of a planar pose that points pull towards surfaces.

They are one matrix, [information | gradient], so those of a scan are the sum of its points'.
"""

from smc_localization.base.kernels import inner
from smc_localization.base.matrices import Mat, identity, matrix, sandwich


@inner
def no_equations() -> Mat:
    """Return those of no point."""
    row = 0.0, 0.0, 0.0, 0.0
    return matrix((row, row, row))


@inner
def equations_of(
    arm: tuple[float, float], form: tuple[float, float, float], pull: tuple[float, float]
) -> Mat:
    """Return those of one point.

    arm: from the pose to the point. form: xx, xy and yy of its squared distance from the surface,
    which counts only across a line. pull: that matrix times the way to the surface.
    """
    (u, v), (xx, xy, yy), (x, y) = arm, form, pull
    xt, yt = xy * u - xx * v, yy * u - xy * v
    return matrix(((xx, xy, xt, x), (xy, yy, yt, y), (xt, yt, yt * u - xt * v, y * u - x * v)))


@inner
def parted(sums: Mat) -> tuple[Mat, Mat]:
    """Return the gradient and the information."""
    xy, xt, yt = sums[0, 1], sums[0, 2], sums[1, 2]
    gradient = matrix(((sums[0, 3],), (sums[1, 3],), (sums[2, 3],)))
    return gradient, matrix(((sums[0, 0], xy, xt), (xy, sums[1, 1], yt), (xt, yt, sums[2, 2])))


@inner
def weakened(gradient: Mat, information: Mat, along: Mat, kept: float) -> tuple[Mat, Mat]:
    """Keep only `kept` squared of what they say along a unit vector: that of a bare corridor."""
    shrink = identity(information) - along @ along.T * (1.0 - kept)
    return shrink @ (shrink @ gradient), sandwich(shrink, information)
