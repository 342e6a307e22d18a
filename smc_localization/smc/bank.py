"""Many filters of one model, each with its own parameters, run in one call."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from smc_localization.base.arrays import Floats, Mask
from smc_localization.smc.adaptation import new_memory
from smc_localization.smc.checks import require_count
from smc_localization.smc.method import MOST_PARTICLES, Engine, Method, engine
from smc_localization.smc.model import AnyModel


class Filters(NamedTuple):
    """A row for each filter."""

    thetas: Floats
    log_likelihoods: Floats
    states: Floats
    log_weights: Floats
    weights: Floats
    memories: Floats

    def rows(self, chosen: Any) -> "Filters":
        """Return a copy of some filters."""
        return Filters(*(part[chosen] for part in self))


class Bank:
    """Starts and advances Filters. It can be sent to another process."""

    def __init__(self, model: AnyModel, method: Method, particles: int, theta: Floats) -> None:
        """`theta` is any that the model accepts."""
        self.particles = require_count("particles", particles, 1, MOST_PARTICLES)
        self._arguments = model, method, particles, theta
        self._rules = method.rules(self.particles, self.particles)
        self._engine: Engine = engine(model, method, theta)
        self._like = self._engine.moves.start(np.random.default_rng(0), self.particles, theta)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bank, self._arguments

    def started(
        self, rng: Generator, thetas: Floats, possible: Mask | bool, ys: Floats, seen: Mask
    ) -> Filters:
        """Return filters that have taken `ys`. Those not `possible` are never run."""
        count, n, like = len(thetas), self.particles, self._like
        filters = Filters(
            thetas,
            np.where(possible, np.zeros(count), -math.inf),
            np.zeros((count, *like.shape), like.dtype),
            np.full((count, n), -math.log(n)),
            np.full((count, n), 1.0 / n),
            new_memory(n, like[0].size)[None].repeat(count, 0),
        )
        self.advance(rng, filters, 0, ys, seen)
        return filters

    def advance(self, rng: Generator, filters: Filters, t: int, ys: Floats, seen: Mask) -> None:
        """Let filters that are at step `t` take `ys`."""
        thetas, totals, *clouds, memories = filters
        self._engine.loops(seen).bank(
            rng, t, tuple(clouds), ys, seen, thetas, memories, self._rules, totals
        )
