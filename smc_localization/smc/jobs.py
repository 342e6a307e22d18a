"""Independent runs, which give the same result wherever they are carried out."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any, TypeVar

import numpy as np

from smc_localization.smc.checks import require_count

Result = TypeVar("Result")


def generator(seed: int, *job: int) -> np.random.Generator:
    """Return the random numbers of one job: a function of the seed and the job's numbers."""
    sequence = np.random.SeedSequence(require_count("seed", seed, 0, 2**128), spawn_key=job)
    return np.random.Generator(np.random.SFC64(sequence))  # numpy's quickest


def run_all(
    executor: Executor | None, function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]
) -> list[Result]:
    """Call `function` with each job's arguments, in this process if there is no executor."""
    if executor is None:
        return [function(*job) for job in jobs]
    futures = [executor.submit(function, *job) for job in jobs]
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
