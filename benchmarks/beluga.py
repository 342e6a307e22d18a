"""Beluga, the fastest peer of the localizer. docs/localizer.md describes its driver."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.lidar_logs import Frame
from benchmarks.peer import two_numbers
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid

VARIABLE = "SMC_PEER_BELUGA"


def driver() -> str:
    """Return the driver's path, or "" if the user has named none."""
    return os.environ.get(VARIABLE, "")


def seconds(
    grid: OccupancyGrid, start: Transform, frames: Sequence[Frame], particles: int, beams: int
) -> tuple[float, float]:
    """Return the CPU time that it takes to prepare the map, and for all the updates."""
    head = *grid.cells.shape, grid.resolution, *grid.origin, *_planar(start), len(frames)
    parts = [np.array(head, float), grid.cells]
    for _, odometry, (hits, _, _) in frames:
        count = min(beams, len(hits))
        parts += [
            np.array([*_planar(odometry), count]),
            hits[np.arange(count) * len(hits) // count],
        ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        path.write_bytes(b"".join(part.tobytes() for part in parts))
        return two_numbers(VARIABLE, path, particles)


def _planar(pose: Transform) -> tuple[float, float, float]:
    return pose.x, pose.y, pose.yaw
