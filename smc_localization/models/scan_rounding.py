"""How far the map's rounding to cells can shift a matched scan.

A wall along the grid is off by up to half a cell, and by the same all along it, so more beams on it
do not help. An oblique wall crosses many rows and columns, whose errors cancel.
"""

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import inner, kernel
from smc_localization.maps.likelihood_field import LikelihoodField, cell_at
from smc_localization.maps.surfaces import patch_at

LINES = 251  # rows or columns that are told apart; a prime, as walls repeat at round distances

_NEAR = 2.5  # sigmas from a surface within which a beam pulls
_UNIFORM = 1.0 / 12.0  # the variance of a place within a cell


@inner
def _variance_of_mean(weights: Floats) -> float:
    total = squares = 0.0
    for weight in weights:
        total, squares = total + weight, squares + weight * weight
    return _UNIFORM * squares / (total * total + 1e-9)


@kernel
def rounding_variances(
    field: LikelihoodField, points: Floats, pose: Floats, lines: Floats
) -> tuple[float, float]:
    """Return the variances along the field's x and y, in squared cells.

    points: (B, 2) in the base frame. pose: (2, 3). lines: (2, LINES), for scratch.
    """
    lines.fill(0.0)
    for beam in range(len(points)):
        u, v = points[beam, 0], points[beam, 1]
        x = (pose[0, 0] * u + pose[0, 1] * v + pose[0, 2]) / field.cell
        y = (pose[1, 0] * u + pose[1, 1] * v + pose[1, 2]) / field.cell
        row, col = cell_at(field, x, y)
        if float(field.distances[row, col]) * field.step <= _NEAR * field.sigma:
            patch = patch_at(field, row, col)
            lines[0, int(float(col) + patch.x) % LINES] += patch.xx
            lines[1, int(float(row) + patch.y) % LINES] += patch.yy
    return _variance_of_mean(lines[0]), _variance_of_mean(lines[1])
