"""Finding the last few key scans in older ones, anywhere within what the drift allows."""

import math

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats, Ints, Record, Records
from smc_localization.base.kernels import kernel
from smc_localization.estimators.mapper.drawing import Pen, drawn
from smc_localization.estimators.mapper.keys import EDGE, KeyScans
from smc_localization.estimators.mapper.matching import CELL, MATCH, WIDE, match
from smc_localization.geometry.planar import difference, relative
from smc_localization.maps.tiles import SEEN_THROUGH, SIDE, Tiles, erase
from smc_localization.models.contour import moved

_PEN = Pen(surfaces=True, beams=2)
_FINE, _COARSE, _COARSE_FROM = 2, 5, 3.0  # cells to a step of a sweep; metres of window
_CLOSE_UP = np.diag([0.7, 0.7, 0.06]) ** 2
_SPACING, _SHORTEST_LEVER = 0.2, 4.0  # metres
_ON, _BESIDE, _FREE = 3, 2, -2  # what a point scores in the sweep
_SWEPT_POINTS, _MATCHED_POINTS = 200, 600
WIDEST, _WIDEST_TURN = 25.0, 0.5  # metres and radians to each side
_CANDIDATES, _APART = 6, 0.25  # places that are matched, and metres from which two differ
_LEAST_FIT, _GOOD_FIT, _LEAD = 0.25, 0.5, 0.07  # shares of the points
_MOST_CONFLICT = 0.25  # against the fit
_LOOSE = np.diag(np.array([0.3, 0.3, 0.1]) ** -2.0)


def recent_view(scans: KeyScans, keys: list[int]) -> Records:
    """Return the points of some key scans in the first one's frame, evenly spread."""
    rows = scans.keys[keys]
    points = np.concatenate([scans.points[start:stop] for start, stop in rows[["start", "stop"]]])
    poses = relative(rows["pose"][0], rows["pose"])
    points = moved(points, poses.repeat(rows["stop"] - rows["start"], axis=0))
    squares = np.floor(points["x"] / _SPACING) * 4096 + np.floor(points["y"] / _SPACING)
    return points[np.unique(squares, return_index=True)[1]]


class Search:
    """Room to search in."""

    def __init__(self) -> None:
        self._tiles = Tiles.empty(CELL)

    def link(
        self, scans: KeyScans, key: int, view: Records, old: int, around: Ints, window: Floats
    ) -> Records | None:
        """Return the edge from an old key to the newest, if the view fits in one place only.

        around: the keys that are searched in. window: a covariance of the newest key's pose, along
        the old one's axes, whose standard deviations are the limits.
        """
        poses = scans.keys["pose"]
        erase(self._tiles)
        strokes = scans.strokes(around, relative(poses[old], poses[around]))
        self._tiles = drawn(self._tiles, strokes, _PEN)
        guess = relative(poses[old], poses[key])
        starts = self._places(view, guess, window)
        matches = np.zeros(len(starts), MATCH)
        matches["pose"] = matches["prior"] = starts
        matches["prior_information"] = _LOOSE
        for k in range(len(matches)):
            match(self._tiles, 0, view, _MATCHED_POINTS, WIDE, matches[k:])
        best = _clear_winner(matches)
        if best is None:
            return None
        return np.array([(old, key, best["pose"], best["information"])], EDGE)

    def _places(self, view: Records, guess: Floats, window: Floats) -> Floats:
        """Return the best few poses in the window. A wide one is first swept coarsely."""
        points = view[:: len(view) // _SWEPT_POINTS + 1]
        ends = np.column_stack([points["x"], points["y"]]).astype(float)
        if window[0, 0] * window[1, 1] < _COARSE_FROM**4:
            return self._sweep(ends, guess, window, _FINE, _CANDIDATES)
        rough = self._sweep(ends, guess, window, _COARSE, _CANDIDATES)
        return np.vstack([self._sweep(ends, pose, _CLOSE_UP, _FINE, 1) for pose in rough])

    def _sweep(
        self, ends: Floats, guess: Floats, window: Floats, stride: int, count: int
    ) -> Floats:
        """Return the best poses of a lattice, whose steps are `stride` cells."""
        step, ranges, limits = stride * CELL, np.hypot(*ends.T), np.sqrt(window.diagonal())
        turn = step / max(np.sort(ranges)[len(ranges) * 3 // 4], _SHORTEST_LEVER)
        turns = int(min(limits[2], _WIDEST_TURN) / turn + 0.5)
        yaws = guess[2] + turn * np.arange(-turns, turns + 1)
        half = (np.minimum(limits[:2], WIDEST) / step).astype(int)
        outer = half + math.ceil(ranges.max() / step) + 2
        corner = np.floor(guess[:2] / step).astype(int) - outer
        raster = np.zeros(2 * outer[::-1] + 1, np.int8)
        _rasterise(self._tiles, stride, corner[0], corner[1], raster)
        scores = np.zeros(2 * half[::-1] + 1, np.int16)
        best, best_yaws = np.full(scores.shape, -np.inf), np.zeros(scores.shape)
        _score(raster, ends / step, guess[:2] / step - corner - half, yaws, scores, best, best_yaws)
        y, x = np.ogrid[-half[1] : half[1] + 1, -half[0] : half[0] + 1]
        (xx, xy), (_, yy) = np.linalg.inv(window[:2, :2]) * step**2
        best[xx * x * x + 2.0 * xy * x * y + yy * y * y > 1.0] = -np.inf
        places: list[Floats] = []
        while len(places) < count and best.max() > -np.inf:
            row, col = np.unravel_index(best.argmax(), best.shape)
            shift = (np.array([col, row]) - half) * step
            places.append(np.append(guess[:2] + shift, best_yaws[row, col]))
            best[max(row - 2, 0) : row + 3, max(col - 2, 0) : col + 3] = -np.inf
        return np.array(places)


def _clear_winner(matches: Records) -> Record | None:
    """Return the match that fits well, if none at another place comes near it."""
    scores = matches["fit"] - matches["conflict"]
    best, score = matches[scores.argmax()], scores.max()
    if best["fit"] < _LEAST_FIT or best["conflict"] > _MOST_CONFLICT * best["fit"]:
        return None
    gaps = difference(best["pose"], matches["pose"])
    is_rival = np.hypot(gaps[:, 0], gaps[:, 1]) + _SHORTEST_LEVER * np.abs(gaps[:, 2]) > _APART
    lead = _LEAD if best["fit"] > _GOOD_FIT else 0.5 * score
    # Where the old keys end, the right place overlaps them less than a look-alike further in.
    accords = matches["fit"] / np.maximum(1.0 - matches["unseen"], _LEAST_FIT)
    is_as_good = (scores > score - lead) | (accords > accords[scores.argmax()] - _LEAD / 2)
    return None if (is_rival & is_as_good).any() else best


@kernel
def _rasterise(tiles: Tiles, stride: int, left: int, bottom: int, raster: NDArray[np.int8]) -> None:
    """Fill in what a point scores at each place."""
    for page in range(1, tiles.state[0].pages):
        evidence = tiles.evidence[tiles.table[page, 0]]
        for place in range(SIDE * SIDE):
            col = (tiles.corners[page, 0] * SIDE + place % SIDE) // stride - left
            row = (tiles.corners[page, 1] * SIDE + place // SIDE) // stride - bottom
            if not (0 < row < raster.shape[0] - 1 and 0 < col < raster.shape[1] - 1):
                continue
            if evidence[place] > 0:
                for r in range(row - 1, row + 2):
                    for c in range(col - 1, col + 2):
                        raster[r, c] = max(raster[r, c], _BESIDE)
                raster[row, col] = _ON
            elif evidence[place] == SEEN_THROUGH and raster[row, col] == 0:
                raster[row, col] = _FREE


@kernel
def _score(
    raster: NDArray[np.int8],
    ends: Floats,
    centre: Floats,
    yaws: Floats,
    scores: NDArray[np.int16],
    best: Floats,
    best_yaws: Floats,
) -> None:
    """Keep the best score and heading for each shift of the points from `centre`."""
    rows, cols = scores.shape
    for yaw in yaws:
        cos, sin = math.cos(yaw), math.sin(yaw)
        scores.fill(0)
        for k in range(len(ends)):
            left = int(centre[0] + cos * ends[k, 0] - sin * ends[k, 1])
            bottom = int(centre[1] + sin * ends[k, 0] + cos * ends[k, 1])
            for row in range(rows):
                source, target = raster[bottom + row, left:], scores[row]
                for col in range(cols):
                    target[col] += source[col]
        for row in range(rows):
            for col in range(cols):
                if scores[row, col] > best[row, col]:
                    best[row, col], best_yaws[row, col] = scores[row, col], yaw
