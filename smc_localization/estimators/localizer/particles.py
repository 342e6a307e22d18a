"""The particle filter that follows the leading hypothesis.

Its noise has a heavy tail, so it keeps up where odometry slips or runs backwards, and it weighs the
evidence of many scans where one alone cannot tell two nearby poses apart.
"""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import cholesky, load, matrix, sandwich, store
from smc_localization.base.threads import over_tiles
from smc_localization.estimators.localizer.parameters import LocalizerParameters
from smc_localization.estimators.localizer.slips import diagonal, slip_of
from smc_localization.geometry.rigid import change_axes
from smc_localization.maps.likelihood_field import LikelihoodField
from smc_localization.models.scan_likelihood import (
    COS,
    SIN,
    Singles,
    X,
    Y,
    score_poses,
    scoring_scratch,
)
from smc_localization.smc.kld import kld_count, occupied_bins
from smc_localization.smc.resampling import SCHEMES, resample
from smc_localization.smc.streams import normal, stream, uniform
from smc_localization.smc.weights import Reweighting, make_equal, reweight

_SLIPPING = 0.2  # the share of particles that slip in an update
_SLIP = SIN + 1  # the row that holds what share of each step a particle slips by
_SLIP_MEMORY = 0.98
_SPARE_DRAWS = 1 << 14
_JITTER_SHIFT, _JITTER_TURN = 0.003, 0.001  # metres and radians: copies part even at rest
_BIN_SHIFT, _BIN_TURN = 0.1, 0.05  # metres, and radians or about that
_RESAMPLING_STREAM = -1


class Particles:
    """Poses in cells of a likelihood field, and their weights."""

    def __init__(self, parameters: LocalizerParameters) -> None:
        self._parameters, self._scheme = parameters, SCHEMES.index(parameters.resampling)
        self._least, self._most = parameters.count_limits
        self._poses, self._spare = np.zeros((2, _SLIP + 1, self._most), np.float32)
        self._log_weights, self._weights, self._log_likelihoods = np.zeros((3, self._most))
        self._ancestors, self._labels = np.zeros((2, self._most), np.int64)
        self._table = np.zeros(2 * self._most, np.int64)
        self._scratch = scoring_scratch(self._most)
        # Drawing normals anew would take longer than weighing the scan. Each update reads these
        # from places of its own, so a particle still meets fresh ones.
        self._draws = np.zeros((2, self._most + _SPARE_DRAWS), np.float32)
        _fill_draws(stream(parameters.seed, -1), self._draws)
        self._start_over(self._least)

    def draw(self, rows: Records, cell: float, key: int) -> None:
        """Draw them anew from the first hypothesis."""
        self._start_over(self._least)
        _draw(rows, cell, self._draws, key, self._poses, self._least)

    def follow(
        self, rows: Records, field: LikelihoodField, points: Floats, weight: float, key: int
    ) -> Reweighting:
        """Repeat the first hypothesis's motion, weigh a scan, and leave the mean as its guess."""
        count, poses, cell = len(self.weights), self._poses, field.cell
        _move(rows, cell, self._draws, key, poses, count)
        scan = field.scores, cell, points, weight
        threads, results = self._parameters.threads, self._log_likelihoods
        arguments = *scan, poses, self._scratch, results
        over_tiles(score_poses, count, threads, *arguments, nanoseconds=200)
        self._last = reweight(self._log_weights, results, self.weights)
        _offer_mean(poses, self.weights, cell, rows)
        return self._last

    def unweighed(self) -> Reweighting:
        """Return what the weights say as they stand."""
        return Reweighting(self._last.ess, self._last.entropy, 0.0, 0.0, False)

    def resample(self, cell: float, key: int) -> None:
        """Draw a new generation, as large as its spread calls for."""
        key, count = stream(key, _RESAMPLING_STREAM), len(self.weights)
        ancestors = self._ancestors[:count]
        resample(self.weights, self._scheme, key, ancestors)
        if self._least < self._most:
            _label_bins(self._poses, cell, self._labels[:count])
            bins = occupied_bins(self._labels, ancestors, self._table[: 2 * count])
            wanted = kld_count(bins, self._parameters.pf_err, self._parameters.pf_z)
            ancestors = self._ancestors[: min(max(wanted, self._least), self._most)]
            if len(ancestors) != count:
                resample(self.weights, self._scheme, key, ancestors)
        _descend(ancestors, self._poses, self._spare)
        self._poses, self._spare = self._spare, self._poses
        self._start_over(len(ancestors))

    def matrices(self, cell: float) -> Floats:
        """Return the (N, 2, 3) poses, in metres."""
        x, y, cos, sin = self._poses[:_SLIP, : len(self.weights)].astype(float)
        return np.array(((cos, -sin, x * cell), (sin, cos, y * cell))).transpose(2, 0, 1)

    def _start_over(self, count: int) -> None:
        self.weights = self._weights[:count]
        make_equal(self._log_weights, self.weights)
        self._last = Reweighting(float(count), math.log(count), 0.0, 0.0, False)


@kernel
def _fill_draws(key: int, draws: Singles) -> None:
    """Fill one row with normal draws, and one with how hard a particle slips: mostly 0."""
    for i in range(draws.shape[1]):
        draws[0, i] = normal(key, 2 * i)
        draws[1, i] = max(1.0 - uniform(key, 2 * i + 1) / _SLIPPING, 0.0)


@kernel
def _draw(rows: Records, cell: float, draws: Singles, key: int, poses: Singles, count: int) -> None:
    pose, root = load(rows[0].pose), cholesky(load(rows[0].covariance))
    yaw = math.atan2(pose[1, 0], pose[0, 0])
    a, b, c = draws[0, _place(key, 0) :], draws[0, _place(key, 1) :], draws[0, _place(key, 2) :]
    for i in range(count):
        error = root @ matrix(((float(a[i]),), (float(b[i]),), (float(c[i]),)))
        poses[X, i] = (pose[0, 2] + error[0, 0]) / cell
        poses[Y, i] = (pose[1, 2] + error[1, 0]) / cell
        poses[COS, i], poses[SIN, i] = math.cos(yaw + error[2, 0]), math.sin(yaw + error[2, 0])
        poses[_SLIP, i] = rows[0].slip * (i % 2)


@inner
def _place(key: int, counter: int) -> int:
    return int(uniform(key, counter) * _SPARE_DRAWS)


@kernel
def _move(rows: Records, cell: float, draws: Singles, key: int, poses: Singles, count: int) -> None:
    """Take a noisy step. All is in single precision and without a branch, to run on vectors."""
    row, single = rows[0], np.float32
    step, (slip_shift, slip_turn) = load(row.motion.step), slip_of(row.motion)
    noise = sandwich(change_axes(load(row.pose)).T, load(row.noise))
    root = cholesky(noise + diagonal(_JITTER_SHIFT**2, _JITTER_TURN**2))
    ahead, left = single(step[0, 2] / cell), single(step[1, 2] / cell)
    step_cos, step_sin = single(step[0, 0]), single(step[1, 0])
    xa, ya, yb = single(root[0, 0] / cell), single(root[1, 0] / cell), single(root[1, 1] / cell)
    ta, tb, tc = single(root[2, 0] / 2), single(root[2, 1] / 2), single(root[2, 2] / 2)
    slip_x, slip_y = single(slip_shift / cell), single(0.4 * slip_shift / cell)
    slip_t, one = single(slip_turn / 2), single(1.0)
    a, b, c = draws[0, _place(key, 3) :], draws[0, _place(key, 4) :], draws[0, _place(key, 5) :]
    slips = draws[1, _place(key, 6) :]
    xs, ys, cosines, sines = poses[X], poses[Y], poses[COS], poses[SIN]
    lasting, starts = poses[_SLIP], draws[1, _place(key, 7) :]
    for i in range(count):
        # A slip begins, or ends, or the wheels have lost their sense of direction.
        fresh = single(2.0) * a[i] if starts[i] > single(0.9) else single(0.0)
        fresh = fresh if starts[i] > single(0.7) else single(-2.0)
        lasting[i] = fresh if starts[i] > single(0.6) else lasting[i] * single(_SLIP_MEMORY)
    for i in range(count):
        u = ahead * (one + lasting[i]) + (xa + slip_x * slips[i]) * a[i]
        v = left * (one + lasting[i]) + ya * a[i] + (yb + slip_y * slips[i]) * b[i]
        xs[i] += cosines[i] * u - sines[i] * v
        ys[i] += sines[i] * u + cosines[i] * v
    for i in range(count):
        half = ta * a[i] + tb * b[i] + (tc + slip_t * slips[i]) * c[i]  # the half angle's tangent
        cos = cosines[i] * step_cos - sines[i] * step_sin
        sin = sines[i] * step_cos + cosines[i] * step_sin
        along, across = one - half * half, half + half
        cos, sin = cos * along - sin * across, sin * along + cos * across
        scale = one / np.sqrt(cos * cos + sin * sin)
        cosines[i], sines[i] = cos * scale, sin * scale


@kernel
def _offer_mean(poses: Singles, weights: Floats, cell: float, rows: Records) -> None:
    x = y = cos = sin = slip = 0.0
    for i in range(len(weights)):
        slip += weights[i] * poses[_SLIP, i]
        x, y = x + weights[i] * poses[X, i], y + weights[i] * poses[Y, i]
        cos, sin = cos + weights[i] * poses[COS, i], sin + weights[i] * poses[SIN, i]
    yaw = math.atan2(sin, cos)
    cos, sin = math.cos(yaw), math.sin(yaw)
    store(rows[0].guess, matrix(((cos, -sin, x * cell), (sin, cos, y * cell))))
    rows[0].guided, rows[0].guessed_slip = True, slip


@kernel
def _label_bins(poses: Singles, cell: float, labels: Ints) -> None:
    for i in range(len(labels)):
        label = 0
        for axis in range(4):
            label = 4093 * label + int(
                poses[axis, i] * (cell / _BIN_SHIFT if axis < COS else 1.0 / _BIN_TURN)
            )
        labels[i] = label


@kernel
def _descend(ancestors: Ints, old: Singles, new: Singles) -> None:
    for i in range(len(ancestors)):
        ancestor = np.uint64(ancestors[i])
        for axis in range(_SLIP + 1):
            new[axis, i] = old[axis, ancestor]
