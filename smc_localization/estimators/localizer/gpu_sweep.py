"""The sweep on a GPU: a thread for each position and sector. Its result is the CPU's."""

from collections.abc import Generator

import numpy as np
from numba import cuda

from smc_localization.base.arrays import Ints
from smc_localization.base.gpu import gpu_kernel, launch
from smc_localization.estimators.localizer.sweep import Lattice, Ranks, rank
from smc_localization.maps.likelihood_field import Bytes, LikelihoodField

_TEAM = 256  # threads
_SLICE = 2_000_000_000  # look-ups between two pauses


class GpuLattice(Lattice):
    """It keeps its levels on the GPU."""

    def __init__(self, field: LikelihoodField) -> None:
        super().__init__(field)
        self._on_gpu = cuda.to_device(self._levels.ravel()), cuda.to_device(self._open.ravel())

    def _ranks(self, offsets: Ints) -> Generator[None, None, Ranks]:
        size, own = self._levels.size, cuda.to_device(offsets)
        best, teams = cuda.device_array((len(offsets), size), np.uint16), -(-size // _TEAM)
        at_once = max(_SLICE // (_TEAM * offsets.size), 1)
        for first in range(0, teams, at_once):
            grid = min(at_once, teams - first), len(offsets)
            launch(_rank_positions, grid, _TEAM, *self._on_gpu, own, first * _TEAM, best)
            yield
        return best.copy_to_host()


@gpu_kernel
def _rank_positions(levels: Bytes, is_open: Bytes, offsets: Ints, first: int, best: Ranks) -> None:
    place, sector = first + cuda.grid(1), cuda.blockIdx.y
    if place >= len(levels):
        return
    kept = np.uint16(0)
    for heading in range(offsets.shape[1] * is_open[place]):
        total = np.uint32(0)
        for offset in offsets[sector, heading]:
            if 0 <= place + offset < len(levels):
                total = np.uint32(total + levels[np.uint64(place + offset)])
        kept = max(kept, rank(total, heading, is_open[place]))
    best[sector, place] = kept
