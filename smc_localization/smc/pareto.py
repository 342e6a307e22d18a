"""The shape of a sample's upper tail, which says whether its mean can be trusted."""

import math

import numpy as np

from smc_localization.base.arrays import Floats

_LEAST_TAIL = 10


def tail_shape(values: Floats) -> float:
    """Return k of a generalised Pareto fit to the largest values (Zhang and Stephens, 2009).

    Their variance is finite below 0.5, and their mean below 1. It is -inf for a flat top.
    """
    values = values[values > 0.0]
    size = int(min(0.2 * len(values), 3.0 * math.sqrt(len(values))))
    if size < _LEAST_TAIL:
        return -math.inf if len(values) and np.ptp(values) <= 1e-9 * values.max() else math.nan
    top = np.sort(np.partition(values, -size - 1)[-size - 1 :])
    excess = top[top > top[0] * (1.0 + 1e-9)] - top[0]
    if len(excess) < _LEAST_TAIL:  # ties, of discrete values: all that counts is a lone giant
        return math.inf if top[-1] > 0.1 * values.sum() else -math.inf
    excess /= excess[-1]
    points = 30 + int(math.sqrt(len(excess)))
    grid = 1.0 - np.sqrt(points / (np.arange(points) + 0.5))
    rates = 1.0 + grid / (3.0 * excess[len(excess) // 4])
    rates = rates[rates != 0.0]
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    profile = len(excess) * (np.log(-rates / shapes) - shapes - 1.0)
    rate = np.average(rates, weights=np.exp(profile - profile.max()))
    return float(np.log1p(-rate * excess).mean())
