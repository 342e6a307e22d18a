"""A proposal that finds a rare event by itself: the cross-entropy method (Rubinstein, 1999).

It works on unit normals, which are mapped to the inputs. The proposal is a mixture of Gaussians,
so it can follow several ways to fail. None is narrower than the target in any direction, or the
weights would have no variance.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.smc.checks import require_count
from smc_localization.smc.importance import MOST_DRAWS, Sample, evaluated, tail_of
from smc_localization.smc.jobs import generator

_ELITE = 0.1  # the share of a round's draws that the next is fitted to
_ROUNDS, _ROUND_SHARE = 20, 0.03
_MOST_COMPONENTS, _MOST_WAYS = 12, 8  # with more ways to fail, some get too few draws and die out
_FITTED = 3000  # elite draws at most
_EM_STEPS = 15
_MOST_INPUTS = 500


class RareEvents(Sample):
    """A sample whose points are the losses; `inputs` caused them."""

    def __init__(
        self, losses: Floats, log_ratios: Floats, inputs: Floats, rounds: int, scattered: bool
    ) -> None:
        super().__init__(losses, log_ratios)
        self.inputs, self.rounds = inputs, rounds
        if scattered:
            self._caveat = "there seem to be more ways to fail than the proposal has followed"


def _squares(rows: Floats) -> Floats:
    return np.einsum("nd,nd->n", rows, rows)  # type: ignore[no-any-return]


class _Mixture(NamedTuple):
    shares: Floats
    means: Floats
    root: Floats  # of the covariance, which all components share

    def draw(self, rng: Generator, count: int) -> Floats:
        noise = rng.standard_normal((count, self.means.shape[1])) @ self.root.T
        return self.means[rng.choice(len(self.shares), count, p=self.shares)] + noise  # type: ignore[no-any-return]

    def log_ratios(self, u: Floats) -> Floats:
        """Return the log of the unit normal density over the mixture's."""
        whitener = np.linalg.inv(self.root).T
        white = u @ whitener
        common = 0.5 * (_squares(u) - _squares(white)) - np.linalg.slogdet(self.root)[1]
        parts, peaks = _parts(white, self.shares, self.means @ whitener)
        return -(common + peaks + np.log(parts.sum(axis=0)))  # type: ignore[no-any-return]


def _parts(u: Floats, shares: Floats, means: Floats) -> tuple[Floats, Floats]:
    """Return a row for each component of unit covariance: its density over the unit normal's.

    Each draw's are divided by their greatest, whose log is returned too.
    """
    parts = means @ u.T
    parts += (np.log(shares) - 0.5 * _squares(means))[:, None]
    peaks = parts.max(axis=0)
    parts -= peaks
    return np.exp(parts, out=parts), peaks


def cross_entropy(
    loss: Callable[[Floats], Any],
    inputs: Any,
    draws: int = 100_000,
    *,
    level: float | None = None,
    confidence: float | None = None,
    seed: int = 0,
) -> RareEvents:
    """Sample where the loss exceeds a `level`, or its value at risk at a `confidence`.

    loss: maps (n,) or (n, D) inputs to (n,) losses. Nothing else is asked of it.
    inputs: a scipy.stats distribution of one number, a list of independent ones, a
    multivariate_normal, or the number of unit normals that a simulator takes.
    draws: how often the loss is evaluated in all, the adaptation included.
    """
    if (level is None) == (confidence is None) or (level is not None and math.isnan(level)):
        raise InputError("give either a level or a confidence")
    tail = 0.0 if confidence is None else tail_of(confidence)
    left, rng = require_count("draws", draws, 2000, MOST_DRAWS), generator(seed)
    size, to_inputs = _from_normals(inputs)
    require_count("the number of inputs", size, 1, _MOST_INPUTS)
    require_count("draws times inputs", left * size, 1, MOST_DRAWS)
    each, mixture = (
        int(left * _ROUND_SHARE),
        _Mixture(np.ones(1), np.zeros((1, size)), np.eye(size)),
    )
    rounds, arrivals, first_elite = 0, 0, None
    while rounds < _ROUNDS and arrivals < 2:  # the first arrival's elite is still lopsided
        u = mixture.draw(rng, each * (1 + 2 * arrivals))
        losses, log_ratios = evaluated(loss, to_inputs(u)), mixture.log_ratios(u)
        left, rounds = left - len(u), rounds + 1
        bar = np.quantile(losses, 1.0 - _ELITE)
        if confidence is None:
            goal = level
        else:
            goal = Sample(losses, log_ratios).value_at_risk(1.0 - tail).value
        assert goal is not None
        arrivals += bool(bar >= goal)
        elite = losses > min(bar, goal)
        if not elite.any():  # a plateau at the top, or nothing to climb
            elite = losses == losses.max()
        if elite.all() and not arrivals:  # nothing to climb: look further out
            mixture = mixture._replace(root=mixture.root * math.sqrt(1.0 + size**-0.5))
        else:
            mixture = _fitted(rng, u[elite][:_FITTED], log_ratios[elite][:_FITTED])
            first_elite = u[elite][:_FITTED] if rounds == 1 else first_elite
    u = mixture.draw(rng, left)
    points = to_inputs(u)
    scattered = first_elite is not None and _is_scattered(first_elite, mixture, seed)
    return RareEvents(
        evaluated(loss, points.copy()), mixture.log_ratios(u), points, rounds, scattered
    )


def _from_normals(inputs: Any) -> tuple[int, Callable[[Floats], Floats]]:
    if isinstance(inputs, int):
        return inputs, np.copy
    if isinstance(inputs, Sequence):
        return len(inputs), lambda u: np.column_stack([*map(_quantiles, inputs, u.T)])
    if type(inputs).__name__ == "multivariate_normal_frozen":
        variances, axes = np.linalg.eigh(inputs.cov)
        root = axes * np.sqrt(np.maximum(variances, 0.0))
        return len(root), lambda u: inputs.mean + u @ root.T
    return 1, lambda u: _quantiles(inputs, u[:, 0])


def _quantiles(distribution: Any, u: Floats) -> Floats:
    from scipy.special import ndtr  # late: the nodes do without

    names = ("icdf", "iccdf") if hasattr(distribution, "icdf") else ("ppf", "isf")
    if not hasattr(distribution, names[0]):
        raise InputError("write the inputs as a function of independent or jointly normal ones")
    values, tails = np.empty(len(u)), np.maximum(ndtr(-np.abs(u)), 1e-300)
    # Each from its own end: 1 - 1e-20 is 1.
    for name, side in zip(names, (u < 0.0, u >= 0.0), strict=True):
        with np.errstate(divide="ignore"):
            values[side] = getattr(distribution, name)(tails[side])
        # scipy's discrete ones do take 1 - p, and so end here.
        beyond = side & ~np.isfinite(values)
        values[beyond] = getattr(distribution, name)(np.maximum(tails[beyond], 2e-16))
    return values


def _fitted(rng: Generator, u: Floats, log_ratios: Floats) -> _Mixture:
    """Return the mixture nearest to the weighted draws, with as many components as pay."""
    weights = np.exp(log_ratios - log_ratios.max())
    weights = np.minimum(weights, weights.mean() * math.sqrt(len(u)))  # Ionides (2008)
    weights /= weights.sum()
    best, best_score = None, -math.inf
    for count in range(1, min(_MOST_COMPONENTS, len(u)) + 1):
        mixture, score = _scored_fit(rng, u, weights, count)
        if score > best_score:
            best, best_score = mixture, score
        elif best is not None and count >= len(best.shares) + 3:
            break
    assert best is not None
    # A way to fail that looks minor now may be the main one further out.
    return best._replace(shares=0.7 * best.shares + 0.3 / len(best.shares))


def _is_scattered(u: Floats, last: _Mixture, seed: int) -> bool:
    """Say whether the first elite shows ways to fail that the last mixture lacks, or very many."""
    lengths = np.sqrt(_squares(last.means))
    # The best tenth of the draws lie 1.28 or more along the way that they fail.
    if lengths.min() > 2.0 and np.mean((u @ last.means.T / lengths).max(axis=1) < 1.0) > 0.3:
        return True
    rng, weights = generator(seed), np.full(len(u), 1.0 / len(u))
    counts = 1, 2, 4, _MOST_WAYS, _MOST_COMPONENTS, 2 * _MOST_COMPONENTS
    scores = [
        max(_scored_fit(rng, u, weights, count)[1] for _ in range(3))
        for count in counts
        if count <= len(u)
    ]
    return counts[int(np.argmax(scores))] > _MOST_WAYS


def _scored_fit(rng: Generator, u: Floats, weights: Floats, count: int) -> tuple[_Mixture, float]:
    """Return a mixture of `count` components, and its score by Akaike's criterion."""
    mixture, ess = _expectation_maximisation(rng, u, weights, count), 1.0 / (weights @ weights)
    return mixture, float(-ess * (weights @ mixture.log_ratios(u)) - count * (u.shape[1] + 1))


def _expectation_maximisation(rng: Generator, u: Floats, weights: Floats, count: int) -> _Mixture:
    means, nearest = u[[rng.choice(len(u), p=weights)]], np.full(len(u), math.inf)
    while len(means) < count:  # k-means++
        nearest = np.minimum(nearest, _squares(u - means[-1]))
        gaps = nearest**2 * weights + 1e-300
        means = np.vstack([means, u[rng.choice(len(u), p=gaps / gaps.sum())]])
    shares = np.full(count, 1.0 / count)
    for _ in range(_EM_STEPS if count > 1 else 1):
        owned = _parts(u, shares, means)[0]
        owned *= weights / owned.sum(axis=0)
        shares = owned.sum(axis=1) + 1e-300
        means = owned @ u / shares[:, None]
    variances, axes = np.linalg.eigh((u.T * weights) @ u - (means.T * shares) @ means)
    # Below the edge of Marchenko and Pastur's law, a direction stands out only by chance.
    plain = variances < variances.mean() * (1.0 + math.sqrt(u.shape[1] * (weights @ weights))) ** 2
    if plain.any():
        variances[plain] = np.median(variances[plain])
    return _Mixture(shares / shares.sum(), means, axes * np.sqrt(np.maximum(variances, 1.0)))
