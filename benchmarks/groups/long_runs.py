"""Eight simulated hours of laps in the hall, for each estimator."""

import time
from collections.abc import Iterator
from itertools import cycle, islice, pairwise

import numpy as np

from benchmarks.figure import Figure, Target
from benchmarks.harness import fresh_processes, resident_bytes
from benchmarks.rides import HALL, JOBS, PERIOD, pipeline_for, reckoned, ride, sweeps
from smc_localization.geometry.transform import Transform

HOURS = 8
_LAPS = 7  # of scans, which then repeat; odometry never does
_STILL = Target(most=1.1)


def measure(seeds: int | None) -> Iterator[Figure]:
    """Set the worst later hour against the end of the first, each job in a process of its own."""
    for job in JOBS:
        with fresh_processes() as pool:
            memory, seconds, landmarks, errors = pool.submit(_hours, job).result().T
        yield Figure(f"{job}, memory after an hour", memory[0] / 1e6, "MB")
        yield Figure(f"{job}, memory later, against that", memory.max() / memory[0], "×", _STILL)
        yield Figure(f"{job}, update in the first hour", 1e3 * seconds[0], "ms")
        yield Figure(f"{job}, in the last, against that", seconds[-1] / seconds[0], "×", _STILL)
        if landmarks[0]:
            growth = landmarks.max() / landmarks[0]
            yield Figure(f"{job}, landmarks, against the first hour's", growth, "×", _STILL)
        yield Figure(f"{job}, RMS error, worst hour", errors.max(), "m")


def _hours(job: str) -> np.ndarray:
    """Return each hour's memory, CPU time for a scan, landmarks and error."""
    count = round(HALL.route.length / HALL.route.speed / PERIOD)
    ways = np.linspace(0.0, HALL.route.length, count, endpoint=False)
    lap = [Transform.planar(*HALL.route.pose_at(way)) for way in ways]
    steps = cycle([start.inverse() @ end for start, end in pairwise([*lap, lap[0]])])
    pipeline, scans, hours = pipeline_for(job), sweeps(lap * _LAPS), []
    list(ride(pipeline_for(job), reckoned(islice(steps, count)), scans))  # loads the kernels
    rows = zip(ride(pipeline, reckoned(steps), cycle(scans)), cycle(lap))
    for _ in range(HOURS):
        started, each = time.process_time(), round(3600 / PERIOD)
        squares = sum((r.pose.x - t.x) ** 2 + (r.pose.y - t.y) ** 2 for r, t in islice(rows, each))
        seconds = (time.process_time() - started) / each
        landmarks = len(pipeline.estimator.landmarks().ids) if job == "fastslam" else 0
        hours.append((resident_bytes(), seconds, landmarks, (squares / each) ** 0.5))
    return np.array(hours)
