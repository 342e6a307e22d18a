"""Blind starts and kidnaps of the car of the simulated town, with all its sensors."""

from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.kidnaps import Trial


def measure(seeds: int | None) -> Iterator[Figure]:
    """Make one try a seed."""
    return Trial("car", scene="town", tolerance=2.0).figures(seeds)
