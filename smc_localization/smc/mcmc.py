"""Particle marginal Metropolis-Hastings (Andrieu, Doucet and Holenstein, 2010)."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from smc_localization.base.arrays import Floats, Mask
from smc_localization.base.errors import InputError
from smc_localization.smc.bank import Bank
from smc_localization.smc.chains import Chains
from smc_localization.smc.checks import ModelError, require_count
from smc_localization.smc.distributions import Prior
from smc_localization.smc.jobs import generator, run_all
from smc_localization.smc.method import Method, observations
from smc_localization.smc.model import AnyModel

Estimator = Callable[[Generator, Floats], float]

RANDOM_WALK = 2.38  # the best step, in posterior deviations, times the root of the dimension
_BLOCK = 25  # iterations between two adaptations
_LEAPS, _FREEDOM = 0.75, 6.0
_STARTS = 20  # a chain starts at the best of so many draws
# Noise in the likelihood caps acceptance, and shorter steps do not raise it: so aim low, and in
# the second half of the warm-up keep the steps near the best length for an exact likelihood.
_ACCEPTANCE, _LATE_SCALES = 0.2, (0.7, 1.2)


def pmmh(
    model: AnyModel,
    prior: Mapping[str, Any],
    ys: ArrayLike,
    particles: int = 200,
    iterations: int = 2000,
    *,
    chains: int = 4,
    seed: int = 0,
    executor: Executor | None = None,
    **method: Any,
) -> Chains:
    """Sample theta given `ys`, with the likelihood that a particle filter estimates.

    prior: a scipy.stats distribution for each entry of theta, by name.
    iterations: of each chain. The first third tunes its steps, and is dropped.
    method: the fields of `Method`.
    """
    bank = Bank(model, Method(**method), particles, Prior(prior).centre)
    estimator = partial(_filtered, bank, *observations(ys))
    return metropolis(estimator, prior, iterations, chains=chains, seed=seed, executor=executor)


def _filtered(bank: Bank, ys: Floats, seen: Mask, rng: Generator, theta: Floats) -> float:
    return float(bank.started(rng, theta[None], True, ys, seen).log_likelihoods[0])


def metropolis(
    log_likelihood: Estimator,
    prior: Mapping[str, Any],
    iterations: int = 2000,
    *,
    chains: int = 4,
    seed: int = 0,
    executor: Executor | None = None,
    guess: tuple[Floats, Floats] | None = None,
) -> Chains:
    """Sample theta, given the log of any unbiased estimate of its likelihood: (rng, theta).

    guess: a mean and a covariance near the posterior's, which make far fewer iterations do.
    """
    law = Prior(prior)
    iterations = require_count("iterations", iterations, 12, 10**8)
    jobs = [
        (log_likelihood, law, iterations, guess, seed, chain)
        for chain in range(require_count("chains", chains, 1, 10**4))
    ]
    return Chains(law.names, *map(np.array, zip(*run_all(executor, _chain, jobs), strict=True)))


def _chain(
    log_likelihood: Estimator,
    prior: Prior,
    iterations: int,
    guess: tuple[Floats, Floats] | None,
    seed: int,
    chain: int,
) -> tuple[Floats, Floats, float]:
    rng, size, warm_up = generator(seed, chain), len(prior.names), iterations // 3

    def estimate(theta: Floats, log_prior: float) -> float:
        value = log_likelihood(rng, theta) if log_prior > -math.inf else -math.inf
        if not value < math.inf:
            raise ModelError("log_likelihood", None, f"{value} for theta = {theta}")
        return value

    if guess:
        starts, first = rng.multivariate_normal(guess[0], 2.0 * guess[1], _STARTS), guess[1]
    else:
        starts, first = prior.draw(rng, _STARTS), np.diag(0.3 * prior.spread) ** 2
    log_priors = prior.log_density(starts)
    values = np.array([*map(estimate, starts, log_priors)])
    best = np.argmax(values + log_priors)
    theta, value, log_prior = starts[best], values[best], log_priors[best]
    if value == -math.inf:
        raise InputError(f"the likelihood is zero at all of {_STARTS} starts: check the prior")

    samples, history = np.empty((iterations, size)), np.empty(iterations)
    accepted, root, scale = np.zeros(iterations, bool), np.linalg.cholesky(first), 1.0
    centre = guess[0] if guess else theta
    for start in range(0, iterations, _BLOCK):
        end = min(start + _BLOCK, iterations)
        steps = rng.standard_normal((end - start, size)) @ root.T
        # With a guess, most proposals are Student-t draws that forget where the chain is.
        leaps = rng.random(len(steps)) < (_LEAPS if guess else 0.0)
        landings = centre + steps * np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (len(steps), 1)))
        steps *= scale * RANDOM_WALK / math.sqrt(size)
        for k, needed in enumerate(-rng.standard_exponential(len(steps))):
            # A call of scipy takes as long as a small filter, so one serves until theta moves.
            if k == 0 or accepted[start + k - 1]:
                proposals = np.where(leaps[:, None], landings, theta + steps)
                log_priors = prior.log_density(proposals)
            proposed = estimate(proposals[k], log_priors[k])
            odds = proposed + log_priors[k] - value - log_prior
            if leaps[k]:
                odds += _log_student(theta - centre, root) - _log_student(
                    landings[k] - centre, root
                )
            if odds > needed:
                theta, value, log_prior = proposals[k], proposed, log_priors[k]
                accepted[start + k] = True
            samples[start + k], history[start + k] = theta, value
        if end > warm_up:
            continue
        # Haario et al. (2001), forgetting the way in.
        recent, moves = samples[end // 2 : end], accepted[end // 2 : end].sum()
        if guess:
            trust = moves / (moves + 4.0 * size)
            before, centre = first, trust * recent.mean(axis=0) + (1.0 - trust) * guess[0]
        else:
            trust, before = moves / (moves + 2.0 * size), scale**2 * root @ root.T
            scale = math.exp(2.0 * (accepted[start:end].mean() - _ACCEPTANCE))
            scale = float(np.clip(scale, *_LATE_SCALES)) if 2 * end > warm_up else scale
        root = np.linalg.cholesky(trust * np.cov(recent.T) + (1.0 - trust) * before)
    return samples[warm_up:], history[warm_up:], float(accepted[warm_up:].mean())


def _log_student(offset: Floats, root: Any) -> float:
    white = np.linalg.solve(root, offset)
    return -0.5 * (_FREEDOM + len(white)) * math.log1p(white @ white / _FREEDOM)
