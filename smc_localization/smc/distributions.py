"""scipy.stats distributions, alone or as independent coordinates, behind one interface."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.smc.checks import log_densities


def draw(distribution: Any, rng: Generator, count: int) -> Floats:
    """Return (count,) or (count, D) draws of a distribution, or of a sequence of them."""
    if isinstance(distribution, Sequence):
        return np.column_stack([draw(part, rng, count) for part in distribution])
    if hasattr(distribution, "rvs"):
        return np.asarray(distribution.rvs(size=count, random_state=rng))
    if hasattr(distribution, "sample"):  # scipy's newer interface, as in stats.Normal()
        return np.asarray(distribution.sample(count, rng=rng))
    raise InputError(f"cannot draw from {distribution!r}: give a scipy.stats distribution")


def log_density(distribution: Any, points: Floats, name: str) -> Floats:
    """Return the log density at each point. A plain function is one itself."""
    if isinstance(distribution, Sequence):
        if points.shape[1:] != (len(distribution),):
            raise InputError(f"{name} has {len(distribution)} coordinates, unlike the draws")
        return sum(map(log_density, distribution, points.T, [name] * len(distribution)))  # type: ignore[return-value]
    newer = hasattr(distribution, "sample")  # these have both methods
    mass = hasattr(distribution, "logpmf") and (points.dtype.kind == "i" or not newer)
    function = distribution.logpmf if mass else getattr(distribution, "logpdf", distribution)
    return log_densities(np.asarray(function(points), float), len(points), name, None)  # type: ignore[arg-type]


class Prior:
    """Independent, continuous priors by name; theta has their order."""

    def __init__(self, parts: Mapping[str, Any]) -> None:
        if not isinstance(parts, Mapping) or not parts:
            raise InputError("a prior is a dict from each parameter's name to its distribution")
        self.names, self._parts = tuple(parts), list(parts.values())
        some = self.draw(np.random.default_rng(0), 101)
        if (
            some.shape[1] != len(parts)
            or (np.diff(np.sort(some, 0), axis=0) == 0).mean(0).max() > 0.7
        ):
            raise InputError("each prior must be the continuous distribution of one number")
        low, self.centre, high = np.quantile(some, (0.16, 0.5, 0.84), axis=0)
        self.spread = 0.5 * (high - low)

    def draw(self, rng: Generator, count: int) -> Floats:
        """Return (count, P) thetas."""
        return draw(self._parts, rng, count).astype(float)

    def log_density(self, thetas: Floats) -> Floats:
        """Return the log density of each of (n, P) thetas."""
        return log_density(self._parts, thetas, "the prior")
