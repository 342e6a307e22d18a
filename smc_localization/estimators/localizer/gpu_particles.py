"""The particles on a GPU, where they stay. A team of its threads takes each block."""

import math
from typing import Any

import numpy as np
from numba import cuda

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.base.gpu import gpu_kernel, launch
from smc_localization.base.kernels import kernel
from smc_localization.estimators.localizer.parameters import LocalizerParameters
from smc_localization.estimators.localizer.particles import (
    BLOCK,
    LOG_LIKELIHOOD,
    LOG_SHARE,
    LOG_WEIGHT,
    MEAN,
    WEIGHT,
    Particles,
    beget,
    bin_of,
    choose_ancestors,
)
from smc_localization.estimators.localizer.steps import (
    SLIP,
    Origin,
    Step,
    draw_pose,
    next_slip,
    shift_of,
    step_of,
    turned,
)
from smc_localization.maps.likelihood_field import NATS_PER_SCORE, Bytes, LikelihoodField
from smc_localization.models.scan_likelihood import COS, SIN, Singles, X, Y, locate
from smc_localization.smc.streams import stream
from smc_localization.smc.weights import summed_up

_TEAM = 256  # threads; a power of two
_BREEDING_TEAM = 64  # small, so that many run at once: only one of its threads resamples
_WEIGHT_SUMS = 4  # those that `summed_up` takes. The sums of the poses follow them.
_SUMS = _WEIGHT_SUMS + SLIP + 1
_EMPTY = -(2**63)  # no bin's label


class GpuParticles(Particles):
    """Sums are taken in a fixed order, so the same seed gives the same bytes on one GPU."""

    def __init__(self, parameters: LocalizerParameters) -> None:
        super().__init__(parameters)
        self._draws = cuda.to_device(self._draws)
        self._table = self._room((2 * self._most * (self._least < self._most) + 1,), np.int64)
        self._field: LikelihoodField | None = None

    def _room(self, shape: tuple[int, ...], kind: type) -> Any:
        return cuda.device_array(shape, kind)

    def _read(self, row: Any) -> Floats:
        return row.copy_to_host().astype(float)

    def _draw(self, origin: Origin) -> None:
        launch(_draw, -(-self.count // _TEAM), _TEAM, origin, self._draws, self._poses, self.count)

    def _follow(
        self, rows: Records, field: LikelihoodField, points: Floats, weight: float, key: int
    ) -> None:
        if field is not self._field:
            self._field, self._scores = field, cuda.to_device(field.scores)
        beams = cuda.to_device((points[:, :2] / field.cell).astype(np.float32))
        blocks, (shift, turn, places) = cuda.to_device(self._blocks), _step(rows, field.cell, key)
        # Python has widened the singles.
        step = tuple(map(np.float32, shift)), tuple(map(np.float32, turn)), places
        launch(
            _follow,
            len(self._edges) - 1,
            _TEAM,
            *(step, self._draws, self._scores, beams, float(weight)),
            *(self._are_equal, self._poses, self._each, blocks, self.count),
        )
        blocks.copy_to_host(self._blocks)

    def _breed(self, key: int) -> None:
        own = cuda.to_device(self._edges), self._each, self._ancestors, self._poses, self._spare
        launch(_breed, len(self._edges) - 1, _BREEDING_TEAM, self._scheme, key, *own, self.count)

    def _count_bins(self, cell: float) -> int:
        table, found = self._table[: 2 * self.count], cuda.to_device(np.zeros(1, np.int64))
        launch(_empty, -(-len(table) // _TEAM), _TEAM, table)
        launch(_count_bins, -(-self.count // _TEAM), _TEAM, self._spare, cell, table, found)
        return int(found[0])


@kernel
def _step(rows: Records, cell: float, key: int) -> Step:
    return step_of(rows[0], cell, key)


@gpu_kernel
def _draw(origin: Origin, draws: Singles, poses: Singles, count: int) -> None:
    if cuda.grid(1) < count:
        draw_pose(origin, draws, poses, cuda.grid(1))


@cuda.jit(device=True)
def _move(step: Step, draws: Singles, poses: Singles, i: int) -> Any:
    """Move a particle, and return its pose."""
    shift, turn, places = step
    a, b, c = draws[0, places[0] + i], draws[0, places[1] + i], draws[0, places[2] + i]
    slips, starts = draws[1, places[3] + i], draws[1, places[4] + i]
    poses[SLIP, i] = next_slip(poses[SLIP, i], a, starts)
    x, y = shift_of(shift, poses[COS, i], poses[SIN, i], poses[SLIP, i], a, b, slips)
    cos, sin = turned(turn, poses[COS, i], poses[SIN, i], a, b, c, slips)
    pose = poses[X, i] + x, poses[Y, i] + y, cos, sin
    poses[X, i], poses[Y, i], poses[COS, i], poses[SIN, i] = pose
    return pose


@cuda.jit(device=True)
def _score(pose: Any, scores: Bytes, beams: Singles) -> np.uint32:
    """Sum the scores of all beams. A `range` would double the instructions, with its 64 bits."""
    table, total, beam = scores.flat, np.uint32(0), np.uint32(0)
    while beam < np.uint32(len(beams)):
        point = beams[beam, 0], beams[beam, 1]
        total = np.uint32(total + table[np.uint32(locate(pose, point, scores.shape))])
        beam = np.uint32(beam + 1)
    return total


@cuda.jit(device=True)
def _gather(columns: Floats, keeps_largest: bool) -> None:
    """Leave in column 0 the sum, or the largest, of each row. Each thread has filled a column."""
    own, half = cuda.threadIdx.x, _TEAM // 2
    while half:
        cuda.syncthreads()
        if own < half:
            for row in range(len(columns)):
                a, b = columns[row, own], columns[row, own + half]
                columns[row, own] = max(a, b) if keeps_largest else a + b
        half //= 2
    cuda.syncthreads()


@gpu_kernel
def _follow(
    step: Step,
    draws: Singles,
    scores: Bytes,
    beams: Singles,
    weight: float,
    are_equal: bool,
    poses: Singles,
    each: Floats,
    blocks: Floats,
    count: int,
) -> None:
    peaks, sums = (
        cuda.shared.array((1, _TEAM), np.float64),
        cuda.shared.array((_SUMS, _TEAM), np.float64),
    )
    own, block, first = cuda.threadIdx.x, cuda.blockIdx.x, cuda.blockIdx.x * BLOCK
    end = min(first + BLOCK, count)
    peaks[0, own] = -math.inf
    for i in range(first + own, end, _TEAM):
        total = _score(_move(step, draws, poses, i), scores, beams)
        each[LOG_LIKELIHOOD, i] = total * (weight * NATS_PER_SCORE)
        before = -math.log(float(end - first)) if are_equal else each[LOG_WEIGHT, i]
        each[LOG_WEIGHT, i] = before + each[LOG_LIKELIHOOD, i]
        peaks[0, own] = max(peaks[0, own], each[LOG_WEIGHT, i])
    _gather(peaks, True)

    peak = peaks[0, 0]
    for row in range(_SUMS):
        sums[row, own] = 0.0
    for i in range(first + own, end, _TEAM):
        log_weight = each[LOG_WEIGHT, i] - peak
        each[WEIGHT, i] = w = math.exp(log_weight)
        for row, factor in enumerate((1.0, w, log_weight, each[LOG_LIKELIHOOD, i] - peak)):
            sums[row, own] += w * factor
        for axis in range(SLIP + 1):
            sums[_WEIGHT_SUMS + axis, own] += w * poses[axis, i]
    _gather(sums, False)

    result = summed_up(peak, sums[0, 0], sums[1, 0], sums[2, 0], sums[3, 0])
    for i in range(first + own, end, _TEAM):
        each[WEIGHT, i] /= sums[0, 0]
        each[LOG_WEIGHT, i] -= result.log_evidence
    if own == 0:
        for row, value in enumerate((result.ess, result.entropy, result.kl, result.log_evidence)):
            blocks[row, block] = value
        for axis in range(SLIP + 1):
            blocks[MEAN + axis, block] = sums[_WEIGHT_SUMS + axis, 0] / sums[0, 0]
        if are_equal:
            blocks[LOG_SHARE, block] = math.log((end - first) / count)


@gpu_kernel
def _breed(
    scheme: int,
    key: int,
    edges: Ints,
    each: Floats,
    ancestors: Ints,
    old: Singles,
    new: Singles,
    count: int,
) -> None:
    block, first = cuda.blockIdx.x, cuda.blockIdx.x * BLOCK
    if cuda.threadIdx.x == 0:
        weights = each[WEIGHT, first : min(first + BLOCK, count)]
        choose_ancestors(scheme, key, block, weights, ancestors[edges[block] : edges[block + 1]])
    cuda.syncthreads()
    for child in range(edges[block] + cuda.threadIdx.x, edges[block + 1], _BREEDING_TEAM):
        beget(old, new, ancestors, first, child)


@gpu_kernel
def _empty(table: Ints) -> None:
    if cuda.grid(1) < len(table):
        table[cuda.grid(1)] = _EMPTY


@gpu_kernel
def _count_bins(poses: Singles, cell: float, table: Ints, found: Ints) -> None:
    """Put each label into a hash table that is twice as long as there are particles."""
    if 2 * cuda.grid(1) >= len(table):
        return
    label = bin_of(poses, cuda.grid(1), cell)
    slot = stream(label, 0) % len(table)
    while table[slot] != label:
        held = cuda.atomic.cas(table, slot, _EMPTY, label)
        if held == _EMPTY:
            cuda.atomic.add(found, 0, 1)
        if held in (_EMPTY, label):
            return
        slot = (slot + 1) % len(table)
