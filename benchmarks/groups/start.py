"""The live node's time from its start to its first pose."""

from collections.abc import Iterator

from benchmarks.figure import Figure, Target
from benchmarks.live import seconds_to_first_pose


def measure(seeds: int | None) -> Iterator[Figure]:
    """Start the node with its kernels cached, and with an empty cache."""
    name, cached = "start to first pose", seconds_to_first_pose(cold=False)
    yield Figure(f"{name}, kernels cached", cached, "s", Target(most=4), Target(most=2))
    yield Figure(f"{name}, first compile", seconds_to_first_pose(cold=True), "s", Target(most=60))
