"""What the groups of figures share."""

import importlib
import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.fields import Frame
from benchmarks.figure import Row
from smc_localization.base.kernels import announcing_compilation
from smc_localization.base.parameter_files import read_parameters
from smc_localization.cli.console import tell
from smc_localization.estimators.estimate import Status
from smc_localization.estimators.fastslam.filter import FastSlam
from smc_localization.pipeline.fastslam import FastSlamSettings, warm_up

PRESET = "car"


def settings(**changes: object) -> FastSlamSettings:
    """Return the preset, with some changes."""
    return FastSlamSettings.from_values(read_parameters(PRESET, "fastslam") | changes)


def fresh_processes() -> ProcessPoolExecutor:
    """Return a pool of a process a core. They inherit no threads and no memory."""
    return ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn"))


def measured(group: str, seeds: int | None) -> list[Row]:
    """Run a group in a new process, so that what earlier ones have left cannot slow it."""
    with fresh_processes() as pool:
        return pool.submit(_measured, group, seeds).result()


def _measured(group: str, seeds: int | None) -> list[Row]:
    with announcing_compilation(tell):
        warm_up(2)
    return list(importlib.import_module(f"benchmarks.groups.{group}").measure(seeds))


def resident_bytes() -> int:
    """Return the memory that this process holds now."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def seconds(job: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """Return the time that one call takes."""
    begun = clock()
    job()
    return clock() - begun


def quickest(
    *jobs: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Return each job's least time in seconds. They run in turn, so other load falls on all alike.

    A first round, which may compile, does not count.
    """
    rounds = [[seconds(job, clock) for job in jobs] for _ in range(1 + repeats)]
    return [min(own) for own in zip(*rounds[1:], strict=True)]


def feed(estimator: FastSlam, frames: Iterable[Frame]) -> float:
    """Update an estimator with some frames, and return the seconds that it took."""
    started = time.perf_counter()
    for frame in frames:
        estimator.update(*frame)
    return time.perf_counter() - started


def in_turn(estimators: Sequence[FastSlam], drives: Sequence[Sequence[Frame]]) -> list[float]:
    """Return the seconds that each takes. Frame by frame, other load falls on all alike."""
    estimates = [
        [estimator.update(*frame) for estimator, frame in zip(estimators, frames, strict=True)]
        for frames in zip(*drives, strict=True)
    ]
    assert all(each.status is Status.TRACKING for row in estimates for each in row)
    return [sum(each.update_ms for each in own) / 1e3 for own in zip(*estimates, strict=True)]
