"""The likelihood of one scan for many poses: the localizer's inner loop."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.threads import TILE
from smc_localization.maps.likelihood_field import HIT_GAIN, TOP_SCORE, Bytes

Singles: TypeAlias = NDArray[np.float32]
Counts: TypeAlias = NDArray[np.uint32]

X, Y, COS, SIN = range(4)  # the rows of an array of poses
_GROUP = 4  # beams that are summed in one pass


def scoring_scratch(count: int) -> Counts:
    """Return what `score_poses` needs for up to `count` poses."""
    return np.zeros((-(-count // TILE), _GROUP + 1, TILE), np.uint32)


@inner
def _locate(
    poses: Singles, start: int, count: int, u: float, v: float, scores: Bytes, cells: Counts
) -> None:
    """Fill `cells` with where one beam ends. It has no branch, so it runs on vectors."""
    x, y, cos, sin = poses[X, start:], poses[Y, start:], poses[COS, start:], poses[SIN, start:]
    ahead, left, zero = np.float32(u), np.float32(v), np.float32(0.0)
    rows, cols = scores.shape
    top, right = np.float32(rows - 1), np.float32(cols - 1)
    for i in range(count):
        col, row = x[i] + cos[i] * ahead - sin[i] * left, y[i] + sin[i] * ahead + cos[i] * left
        col, row = col if col > zero else zero, row if row > zero else zero  # NaN too
        col, row = col if col < right else right, row if row < top else top
        cells[i] = np.int32(row) * np.int32(cols) + np.int32(col)


@kernel
def score_poses(
    scores: Bytes,
    cell: float,
    points: Floats,
    weight: float,
    poses: Singles,
    scratch: Counts,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Fill out[start:stop] with log-likelihoods; `start` is that of a tile.

    scores, cell: a likelihood field's. points: (B, 2) in metres, in the base frame.
    poses: (4, N) x and y in cells, and the heading's cosine and sine.
    """
    table = scores.flat
    for first in range(start, stop, TILE):
        count, own = min(TILE, stop - first), scratch[first // TILE]
        a, b, c, d, total = own[0], own[1], own[2], own[3], own[_GROUP]
        for i in range(count):
            total[i] = 0
        for beam in range(0, len(points), _GROUP):
            for k in range(_GROUP):
                # The last group is filled up with beams that end off the field.
                u, v = np.nan, np.nan
                if beam + k < len(points):
                    u, v = points[beam + k, 0] / cell, points[beam + k, 1] / cell
                _locate(poses, first, count, u, v, scores, own[k])
            for i in range(count):
                total[i] += table[a[i]] + table[b[i]] + table[c[i]] + table[d[i]]
        results = out[first:]
        for i in range(count):
            results[i] = np.int32(total[i]) * (weight * HIT_GAIN / TOP_SCORE)
