"""Seeded random streams without state.

A draw is a function of a stream's key and a counter, so it does not depend on which thread
makes it or on what was drawn before.
"""

import math

import numpy as np

from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import Mat, replaced


@inner
def _mix(key: int, counter: int) -> np.uint64:
    """Return output number `counter` of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def stream(key: int, index: int) -> int:
    """Return the key of a sub-stream, as in stream(stream(seed, step), particle)."""
    return np.int64(_mix(key, index))  # type: ignore[return-value]


@kernel
def uniform(key: int, counter: int) -> float:
    """Return a uniform draw from the open interval (0, 1)."""
    return (float(np.int64(_mix(key, counter) >> np.uint64(12))) + 0.5) * 2.0**-52


# Acklam's rational approximation of the normal quantile, highest power first; good to 1.2e-9.
_CENTRE_TOP = (
    *(-39.69683028665376, 220.9460984245205, -275.9285104469687),
    *(138.3577518672690, -30.66479806614716, 2.506628277459239),
)
_CENTRE_BOTTOM = (
    *(-54.47609879822406, 161.5858368580409, -155.6989798598866),
    *(66.80131188771972, -13.28068155288572, 1.0),
)
_TAIL_TOP = (
    *(-0.007784894002430293, -0.3223964580411365, -2.400758277161838),
    *(-2.549732539343734, 4.374664141464968, 2.938163982698783),
)
_TAIL_BOTTOM = (
    *(0.0, 0.007784695709041462, 0.3224671290700398),
    *(2.445134137142996, 3.754408661907416, 1.0),
)
_TAIL = 0.02425


@inner
def _polynomial(c: tuple[float, ...], x: float) -> float:
    return ((((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]) * x + c[5]


@kernel
def normal(key: int, counter: int) -> float:
    """Return a standard normal draw: the quantile of `uniform(key, counter)`."""
    offset = uniform(key, counter) - 0.5
    if abs(offset) <= 0.5 - _TAIL:
        square = offset * offset
        return offset * _polynomial(_CENTRE_TOP, square) / _polynomial(_CENTRE_BOTTOM, square)
    depth = math.sqrt(-2.0 * math.log(0.5 - abs(offset)))
    return math.copysign(_polynomial(_TAIL_TOP, depth) / _polynomial(_TAIL_BOTTOM, depth), offset)


@inner
def normals(key: int, counter: int, like: Mat) -> Mat:
    """Return a vector of standard normal draws, from `counter` up."""
    for row in range(len(like)):
        like = replaced(like, row, normal(key, counter + row))
    return like
