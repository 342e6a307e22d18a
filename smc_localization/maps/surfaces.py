"""The piece of surface nearest to a cell, as a line or a point.

A line is fitted to the surface cells around, so a jagged or slanting wall says where it is to less
than a cell, and says nothing of the position along it. Pieces are worked out when first asked for.
"""

import math

import numpy as np

from smc_localization.base.arrays import Record
from smc_localization.base.kernels import apart, inner
from smc_localization.geometry.axes import principal_axes
from smc_localization.maps.likelihood_field import SURFACE, Index, LikelihoodField

_DIRECTION_RADIUS, _PLACE_RADIUS = 3.5, 1.25  # sigmas around the nearest surface cell
_ROUND = 0.3  # least ratio of the variances across and along at which cells are no line
_PAST_THE_END = 1.2  # cells


@inner
def patch_at(field: LikelihoodField, row: Index, col: Index) -> Record:
    """Return the piece for a cell that is within reach of a surface.

    x, y: a point on it, in cells from the cell's corner. xx, xy, yy: the quadratic form that
    gives the squared distance from it.
    """
    cell = np.int64(row) * field.kinds.shape[1] + np.int64(col)
    slot = (np.uint64(cell) * np.uint64(0x9E3779B1)) >> np.uint64(16)
    patch = field.patches[slot & np.uint64(len(field.patches) - 1)]
    if patch.cell != cell:
        patch.cell = cell
        _fit(field, np.int64(row), np.int64(col), patch)
    return patch


@inner
def _nearest_surface(field: LikelihoodField, row: int, col: int) -> tuple[int, int]:
    distances = field.distances
    while distances[row, col]:
        lowest, next_row, next_col = distances[row, col], row, col
        for r in range(row - 1, row + 2):
            for c in range(col - 1, col + 2):
                if distances[r, c] < lowest:
                    lowest, next_row, next_col = distances[r, c], r, c
        if next_row == row and next_col == col:
            break
        row, col = next_row, next_col
    return row, col


@apart
def _moments(
    field: LikelihoodField, row: int, col: int, sigmas: float
) -> tuple[float, float, float, float, float]:
    """Return the mean x and y of the surface cells around one, and their covariance."""
    radius = round(sigmas * field.sigma / field.cell)  # the field's margin is wider
    count = sx = sy = sxx = sxy = syy = 0
    for y in range(-radius, radius + 1):
        for x in range(-radius, radius + 1):
            on = int(field.kinds[np.uint64(row + y), np.uint64(col + x)] == SURFACE)
            count, sx, sy = count + on, sx + on * x, sy + on * y
            sxx, sxy, syy = sxx + on * x * x, sxy + on * x * y, syy + on * y * y
    share = 1.0 / max(count, 1)
    mx, my = sx * share, sy * share
    return mx, my, sxx * share - mx * mx, sxy * share - mx * my, syy * share - my * my


@apart
def _fit(field: LikelihoodField, row: Index, col: Index, patch: Record) -> None:
    near_row, near_col = _nearest_surface(field, row, col)
    dx, dy = near_col - col, near_row - row
    patch.x, patch.y = dx + 0.5, dy + 0.5
    patch.xx, patch.xy, patch.yy = 1.0, 0.0, 1.0
    mx, my, xx, xy, yy = _moments(field, near_row, near_col, _DIRECTION_RADIUS)
    along, across, normal_x, normal_y = principal_axes(xx, xy, yy)
    if across >= _ROUND * along:
        return
    nxx, nxy, nyy = normal_x**2, normal_x * normal_y, normal_y**2  # the projection on the normal
    is_beside = nyy * dx * dx - 2.0 * nxy * dx * dy + nxx * dy * dy < _PAST_THE_END**2
    if is_beside or math.hypot(mx, my) * field.cell < field.sigma:
        patch.xx, patch.xy, patch.yy = nxx, nxy, nyy
    # From nearer by, or the far face of a thin wall would draw the line into it.
    mx, my, _, _, _ = _moments(field, near_row, near_col, _PLACE_RADIUS)
    patch.x += nxx * mx + nxy * my
    patch.y += nxy * mx + nyy * my
