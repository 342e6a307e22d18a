"""The view of a sensor that reports only what it found, learnt from where that was."""

import math

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import kernel
from smc_localization.models.view import NO_VIEW, View

_BEARINGS, _ELEVATIONS = 120, 180
_RINGS, _NEAREST, _RING_RATIO = 80, 0.2, 1.1  # out to 400 m
_FEWEST = 4  # detections on a ray before it counts
_STRAY = 0.05  # the share of detections that may lie beyond each limit of the view


class Coverage:
    """Counts detections by bearing, range and elevation."""

    def __init__(self, certainty: float) -> None:
        self._certainty = certainty
        self._fan, self._elevations = np.zeros((_BEARINGS, _RINGS)), np.zeros(_ELEVATIONS)
        self._count = self._due = 0
        self._view = NO_VIEW

    def view_with(self, points: Floats) -> View:
        """Take in (N, D) finite points, and return where detections have been usual so far."""
        _count_in(np.ascontiguousarray(points), self._fan, self._elevations)
        self._count += len(points)
        if self._count > self._due:
            self._view, self._due = self._usual(), self._count + min(self._count // 8, 2000)
        return self._view

    def _usual(self) -> View:
        within = self._fan.cumsum(axis=1)
        rings = (within < (1.0 - _STRAY) * (within[:, -1:] - 1.0)).sum(axis=1)
        reach = np.where(within[:, -1] >= _FEWEST, _NEAREST * _RING_RATIO**rings, 0.0)
        # The outermost ray is only partly in the field of view.
        clear = np.minimum(reach, np.minimum(np.roll(reach, 1), np.roll(reach, -1)))
        below = self._elevations.cumsum() / self._count
        limits = np.searchsorted(below, (_STRAY, 1.0 - _STRAY)) + np.array((0, 1))
        lowest, highest = ((limits / _ELEVATIONS - 0.5) * math.pi).tolist()
        step = math.tau / _BEARINGS
        return View(0.5 * step - math.pi, step, clear, lowest, highest, self._certainty)


@kernel
def _count_in(points: Floats, fan: Floats, elevations: Floats) -> None:
    for k in range(len(points)):
        x, y = points[k, 0], points[k, 1]
        z = points[k, 2] if points.shape[1] == 3 else 0.0
        flat = math.hypot(x, y)
        ring = math.log(max(math.hypot(flat, z) / _NEAREST, 1.0)) / math.log(_RING_RATIO)
        ray = int((math.atan2(y, x) / math.tau + 0.5) * _BEARINGS) % _BEARINGS
        fan[ray, int(min(ring, _RINGS - 1))] += 1.0
        elevations[
            min(int((math.atan2(z, flat) / math.pi + 0.5) * _ELEVATIONS), _ELEVATIONS - 1)
        ] += 1.0
