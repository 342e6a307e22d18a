"""Kernels over weighted particles of any dimension, a row each."""

import math

from smc_localization.base.arrays import Floats, Ints
from smc_localization.base.kernels import kernel


@kernel
def gather(rows: Floats, ancestors: Ints, out: Floats) -> None:
    """Fill `out` with rows[ancestors]."""
    if rows.shape[1] == 1:  # an inner loop of one turn would triple the time
        for i in range(len(out)):
            out[i, 0] = rows[ancestors[i], 0]
        return
    for i in range(len(out)):
        for j in range(rows.shape[1]):
            out[i, j] = rows[ancestors[i], j]


@kernel
def copy(values: Floats, out: Floats) -> None:
    """Fill `out` with `values`. Slice assignment takes numba seconds to compile."""
    for i in range(len(out)):
        out[i] = values[i]


@kernel
def moments(rows: Floats, weights: Floats, mean: Floats, variance: Floats) -> None:
    """Fill in each column's mean and variance under normalised weights."""
    for j in range(rows.shape[1]):
        origin = first = second = 0.0
        for i in range(len(rows)):
            # About a particle that counts, a large offset does not swamp the variance.
            if weights[i] * len(rows) >= 0.5:
                origin = rows[i, j]
                break
        for i in range(len(rows)):
            moment = weights[i] * (rows[i, j] - origin)
            first += moment
            second += moment * (rows[i, j] - origin)
        mean[j], variance[j] = origin + first, max(second - first * first, 0.0)


@kernel
def hedge(log_values: Floats, share: float) -> None:
    """Mix each value with the mean of all, which takes a `share`, so that none is near zero."""
    peak, total = -math.inf, 0.0
    for value in log_values:
        peak = max(peak, value)
    for i in range(len(log_values)):
        log_values[i] = math.exp(log_values[i] - peak) if peak > -math.inf else 1.0
        total += log_values[i]
    for i in range(len(log_values)):
        log_values[i] = math.log((1.0 - share) * log_values[i] + share * total / len(log_values))
