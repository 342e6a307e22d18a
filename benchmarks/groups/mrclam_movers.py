"""Five robots that read barcodes, those on the other robots included."""

from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.recordings.mrclam import ROBOTS
from benchmarks.replays import figures, scores


def measure(seeds: int | None) -> Iterator[Figure]:
    """Score the mean of the robots."""
    result = scores([f"mrclam_{robot}_movers" for robot in ROBOTS], seeds)
    yield from figures("MRCLAM 6 with moving robots", result, online=0.35, aim=0.20, smoothed=0.18)
