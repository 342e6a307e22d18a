"""Log weights and what they say about a particle set."""

import math
from typing import NamedTuple

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import kernel


class Reweighting(NamedTuple):
    """What one observation did to the weights."""

    ess: float  # effective sample size, from 1 to N
    entropy: float  # nats, from 0 to log N
    kl: float  # divergence of the new weights from the old, nats
    log_evidence: float  # log of the mean likelihood under the old weights
    degenerate: bool  # the weights were unusable and have been made equal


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

    total = 0.0
    for i in range(count):
        # Shifted by the peak, the largest term is 1: no overflow, and never a sum of zero.
        weights[i] = math.exp(log_weights[i] - peak)
        total += weights[i]
    log_total = math.log(total)
    squares = entropy = kl = 0.0
    for i in range(count):
        weights[i] /= total
        log_weights[i] = log_weights[i] - peak - log_total
        if weights[i] > 0.0:
            squares += weights[i] * weights[i]
            entropy -= weights[i] * log_weights[i]
            kl += weights[i] * (log_likelihoods[i] - peak - log_total)
    return Reweighting(1.0 / squares, max(entropy, 0.0), max(kl, 0.0), peak + log_total, False)
