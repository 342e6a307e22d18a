"""Where particles begin, and how they move: with odometry's noise, and now and then a slip."""

import math

import numpy as np

from smc_localization.base.arrays import Record, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import cholesky, load, matrix, sandwich
from smc_localization.estimators.localizer.slips import slip_of
from smc_localization.geometry.planar import spread_of
from smc_localization.geometry.rigid import change_axes
from smc_localization.models.scan_likelihood import COS, SIN, Singles, X, Y
from smc_localization.smc.streams import normal, uniform

SLIP = SIN + 1  # the row of an array of poses that holds what share of each step they slip by

_SLIPPING = 0.2  # the share of particles that slip in an update
_SLIP_MEMORY = 0.98
_SPARE_DRAWS = 1 << 14
_JITTER_SHIFT, _JITTER_TURN = 0.003, 0.001  # metres and radians: copies part even at rest


def stock_of_draws(key: int, most: int) -> Singles:
    """Return the draws for up to `most` particles.

    Drawing normals anew would take longer than weighing the scan. Each update reads these from
    places of its own, so a particle still meets fresh ones.
    """
    draws = np.zeros((2, most + _SPARE_DRAWS), np.float32)
    _fill_draws(key, draws)
    return draws


@kernel
def _fill_draws(key: int, draws: Singles) -> None:
    """Fill one row with normal draws, and one with how hard a particle slips: mostly 0."""
    for i in range(draws.shape[1]):
        draws[0, i] = normal(key, 2 * i)
        draws[1, i] = max(1.0 - uniform(key, 2 * i + 1) / _SLIPPING, 0.0)


@kernel
def draw_poses(
    rows: Records, cell: float, draws: Singles, key: int, poses: Singles, count: int
) -> None:
    """Draw poses from the Gaussian of the first hypothesis."""
    pose, root = load(rows[0].pose), cholesky(load(rows[0].covariance))
    yaw = math.atan2(pose[1, 0], pose[0, 0])
    a, b, c = draws[0, _place(key, 0) :], draws[0, _place(key, 1) :], draws[0, _place(key, 2) :]
    for i in range(count):
        error = root @ matrix(((float(a[i]),), (float(b[i]),), (float(c[i]),)))
        poses[X, i] = (pose[0, 2] + error[0, 0]) / cell
        poses[Y, i] = (pose[1, 2] + error[1, 0]) / cell
        poses[COS, i], poses[SIN, i] = math.cos(yaw + error[2, 0]), math.sin(yaw + error[2, 0])
        poses[SLIP, i] = rows[0].slip * (i % 2)


@inner
def _place(key: int, counter: int) -> int:
    return int(uniform(key, counter) * _SPARE_DRAWS)


@inner
def move_poses(
    row: Record, cell: float, draws: Singles, key: int, poses: Singles, start: int, stop: int
) -> None:
    """Take a hypothesis's last step. All is in single precision and unbranched, for vectors."""
    count, single = stop - start, np.float32
    step, (slip_shift, slip_turn) = load(row.motion.step), slip_of(row.motion)
    noise = sandwich(change_axes(load(row.pose)).T, load(row.noise))
    root = cholesky(noise + spread_of(_JITTER_SHIFT, _JITTER_TURN))
    ahead, left = single(step[0, 2] / cell), single(step[1, 2] / cell)
    step_cos, step_sin = single(step[0, 0]), single(step[1, 0])
    xa, ya, yb = single(root[0, 0] / cell), single(root[1, 0] / cell), single(root[1, 1] / cell)
    ta, tb, tc = single(root[2, 0] / 2), single(root[2, 1] / 2), single(root[2, 2] / 2)
    slip_x, slip_y = single(slip_shift / cell), single(0.4 * slip_shift / cell)
    slip_t, one = single(slip_turn / 2), single(1.0)
    normals, hardness = draws[0, start:], draws[1, start:]
    a, b, c = normals[_place(key, 3) :], normals[_place(key, 4) :], normals[_place(key, 5) :]
    slips, starts = hardness[_place(key, 6) :], hardness[_place(key, 7) :]
    xs, ys, lasting = poses[X, start:], poses[Y, start:], poses[SLIP, start:]
    cosines, sines = poses[COS, start:], poses[SIN, start:]
    for i in range(count):
        # A slip begins, or ends, or the wheels have lost their sense of direction.
        fresh = single(2.0) * a[i] if starts[i] > single(0.9) else single(0.0)
        fresh = fresh if starts[i] > single(0.7) else single(-2.0)
        lasting[i] = fresh if starts[i] > single(0.6) else lasting[i] * single(_SLIP_MEMORY)
    for i in range(count):
        u = ahead * (one + lasting[i]) + (xa + slip_x * slips[i]) * a[i]
        v = left * (one + lasting[i]) + ya * a[i] + (yb + slip_y * slips[i]) * b[i]
        xs[i] += cosines[i] * u - sines[i] * v
        ys[i] += sines[i] * u + cosines[i] * v
    for i in range(count):
        half = ta * a[i] + tb * b[i] + (tc + slip_t * slips[i]) * c[i]  # the half angle's tangent
        cos = cosines[i] * step_cos - sines[i] * step_sin
        sin = sines[i] * step_cos + cosines[i] * step_sin
        along, across = one - half * half, half + half
        cos, sin = cos * along - sin * across, sin * along + cos * across
        scale = one / np.sqrt(cos * cos + sin * sin)
        cosines[i], sines[i] = cos * scale, sin * scale
