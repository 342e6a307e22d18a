"""Some of a replay's scans, laid on the map at the poses that they were given."""

import cmath
import math
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats
from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.walls import on_walls
from smc_localization.models.scan import Scan

POOR_FIT = 0.5  # of the end points on walls
_MOST_SCANS, _MOST_HITS = 300, 360


class Overlay(NamedTuple):
    """End points on a map."""

    grid: OccupancyGrid
    points: Floats  # (N, 2)
    on_walls: NDArray[np.bool_]

    @property
    def share(self) -> float:
        """The share of the points that lie on walls."""
        return float(self.on_walls.mean()) if len(self.points) else 0.0


class ScanSample:
    """Keeps a bounded number of the weighed scans, spread over the whole run."""

    def __init__(self) -> None:
        self._kept: list[tuple[Estimate, Floats]] = []
        self._chance, self._random = 1.0, Random(0).random

    def add(self, estimate: Estimate, scan: Scan) -> None:
        """Take the scan of an update."""
        # At random, since a stride could fall in step with the turns of several lidars.
        if estimate.observations and self._random() < self._chance:
            hits = scan.hits  # thinned later if it is small: most of those that are kept go again
            self._kept.append((estimate, hits if len(hits) < 3 * _MOST_HITS else _thinned(hits)))
            if len(self._kept) > _MOST_SCANS:
                self._kept = [each for each in self._kept if self._random() < 0.5]
                self._chance /= 2

    def on(self, grid: OccupancyGrid) -> Overlay:
        """Return the scans that were taken while `tracking`, or all if there are none."""
        tracked = [each for each in self._kept if each[0].status is Status.TRACKING]
        poses = ((e.pose, _thinned(hits).view(complex)[:, 0]) for e, hits in tracked or self._kept)
        placed = [hits * cmath.exp(1j * at.yaw) + complex(at.x, at.y) for at, hits in poses]
        points = np.concatenate([np.zeros(0, complex), *placed]).view(float).reshape(-1, 2)
        return Overlay(grid, points, on_walls(grid, points))


def _thinned(hits: Floats) -> Floats:
    return hits.take(np.arange(0, len(hits), math.ceil(len(hits) / _MOST_HITS) or 1), axis=0)
