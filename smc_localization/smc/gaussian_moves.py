"""The filters of a GaussianModel.

Each proposal works on the process noise: x = drift + L u, where L L' is its covariance and u is
unit normal. It takes (y, u) to be jointly Gaussian, and draws u given y. The proposals differ in
the trials of u from which they estimate that Gaussian. The weights are exact however poor it is.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from smc_localization.base.arrays import Floats
from smc_localization.smc.adaptation import SHIFT, SPREAD, learn_proposal
from smc_localization.smc.checks import ModelError, log_densities, states
from smc_localization.smc.compiling import either
from smc_localization.smc.gaussian import add_product, draw_noises, factor, scatter, whiten
from smc_localization.smc.model import Function, GaussianModel, Model
from smc_localization.smc.moves import Moves, bootstrap
from smc_localization.smc.particles import hedge

PROPOSALS = ("optimal", "unscented", "ensemble", "moving_average")
# The share of an approximate proposal that is drawn blindly: no weight is then more than ten
# times the bootstrap filter's.
_DEFENSIVE = 0.1
_LEAST_MEMBERS = 20  # of an ensemble, for each dimension


class _Parts(NamedTuple):
    """The model's functions, checked, over (n, D) and (n, M) arrays."""

    drift: Function  # (t, x, theta) -> centres, and L as (1, D, D)
    observe: Function  # (t, rows, like, y, theta) -> (n, M)
    noise: Function  # (t, y, theta) -> (1, M, M)


@either
def _covariance(value: Any, size: int, name: str, t: int) -> Floats:
    given = np.asarray(value, np.float64)
    flat, square = states(given, given.shape, name, t).ravel(), np.zeros((1, size, size))
    if len(flat) != 1 and given.shape != (size,) and given.shape != (size, size):
        raise ModelError(name, t, given.shape, (size, size))
    for i in range(size):
        square[0, i, i] = flat[i % len(flat)]
        for j in range(size if len(flat) > size else 0):
            square[0, i, j] = flat[i * size + j]
    return square


@either
def factored(squares: Floats, y: Floats, name: str, t: int) -> Floats:
    """Return the Cholesky factors, as `factor` makes them in place."""
    if not factor(squares, y):
        raise ModelError(name, t, "a covariance that is not positive")
    return squares


@either
def as_vector(y: Any) -> Floats:
    """Return an observation as (M,)."""
    return np.asarray(y).ravel()


@either
def residuals(roots: Floats, y: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Return the whitened residuals of `y`, and their log densities."""
    white, densities = np.empty(expected.shape), np.empty(len(expected))
    whiten(roots, y, expected, white, densities)
    return white, densities


@either
def moved(rows: Floats, factors: Floats, vectors: Floats) -> Floats:
    """Return row + matrix @ vector for each row."""
    out = rows.copy()
    add_product(out, factors, vectors)
    return out


def _as_function(noise: Any) -> Function:
    if callable(noise):
        return noise  # type: ignore[no-any-return]
    constant = np.array(noise, float, ndmin=1)
    return either(lambda t, theta: constant)


def _parts(model: GaussianModel) -> _Parts:
    drift, observe = model.drift, model.observe
    process_noise = _as_function(model.process_noise)
    observation_noise = _as_function(model.observation_noise)

    @either
    def checked_drift(t: int, x: Floats, theta: Floats) -> tuple[Floats, Floats]:
        centres = states(drift(t, x.copy(), theta), x.shape, "drift", t).reshape(len(x), -1)
        noise = _covariance(process_noise(t, theta), centres.shape[1], "process_noise", t)
        return centres, factored(noise, np.empty(0), "process_noise", t)

    @either
    def checked_observe(t: int, rows: Floats, like: Floats, y: Floats, theta: Floats) -> Floats:
        n, size = len(rows), as_vector(y).size
        seen = np.asarray(observe(t, rows.reshape((n,) + like.shape[1:]), theta))  # noqa: RUF005
        if size == 1 and seen.shape == (n,):
            return states(seen, (n,), "observe", t).reshape(n, 1)
        return states(seen, (n, size), "observe", t)

    @either
    def checked_noise(t: int, y: Floats, theta: Floats) -> Floats:
        return _covariance(observation_noise(t, theta), len(y), "observation_noise", t)

    return _Parts(checked_drift, checked_observe, checked_noise)


def as_model(model: GaussianModel) -> Model:
    """Return the same model by its transition and densities."""
    drift, observe, noise = _parts(model)

    @either
    def transition(rng: Generator, t: int, x: Floats, theta: Floats) -> Floats:
        centres, root = drift(t, x, theta)
        return moved(centres, root, rng.standard_normal(centres.shape)).reshape(x.shape)

    @either
    def log_likelihood(t: int, x: Floats, y: Floats, theta: Floats) -> Floats:
        seen = as_vector(y)
        root = factored(noise(t, seen, theta), seen, "observation_noise", t)
        return residuals(root, seen, observe(t, x, x, y, theta))[1]

    @either
    def log_transition(t: int, before: Floats, x: Floats, theta: Floats) -> Floats:
        centres, root = drift(t, before, theta)
        return residuals(root, np.zeros(centres.shape[1]), centres - x.reshape(len(x), -1))[1]

    return Model(model.initial, transition, model.log_likelihood or log_likelihood, log_transition)


@either
def _sigma_points(rng: Generator, count: int, size: int) -> tuple[Floats, Floats]:
    """Julier and Uhlmann's, with the fourth moment right up to three dimensions."""
    square = max(3.0, float(size))
    points, weights = np.zeros((2 * size + 1, size)), np.full(2 * size + 1, 0.5 / square)
    weights[0] = 1.0 - size / square
    for j in range(size):
        points[2 * j + 1, j], points[2 * j + 2, j] = math.sqrt(square), -math.sqrt(square)
    return points, weights


@either
def _members(rng: Generator, count: int, size: int) -> tuple[Floats, Floats]:
    """An ensemble in opposite pairs, whose mean is then exactly zero."""
    half = rng.standard_normal((max(count // 2, _LEAST_MEMBERS * size), size))
    return np.concatenate((half, -half)), np.full(2 * len(half), 0.5 / len(half))


def _joint_gaussian(parts: _Parts, proposal: str) -> Function:
    """Return a function that gives the factors of cov(y, u), y's residuals and their density."""
    _, observe, noise = parts
    trials = _members if proposal == "ensemble" else _sigma_points
    shared = proposal != "unscented"  # one Gaussian serves all particles

    @either
    def joint(
        rng: Generator, t: int, x: Floats, centres: Floats, root: Floats, y: Floats, theta: Floats
    ) -> tuple[Floats, Floats, Floats]:
        (n, size), seen = centres.shape, as_vector(y)
        points, weights = trials(rng, n, size)
        groups, each = 1 if shared else n, len(points)
        index = np.arange(groups * each)
        owners = index % n if proposal == "ensemble" else index // each
        expected = observe(t, centres, x, y, theta)
        tried = moved(centres[owners], root, points[index % each])
        responses = (observe(t, tried, x, y, theta) - expected[owners]).reshape(groups, each, -1)
        width = len(seen) + size
        means, joints = np.empty((groups, len(seen))), np.zeros((groups, width, width))
        scatter(responses, points, weights, noise(t, seen, theta)[0], means, joints)
        roots = factored(joints, seen, "observation_noise", t)
        return (roots,) + residuals(roots, seen, expected + means)  # noqa: RUF005  numba

    return joint


def gaussian_moves(model: GaussianModel, proposal: str, adapt_spread: bool) -> Moves:
    """Return the filter with one of PROPOSALS, or with the "transition"."""
    parts, plain = _parts(model), as_model(model)
    blind, drift, log_likelihood = bootstrap(plain), parts.drift, plain.log_likelihood
    informed = proposal in PROPOSALS[:3]
    joint = _joint_gaussian(parts, proposal if informed else "unscented")
    exact = proposal == "optimal" and model.log_likelihood is None
    defensive, follows = 0.0 if exact else _DEFENSIVE, proposal == "moving_average"

    @either
    def given_y(
        rng: Generator, t: int, x: Floats, centres: Floats, root: Floats, y: Floats, theta: Floats
    ) -> tuple[Floats, Floats]:
        roots, white, _ = joint(rng, t, x, centres, root, y, theta)
        m = white.shape[1]
        means = moved(np.zeros(centres.shape), roots[:, m:, :m].copy(), white)
        return means, roots[:, m:, m:].copy()

    @either
    def without_y(
        rng: Generator, t: int, x: Floats, centres: Floats, root: Floats, y: Floats, theta: Floats
    ) -> tuple[Floats, Floats]:
        return np.zeros(centres.shape), np.eye(centres.shape[1]).reshape(root.shape)

    law_of_noise = given_y if informed else without_y

    @either
    def move(
        rng: Generator, t: int, x: Floats, y: Floats, theta: Floats, memory: Floats
    ) -> tuple[Floats, Floats]:
        n, (centres, root) = len(x), drift(t, x, theta)
        means, roots = law_of_noise(rng, t, x, centres, root, y, theta)
        if follows:
            means += memory[SHIFT:]
        noises, picks = rng.standard_normal(centres.shape), rng.random(n)
        ratios, squares = np.empty(n), np.empty(n)
        draw_noises(means, roots, memory[SPREAD], defensive, picks, noises, ratios, squares)
        x = moved(centres, root, noises).reshape(x.shape)
        ratios += log_densities(log_likelihood(t, x, y, theta), n, "log_likelihood", t)
        if follows or adapt_spread:
            learn_proposal(memory, noises, squares, ratios, adapt_spread)
        return x, ratios

    @either
    def look(rng: Generator, t: int, x: Floats, y: Floats, theta: Floats) -> Floats:
        centres, root = drift(t, x, theta)
        promise = joint(rng, t, x, centres, root, y, theta)[2]
        if not exact:
            hedge(promise, _DEFENSIVE)
        return promise  # type: ignore[no-any-return]

    return blind._replace(
        move=blind.move if proposal == "transition" else move,
        look=blind.look if model.log_likelihood else look,
    )
