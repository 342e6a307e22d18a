"""The decorators that compile and cache every numba function of the package.

Kernels are serial, release the GIL and allocate nothing: their callers own the arrays. That
lets them run without numba's reference counting, which otherwise costs more than the arithmetic
of a small function.
"""

import hashlib
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import event

from smc_localization.base.errors import InputError

# colcon checks no versions, and apt's are this old. They work out the type of a named tuple anew
# at most calls, which makes FastSLAM tens of times slower.
if numba.version_info.short < (0, 61):
    raise InputError(f"numba {numba.__version__} is too old; see docs/install.md")

Function = TypeVar("Function", bound=Callable[..., Any])

_LAYERS_WITH_KERNELS = ("base", "smc", "geometry", "maps", "models", "estimators")
# Not `nnan` or `ninf`: kernels must be able to see a NaN. Not `contract`: what is fused depends on
# which callees came from the cache, and two installs would differ in the last bit.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"nsz"}, "_nrt": False}


def sources_digest(package: Path) -> str:
    """Return a hash of every source file that a kernel can depend on."""
    digest = hashlib.sha256()
    for layer in _LAYERS_WITH_KERNELS:
        for source in sorted((package / layer).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


# numba only notices a change in a kernel's own file, so each state of the sources gets a folder.
_CACHE = (
    Path(numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    / "smc_localization"
    / sources_digest(Path(__file__).parents[1])
)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    users_cache, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    try:
        return cast(Function, numba.njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = users_cache


def inner(function: Function) -> Function:
    """Compile a function that only kernels call. It is merged into them, and cached with them."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))


def apart(function: Function) -> Function:
    """Like `inner`, for a long function with several callers: not merged, so quicker to compile."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))


def by_rows(variants: dict[int, Function]) -> Function:
    """Return an inner function that is the variant for its first argument's number of rows."""

    def chosen(*arguments: Any) -> Any:
        raise TypeError("only kernels can call this")

    def choose(first: Any, *_: Any) -> Function:
        return variants[first.shape[0]]

    choose.__signature__ = inspect.signature(variants[min(variants)])  # type: ignore[attr-defined]
    numba.extending.overload(chosen, jit_options={"forceinline": True, **_OPTIONS})(choose)
    return cast(Function, chosen)


@numba.extending.intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c in a kernel, as one instruction where the processor has it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        shape = ir.FunctionType(kind, [kind] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [kind], shape), values)

    return (a(a, b, c), generate) if a == b == c else None


class _FirstCompile(event.Listener):
    def __init__(self, announce: Callable[[str], object]) -> None:
        self._announce = announce
        self._announced = False

    def on_start(self, _: event.Event) -> None:
        if not self._announced:
            self._announced = True
            self._announce(
                "Compiling the kernels. Each new kind of job takes up to a minute, once."
            )

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announcing_compilation(announce: Callable[[str], object]) -> Iterator[None]:
    """Call `announce` with a message, once, if a kernel is not in the cache."""
    with event.install_listener("numba:compile", _FirstCompile(announce)):
        yield
