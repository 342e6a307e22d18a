"""What a user's function returns is checked before any kernel reads it."""

import math
from typing import Any

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.base.kernels import kernel
from smc_localization.smc.compiling import either


class ModelError(InputError):
    """A model's function returned something unusable.

    Compiled code cannot format text, so the arguments are the function's name, the step, what it
    returned (words, or a shape), and the shape that was wanted, if that is the fault.
    """

    def __str__(self) -> str:
        name, step, returned, *wanted = self.args
        where = "" if step is None else f" at step {step}"
        if wanted:
            return f"{name} returned shape {returned}{where}, where {wanted[0]} is needed"
        return f"{name} returned {returned}{where}"


@kernel
def _within(values: Floats, least: float) -> bool:
    faults = 0
    for i in range(len(values)):
        faults += not ((values[i] >= least) & (values[i] < math.inf))
    return faults == 0


@either
def _flat(value: Any, shape: tuple[int, ...], name: str, step: int) -> Floats:
    array = np.asarray(value)
    if array.shape != shape:
        raise ModelError(name, step, array.shape, shape)
    return array.ravel()


@either
def states(value: Any, shape: tuple[int, ...], name: str, step: int) -> Floats:
    """Return finite values of the given shape, contiguous."""
    flat = _flat(value, shape, name, step)
    if not _within(flat, -1.7e308):
        raise ModelError(name, step, "NaN or infinity")
    return flat.reshape(shape)


@either
def first_states(value: Any, count: int, name: str) -> Floats:
    """Return `count` finite states of any shape."""
    return states(value, (count,) + np.asarray(value).shape[1:], name, 0)  # noqa: RUF005  numba


@either
def log_densities(value: Any, count: int, name: str, step: int) -> Floats:
    """Return a log density for each particle; -inf is one."""
    flat = _flat(value, (count,), name, step)
    if not _within(flat, -math.inf):
        raise ModelError(name, step, "NaN or +infinity")
    return flat


@either
def matrices(value: Any, count: int, shape: tuple[int, ...], name: str, step: int) -> Floats:
    """Return (1, ...) for a shared matrix or vector, or (count, ...) for one a particle."""
    array = np.asarray(value, np.float64)
    own = (count,) + shape  # noqa: RUF005  numba
    scalars = max(shape) == 1 and array.size in (1, count)
    if not (array.shape == shape or array.shape == own or scalars):
        raise ModelError(name, step, array.shape, shape)
    return states(array, array.shape, name, step).reshape((-1,) + shape)  # noqa: RUF005


def require_count(name: str, value: Any, least: int, most: int) -> int:
    """Return an argument that must be a whole number; 1e5 is one."""
    if not (isinstance(value, int | float | np.number) and least <= value <= most) or value != int(
        value
    ):
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return int(value)
