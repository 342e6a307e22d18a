"""One particle set in blocks, which threads can weigh and resample apart.

Weights are normalised within each block, and each block has a share of the whole.
"""

from smc_localization.base.arrays import Floats, Ints
from smc_localization.base.kernels import kernel
from smc_localization.smc.weights import Reweighting, reweight


@kernel
def combine(parts: Floats, log_shares: Floats, shares: Floats) -> Reweighting:
    """Weigh the blocks by their evidence, and return what that did to the whole set.

    parts: the rows are the first four fields of each block's own `Reweighting`.
    """
    between = reweight(log_shares, parts[3], shares)
    squares, entropy, kl = 0.0, between.entropy, between.kl
    for block, share in enumerate(shares):
        squares += share * share / parts[0, block]
        entropy += share * parts[1, block]
        kl += share * parts[2, block]
    return Reweighting(1.0 / squares, entropy, kl, between.log_evidence, between.degenerate)


@kernel
def share_out(shares: Floats, count: int, offset: float, edges: Ints) -> None:
    """Give block b the offspring from edges[b] to edges[b + 1], of `count` in all.

    offset: a uniform draw.
    """
    total = reached = 0.0
    for share in shares:
        total += share
    edges[0] = 0
    for block, share in enumerate(shares):
        reached += share
        edges[block + 1] = min(int(reached / total * count + offset), count)
