"""A lock for kernels that share a few counters. Hold it for nanoseconds: whoever waits, spins."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from smc_localization.base.arrays import Ints
from smc_localization.base.kernels import inner


@intrinsic
def exchange(_: Any, numbers: Any, index: Any, value: Any) -> Any:
    """Set numbers[index] and return what it was. No read or write moves across this step."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, values[0])
        address = builder.gep(array.data, [values[1]])
        return builder.atomic_rmw("xchg", address, values[2], "acq_rel")

    return types.int64(types.int64[::1], types.int64, types.int64), generate


@inner
def acquire(lock: Ints) -> None:
    """Wait until lock[0] is 0, and take it."""
    while exchange(lock, 0, 1):
        pass


@inner
def release(lock: Ints) -> None:
    """Give it back."""
    exchange(lock, 0, 0)
