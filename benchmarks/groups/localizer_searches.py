"""Blind starts and kidnaps on the indoor logs."""

from collections.abc import Iterator

import numpy as np

from benchmarks.figure import Figure, Target
from benchmarks.lidar_logs import LOGS, SEEDS, follow, load_log, started
from benchmarks.searches import NOTICE, WITHIN, Outcome, Tries

_TRIES = 50  # a log and a seed


def measure(seeds: int | None) -> Iterator[Figure]:
    """The references are too sparse to judge every scan, so a run on the whole log does."""
    count, most = _TRIES * (seeds or SEEDS), (Target(95), Target(99))
    for log in map(load_log, LOGS):
        tries = Tries(log, follow(started(log.grid, log.start), log.frames).poses)
        starts, kidnaps = (
            Outcome(*np.transpose([attempt(seed) for seed in range(count)]))
            for attempt in (tries.blind_start, tries.kidnap)
        )
        name, within = f"{log.name}, {count} tries", f"within {WITHIN:g} m"
        yield Figure(f"{name}, starts blind {within}", 100 * starts.found.mean(), "%", *most)
        yield Figure(f"{name}, starts blind, median", np.median(starts.way), "m")
        mended = 100 * (kidnaps.found * kidnaps.noticed).mean()
        yield Figure(f"{name}, kidnap noticed in {NOTICE:g} s, mended {within}", mended, "%", *most)
        yield Figure(f"{name}, kidnap mended, median", np.median(kidnaps.way), "m")
        wrong = (
            100 * (starts.wrong + kidnaps.wrong).sum() / (starts.updates + kidnaps.updates).sum()
        )
        yield Figure(f"{name}, tracking over 1 m off", wrong, "%", Target(most=1), Target(most=0))
