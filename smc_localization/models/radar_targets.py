"""Which of a radar's still returns can be point landmarks."""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Mask
from smc_localization.base.kernels import inner, kernel
from smc_localization.models.outlook import lengths

# One target's returns lie within a cell: this far apart, and farther by a share of the range.
_CELL, _CELL_GROWTH = 0.4, 0.015
_ROOM = 2.5  # cells
_OUTSHONE = 6.0  # dB; a neighbour that is weaker by more does not count
_SAME_RAY = 0.03  # rad


def point_targets(points: Floats, strengths: Floats) -> Ints:
    """Return the indices of those (N, D) returns that stand alone, the nearest first."""
    ranges = lengths(points)
    order = np.argsort(ranges, kind="stable")
    alone = np.zeros(len(order), bool)
    _mark_alone(points[order], ranges[order], strengths[order], alone)
    return order[alone]


@inner
def _apart(points: Floats, i: int, j: int, stretch: float) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        total += (points[i, axis] - stretch * points[j, axis]) ** 2
    return math.sqrt(total)


@inner
def _first_beyond(ranges: Floats, start: int, limit: float) -> int:
    while start < len(ranges) and ranges[start] < limit:
        start += 1
    return start


@kernel
def _mark_alone(points: Floats, ranges: Floats, strengths: Floats, alone: Mask) -> None:
    near = half = 0
    for i in range(len(ranges)):
        cell = _CELL + _CELL_GROWTH * ranges[i]
        near = _first_beyond(ranges, near, ranges[i] - _ROOM * cell)
        half = _first_beyond(ranges, half, 0.5 * (ranges[i] - cell))
        outdone, spread, rivals = False, 0, 0
        for j in range(near, len(ranges)):
            if ranges[j] > ranges[i] + _ROOM * cell or outdone:
                break
            apart = _apart(points, i, j, 1.0)
            if j == i or strengths[j] < strengths[i] - _OUTSHONE:
                continue
            if apart < cell:  # the strongest speaks for the target
                spread = 1
                outdone = strengths[j] > strengths[i] or (strengths[j] == strengths[i] and j < i)
            elif apart < _ROOM * cell:
                rivals += 1
        # One neighbour may be chance. More make a wall, a hedge or a car.
        alone[i] = not outdone and spread + rivals < 2
        # An echo that has bounced off the vehicle shows its target again at twice the range.
        for j in range(half, i):
            if ranges[j] > 0.5 * (ranges[i] + cell) or not alone[i]:
                break
            in_line = _apart(points, i, j, ranges[i] / ranges[j]) < _SAME_RAY * ranges[i]
            alone[i] = not (in_line and strengths[j] >= strengths[i])
