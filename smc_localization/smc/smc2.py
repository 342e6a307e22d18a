"""SMC² (Chopin, Jacob and Papaspiliopoulos, 2013): theta and the state, as the data arrive."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from smc_localization.base.arrays import Floats, Mask
from smc_localization.base.errors import InputError
from smc_localization.smc.bank import Bank, Filters
from smc_localization.smc.checks import require_count
from smc_localization.smc.distributions import Prior
from smc_localization.smc.jobs import generator, run_all
from smc_localization.smc.mcmc import RANDOM_WALK
from smc_localization.smc.method import MOST_PARTICLES, Method, engine, observations
from smc_localization.smc.model import AnyModel
from smc_localization.smc.resampling import SYSTEMATIC, needs_resampling, resample
from smc_localization.smc.weights import make_equal, reweight

_JOB = 64  # filters; fixed, so that the result does not depend on the executor
_LEAST_ACCEPTANCE = 0.1


class Posteriors(NamedTuple):
    """What was known after each step, along the first axis; or after one step."""

    mean: Floats  # of theta
    variance: Floats
    state: Floats  # its mean, over all thetas
    log_evidence: Floats  # log p(y_t | all before)
    ess: Floats
    acceptance: Floats  # of the moves that came before the step; NaN without any
    particles: Floats  # in each filter


class SMC2:
    """Weighted thetas, each with a particle filter of its own."""

    def __init__(
        self,
        model: AnyModel,
        prior: Mapping[str, Any],
        particles: int | tuple[int, int] = 100,
        thetas: int = 500,
        *,
        moves: int = 4,
        seed: int = 0,
        executor: Executor | None = None,
        **method: Any,
    ) -> None:
        """Draw the thetas from the prior, as `pmmh` takes it.

        particles: in each filter. Given the least and the most, it doubles when moves fail.
        moves: PMMH steps that each theta takes after a resampling.
        method: the fields of `Method`.
        """
        count = require_count("thetas", thetas, 2, 10**6)
        least, most = particles if isinstance(particles, tuple | list) else (particles, particles)
        self._prior, self._model, self._method = Prior(prior), model, Method(**method)
        self._bank = Bank(model, self._method, least, self._prior.centre)
        self._most = require_count("the most particles", most, least, MOST_PARTICLES // count)
        self._moves = require_count("moves", moves, 1, 1000)
        self._seed, self._rng, self._executor = seed, generator(seed), executor
        self._ys: list[Any] = []
        self.names, self.log_evidence = self._prior.names, 0.0
        self._log_weights, self.weights = np.empty(count), np.empty(count)
        make_equal(self._log_weights, self.weights)
        self._ess = float(count)
        self._first = self._prior.draw(self._rng, count)
        self._filters: Filters | None = None

    @property
    def thetas(self) -> Floats:
        """The (thetas, P) parameters that `weights` belong to."""
        return self._first if self._filters is None else self._filters.thetas

    def run(self, ys: ArrayLike) -> Posteriors:
        """Take the next observations."""
        rows = [self.step(y) for y in observations(ys)[0]]
        return Posteriors(*(np.array([row[k] for row in rows]) for k in range(7)))

    def step(self, y: ArrayLike | None) -> Posteriors:
        """Take the next observation; None or NaN if there is none."""
        ys, seen = observations([y])
        acceptance, t = math.nan, len(self._ys)
        if self._filters is None:
            filters = self._bank.started(self._rng, self._first, True, ys, seen)
            before = np.zeros(len(self._first))
        else:
            filters = self._filters
            if needs_resampling(self._ess, len(self.weights), int(seen[0])):
                filters, acceptance = self._rejuvenated(filters)
            before = np.nan_to_num(filters.log_likelihoods)
            self._bank.advance(self._rng, filters, t, ys, seen)
        self._filters = filters
        self._ys.append(ys[0] if seen[0] else None)
        gain = self._weigh(filters.log_likelihoods - before)
        self.log_evidence += gain
        mean = self.weights @ filters.thetas
        state = np.einsum("mn,mn...->...", self.weights[:, None] * filters.weights, filters.states)
        hidden = engine(self._model, self._method, self._prior.centre).hidden
        return Posteriors(
            mean,
            self.weights @ (filters.thetas - mean) ** 2,
            state[: -(hidden**2)] if hidden else state,
            *np.array((gain, self._ess, acceptance, self._bank.particles)),
        )

    def _weigh(self, log_factors: Floats) -> float:
        result = reweight(self._log_weights, log_factors, self.weights)
        if result.degenerate:
            raise InputError(f"no particle of any theta explains step {len(self._ys)}")
        self._ess = result.ess
        return result.log_evidence

    def _rejuvenated(self, filters: Filters) -> tuple[Filters, float]:
        """Resample the thetas, and spread the copies by steps that keep the posterior."""
        (count, size), rng = filters.thetas.shape, self._rng
        covariance = np.atleast_2d(np.cov(filters.thetas.T, aweights=self.weights, ddof=0))
        # Where one theta has all the weight, its neighbours still show the scale.
        covariance += np.diag(filters.thetas.var(axis=0) / self._ess**2 + 1e-300)
        root = np.linalg.cholesky(covariance) * RANDOM_WALK / math.sqrt(size)
        ancestors = np.empty(count, np.int64)
        resample(self.weights, SYSTEMATIC, int(rng.integers(2**53)), ancestors)
        make_equal(self._log_weights, self.weights)
        filters, acceptance = filters.rows(ancestors), 0.0
        for move in range(self._moves):
            thetas = filters.thetas + rng.standard_normal((count, size)) @ root.T
            odds = self._prior.log_density(thetas) - self._prior.log_density(filters.thetas)
            proposed = self._rerun(thetas, odds > -math.inf, move)
            odds += proposed.log_likelihoods - filters.log_likelihoods
            taken = odds > -rng.standard_exponential(count)
            for old, new in zip(filters, proposed, strict=True):
                old[taken] = new[taken]
            acceptance += taken.mean() / self._moves
        if acceptance < _LEAST_ACCEPTANCE and self._bank.particles < self._most:
            more = min(2 * self._bank.particles, self._most)
            self._bank = Bank(self._model, self._method, more, self._prior.centre)
            fewer, filters = filters, self._rerun(filters.thetas, np.ones(count, bool), self._moves)
            self._weigh(filters.log_likelihoods - fewer.log_likelihoods)
        return filters, acceptance

    def _rerun(self, thetas: Floats, possible: Mask, move: int) -> Filters:
        ys, seen = observations(self._ys)
        jobs = [
            (generator(self._seed, len(ys), move, k), thetas[k : k + _JOB], possible[k : k + _JOB])
            for k in range(0, len(thetas), _JOB)
        ]
        parts = run_all(self._executor, self._bank.started, [(*job, ys, seen) for job in jobs])
        return Filters(*map(np.concatenate, zip(*parts, strict=True)))
