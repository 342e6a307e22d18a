"""Publishing what is large, beside publishing a copy of the same bytes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseArray
from nav2_msgs.msg import ParticleCloud
from nav_msgs.msg import OccupancyGrid, Path

from benchmarks.figure import Cost
from benchmarks.harness import quickest
from benchmarks.probe import Probe
from smc_localization.maps import grid
from smc_localization.ros import cdr, qos

_STAMP = 1_700_000_000 * 10**9


def _messages(scale: int) -> dict[str, tuple[Any, Callable[[], bytes]]]:
    random = np.random.default_rng(scale)
    poses, weights = random.normal(size=(2000 * scale, 7)), random.random(2000 * scale)
    stamps = _STAMP + np.arange(500 * scale) * 10**8
    cells = random.choice(np.array([-1, 0, 100], np.int8), (1000, 1000 * scale))
    return {
        "2,000 particles as a PoseArray": (
            PoseArray,
            partial(cdr.pose_array, _STAMP, "map", poses),
        ),
        "2,000 particles as a ParticleCloud": (
            ParticleCloud,
            partial(cdr.particle_cloud, _STAMP, "map", poses, weights),
        ),
        "a path of 500 poses": (Path, partial(cdr.path, "map", stamps, poses[: len(stamps)])),
        "a map of a million cells": (
            OccupancyGrid,
            partial(cdr.occupancy_grid, _STAMP, "map", grid.OccupancyGrid(cells, 0.05)),
        ),
    }


def measure(seeds: int | None) -> Iterator[Cost]:
    """Each goes from its arrays into a latched publisher, which keeps it for later subscribers."""
    small, large = _messages(1), _messages(10)
    with Probe() as probe:
        for number, (name, (kind, _)) in enumerate(small.items()):
            publish = probe.node.create_publisher(kind, f"large{number}", qos.LATCHED).publish
            ours = [small[name][1], large[name][1]]
            copies = [partial(bytes, bytearray(make())) for make in ours]
            jobs = [lambda make=make, publish=publish: publish(make()) for make in ours + copies]
            times = quickest(*jobs, repeats=30)
            yield Cost(f"publishing {name}", times[:2], "a copy of its bytes", times[2:])
