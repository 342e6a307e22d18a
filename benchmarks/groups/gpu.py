"""The localizer on a GPU, beside the same machine's CPU. Times are wall-clock times."""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks.figure import Figure, Row, Target
from benchmarks.groups.localizer_logs import TARGETS
from benchmarks.harness import quickest, seconds
from benchmarks.lidar_logs import LOGS, follow, load_log, resets, rms_error, started
from benchmarks.room import first_search, rooms, tracking
from smc_localization.base.errors import InputError
from smc_localization.base.gpu import require_gpu
from smc_localization.estimators.localizer.filter import warm_up

_PLACES = {"GPU": {"gpu": True}, "one core": {"threads": 1}, "all cores": {}}
_PARTICLES = (2000, 10_000, 100_000, 1_000_000, 10_000_000)
_WORK, _MOST_UPDATES, _GPU_UPDATES = 50_000_000, 200, 200  # the first is particles times updates
_SEEDS = 3


def measure(seeds: int | None) -> Iterator[Row]:
    """Time whole updates and whole searches, and follow the logs with a million particles."""
    try:
        require_gpu(0)
    except InputError:
        yield Figure("localizer on a GPU", None)
        return
    warm_up(gpu=True)
    for count in _PARTICLES:
        for place, values in _PLACES.items():
            updates = _GPU_UPDATES if place == "GPU" else min(_WORK // count, _MOST_UPDATES)
            runs = (tracking(updates, particles=count, **values) for _ in range(2))
            least = min(seconds(run, time.perf_counter) for run in runs)
            yield Figure(f"update of {count:,} particles, {place}", 1e3 * least / updates, "ms")
    for grid in rooms(1), rooms(10), rooms(100):
        jobs = [partial(first_search, started(grid, None, gpu=gpu)) for gpu in (True, False)]
        times = quickest(*jobs, repeats=2, clock=time.perf_counter)
        for place, own in zip(_PLACES, times, strict=False):
            yield Figure(f"search of {grid.cells.size:,} cells, {place}", 1e3 * own, "ms")
    for log in map(load_log, LOGS):
        values = {"gpu": True, "particles": 1_000_000}
        tracks = [
            follow(started(log.grid, log.start, seed=seed, **values), log.frames)
            for seed in range(seeds or _SEEDS)
        ]
        worst = max(rms_error(log, track) for track in tracks)
        targets = (Target(most=each) for each in TARGETS[log.name])
        yield Figure(f"{log.name}, GPU, RMS error, worst seed", worst, "m", *targets)
        yield Figure(f"{log.name}, GPU, resets", sum(map(resets, tracks)), "", Target(most=0))
