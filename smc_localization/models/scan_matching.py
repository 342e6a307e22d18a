"""The pose, near a given one, at which a scan and a Gaussian prior agree best."""

import math

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import apart, inner, kernel
from smc_localization.base.matrices import Mat, dot, inverse, matrix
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
from smc_localization.models.normal_equations import equations_of, no_equations, parted, weakened

RUN_COLUMNS = 5

_MOST_STEPS = 8
_SETTLED = 0.2  # the squared length of a step, in standard deviations of the result
_NEIGHBOURS, _STRAIGHT, _SHORTEST_RUN = 3, 0.05, 0.3  # points to each side; metres
_BESIDE = 2.0  # cells; further along, a run has passed the end of the map's wall
_JAGS = 0.004  # the share of a wall's information that may seem to lie along it
_PARALLEL = 0.9995  # a cosine


def with_runs(points: Floats) -> Floats:
    """Return (B, 5) rows: each of (B, 2) points, and the straight run of the scan about it."""
    rows = np.empty((len(points), RUN_COLUMNS))
    fill_runs(points, rows)
    return rows


@kernel
def fill_runs(points: Floats, rows: Floats) -> None:
    """Fill the first of some rows as `with_runs` does."""
    for beam in range(len(points)):
        rows[beam, 0], rows[beam, 1] = points[beam, 0], points[beam, 1]
        rows[beam, 2], rows[beam, 3], rows[beam, 4] = _run_about(points, beam)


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
    return weakened(gradient, information, along, kept)


@inner
def _linearise(
    field: LikelihoodField, points: Floats, pose: Mat, blur: float, depth: float
) -> tuple[float, Mat, Mat, float]:
    """Return the scan's log-likelihood, its gradient by the pose, its information, and a lesson."""
    cell, per_metre = field.cell, 1.0 / field.cell
    cos, sin = pose[0, 0] * per_metre, pose[1, 0] * per_metre
    sharpness = (cell / (blur * field.sigma)) ** 2
    gain = deeper = weights = 0.0
    sums = no_equations()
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
        ahead, left, per_square = points[beam, 2], points[beam, 3], points[beam, 4]
        for other in (max(beam - _NEIGHBOURS, 0), min(beam + _NEIGHBOURS, len(points) - 1)):
            if per_square == 0.0 and patch.xx + patch.yy > 1.5:  # the map shows no line either
                ahead, left, per_square = points[other, 2], points[other, 3], points[other, 4]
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
        gain += own
        deeper, weights = deeper + weight * (dx * away_x + dy * away_y), weights + weight
        arm, pull = (u * cell, v * cell), (pull_x * cell, pull_y * cell)  # from cells to metres
        sums = sums + equations_of(arm, (pxx, pxy, pyy), pull) * weight
    gradient, information = parted(sums * per_metre**2)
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

    points: in the base frame, from `with_runs`. weight: the power of each one's likelihood.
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
