"""Every pose in the map at which one scan roughly fits, by trying all on a coarse lattice."""

import math
from collections.abc import Generator

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats, Ints
from smc_localization.base.kernels import kernel
from smc_localization.maps.likelihood_field import OPEN, Bytes, LikelihoodField

_SPACING = 5.0  # sigmas of the field between two positions
_LEVELS, MOST_POINTS = 4, 63  # their product fits in a byte
_FINEST_TURN, _COARSEST_TURN = math.radians(1.0), math.radians(3.0)
# A position keeps its best heading in each sector, or a room would hide its own mirror image.
_SECTORS = 4
_RUN = 2048  # positions that are scored together
_SLICE = 20_000_000  # look-ups between two pauses: about a millisecond


class Lattice:
    """The positions in open space, and what a beam that ends at each scores."""

    def __init__(self, field: LikelihoodField) -> None:
        stride = round(_SPACING * field.sigma / field.cell)
        middles = np.s_[stride // 2 :: stride, stride // 2 :: stride]
        self._spacing, self._first = stride * field.cell, (stride // 2 + 0.5) * field.cell
        away = np.arange(256) * field.step / self._spacing
        levels = np.rint(_LEVELS * np.clip(1.4 - 0.9 * away, 0.0, 1.0)).astype(np.uint8)
        self._levels = levels[field.distances[middles]]
        self._open = (field.kinds[middles] == OPEN).astype(np.uint8)
        starts = np.arange(0, self._open.size, _RUN)
        self._runs = starts[np.maximum.reduceat(self._open.ravel(), starts) > 0]

    def extent(self) -> tuple[Floats, Floats]:
        """Return the mean and the covariance of a pose that is anywhere in open space."""
        variances, means = [0.0, 0.0, math.pi**2 / 3], [0.0, 0.0, 0.0]
        for axis in (0, 1):
            counts = self._open.sum(axis=axis) + 1e-9
            places = self._first + self._spacing * np.arange(len(counts))
            means[axis] = np.average(places, weights=counts)
            variances[axis] = np.average((places - means[axis]) ** 2, weights=counts)
        return np.array(means), np.diag(variances) + 1e-6 * np.eye(3)

    def sweep(self, points: Floats, most: int) -> Generator[None, None, Floats]:
        """Return the x, y and yaw of the `most` best poses. Yields between slices of the work."""
        cols = self._levels.shape[1]
        typical = np.quantile(np.hypot(*points.T), 0.75) + 1e-9
        turn = np.clip(self._spacing / typical, _FINEST_TURN, _COARSEST_TURN)
        each = math.ceil(math.tau / _SECTORS / turn)
        yaws = np.arange(_SECTORS * each).reshape(_SECTORS, each) * (math.tau / _SECTORS / each)
        ends = np.exp(1j * yaws)[..., None] * (points[:, 0] + 1j * points[:, 1]) / self._spacing
        # A beam that leaves the lattice at one side comes in at the other. That only flatters
        # poses which the closer look then throws out.
        offsets = (np.rint(ends.imag) * cols + np.rint(ends.real)).astype(np.int64)
        best = np.zeros((_SECTORS, self._levels.size), np.uint16)
        levels, is_open, total = self._levels.ravel(), self._open.ravel(), np.zeros(_RUN, np.uint8)
        runs = max(_SLICE // (_RUN * offsets.size), 1)
        for first in range(0, len(self._runs), runs):
            _score_runs(levels, is_open, self._runs[first : first + runs], offsets, total, best)
            yield
        peaks = np.zeros(best.size // 2 + 1, np.int64)
        peaks = peaks[: _find_peaks(best.ravel(), cols, (int(best.max()) >> 8) // 2, peaks)]
        peaks = peaks[np.argsort(~best.ravel()[peaks] >> 8, kind="stable")[:most]]
        sector, place = np.divmod(peaks, self._levels.size)
        row, col = np.divmod(place, cols)
        x, y = self._first + self._spacing * np.array((col, row))
        return np.column_stack([x, y, yaws[sector, best[sector, place] & 0xFF]])


@kernel
def _score_runs(
    levels: Bytes,
    is_open: Bytes,
    starts: Ints,
    offsets: Ints,
    total: Bytes,
    best: NDArray[np.uint16],
) -> None:
    """Keep in `best` each position's highest score, and below it the heading that gave it."""
    for start in starts:
        count, allowed = min(_RUN, len(levels) - start), is_open[start:]
        for sector in range(offsets.shape[0]):
            kept = best[sector, start:]
            for heading in range(offsets.shape[1]):
                for i in range(count):
                    total[i] = 0
                for offset in offsets[sector, heading]:
                    skipped = min(max(-start - offset, 0), count)
                    sums, seen = total[skipped:count], levels[max(start + offset, 0) :]
                    for i in range(min(len(sums), len(seen))):
                        sums[i] += seen[i]
                for i in range(count):
                    kept[i] = max(kept[i], np.uint16((total[i] * 256 + heading) * allowed[i]))


@kernel
def _find_peaks(best: NDArray[np.uint16], cols: int, least: int, peaks: Ints) -> int:
    """List the positions that beat their eight neighbours; of equals, the last."""
    count = 0
    for i in range(cols + 1, len(best) - cols - 1):
        score = best[i] >> 8
        if score > least:
            is_peak = True
            for step in (1, cols - 1, cols, cols + 1):
                is_peak &= best[i - step] >> 8 <= score and best[i + step] >> 8 < score
            if is_peak:
                peaks[count] = i
                count += 1
    return count
