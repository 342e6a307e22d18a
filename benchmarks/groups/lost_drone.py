"""Blind starts and kidnaps of the simulated drone, among landmarks without ids."""

from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.kidnaps import Trial


def measure(seeds: int | None) -> Iterator[Figure]:
    """Make one try a seed."""
    return Trial("drone", scene="drone", tolerance=0.5).figures(seeds)
