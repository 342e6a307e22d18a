"""How a filter tunes itself as it runs.

Every rule uses only the steps before, so the likelihood stays unbiased. What is remembered is an
array of floats, with these entries.
"""

import math

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import kernel

# The present ESS; moving averages of each step's KL divergence and of its loss of ESS; the factor
# on the proposal's spread; and from there on, the moving average of the process noise.
ESS, KL, COST, SPREAD, SHIFT = range(5)
ADAPTIVE = -1.0  # in place of a threshold
_RATE = 0.3  # of the moving averages
_SPREAD_LIMITS = (0.5, 10.0)


def new_memory(count: int, size: int) -> Floats:
    """Return the memory of a filter with `count` equal particles of `size` numbers."""
    memory = np.zeros(SHIFT + size)
    memory[ESS], memory[COST], memory[SPREAD] = count, 1.0, 1.0
    return memory


@kernel
def remember(memory: Floats, ess_before: float, ess: float, kl: float) -> None:
    """Note what an observation did to the weights."""
    memory[ESS] = ess
    memory[KL] += _RATE * (kl - memory[KL])
    memory[COST] += _RATE * (max(ess_before / ess, 1.0) - memory[COST])


@kernel
def next_count(memory: Floats, count: int, least: int, most: int) -> int:
    """Return the count that should leave an ESS of `least`; small changes are not made."""
    wanted = int(min(max(2.0 * least * memory[COST], least), most))
    return wanted if wanted == most or not 0.7 * count < wanted < 1.4 * count else count


@kernel
def next_threshold(memory: Floats, threshold: float) -> float:
    """Return the share of the count below which the ESS calls for resampling.

    Resampling adds noise, which only pays before observations that say much: an adaptive share
    rises from 0.3 to 1 with their KL divergence.
    """
    return 1.0 - 0.7 * math.exp(-memory[KL]) if threshold == ADAPTIVE else threshold


@kernel
def learn_proposal(
    memory: Floats, noises: Floats, squares: Floats, log_factors: Floats, spread: bool
) -> None:
    """Move the shift, and perhaps the spread, towards those of the weighted draws.

    Of all Gaussians, that one gives the weights the greatest entropy.
    """
    peak, total, square, size = -math.inf, 0.0, 0.0, noises.shape[1]
    for value in log_factors:
        peak = max(peak, value)
    if peak == -math.inf:
        return
    for value in log_factors:
        total += math.exp(value - peak)
    for j in range(size):
        memory[SHIFT + j] *= 1.0 - _RATE
    for i in range(len(noises)):
        weight = _RATE * math.exp(log_factors[i] - peak) / total
        square += weight * min(squares[i] / size, _SPREAD_LIMITS[1] ** 2)
        for j in range(size):
            memory[SHIFT + j] += weight * noises[i, j]
    if spread:
        variance = (1.0 - _RATE) * memory[SPREAD] ** 2 + square
        memory[SPREAD] = max(math.sqrt(variance), _SPREAD_LIMITS[0])
