"""The localizer's whole update on one thread, beside Beluga's, and its error at those settings."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks import beluga
from benchmarks.figure import Figure, Target
from benchmarks.lidar_logs import LOGS, Frame, Log, follow, load_log, rms_error, started
from smc_localization.cli.console import tell
from smc_localization.estimators.localizer.filter import warm_up

_SETTINGS = (2000, 60, 6), (20_000, 60, 6), (2000, 180, 4)  # particles, beams, required gain
_UPDATES, _REPEATS = 1000, 3
_CHECK = 100  # updates at rest, in which the first search of the map ends
_LEAST_STEP = 0.02  # metres or radians, so that both filters weigh every frame


def measure(seeds: int | None) -> Iterator[Figure]:
    """Give both filters the same frames of intel, in turn, and take the quickest run of each."""
    warm_up()
    log = load_log("intel")
    frames = _moving(log.frames)[:_UPDATES]
    if not beluga.driver():
        tell(f"Beluga is not run, because {beluga.VARIABLE} does not name its driver.")
    for particles, beams, required in _SETTINGS:
        values = {"particles": particles, "beams": beams, "threads": 1}
        ours, theirs = [], []
        for _ in range(_REPEATS):
            ours.append(_seconds(log, frames, values))
            if beluga.driver():
                theirs.append(beluga.seconds(log.grid, log.start, frames, particles, beams)[1])
        name, each = f"{particles:,} particles × {beams} beams", 1e3 / len(frames)
        peers, gain = (min(theirs) * each, min(theirs) / min(ours)) if theirs else (None, None)
        yield Figure(f"{name}, update", min(ours) * each, "ms")
        yield Figure(f"{name}, Beluga's update", peers, "ms")
        yield Figure(f"{name}, faster than Beluga", gain, "×", Target(required), Target(10))
        for scored in map(load_log, LOGS):
            track = follow(started(scored.grid, scored.start, **values), scored.frames)
            yield Figure(f"{name}, {scored.name}, RMS error", rms_error(scored, track), "m")


def _moving(frames: list[Frame]) -> list[Frame]:
    kept = frames[:1]
    for frame in frames:
        step = kept[-1].odometry.inverse() @ frame.odometry
        if max(np.hypot(step.x, step.y), abs(step.yaw)) >= _LEAST_STEP:
            kept.append(frame)
    return kept


def _seconds(log: Log, frames: list[Frame], values: dict[str, int]) -> float:
    """Return the CPU time of the updates, after the check of the initial pose."""
    localizer, before = started(log.grid, log.start, **values), frames[0].odometry
    follow(localizer, frames[:1] * _CHECK)
    begun = time.thread_time()
    for stamp, odometry, scan in frames:
        localizer.update(stamp, [before, odometry], scan)
        before = odometry
    return time.thread_time() - begun
