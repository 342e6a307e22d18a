"""The live node's time from scan to pose."""

from collections.abc import Iterator

import numpy as np

from benchmarks.figure import Figure, Target
from benchmarks.live import latency_ms
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation


def measure(seeds: int | None) -> Iterator[Figure]:
    """Send the node a whole simulated loop."""
    delays = latency_ms(Simulation(scene_named("park")).messages())
    middle, slow = np.percentile(delays, (50, 99)).tolist()
    name = "live, scan in to pose out"
    yield Figure(f"{name}, median", middle, "ms")
    yield Figure(f"{name}, 99th percentile", slow, "ms", Target(most=10), Target(most=3))
