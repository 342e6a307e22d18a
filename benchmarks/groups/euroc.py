"""Two real flights with simulated tags, with and without their ids."""

from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.recordings.euroc import FLIGHTS
from benchmarks.replays import figures, scores


def measure(seeds: int | None) -> Iterator[Figure]:
    """Score each flight. Each seed has tags of its own."""
    for flight in FLIGHTS:
        result = scores([f"euroc_{flight}"], seeds)
        yield from figures(f"EuRoC {flight}", result, online=0.030, aim=0.020, smoothed=0.016)
        result = scores([f"euroc_{flight}_no_ids"], seeds)
        title = f"EuRoC {flight} without ids"
        yield from figures(title, result, online=0.045, aim=0.025, smoothed=0.025)
