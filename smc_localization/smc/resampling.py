"""Four resampling schemes, each O(N), and the rule for when to use one."""

import math

from smc_localization.base.arrays import Floats, Ints
from smc_localization.base.kernels import inner, kernel
from smc_localization.smc.streams import uniform

SCHEMES = ("systematic", "stratified", "multinomial", "residual")
SYSTEMATIC, STRATIFIED, MULTINOMIAL, RESIDUAL = range(len(SCHEMES))
_FIXED_POINT = 2.0**32


@kernel
def needs_resampling(ess: float, count: int, observations: int) -> bool:
    """Say whether to resample: below an ESS of N/2, and only on an observation."""
    return observations > 0 and ess < 0.5 * count


@inner
def _mass(weight: float, scheme: int, draws: int) -> float:
    """Return a particle's expected number of the copies that are left to chance."""
    expected = weight * draws
    return expected - _sure_copies(weight, draws) if scheme == RESIDUAL else expected


@inner
def _sure_copies(weight: float, draws: int) -> int:
    return int(weight * draws * (1.0 + 1e-14))  # 49 * (1 / 49) rounds to just under 1


@inner
def _one_in_each_stratum(
    weights: Floats, total: float, last: int, key: int, stratified: bool, ancestors: Ints
) -> None:
    """Mark where each particle's copies begin, then fill in: no branch depends on a weight."""
    draws, reached, offset = len(ancestors), 0.0, uniform(key, 0)
    for k in range(draws):
        ancestors[k] = 0
    scale = draws / total * draws
    for i in range(last):
        reached += weights[i]
        if stratified:
            offset = uniform(key, int(reached * scale))
        first = int(reached * scale + (1.0 - offset))
        if first < draws:
            ancestors[first] = i + 1
    source = 0
    for k in range(draws):
        source = ancestors[k] = max(source, ancestors[k])


@kernel
def resample(weights: Floats, scheme: int, key: int, ancestors: Ints) -> None:
    """Fill `ancestors`, of any length, with indices drawn in proportion to normalised `weights`.

    scheme: an index into SCHEMES. key: the random stream.
    """
    draws, filled, total, last = len(ancestors), 0, 0.0, 0
    for i in range(len(weights)):
        if scheme == RESIDUAL:
            for _ in range(min(_sure_copies(weights[i], draws), draws - filled)):
                ancestors[filled] = i
                filled += 1
        mass = _mass(weights[i], scheme, draws)
        total += mass
        if mass > 0.0:
            last = i
    if scheme in (SYSTEMATIC, STRATIFIED):
        _one_in_each_stratum(weights, total, last, key, scheme == STRATIFIED, ancestors)
        return

    # Sums of exponential gaps are sorted uniforms. They wait in `ancestors`, in fixed point.
    length = 0
    for k in range(filled, draws + 1):
        length += int(-math.log(uniform(key, k)) * _FIXED_POINT)
        if k < draws:
            ancestors[k] = length
    source, scale, reached = 0, total / (length + 1), _mass(weights[0], scheme, draws)
    for k in range(filled, draws):
        point = ancestors[k] * scale
        # `last` keeps rounding from selecting a particle of weight zero.
        while reached <= point and source < last:
            source += 1
            reached += _mass(weights[source], scheme, draws)
        ancestors[k] = source
