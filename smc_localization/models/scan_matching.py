"""The pose, near a given one, at which a scan and a Gaussian prior agree best."""

import math

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import apart, inner
from smc_localization.base.matrices import Mat, dot, inverse, matrix
from smc_localization.geometry.rigid import change_from, changed
from smc_localization.maps.likelihood_field import (
    FAR,
    HIT_GAIN,
    LikelihoodField,
    cell_at,
    hit_gain,
)
from smc_localization.maps.surfaces import patch_at

_MOST_STEPS = 8
_SETTLED = 0.2  # the squared length of a step, in standard deviations of the result


@inner
def _linearise(
    field: LikelihoodField, points: Floats, pose: Mat, blur: float, depth: float
) -> tuple[float, Mat, Mat, float]:
    """Return the scan's log-likelihood, its gradient by the pose, its information, and a lesson."""
    cell, per_metre = field.cell, 1.0 / field.cell
    cos, sin = pose[0, 0] * per_metre, pose[1, 0] * per_metre
    sharpness = (cell / (blur * field.sigma)) ** 2
    deeper = weights = 0.0
    gain = gx = gy = gt = xx = xy = yy = xt = yt = tt = 0.0
    for beam in range(len(points)):
        u = cos * points[beam, 0] - sin * points[beam, 1]
        v = sin * points[beam, 0] + cos * points[beam, 1]
        x, y = pose[0, 2] * per_metre + u, pose[1, 2] * per_metre + v
        row, col = cell_at(field, x, y)
        if field.distances[row, col] == FAR:
            continue
        patch = patch_at(field, row, col)
        dx, dy = float(col) + patch.x - x, float(row) + patch.y - y
        away_x, away_y = patch.xx * u + patch.xy * v, patch.xy * u + patch.yy * v
        scale = 1.0 / math.sqrt(away_x * away_x + away_y * away_y + 1e-9)
        away_x, away_y = away_x * scale, away_y * scale
        dx, dy = dx - depth * away_x, dy - depth * away_y
        pull_x, pull_y = patch.xx * dx + patch.xy * dy, patch.xy * dx + patch.yy * dy
        own = hit_gain((dx * pull_x + dy * pull_y) * sharpness)
        weight = own * own * (sharpness / HIT_GAIN**2)
        turn_x, turn_y = patch.xy * u - patch.xx * v, patch.yy * u - patch.xy * v
        gain += own
        deeper, weights = deeper + weight * (dx * away_x + dy * away_y), weights + weight
        gx, gy = gx + weight * pull_x, gy + weight * pull_y
        gt += weight * (pull_y * u - pull_x * v)
        xx, xy, yy = xx + weight * patch.xx, xy + weight * patch.xy, yy + weight * patch.yy
        xt, yt = xt + weight * turn_x, yt + weight * turn_y
        tt += weight * (turn_y * u - turn_x * v)
    xx, xy, yy = xx * per_metre**2, xy * per_metre**2, yy * per_metre**2
    xt, yt = xt * per_metre, yt * per_metre
    gradient = matrix(((gx * per_metre,), (gy * per_metre,), (gt,)))
    return (
        gain,
        gradient,
        matrix(((xx, xy, xt), (xy, yy, yt), (xt, yt, tt))),
        deeper / (weights + sharpness),
    )


@apart
def match_scan(
    field: LikelihoodField,
    points: Floats,
    weight: float,
    blur: float,
    depth: float,
    pose: Mat,
    prior: Mat,
    prior_information: Mat,
) -> tuple[Mat, Mat, float, float]:
    """Climb from `pose` by Gauss-Newton steps. Return the pose, its covariance, the scan's gain,
    and by how much `depth` seems too small.

    points: (B, 2) in the base frame. weight: the power of each one's likelihood.
    blur: a factor on the field's sigma; above 1 it draws the scan in from further away.
    depth: cells by which the map's surfaces lie behind the true ones.
    """
    covariance, gain, deeper = prior_information, 0.0, 0.0
    for _ in range(_MOST_STEPS):
        gain, gradient, information, deeper = _linearise(field, points, pose, blur, depth)
        covariance = inverse(information * weight + prior_information)
        pull = gradient * weight + prior_information @ change_from(pose, prior)
        step = covariance @ pull
        pose = changed(pose, step)
        if dot(step, pull) < _SETTLED:
            break
    return pose, covariance, gain * weight, deeper
