"""What the groups of figures share."""

import multiprocessing
import os
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor

from benchmarks.fields import Frame
from smc_localization.base.parameter_files import read_parameters
from smc_localization.estimators.fastslam.filter import FastSlam
from smc_localization.pipeline.fastslam import FastSlamSettings

PRESET = "car"


def settings(**changes: object) -> FastSlamSettings:
    """Return the preset, with some changes."""
    return FastSlamSettings.from_values(read_parameters(PRESET, "fastslam") | changes)


def fresh_processes() -> ProcessPoolExecutor:
    """Return a pool of a process a core. They inherit no threads and no memory."""
    return ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn"))


def feed(estimator: FastSlam, frames: Iterable[Frame]) -> float:
    """Update an estimator with some frames, and return the seconds that it took."""
    started = time.perf_counter()
    for frame in frames:
        estimator.update(*frame)
    return time.perf_counter() - started
