"""Log weights and what they say about a particle set."""

import math
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import inner, kernel

_LEAST = -1e300
_UNDERFLOW = -708.0
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in a float's lowest bits
_LOG_2 = (0.6931471803691238, 1.9082149292705877e-10)  # the first times a whole number is exact
_TAYLOR = tuple(1.0 / math.factorial(power) for power in range(12, -1, -1))


class Reweighting(NamedTuple):
    """What one observation did to the weights."""

    ess: float  # effective sample size, from 1 to N
    entropy: float  # nats, from 0 to log N
    kl: float  # divergence of the new weights from the old, nats
    log_evidence: float  # log of the mean likelihood under the old weights
    degenerate: bool  # the weights were unusable and have been made equal


@inner
def _exp(x: float) -> float:
    """Return exp(x) for x <= 0, to 3e-16. Unlike libm's it vectorises, which is 5 times quicker."""
    rounded = x * (1.0 / math.log(2.0)) + _ROUNDER
    doublings = rounded - _ROUNDER
    rest = x - doublings * _LOG_2[0] - doublings * _LOG_2[1]
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return series * power if x > _UNDERFLOW else 0.0  # type: ignore[return-value]


@kernel
def make_equal(log_weights: Floats, weights: Floats) -> None:
    """Give every particle the same weight."""
    count = len(weights)
    log_weight = -math.log(count)
    for i in range(count):
        log_weights[i], weights[i] = log_weight, 1.0 / count


@kernel
def reweight(log_weights: Floats, log_likelihoods: Floats, weights: Floats) -> Reweighting:
    """Multiply normalised `log_weights` by the likelihoods, normalise them, and fill `weights`.

    If a new weight is NaN or infinite, or all are zero, the observation says nothing that can
    be trusted: the weights become equal and the result is `degenerate`, on which the caller
    draws its particles anew.
    """
    count = len(weights)
    peak, usable = -math.inf, True
    for i in range(count):
        log_weights[i] += log_likelihoods[i]
        usable &= log_weights[i] < math.inf
        peak = max(peak, log_weights[i])
    if not usable or peak == -math.inf:
        make_equal(log_weights, weights)
        return Reweighting(float(count), math.log(count), 0.0, 0.0, True)

    for i in range(count):
        # Shifted by the peak, the largest term is 1: no overflow, and never a sum of zero.
        log_weights[i] -= peak
        weights[i] = _exp(log_weights[i])
    total = squares = log_sum = gain = 0.0
    for i in range(count):
        weight = weights[i]
        total += weight
        squares += weight * weight
        log_sum += weight * max(log_weights[i], _LEAST)  # or 0 * -inf would be NaN
        gain += weight * max(log_likelihoods[i] - peak, _LEAST)
    log_total, share = math.log(total), 1.0 / total
    for i in range(count):
        weights[i] *= share
        log_weights[i] -= log_total
    entropy, kl = log_total - log_sum * share, gain * share - log_total
    ess = total * total / squares
    return Reweighting(ess, max(entropy, 0.0), max(kl, 0.0), peak + log_total, False)
