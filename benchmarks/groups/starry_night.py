"""A hand-held stereo head, whose odometry is not aligned with gravity."""

from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.replays import figures, scores


def measure(seeds: int | None) -> Iterator[Figure]:
    """Score the one run."""
    result = scores(["starry_night"], seeds)
    yield from figures("Starry Night", result, online=0.075, aim=0.050, smoothed=0.035)
