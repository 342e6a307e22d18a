"""The principal axes of a planar spread."""

import math

from smc_localization.base.kernels import inner


@inner
def principal_axes(xx: float, xy: float, yy: float) -> tuple[float, float, float, float]:
    """Return a symmetric matrix's larger and smaller eigenvalue, and the latter's unit vector."""
    middle, half_gap = 0.5 * (xx + yy), math.sqrt(0.25 * (xx - yy) ** 2 + xy * xy)
    least = middle - half_gap
    x, y = (xy, least - xx) if xx > yy else (least - yy - 1e-30, xy)
    scale = 1.0 / math.sqrt(x * x + y * y)
    return middle + half_gap, least, x * scale, y * scale
