"""Edges between key scans, from matching one directly against another."""

import numpy as np

from smc_localization.base.arrays import Ints, Records, unfixed
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import inverse, load, sandwich, store
from smc_localization.estimators.mapper.drawing import Pen, Strokes, drawn
from smc_localization.estimators.mapper.keys import EDGE, KeyScans
from smc_localization.estimators.mapper.matching import CELL, MATCH, match, support
from smc_localization.geometry.planar import load_pose, pose_at, spread_of, store_pose
from smc_localization.geometry.rigid import between, carry_pose, change_axes, position_of
from smc_localization.maps.tiles import Tiles, erase

_PEN = Pen(surfaces=True, beams=0)
_POINTS = 400
_LEAST_FIT = 0.25
_SHIFT, _TURN = 0.2, 0.1  # metres and radians by which the keys' poses may be off
_MOST_STRAIN = 4.0


class Pairing:
    """Room to match key scans in."""

    def __init__(self) -> None:
        self._tiles, self._matches = Tiles.empty(CELL), np.zeros(1, MATCH)
        self._strokes = np.zeros((1, 2), np.int64), np.zeros((1, 3))

    def edges(self, scans: KeyScans, key: int, others: Ints, wide: int) -> Records:
        """Return the edges to a key from those of some others that overlap it."""
        own = scans.keys[key]
        self._strokes[0][0] = own["start"], own["stop"]
        erase(self._tiles)
        self._tiles = drawn(self._tiles, Strokes(scans.points, *self._strokes), _PEN)
        edges = np.zeros(len(others), EDGE)
        return edges[: _match_all(self._tiles, scans, key, others, wide, self._matches, edges)]


@kernel
def _match_all(
    tiles: Tiles,
    scans: KeyScans,
    key: int,
    others: Ints,
    wide: int,
    matches: Records,
    edges: Records,
) -> int:
    result, found = matches[0], 0
    for other in others:
        row = scans.keys[other]
        guess = between(load_pose(scans.keys[key].pose), load_pose(row.pose))
        store_pose(result.pose, guess)
        store_pose(result.prior, guess)
        store(result.prior_information, inverse(spread_of(_SHIFT, _TURN)))
        points = scans.points[row.start : row.stop]
        match(tiles, unfixed(0), points, unfixed(_POINTS), wide, matches)
        is_close = result.fit > _LEAST_FIT and result.strain < _MOST_STRAIN
        if is_close and support(tiles, unfixed(0), points, result.prior, result.pose) >= 0:
            edge, found = edges[found], found + 1
            edge.first, edge.second = key, other
            store(edge.pose, load(result.pose))
            store(edge.information, load(result.information))
    return found


@kernel
def reverse(edges: Records) -> None:
    """Let each edge lead from its second key to its first."""
    for edge in edges:
        pose = load_pose(edge.pose)
        carry = carry_pose(position_of(pose)) @ change_axes(pose)
        store_pose(edge.pose, between(pose, pose_at(0.0, 0.0, 0.0)))
        store(edge.information, sandwich(carry.T, load(edge.information)))
        edge.first, edge.second = edge.second, edge.first
