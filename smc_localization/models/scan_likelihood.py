"""The likelihood of one scan for many poses: the localizer's inner loop."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import inner, kernel, multiply_add
from smc_localization.base.threads import TILE
from smc_localization.maps.likelihood_field import NATS_PER_SCORE, Bytes

Singles: TypeAlias = NDArray[np.float32]
Counts: TypeAlias = NDArray[np.uint32]

X, Y, COS, SIN = range(4)  # the rows of an array of poses
_OFF_THE_FIELD = 1e7  # cells
_GROUP = 4  # beams that are summed in one pass


def scoring_scratch(count: int) -> Counts:
    """Return what `score_poses` needs for up to `count` poses."""
    return np.zeros((-(-count // TILE), _GROUP + 1, TILE), np.uint32)


@inner
def _beam(points: Floats, beam: int, cell: float) -> tuple[np.float32, np.float32]:
    """Return a point in cells. Past the last are some that end off the field, to fill a group."""
    if beam < len(points):
        return np.float32(points[beam, 0] / cell), np.float32(points[beam, 1] / cell)
    return np.float32(_OFF_THE_FIELD), np.float32(_OFF_THE_FIELD)


@inner
def _locate(pose: Any, beam: Any, shape: tuple[int, ...]) -> np.uint32:
    """Return the index of the cell where a beam ends. It has no branch, to run on vectors."""
    (x, y, cos, sin), (ahead, left) = pose, beam
    col = np.int32(multiply_add(cos, ahead, multiply_add(sin, -left, x)))
    row = np.int32(multiply_add(sin, ahead, multiply_add(cos, left, y)))
    # Without a sign, what lies off either side ends on the far rim, which scores nothing.
    top, right = np.uint32(shape[0] - 1), np.uint32(shape[1] - 1)
    return min(np.uint32(row), top) * np.uint32(shape[1]) + min(np.uint32(col), right)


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
    table, shape = scores.flat, scores.shape
    for first in range(start, stop, TILE):
        count, own = min(TILE, stop - first), scratch[first // TILE]
        a, b, c, d, total = own[0], own[1], own[2], own[3], own[_GROUP]
        for i in range(count):
            total[i] = 0
        x, y, cos, sin = poses[X, first:], poses[Y, first:], poses[COS, first:], poses[SIN, first:]
        for beam in range(0, len(points), _GROUP):
            p, q = _beam(points, beam, cell), _beam(points, beam + 1, cell)
            r, s = _beam(points, beam + 2, cell), _beam(points, beam + 3, cell)
            for i in range(count):
                pose = x[i], y[i], cos[i], sin[i]
                a[i], b[i] = _locate(pose, p, shape), _locate(pose, q, shape)
                c[i], d[i] = _locate(pose, r, shape), _locate(pose, s, shape)
            for i in range(count):
                total[i] += table[a[i]] + table[b[i]] + table[c[i]] + table[d[i]]
        results = out[first:]
        for i in range(count):
            results[i] = np.int32(total[i]) * (weight * NATS_PER_SCORE)
