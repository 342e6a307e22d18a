"""The pose, near a given one, at which a scan and a Gaussian prior agree best."""

import math

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import apart, inner
from smc_localization.base.matrices import Mat, dot, identity, inverse, matrix, sandwich
from smc_localization.geometry.axes import principal_axes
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
_NEIGHBOURS, _STRAIGHT, _SHORTEST_RUN = 3, 0.05, 0.3  # points to each side; metres
_BESIDE = 2.0  # cells; further along, a run has passed the end of the map's wall
_JAGS = 0.004  # the share of a wall's information that may seem to lie along it
_PARALLEL = 0.9995  # a cosine


@inner
def _run_about(points: Floats, beam: int) -> tuple[float, float, float]:
    """Return the chord over a point's neighbours, and 1 / its square; 0 unless they are on it."""
    if len(points) <= 2 * _NEIGHBOURS:
        return 0.0, 0.0, 0.0
    run = points[max(min(beam - _NEIGHBOURS, len(points) - 1 - 2 * _NEIGHBOURS), 0) :]
    x, y = run[2 * _NEIGHBOURS, 0] - run[0, 0], run[2 * _NEIGHBOURS, 1] - run[0, 1]
    square, aside = x * x + y * y, 0.0
    for k in range(1, 2 * _NEIGHBOURS, 2):
        aside = max(aside, abs((run[k, 0] - run[0, 0]) * y - (run[k, 1] - run[0, 1]) * x))
    is_straight = aside * aside < _STRAIGHT**2 * square and square > _SHORTEST_RUN**2
    return x, y, 1.0 / square if is_straight else 0.0


@inner
def _weakest(information: Mat) -> tuple[float, Mat]:
    """Return the share of a pose's information on shifts that its weakest has, and that shift."""
    xx, xy, yy = information[0, 0], information[0, 1], information[1, 1]
    _, least, x, y = principal_axes(xx, xy, yy)
    return least / (xx + yy), matrix(((x,), (y,), (0.0,)))


@inner
def _without_jags(gradient: Mat, information: Mat, prior_information: Mat) -> tuple[Mat, Mat]:
    """Take out what the steps of slanting walls seem to say of the position along a corridor."""
    share, along = _weakest(information)
    if not share < 3.0 * _JAGS:
        return gradient, information
    # A direction that wavered from scan to scan would, in sum, reveal the position too.
    so_far = _weakest(prior_information)[1]
    if abs(dot(along, so_far)) > _PARALLEL:
        along = so_far
    kept = math.sqrt(max(0.5 * (share / _JAGS - 1.0), 0.0))
    shrink = identity(information) - along @ along.T * (1.0 - kept)
    return shrink @ gradient, sandwich(shrink, information)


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
        pxx, pxy, pyy = float(patch.xx), float(patch.xy), float(patch.yy)
        # The scan knows a wall's direction better than the steps of its cells do.
        ahead, left, per_square = _run_about(points, beam)
        for middle in (beam - _NEIGHBOURS, beam + _NEIGHBOURS):
            if per_square == 0.0 and patch.xx + patch.yy > 1.5:  # the map shows no line either
                ahead, left, per_square = _run_about(points, middle)
        run_x, run_y = (cos * ahead - sin * left) * cell, (sin * ahead + cos * left) * cell
        if per_square > 0.0 and (dx * run_x + dy * run_y) ** 2 * per_square < _BESIDE**2:
            pxx, pxy = run_y * run_y * per_square, -run_x * run_y * per_square
            pyy = 1.0 - pxx
        away_x, away_y = pxx * u + pxy * v, pxy * u + pyy * v
        scale = 1.0 / math.sqrt(away_x * away_x + away_y * away_y + 1e-9)
        away_x, away_y = away_x * scale, away_y * scale
        dx, dy = dx - depth * away_x, dy - depth * away_y
        pull_x, pull_y = pxx * dx + pxy * dy, pxy * dx + pyy * dy
        own = hit_gain((dx * pull_x + dy * pull_y) * sharpness)
        weight = own * own * (sharpness / HIT_GAIN**2)
        turn_x, turn_y = pxy * u - pxx * v, pyy * u - pxy * v
        gain += own
        deeper, weights = deeper + weight * (dx * away_x + dy * away_y), weights + weight
        gx, gy = gx + weight * pull_x, gy + weight * pull_y
        gt += weight * (pull_y * u - pull_x * v)
        xx, xy, yy = xx + weight * pxx, xy + weight * pxy, yy + weight * pyy
        xt, yt = xt + weight * turn_x, yt + weight * turn_y
        tt += weight * (turn_y * u - turn_x * v)
    xx, xy, yy = xx * per_metre**2, xy * per_metre**2, yy * per_metre**2
    xt, yt = xt * per_metre, yt * per_metre
    gradient = matrix(((gx * per_metre,), (gy * per_metre,), (gt,)))
    information = matrix(((xx, xy, xt), (xy, yy, yt), (xt, yt, tt)))
    return gain, gradient, information, deeper / (weights + sharpness)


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
        gradient, information = _without_jags(gradient, information, prior_information)
        covariance = inverse(information * weight + prior_information)
        pull = gradient * weight + prior_information @ change_from(pose, prior)
        step = covariance @ pull
        pose = changed(pose, step)
        if dot(step, pull) < _SETTLED:
            break
    return pose, covariance, gain * weight, deeper
