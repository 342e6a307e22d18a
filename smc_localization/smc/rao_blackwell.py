"""The filters of a ConditionallyLinearModel.

A particle is one row: u, then the mean of z, then the covariance of z.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from smc_localization.base.arrays import Floats
from smc_localization.smc.checks import first_states, matrices, states
from smc_localization.smc.compiling import either
from smc_localization.smc.gaussian import joint_covariances, square_roots_undone
from smc_localization.smc.gaussian_moves import as_vector, factored, moved, residuals
from smc_localization.smc.model import ConditionallyLinearModel
from smc_localization.smc.moves import Moves, trial_look


def layout(model: ConditionallyLinearModel, theta: Floats) -> tuple[Floats, int]:
    """Return some states u, to show their shape and type, and the size of z."""
    count = 3
    u = first_states(model.initial(np.random.default_rng(0), count, theta), count, "initial")
    shape = np.shape(model.linear_initial(u, theta)[1])
    return u, shape[-1] if len(shape) > 1 else 1


@either
def _affine(
    parts: Any, mean: Floats, covariance: Floats, rows: int, name: str, t: int
) -> tuple[Floats, Floats]:
    """Return the mean of w = matrix @ z + offset + noise, and the covariance of (w, z)."""
    n, size = mean.shape
    by, noise = (
        matrices(parts[0], n, (rows, size), name, t),
        matrices(parts[2], n, (rows, rows), name, t),
    )
    expected = moved(np.zeros((n, rows)) + matrices(parts[1], n, (rows,), name, t), by, mean)
    joints = np.zeros((n, rows + size, rows + size))
    joint_covariances(by, covariance, noise, joints)
    return expected, joints


def rao_blackwell_moves(
    model: ConditionallyLinearModel, like: Floats, size: int, marginal: bool
) -> Moves:
    """Return the filter that runs a Kalman filter for z in each particle (Doucet et al., 2000).

    If not `marginal`, z is drawn too, as a bootstrap filter would.
    """
    initial, transition, linear_initial = model.initial, model.transition, model.linear_initial
    linear_transition, linear_observation = model.linear_transition, model.linear_observation
    shape, kind, width = like.shape[1:], like.dtype.type, like[0].size

    @either
    def pack(u: Floats, mean: Floats, covariance: Floats) -> Floats:
        n = len(u)
        parts = u.reshape(n, -1).astype(np.float64), mean, covariance.reshape(n, -1)
        return np.concatenate(parts, 1)

    @either
    def settle(
        rng: Generator, mean: Floats, covariance: Floats, name: str, t: int
    ) -> tuple[Floats, Floats]:
        if marginal:
            return mean, covariance
        roots = factored(covariance, np.empty(0), name, t)
        return moved(mean, roots, rng.standard_normal(mean.shape)), np.zeros(roots.shape)

    @either
    def start(rng: Generator, n: int, theta: Floats) -> Floats:
        u, name = first_states(initial(rng, n, theta), n, "initial"), "linear_initial"
        given = linear_initial(u, theta)
        mean = np.zeros((n, size)) + matrices(given[0], n, (size,), name, 0)
        covariance = np.zeros((n, size, size)) + matrices(given[1], n, (size, size), name, 0)
        mean, covariance = settle(rng, mean, covariance, name, 0)
        return pack(u, mean, covariance)

    @either
    def forward(rng: Generator, t: int, x: Floats, theta: Floats) -> tuple[Floats, Floats, Floats]:
        n, name = len(x), "linear_transition"
        u = x[:, :width].astype(kind).reshape((n,) + shape)  # noqa: RUF005  numba
        u = states(transition(rng, t, u, theta), u.shape, "transition", t)
        mean = x[:, width : width + size].copy()
        covariance = x[:, width + size :].copy().reshape(n, size, size)
        mean, joints = _affine(linear_transition(t, u, theta), mean, covariance, size, name, t)
        mean, covariance = settle(rng, mean, joints[:, :size, :size].copy(), name, t)
        return u, mean, covariance

    @either
    def predict(rng: Generator, t: int, x: Floats, theta: Floats) -> Floats:
        u, mean, covariance = forward(rng, t, x, theta)
        return pack(u, mean, covariance)

    @either
    def move(
        rng: Generator, t: int, x: Floats, y: Floats, theta: Floats, memory: Floats
    ) -> tuple[Floats, Floats]:
        u, mean, covariance = forward(rng, t, x, theta)
        seen, name = as_vector(y), "linear_observation"
        m = len(seen)
        expected, joints = _affine(linear_observation(t, u, theta), mean, covariance, m, name, t)
        roots = factored(joints, seen, name, t)
        white, densities = residuals(roots, seen, expected)
        square_roots_undone(roots[:, m:, m:], covariance)
        return pack(u, moved(mean, roots[:, m:, :m].copy(), white), covariance), densities

    return Moves(start, predict, move, trial_look(move))
