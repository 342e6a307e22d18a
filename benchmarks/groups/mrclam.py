"""Five robots that read barcodes, without their sightings of each other."""

from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.recordings.mrclam import ROBOTS
from benchmarks.replays import figures, scores


def measure(seeds: int | None) -> Iterator[Figure]:
    """Score the mean of the robots."""
    result = scores([f"mrclam_{robot}" for robot in ROBOTS], seeds)
    yield from figures("MRCLAM 6", result, online=0.30, aim=0.20, smoothed=0.15)
