"""The particle filter that follows the leading hypothesis.

Its noise has a heavy tail, so it keeps up where odometry slips or runs backwards, and it weighs the
evidence of many scans where one alone cannot tell two nearby poses apart.

Particles are moved, weighed and resampled in blocks, on the CPU or on a GPU. Here the blocks are
weighed against each other, and here is what both do to one block or one particle.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import matrix, store
from smc_localization.base.threads import TILE
from smc_localization.estimators.localizer.parameters import LocalizerParameters
from smc_localization.estimators.localizer.steps import SLIP, Origin, origin_of, stock_of_draws
from smc_localization.maps.likelihood_field import LikelihoodField
from smc_localization.models.scan_likelihood import COS, SIN, Singles, X, Y
from smc_localization.smc.blocks import combine, share_out
from smc_localization.smc.kld import kld_count
from smc_localization.smc.resampling import SCHEMES, resample
from smc_localization.smc.streams import stream, uniform

Weighed: TypeAlias = tuple[float, float, float]  # the ESS, entropy and KL of a `Reweighting`

BLOCK = 8 * TILE  # particles that go through a whole update while they are in a core's cache
WEIGHT, LOG_WEIGHT, LOG_LIKELIHOOD = range(3)  # the rows of what is kept for each particle
# The rows for each block: its `Reweighting` comes first, and its mean pose last.
SHARE, LOG_SHARE, MEAN = range(4, 7)
MOST_SHOWN = 100_000  # particles; as a message, these are 6 MB
_BIN_SHIFT, _BIN_TURN = 0.1, 0.05  # metres, and radians or about that
_ALLOTTING_STREAM, _RESAMPLING_STREAM = -1, -2


class Particles(ABC):
    """Poses in cells of a likelihood field, and their weights."""

    def __init__(self, parameters: LocalizerParameters) -> None:
        self._parameters, self._scheme = parameters, SCHEMES.index(parameters.resampling)
        self._least, self._most = least, most = parameters.count_limits
        self._poses, self._spare = (self._room((SLIP + 1, most), np.float32) for _ in range(2))
        self._each = self._room((LOG_LIKELIHOOD + 1, most), np.float64)
        self._ancestors = self._room((most,), np.int64)
        self._draws = stock_of_draws(stream(parameters.seed, -1), most)
        self.count, self._are_equal = 0, True
        self._start_over(least)
        _allot(self._blocks, least, 0, self._edges)  # loads the kernel before an update needs it

    def draw(self, rows: Records, cell: float, key: int) -> None:
        """Draw them anew from the first hypothesis."""
        self._start_over(self._least)
        self._draw(origin_of(rows, cell, key))

    def follow(
        self, rows: Records, field: LikelihoodField, points: Floats, weight: float, key: int
    ) -> Weighed:
        """Repeat the first hypothesis's motion, weigh a scan, and leave the mean as its guess."""
        self._follow(rows, field, points, weight, key)
        self._last = _conclude(self._blocks, self.count, key, self._edges, field.cell, rows)
        self._are_equal = False
        return self._last

    def unweighed(self) -> Weighed:
        """Return what the weights say as they stand."""
        return self._last[0], self._last[1], 0.0

    def resample(self, cell: float, key: int) -> None:
        """After `follow`, draw a new generation, as large as its spread calls for."""
        count = self.count
        self._breed(key)
        if self._least < self._most:
            bins = self._count_bins(cell)
            wanted = kld_count(bins, self._parameters.pf_err, self._parameters.pf_z)
            count = min(max(wanted, self._least), self._most)
            if count != self.count:
                _allot(self._blocks, count, key, self._edges)
                self._breed(key)
        self._poses, self._spare = self._spare, self._poses
        self._start_over(count)

    def shown(self, cell: float) -> tuple[Floats, Floats]:
        """Return the (N, 2, 3) poses in metres, and normalised weights, of up to MOST_SHOWN."""
        count = min(self.count, MOST_SHOWN)
        x, y, cos, sin = (self._read(self._poses[axis, :count]) for axis in range(SLIP))
        weights = np.ones(count)
        if not self._are_equal:
            shares = self._blocks[SHARE, np.arange(count) // BLOCK]
            weights = self._read(self._each[WEIGHT, :count]) * shares
        matrices = np.array(((cos, -sin, x * cell), (sin, cos, y * cell))).transpose(2, 0, 1)
        return matrices, weights / weights.sum()

    def _start_over(self, count: int) -> None:
        if count != self.count:
            self.count, blocks = count, -(-count // BLOCK)
            self._blocks = np.zeros((MEAN + SLIP + 1, blocks))
            self._edges = np.zeros(blocks + 1, np.int64)
            self._equal = float(count), math.log(count), 0.0
        self._last, self._are_equal = self._equal, True

    @abstractmethod
    def _room(self, shape: tuple[int, ...], kind: type) -> Any:
        """Return a new array where the particles are kept."""

    @abstractmethod
    def _read(self, row: Any) -> Floats:
        """Return a part of such an array for numpy."""

    @abstractmethod
    def _draw(self, origin: Origin) -> None:
        """Fill the poses."""

    @abstractmethod
    def _follow(
        self, rows: Records, field: LikelihoodField, points: Floats, weight: float, key: int
    ) -> None:
        """Move and weigh each block, and fill its column of `_blocks`."""

    @abstractmethod
    def _breed(self, key: int) -> None:
        """Leave each block's offspring in the spare poses, between its `_edges`."""

    @abstractmethod
    def _count_bins(self, cell: float) -> int:
        """Return how many bins those offspring occupy."""


@inner
def mean_pose(poses: Floats | Singles, weights: Floats) -> tuple[float, float, float, float, float]:
    """Return the weighted sum of each row."""
    x = y = cos = sin = slip = 0.0
    for i in range(len(weights)):
        slip += weights[i] * poses[SLIP, i]
        x, y = x + weights[i] * poses[X, i], y + weights[i] * poses[Y, i]
        cos, sin = cos + weights[i] * poses[COS, i], sin + weights[i] * poses[SIN, i]
    return x, y, cos, sin, slip


@inner
def choose_ancestors(scheme: int, key: int, block: int, weights: Floats, chosen: Ints) -> None:
    """Fill `chosen` with indices into a block's weights."""
    if len(chosen):
        resample(weights, scheme, stream(key, _RESAMPLING_STREAM - block), chosen)


@inner
def beget(old: Singles, new: Singles, ancestors: Ints, first: int, child: int) -> None:
    """Copy a child's ancestor from the block that begins at `first`, and note its full index."""
    own = np.uint64(child)
    ancestors[own] += first
    ancestor = np.uint64(ancestors[own])
    for axis in range(SLIP + 1):
        new[axis, own] = old[axis, ancestor]


@inner
def bin_of(poses: Singles, i: int, cell: float) -> int:
    """Return the label of a particle's bin."""
    label = 0
    for axis in range(SLIP):
        scale = cell / _BIN_SHIFT if axis < COS else 1.0 / _BIN_TURN
        label = 4093 * label + int(poses[axis, i] * scale)
    return label


@kernel
def _conclude(
    blocks: Floats, count: int, key: int, edges: Ints, cell: float, rows: Records
) -> Weighed:
    """Weigh the blocks against each other, and leave the mean as the first hypothesis's guess."""
    weighed = combine(blocks, blocks[LOG_SHARE], blocks[SHARE])
    _allot(blocks, count, key, edges)
    x, y, cos, sin, slip = mean_pose(blocks[MEAN:], blocks[SHARE])
    yaw = math.atan2(sin, cos)
    cos, sin = math.cos(yaw), math.sin(yaw)
    store(rows[0].guess, matrix(((cos, -sin, x * cell), (sin, cos, y * cell))))
    rows[0].guided, rows[0].guessed_slip = True, slip
    return weighed.ess, weighed.entropy, weighed.kl


@kernel
def _allot(blocks: Floats, count: int, key: int, edges: Ints) -> None:
    share_out(blocks[SHARE], count, uniform(stream(key, _ALLOTTING_STREAM), 0), edges)
