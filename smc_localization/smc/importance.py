"""Plain Monte Carlo and importance sampling, with the error of each estimate."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from smc_localization.base.arrays import Floats, Mask
from smc_localization.base.errors import InputError
from smc_localization.smc.checks import ModelError, require_count, states
from smc_localization.smc.distributions import draw, log_density
from smc_localization.smc.jobs import generator
from smc_localization.smc.pareto import tail_shape
from smc_localization.smc.weights import reweight

# A function of all the draws, or its values; by default the draws themselves.
Quantity: TypeAlias = Callable[[Floats], Any] | Floats | Mask | None

MOST_DRAWS = 10**8
_HEAVIEST_TAIL = 0.5  # beyond it there is no variance, and so no standard error
_LEAST_ESS = 20


class Estimate(NamedTuple):
    """A number from random draws."""

    value: float
    standard_error: float
    ess: float  # how many draws carry it, in effect
    pareto_k: float  # the tail shape of its terms
    caveat: str = ""  # what the proposal's making says against it

    @property
    def doubt(self) -> str:
        """Why the value and its error cannot be trusted; empty if nothing says so."""
        if self.pareto_k > _HEAVIEST_TAIL:
            return f"its terms are heavy-tailed (Pareto k = {self.pareto_k:.2f})"
        if self.ess < _LEAST_ESS or math.isnan(self.pareto_k):
            return f"it rests on {self.ess:.0f} draws"
        return self.caveat

    @property
    def reliable(self) -> bool:
        """Whether there is no `doubt`."""
        return not self.doubt

    def __str__(self) -> str:
        warning = f", NOT RELIABLE: {self.doubt}" if self.doubt else ""
        return f"{self.value:.5g} ± {self.standard_error:.2g}{warning}"


class Sample:
    """Draws, and the log of the target's density over the proposal's at each."""

    _caveat = ""

    def __init__(self, points: Floats, log_ratios: Floats, self_normalised: bool = False) -> None:
        count = len(points)
        self.points, self.self_normalised = points, self_normalised
        self.weights = np.empty(count)  # they sum to 1
        result = reweight(np.full(count, -math.log(count)), log_ratios, self.weights)
        if result.degenerate:
            raise InputError("the target's density is zero at every draw of the proposal")
        self.ess, self._log_constant = result.ess, result.log_evidence
        scale = 1.0 if self_normalised else math.exp(self._log_constant)
        self._masses = self.weights * scale

    def expectation(self, quantity: Quantity = None) -> Estimate:
        """Return the mean of a quantity under the target."""
        values = self._values(quantity)
        terms = self._masses * values
        sizes = np.abs(terms)
        value, shape = float(terms.sum()), tail_shape(sizes)
        if self.self_normalised:  # the delta method, for a ratio of two means
            errors = terms - self.weights * value
            shape = float(np.maximum(shape, tail_shape(self.weights)))
        else:
            errors = terms - value / len(terms)
        if not (peak := sizes.max()):
            return Estimate(0.0, 0.0, 0.0, math.nan)
        sizes /= peak  # or the squares of a tiny probability's terms are zero
        errors /= peak
        # Not `@`: it would wake BLAS's threads, which then spin for longer than all this takes.
        error = peak * math.sqrt(np.einsum("n,n", errors, errors))
        ess = float(sizes.sum() ** 2 / np.einsum("n,n", sizes, sizes))
        return Estimate(value, float(error), ess, shape, self._caveat)

    def log_normalising_constant(self) -> Estimate:
        """Return the log of the integral of the target's density."""
        error = math.sqrt(max(1.0 / self.ess - 1.0 / len(self.weights), 0.0))
        return Estimate(self._log_constant, error, self.ess, tail_shape(self.weights))

    def normalising_constant(self) -> Estimate:
        """Return the integral of the target's density."""
        log = self.log_normalising_constant()
        value = float(np.exp(log.value))
        return log._replace(value=value, standard_error=value * log.standard_error)

    def tail_probability(self, level: float, loss: Quantity = None) -> Estimate:
        """Return P(loss > level)."""
        return self.expectation(self._values(loss) > level)

    def value_at_risk(self, confidence: float, loss: Quantity = None) -> Estimate:
        """Return the least level that the loss exceeds with probability 1 - confidence or less."""
        losses, tail = self._values(loss), tail_of(confidence)
        level, _ = self._levels(losses, tail, tail)
        beyond = self.expectation(losses >= level)
        # Woodruff's interval: the levels whose tails are within two errors of that one.
        margin = 2.0 * beyond.standard_error
        low, high = self._levels(losses, tail + margin, tail - margin)
        reached = self._masses.sum() >= tail  # or the proposal has drawn nothing so low
        return Estimate(
            level, (high - low) / 4.0, beyond.ess * reached, beyond.pareto_k, self._caveat
        )

    def conditional_value_at_risk(self, confidence: float, loss: Quantity = None) -> Estimate:
        """Return the mean of the worst losses, whose probability is 1 - confidence."""
        losses, tail = self._values(loss), tail_of(confidence)
        var = self.value_at_risk(confidence, losses)
        # Rockafellar and Uryasev's form, in which an error of the level has no first-order effect.
        excess = self.expectation(np.maximum(losses - var.value, 0.0))
        if not excess.value:
            return var
        value, error = var.value + excess.value / tail, excess.standard_error / tail
        return Estimate(value, error, min(excess.ess, var.ess), excess.pareto_k, self._caveat)

    def _levels(self, losses: Floats, *tails: float) -> list[float]:
        order = np.argsort(-losses)
        places = np.searchsorted(np.cumsum(self._masses[order]), tails, "right")
        return losses[order[np.minimum(places, len(order) - 1)]].tolist()  # type: ignore[no-any-return]

    def _values(self, quantity: Quantity) -> Floats:
        if quantity is None and self.points.ndim > 1:
            raise InputError("the draws have several coordinates: give a function of them")
        given = self.points if quantity is None else quantity
        return evaluated(given, self.points)


def evaluated(quantity: Any, points: Floats) -> Floats:
    """Return a quantity's finite value at each point."""
    values = np.asarray(quantity(points) if callable(quantity) else quantity, float)
    return states(values, (len(points),), getattr(quantity, "__name__", "the quantity"), None)  # type: ignore[arg-type]


def tail_of(confidence: float) -> float:
    """Return the probability beyond a quantile."""
    if not 0.0 < confidence < 1.0:
        raise InputError(f"a confidence is between 0 and 1, as in 0.99, not {confidence}")
    return 1.0 - confidence


def monte_carlo(target: Any, draws: int = 100_000, *, seed: int = 0) -> Sample:
    """Draw from a scipy.stats distribution, or from a list of independent ones."""
    count = require_count("draws", draws, 2, MOST_DRAWS)
    return Sample(draw(target, generator(seed), count), np.zeros(count))


def importance_sample(
    target: Any,
    proposal: Any,
    draws: int = 100_000,
    *,
    self_normalised: bool | None = None,
    seed: int = 0,
) -> Sample:
    """Draw from `proposal`, and weigh for `target`.

    target: a distribution as in `monte_carlo`, or a function that returns log densities up to a
    constant. Only for a function are the estimates `self_normalised` by default.
    """
    points = draw(proposal, generator(seed), require_count("draws", draws, 2, MOST_DRAWS))
    log_q = log_density(proposal, points, "the proposal")
    if log_q.min() == -math.inf:
        raise ModelError("the proposal", None, "a density of zero for its own draw")
    if self_normalised is None:
        self_normalised = callable(target) and not hasattr(target, "rvs")
    return Sample(points, log_density(target, points, "the target") - log_q, self_normalised)
