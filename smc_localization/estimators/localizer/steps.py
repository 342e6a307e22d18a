"""Where particles begin, and how they move: with odometry's noise, and now and then a slip."""

import math
from typing import Any, TypeAlias

import numpy as np

from smc_localization.base.arrays import Record, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import cholesky, load, sandwich
from smc_localization.estimators.localizer.slips import slip_of
from smc_localization.geometry.planar import spread_of
from smc_localization.geometry.rigid import change_axes
from smc_localization.models.scan_likelihood import COS, SIN, Singles, X, Y
from smc_localization.smc.streams import normal, uniform

SLIP = SIN + 1  # the row of an array of poses that holds what share of each step they slip by
# What all particles share in a draw or in a step, as tuples of numbers that a GPU takes too.
Origin: TypeAlias = Any
Step: TypeAlias = Any
Single: TypeAlias = Any  # a float32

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


@inner
def _place(key: int, counter: int) -> int:
    return int(uniform(key, counter) * _SPARE_DRAWS)


@kernel
def origin_of(rows: Records, cell: float, key: int) -> Origin:
    """Return the first hypothesis's Gaussian in cells, its slip, and where to read the draws."""
    pose, root = load(rows[0].pose), cholesky(load(rows[0].covariance))
    mean = pose[0, 2] / cell, pose[1, 2] / cell, math.atan2(pose[1, 0], pose[0, 0])
    shift = root[0, 0] / cell, root[1, 0] / cell, root[1, 1] / cell
    turn = root[2, 0], root[2, 1], root[2, 2]
    return mean, shift, turn, rows[0].slip, (_place(key, 0), _place(key, 1), _place(key, 2))


@inner
def draw_pose(origin: Origin, draws: Singles, poses: Singles, i: int) -> None:
    """Draw one particle."""
    (x, y, yaw), (xa, ya, yb), (ta, tb, tc), slip, places = origin
    a, b, c = draws[0, places[0] + i], draws[0, places[1] + i], draws[0, places[2] + i]
    yaw += ta * a + tb * b + tc * c
    poses[X, i], poses[Y, i] = x + xa * a, y + ya * a + yb * b
    poses[COS, i], poses[SIN, i], poses[SLIP, i] = math.cos(yaw), math.sin(yaw), slip * (i % 2)


@inner
def step_of(row: Record, cell: float, key: int) -> Step:
    """Return a hypothesis's last shift and turn with their noise, and where to read the draws."""
    single, step, (slip_shift, slip_turn) = np.float32, load(row.motion.step), slip_of(row.motion)
    noise = sandwich(change_axes(load(row.pose)).T, load(row.noise))
    root = cholesky(noise + spread_of(_JITTER_SHIFT, _JITTER_TURN))
    ahead, left = single(step[0, 2] / cell), single(step[1, 2] / cell)
    xa, ya, yb = single(root[0, 0] / cell), single(root[1, 0] / cell), single(root[1, 1] / cell)
    ta, tb, tc = single(root[2, 0] / 2), single(root[2, 1] / 2), single(root[2, 2] / 2)
    shift = ahead, left, xa, ya, yb, single(slip_shift / cell), single(0.4 * slip_shift / cell)
    turn = single(step[0, 0]), single(step[1, 0]), ta, tb, tc, single(slip_turn / 2)
    places = _place(key, 3), _place(key, 4), _place(key, 5), _place(key, 6), _place(key, 7)
    return shift, turn, places


# A particle's step has three parts. They are in single precision and unbranched, for vectors.
# a, b and c are normal draws; `slips` and `starts` are draws of how hard it slips.


@inner
def next_slip(lasting: Single, a: Single, starts: Single) -> Single:
    """A slip fades, begins or ends, or the wheels have lost their sense of direction."""
    fresh = np.float32(2.0) * a if starts > np.float32(0.9) else np.float32(0.0)
    fresh = fresh if starts > np.float32(0.7) else np.float32(-2.0)
    return fresh if starts > np.float32(0.6) else lasting * np.float32(_SLIP_MEMORY)


@inner
def shift_of(
    shift: Any, cos: Single, sin: Single, lasting: Single, a: Single, b: Single, slips: Single
) -> tuple[Single, Single]:
    """Return what is added to x and y."""
    ahead, left, xa, ya, yb, slip_x, slip_y = shift
    u = ahead * (np.float32(1.0) + lasting) + (xa + slip_x * slips) * a
    v = left * (np.float32(1.0) + lasting) + ya * a + (yb + slip_y * slips) * b
    return cos * u - sin * v, sin * u + cos * v


@inner
def turned(
    turn: Any, cos: Single, sin: Single, a: Single, b: Single, c: Single, slips: Single
) -> tuple[Single, Single]:
    """Return the new heading's cosine and sine."""
    step_cos, step_sin, ta, tb, tc, slip_t = turn
    half = ta * a + tb * b + (tc + slip_t * slips) * c  # the half angle's tangent
    cos, sin = cos * step_cos - sin * step_sin, sin * step_cos + cos * step_sin
    along, across = np.float32(1.0) - half * half, half + half
    cos, sin = cos * along - sin * across, sin * along + cos * across
    scale = np.float32(1.0) / math.sqrt(cos * cos + sin * sin)
    return cos * scale, sin * scale
