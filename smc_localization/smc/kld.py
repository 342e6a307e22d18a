"""KLD sampling (Fox, 2003): as many particles as the spread of the posterior calls for."""

import math

from smc_localization.base.arrays import Ints
from smc_localization.base.kernels import kernel
from smc_localization.smc.streams import stream


@kernel
def kld_count(bins: int, error: float, quantile: float) -> int:
    """Return how many particles keep the KL error of a histogram of `bins` bins below `error`.

    quantile: the normal quantile of the confidence, 2.33 for 99 %.
    """
    if bins < 2:
        return 1
    spread = 2.0 / (9.0 * (bins - 1))
    chi_square = (bins - 1) * (1.0 - spread + math.sqrt(spread) * quantile) ** 3
    return math.ceil(chi_square / (2.0 * error))


@kernel
def occupied_bins(labels: Ints, chosen: Ints, table: Ints) -> int:
    """Count the different values in labels[chosen], in O(N).

    table: scratch space, longer than `chosen`; twice as long is quick.
    """
    for slot in range(len(table)):
        table[slot] = -1
    bins = 0
    for particle in chosen:
        slot = stream(labels[particle], 0) % len(table)
        while table[slot] >= 0 and labels[table[slot]] != labels[particle]:
            slot = (slot + 1) % len(table)
        if table[slot] < 0:
            table[slot] = particle
            bins += 1
    return bins
