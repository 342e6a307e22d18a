"""The particle filter as its users see it."""

import math
import warnings
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from smc_localization.base.arrays import Floats, Ints, Mask
from smc_localization.base.errors import InputError
from smc_localization.smc.checks import require_count
from smc_localization.smc.clouds import LEAST_BLOCK, Blocks, Whole
from smc_localization.smc.jobs import generator
from smc_localization.smc.loop import COLUMNS
from smc_localization.smc.method import MOST_PARTICLES, Method, engine, observations
from smc_localization.smc.model import AnyModel
from smc_localization.smc.particles import moments


class Steps(NamedTuple):
    """What a filter knew after each step, along the first axis; or after one step."""

    mean: Floats
    variance: Floats  # of each coordinate
    log_likelihood: Floats  # log p(y_t | all before); -inf if no particle could explain y_t
    ess: Floats
    entropy: Floats
    kl: Floats  # of the weights after the observation from those before
    particles: Ints
    resampled: Mask
    spread: Floats  # the factor on the proposal's


class Forecast(NamedTuple):
    """The steps to come, along the first axis."""

    mean: Floats
    variance: Floats
    particles: Floats  # the filter's present weights apply to them


class ParticleFilter:
    """Follows a model's state through its observations."""

    def __init__(
        self,
        model: AnyModel,
        particles: int | tuple[int, int] = 1000,
        *,
        theta: ArrayLike = (),
        seed: int = 0,
        history: int | bool = False,
        threads: int | None = None,
        **method: Any,
    ) -> None:
        """Draw x_0.

        particles: a count, or the least and the most of one that adapts.
        history: how many steps `paths` reaches back; True for all.
        threads: lets that many (0: all) call the model's functions, on blocks of the particles.
        method: the fields of `Method`.
        """
        least, most = particles if isinstance(particles, tuple | list) else (particles, particles)
        least = require_count("particles", least, 1, MOST_PARTICLES)
        most = require_count("the most particles", most, least, MOST_PARTICLES)
        chosen = Method(**method)
        self.t, self.log_likelihood = 0, 0.0
        theta = np.array(theta, float, ndmin=1)
        # Compiled code checks no index. Past the end it meets NaN, which is reported.
        self._theta = np.append(theta, np.full(64, np.nan))[: theta.size].reshape(theta.shape)
        rules = chosen.rules(least, most)
        if threads is not None:
            threads = require_count("threads", threads, 0, 1024)
            if chosen.auxiliary or least < most:
                raise InputError("threads need a fixed number of particles, and no auxiliary stage")
        self._engine, self._seed, rng = engine(model, chosen, self._theta), seed, generator(seed)
        x = np.array(self._engine.moves.start(rng, most, self._theta))
        self._shape, parts = x.shape[1:], (self._engine, rng, x, self._theta, rules)
        is_whole = threads is None or most < 2 * LEAST_BLOCK
        self._cloud = Whole(*parts) if is_whole else Blocks(*parts, threads or 0)
        reach = None if history is True else require_count("history", history, 0, 10**9)
        self._history: deque[tuple[Floats, Ints]] = deque(maxlen=reach)

    @property
    def particles(self) -> Floats:
        """The states. Of a ConditionallyLinearModel, rows of u and then the mean of z."""
        return self._visible(self._cloud.states).copy()

    @property
    def weights(self) -> Floats:
        """The normalised weights."""
        return self._cloud.weights.copy()

    def step(self, y: ArrayLike | None) -> Steps:
        """Take the next observation; None or NaN if there is none."""
        return Steps(*(column[0] for column in self.run([y])))

    def run(self, ys: Any) -> Steps:
        """Take the next observations. The result is that of as many calls of `step`."""
        ys, seen = observations(ys)
        rows = np.empty((len(ys), len(COLUMNS)))
        summary = np.empty((len(ys), 2, math.prod(self._shape)))
        if self._history.maxlen == 0:
            self._advance(ys, seen, rows, summary)
        else:
            for k in range(len(ys)):
                before = self.particles
                one = slice(k, k + 1)
                ancestors = self._advance(ys[one], seen[one], rows[one], summary[one])
                self._history.append((before, ancestors))
        log_likelihood, ess, entropy, kl, count, resampled, spread = rows.T
        gained = float(log_likelihood.sum())
        self.log_likelihood += gained
        if gained == -math.inf:
            at = self.t - len(ys) + 1 + log_likelihood.argmin()
            warnings.warn(f"no particle explains step {at}, which is ignored", stacklevel=2)
        diagnostics = log_likelihood, ess, entropy, kl, count.astype(int), resampled > 0, spread
        return Steps._make((*self._moments(summary), *diagnostics))

    def forecast(self, steps: int) -> Forecast:
        """Return the next steps as the model predicts them. The filter is left as it is."""
        rng, x, clouds = generator(self._seed, self.t + 1), self._cloud.states, []
        summary = np.empty((require_count("steps", steps, 1, 10**6), 2, x[0].size))
        for k, (mean, variance) in enumerate(summary):
            x = self._engine.moves.predict(rng, self.t + k + 1, x.copy(), self._theta)
            moments(x.reshape(len(x), -1), self._cloud.weights, mean, variance)
            clouds.append(self._visible(x))
        return Forecast(*self._moments(summary), np.array(clouds))

    def paths(self) -> Floats:
        """Return each particle's ancestors, oldest first and itself last: (steps + 1, N, ...)."""
        if self._history.maxlen == 0:
            raise InputError("paths need a filter with history=True, or a number of steps")
        lines, path = np.arange(len(self._cloud.states)), [self.particles]
        for before, ancestors in reversed(self._history):
            lines = ancestors[lines] if len(ancestors) else lines
            path.append(before[lines])
        return np.array(path[::-1])

    def _advance(self, ys: Floats, seen: Mask, rows: Floats, summary: Floats) -> Ints:
        ancestors = self._cloud.advance(self.t, ys, seen, rows, summary)
        self.t += len(ys)
        return ancestors

    def _visible(self, x: Floats) -> Floats:
        return x[:, : -(self._engine.hidden**2)] if self._engine.hidden else x

    def _moments(self, summary: Floats) -> tuple[Floats, Floats]:
        mean, variance, size = summary[:, 0], summary[:, 1], self._engine.hidden
        if not size:
            shape = (len(summary), *self._shape)
            return mean.reshape(shape), variance.reshape(shape)
        variance = self._visible(variance)
        variance[:, -size:] += mean[:, -(size**2) :: size + 1]  # that within each particle
        return self._visible(mean), variance
