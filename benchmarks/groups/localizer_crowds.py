"""The indoor logs with 60 % of their beams cut short, anew in each scan."""

from collections.abc import Iterator

from benchmarks.figure import Figure, Target
from benchmarks.lidar_logs import LOGS, SEEDS, crowded, follow, load_log, resets, rms_error, started

_SHARE, _WIDTHS = 0.6, (1, 15, 50)  # beams that one obstacle takes


def measure(seeds: int | None) -> Iterator[Figure]:
    """Sum the resets of all seeds, and report the worst one's error."""
    for log in map(load_log, LOGS):
        for width in _WIDTHS:
            tracks = [
                follow(started(log.grid, log.start, seed=n), crowded(log.frames, _SHARE, width, n))
                for n in range(seeds or SEEDS)
            ]
            name = f"{log.name}, cut in groups of {width}"
            yield Figure(f"{name}, false resets", sum(map(resets, tracks)), "", Target(most=0))
            yield Figure(f"{name}, RMS error", max(rms_error(log, each) for each in tracks), "m")
