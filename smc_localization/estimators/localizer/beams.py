"""What the localizer takes from a scan."""

from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import kernel
from smc_localization.models.scan import Scan, choose_beams
from smc_localization.models.scan_matching import RUN_COLUMNS, fill_runs
from smc_localization.smc.streams import stream, uniform

_FEWEST_POINTS = 12  # that stand apart; a covered lidar has fewer
_ENOUGH_HITS, _HITS_FOR_A_BEAM = 720, 4  # a denser scan is thinned first


class View(NamedTuple):
    """Its arrays hold until the next scan is taken."""

    key: int  # of the update's random stream
    hits: Floats  # all that were looked at
    origin: tuple[float, float]
    points: Floats  # those to weigh, with their runs; none if the lidar is covered
    apart: Floats  # the first of them, which stand apart


class Beams:
    """Chooses up to `count` beams of each scan."""

    def __init__(self, count: int, seed: int) -> None:
        self._seed, self._enough = seed, max(_ENOUGH_HITS, _HITS_FOR_A_BEAM * count)
        self._hits, self._scratch = np.zeros((2 * self._enough, 2)), np.zeros((2, 2 * self._enough))
        self._points, self._runs = np.zeros((count, 2)), np.zeros((count, RUN_COLUMNS))

    def take(self, scan: Scan, update: int) -> View:
        """Return the view of a scan. Each update chooses other beams."""
        hits = np.ascontiguousarray(scan.hits, float)
        origin = float(scan.origin[0]), float(scan.origin[1])
        own = self._hits, self._scratch, self._points, self._runs
        key, kept, count, apart = _take(hits, origin, self._seed, update, *own)
        return View(key, self._hits[:kept], origin, self._runs[:count], self._points[:apart])


@kernel
def _take(
    hits: Floats,
    origin: tuple[float, float],
    seed: int,
    update: int,
    thinned: Floats,
    scratch: Floats,
    points: Floats,
    runs: Floats,
) -> tuple[int, int, int, int]:
    key, stride = stream(seed, update), max(2 * len(hits) // len(thinned), 1)
    kept = (len(hits) + stride - 1) // stride
    for beam in range(kept):
        thinned[beam, 0], thinned[beam, 1] = hits[beam * stride, 0], hits[beam * stride, 1]
    count, apart = choose_beams(thinned[:kept], origin, uniform(key, 0), points, scratch)
    fill_runs(points[:count], runs)
    return key, kept, count if apart >= _FEWEST_POINTS else 0, apart
