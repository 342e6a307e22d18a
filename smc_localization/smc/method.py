"""The choice of a filter, and the loops that it comes to for a model."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import is_jitted

from smc_localization.base.arrays import Floats, Mask
from smc_localization.base.errors import InputError
from smc_localization.smc import gaussian_moves, rao_blackwell
from smc_localization.smc.adaptation import ADAPTIVE
from smc_localization.smc.compiling import compiled
from smc_localization.smc.loop import Loops, Rules, loops
from smc_localization.smc.model import (
    AnyModel,
    ConditionallyLinearModel,
    GaussianModel,
    Model,
    Proposal,
)
from smc_localization.smc.moves import Moves, bootstrap, guided
from smc_localization.smc.resampling import SCHEMES

MOST_PARTICLES = 10**8
_PROPOSALS = {
    Model: ("transition",),
    GaussianModel: ("transition", *gaussian_moves.PROPOSALS),
    ConditionallyLinearModel: ("rao_blackwell", "transition"),
}


@dataclass(frozen=True)
class Method:
    """The keyword arguments that ParticleFilter, pmmh and SMC2 share."""

    proposal: str | Proposal | None = None  # by default the first that the model's kind has
    auxiliary: bool = False  # resample with a look at the next observation
    threshold: float | str = 0.5  # resample below this ESS / N, or "adaptive"; 0 never does
    resampling: str = "systematic"
    adapt_spread: bool = False  # of a GaussianModel's proposal

    def rules(self, least: int, most: int) -> Rules:
        """Return the settings as the loop takes them."""
        if self.resampling not in SCHEMES:
            raise InputError(f"resampling is one of {', '.join(SCHEMES)}, not {self.resampling!r}")
        threshold = ADAPTIVE if self.threshold == "adaptive" else self.threshold
        if isinstance(threshold, str) or not (0 <= threshold <= 1 or self.threshold == "adaptive"):
            raise InputError(f'threshold is from 0 to 1, or "adaptive", not {self.threshold!r}')
        return least, most, float(threshold), SCHEMES.index(self.resampling)


class Engine(NamedTuple):
    """A filter for one model, ready to run."""

    moves: Moves
    plain: Loops
    quickest: Loops
    hidden: int  # the size of z, whose covariance follows the state in each particle's row

    def loops(self, seen: Mask) -> Loops:
        """Return the loops for some steps. Gaps alone do not show the type to compile for."""
        return self.quickest if seen.any() else self.plain


def engine(model: AnyModel, method: Method, theta: Floats) -> Engine:
    """Return the filter, compiled if all the user's functions are. `theta` is any valid one."""
    if type(model) not in _PROPOSALS:
        raise InputError(f"a model is a {', '.join(kind.__name__ for kind in _PROPOSALS)}")
    names = _PROPOSALS[type(model)]
    proposal = method.proposal or names[0]
    linear = isinstance(model, ConditionallyLinearModel)
    if proposal not in names and (linear or not isinstance(proposal, Proposal)):
        choices = ", ".join(names) + ("" if linear else " or a Proposal")
        raise InputError(f"a {type(model).__name__}'s proposal is {choices}, not {proposal!r}")
    if method.adapt_spread and proposal not in gaussian_moves.PROPOSALS:
        raise InputError(f"adapt_spread needs a proposal of {', '.join(gaussian_moves.PROPOSALS)}")
    key = _Key(model, proposal, method.auxiliary, method.adapt_spread, theta)
    return _built(key)


class _Key:
    """Equal for equal functions and constants, as in each copy that a worker process is sent."""

    def __init__(
        self, model: AnyModel, proposal: Any, auxiliary: bool, adapt_spread: bool, theta: Floats
    ) -> None:
        self.arguments = model, proposal, auxiliary, adapt_spread, theta
        own = vars(proposal).values() if isinstance(proposal, Proposal) else [proposal]
        self.parts = [*vars(model).values(), *own]
        self._identity = (type(model), auxiliary, adapt_spread, *map(_hashable, self.parts))

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Key) and self._identity == other._identity


def _hashable(part: Any) -> object:
    if callable(part):
        return id(part)  # the key keeps it alive
    return part if part is None or isinstance(part, str) else str(np.asarray(part).tolist())


@lru_cache(64)
def _built(key: _Key) -> Engine:
    model, proposal, auxiliary, adapt_spread, theta = key.arguments
    hidden = 0
    if isinstance(model, ConditionallyLinearModel):
        like, hidden = rao_blackwell.layout(model, theta)
        moves = rao_blackwell.rao_blackwell_moves(model, like, hidden, proposal != "transition")
    elif isinstance(model, Model):
        moves = bootstrap(model) if proposal == "transition" else guided(model, proposal)
    elif isinstance(proposal, Proposal):
        moves = gaussian_moves.gaussian_moves(model, "transition", False)
        moves = moves._replace(move=guided(gaussian_moves.as_model(model), proposal).move)
    else:
        moves = gaussian_moves.gaussian_moves(model, proposal, adapt_spread)
    plain = loops(moves, auxiliary)
    jitted = all(is_jitted(part) for part in key.parts if callable(part))
    return Engine(moves, plain, Loops(*map(compiled, plain)) if jitted else plain, hidden)


def observations(ys: Any) -> tuple[Floats, Mask]:
    """Return the observations as an array with NaN for None, and which steps have any."""
    try:
        if not isinstance(ys, np.ndarray):
            given: list[Any] = list(ys)
            shape = next((np.shape(y) for y in given if y is not None), ())
            ys = [np.full(shape, np.nan) if y is None else y for y in given]
        elif isinstance(ys, np.ma.MaskedArray):
            ys = np.ma.filled(ys.astype(float), np.nan)
        array = np.ascontiguousarray(ys, float)
    except (TypeError, ValueError) as error:
        raise InputError(
            "observations must be a sequence of numbers, or of equal arrays"
        ) from error
    if np.isinf(array).any():
        raise InputError(f"observation {np.argwhere(np.isinf(array))[0, 0] + 1} is infinite")
    return array, ~np.isnan(array).all(axis=tuple(range(1, array.ndim)))
