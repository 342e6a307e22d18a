"""The particle filter that follows the leading hypothesis.

Its noise has a heavy tail, so it keeps up where odometry slips or runs backwards, and it weighs the
evidence of many scans where one alone cannot tell two nearby poses apart.
"""

import math
from typing import TypeAlias

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import matrix, store
from smc_localization.base.threads import TILE, over_tiles
from smc_localization.estimators.localizer.parameters import LocalizerParameters
from smc_localization.estimators.localizer.steps import SLIP, draw_poses, move_poses, stock_of_draws
from smc_localization.maps.likelihood_field import Bytes, LikelihoodField
from smc_localization.models.scan_likelihood import (
    COS,
    SIN,
    Counts,
    Singles,
    X,
    Y,
    score_poses,
    scoring_scratch,
)
from smc_localization.smc.blocks import combine, share_out
from smc_localization.smc.kld import kld_count, occupied_bins
from smc_localization.smc.resampling import SCHEMES, resample
from smc_localization.smc.streams import stream, uniform
from smc_localization.smc.weights import make_equal, reweight

Weighed: TypeAlias = tuple[float, float, float]  # the ESS, entropy and KL of a `Reweighting`

_BLOCK = 8 * TILE  # particles that go through a whole update while they are in a core's cache
_WEIGHT, _LOG_WEIGHT, _LOG_LIKELIHOOD = range(3)  # the rows of what is kept for each particle
# The rows for each block: its `Reweighting` comes first, and its mean pose last.
_SHARE, _LOG_SHARE, _MEAN = range(4, 7)
_PARTICLE_NANOSECONDS, _BEAM_NANOSECONDS = 8.0, 0.5
_BIN_SHIFT, _BIN_TURN = 0.1, 0.05  # metres, and radians or about that
_ALLOTTING_STREAM, _RESAMPLING_STREAM = -1, -2


class Particles:
    """Poses in cells of a likelihood field, and their weights."""

    def __init__(self, parameters: LocalizerParameters) -> None:
        self._parameters, self._scheme = parameters, SCHEMES.index(parameters.resampling)
        self._least, self._most = least, most = parameters.count_limits
        self._poses, self._spare = np.zeros((2, SLIP + 1, most), np.float32)
        self._each, self._scratch = np.zeros((3, most)), scoring_scratch(most)
        self._ancestors, self._labels = np.zeros((2, most), np.int64)
        self._table = np.zeros(2 * most, np.int64)
        self._draws = stock_of_draws(stream(parameters.seed, -1), most)
        self.count, self._are_equal, self._threads = 0, True, parameters.threads
        self._start_over(least)
        _allot(self._blocks, least, 0, self._edges)  # loads the kernel before an update needs it

    @property
    def weights(self) -> Floats:
        """The normalised weights."""
        if self._are_equal:
            return np.full(self.count, 1.0 / self.count)
        return self._each[_WEIGHT, : self.count] * self._blocks[_SHARE].repeat(_BLOCK)[: self.count]

    def draw(self, rows: Records, cell: float, key: int) -> None:
        """Draw them anew from the first hypothesis."""
        self._start_over(self._least)
        draw_poses(rows, cell, self._draws, key, self._poses, self._least)

    def follow(
        self, rows: Records, field: LikelihoodField, points: Floats, weight: float, key: int
    ) -> Weighed:
        """Repeat the first hypothesis's motion, weigh a scan, and leave the mean as its guess."""
        count, blocks, cell = self.count, self._blocks, field.cell
        over_tiles(
            _follow,
            count,
            self._threads,
            *(rows, self._draws, key, field.scores, cell, points, weight, self._are_equal * count),
            *(self._poses, self._each, blocks, self._scratch),
            nanoseconds=_PARTICLE_NANOSECONDS + _BEAM_NANOSECONDS * len(points),
            tile=_BLOCK,
        )
        self._last, self._are_equal = _conclude(blocks, count, key, self._edges, cell, rows), False
        return self._last

    def unweighed(self) -> Weighed:
        """Return what the weights say as they stand."""
        return self._last[0], self._last[1], 0.0

    def resample(self, cell: float, key: int) -> None:
        """After `follow`, draw a new generation, as large as its spread calls for."""
        count = self.count
        self._breed(key)
        if self._least < self._most:
            bins = _count_bins(
                self._poses, cell, self._ancestors[:count], self._labels, self._table
            )
            wanted = kld_count(bins, self._parameters.pf_err, self._parameters.pf_z)
            count = min(max(wanted, self._least), self._most)
            if count != self.count:
                _allot(self._blocks, count, key, self._edges)
                self._breed(key)
        self._poses, self._spare = self._spare, self._poses
        self._start_over(count)

    def matrices(self, cell: float) -> Floats:
        """Return the (N, 2, 3) poses, in metres."""
        x, y, cos, sin = self._poses[:SLIP, : self.count].astype(float)
        return np.array(((cos, -sin, x * cell), (sin, cos, y * cell))).transpose(2, 0, 1)

    def _breed(self, key: int) -> None:
        """Leave each block's offspring in the spare poses."""
        own = self._edges, self._each, self._ancestors, self._poses, self._spare
        over_tiles(
            _breed,
            self.count,
            self._threads,
            *(self._scheme, key, *own),
            nanoseconds=_PARTICLE_NANOSECONDS,
            tile=_BLOCK,
        )

    def _start_over(self, count: int) -> None:
        if count != self.count:
            self.count, blocks = count, -(-count // _BLOCK)
            self._blocks = np.zeros((_MEAN + SLIP + 1, blocks))
            self._edges = np.zeros(blocks + 1, np.int64)
            self._equal = float(count), math.log(count), 0.0
        self._last, self._are_equal = self._equal, True


@kernel
def _follow(
    rows: Records,
    draws: Singles,
    key: int,
    scores: Bytes,
    cell: float,
    points: Floats,
    weight: float,
    count_if_equal: int,
    poses: Singles,
    each: Floats,
    blocks: Floats,
    scratch: Counts,
    start: int,
    stop: int,
) -> None:
    for first in range(start, stop, _BLOCK):
        end, block = min(first + _BLOCK, stop), blocks[:, first // _BLOCK]
        weights, log_weights = each[_WEIGHT, first:end], each[_LOG_WEIGHT, first:end]
        if count_if_equal:
            make_equal(log_weights, weights)
            block[_LOG_SHARE] = math.log((end - first) / count_if_equal)
        move_poses(rows[0], cell, draws, key, poses, first, end)
        score_poses(scores, cell, points, weight, poses, scratch, each[_LOG_LIKELIHOOD], first, end)
        own = reweight(log_weights, each[_LOG_LIKELIHOOD, first:end], weights)
        block[0], block[1], block[2], block[3] = own.ess, own.entropy, own.kl, own.log_evidence
        block[_MEAN], block[_MEAN + 1], block[_MEAN + 2], block[_MEAN + 3], block[_MEAN + 4] = (
            _mean(poses[:, first:], weights)
        )


@inner
def _mean(poses: Floats | Singles, weights: Floats) -> tuple[float, float, float, float, float]:
    x = y = cos = sin = slip = 0.0
    for i in range(len(weights)):
        slip += weights[i] * poses[SLIP, i]
        x, y = x + weights[i] * poses[X, i], y + weights[i] * poses[Y, i]
        cos, sin = cos + weights[i] * poses[COS, i], sin + weights[i] * poses[SIN, i]
    return x, y, cos, sin, slip


@kernel
def _conclude(
    blocks: Floats, count: int, key: int, edges: Ints, cell: float, rows: Records
) -> Weighed:
    """Weigh the blocks against each other, and leave the mean as the first hypothesis's guess."""
    weighed = combine(blocks, blocks[_LOG_SHARE], blocks[_SHARE])
    _allot(blocks, count, key, edges)
    x, y, cos, sin, slip = _mean(blocks[_MEAN:], blocks[_SHARE])
    yaw = math.atan2(sin, cos)
    cos, sin = math.cos(yaw), math.sin(yaw)
    store(rows[0].guess, matrix(((cos, -sin, x * cell), (sin, cos, y * cell))))
    rows[0].guided, rows[0].guessed_slip = True, slip
    return weighed.ess, weighed.entropy, weighed.kl


@kernel
def _allot(blocks: Floats, count: int, key: int, edges: Ints) -> None:
    share_out(blocks[_SHARE], count, uniform(stream(key, _ALLOTTING_STREAM), 0), edges)


@kernel
def _breed(
    scheme: int,
    key: int,
    edges: Ints,
    each: Floats,
    ancestors: Ints,
    old: Singles,
    new: Singles,
    start: int,
    stop: int,
) -> None:
    for first in range(start, stop, _BLOCK):
        block, weights = first // _BLOCK, each[_WEIGHT, first : min(first + _BLOCK, stop)]
        eldest, own = edges[block], stream(key, _RESAMPLING_STREAM - block)
        chosen = ancestors[eldest : edges[block + 1]]
        if len(chosen):
            resample(weights, scheme, own, chosen)
        for i in range(len(chosen)):
            chosen[i] += first
            ancestor, child = np.uint64(chosen[i]), np.uint64(eldest + i)
            for axis in range(SLIP + 1):
                new[axis, child] = old[axis, ancestor]


@kernel
def _count_bins(poses: Singles, cell: float, chosen: Ints, labels: Ints, table: Ints) -> int:
    for i in range(len(chosen)):
        label = 0
        for axis in range(4):
            label = 4093 * label + int(
                poses[axis, i] * (cell / _BIN_SHIFT if axis < COS else 1.0 / _BIN_TURN)
            )
        labels[i] = label
    return occupied_bins(labels, chosen, table[: 2 * len(chosen)])
