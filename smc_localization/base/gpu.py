"""numba's CUDA target, which is optional. Its kernels can call the CPU's inner functions."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numba

from smc_localization.base.errors import SettingError
from smc_localization.base.kernels import Function, cached


def require_gpu(room: int) -> None:
    """Say why not, unless kernels can run on a GPU that has `room` bytes free."""
    if not find_spec("numba_cuda") and not numba.config.ENABLE_CUDASIM:
        raise _refusal("the package numba-cuda is not installed")
    from numba import cuda

    if not cuda.is_available():
        raise _refusal("there is no NVIDIA GPU with a working driver and CUDA libraries")
    if room > (free := cuda.current_context().get_memory_info().free):
        raise _refusal(f"the particles need {room / 1e6:,.0f} MB, and {free / 1e6:,.0f} are free")
    numba.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0  # few particles are the user's choice


def _refusal(reason: str) -> SettingError:
    return SettingError(f"parameter gpu is true, but {reason}; see docs/gpu.md", "gpu")


def gpu_kernel(function: Function) -> Function:
    """Compile a function that each thread of a launch runs, and keep the result on disk."""
    from numba import cuda

    return cached(cuda.jit, function)


def launch(work: Callable[..., None], teams: Any, team: int, *arguments: object) -> None:
    """Run a GPU kernel on `teams` blocks of `team` threads. Copying a result waits for it."""
    work[teams, team](*arguments)  # type: ignore[index]
