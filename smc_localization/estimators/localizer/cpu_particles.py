"""The particles on the CPU: threads share out the blocks, and each loop runs on vectors."""

import math
from typing import Any

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.threads import over_tiles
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
    mean_pose,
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
from smc_localization.smc.kld import occupied_bins
from smc_localization.smc.weights import make_equal, reweight

_PARTICLE_NANOSECONDS, _BEAM_NANOSECONDS = 8.0, 0.5


class CpuParticles(Particles):
    """The same seed gives the same bytes with any number of threads."""

    def __init__(self, parameters: LocalizerParameters) -> None:
        super().__init__(parameters)
        self._threads, self._scratch = parameters.threads, scoring_scratch(self._most)
        self._labels, self._table = (np.zeros(n * self._most, np.int64) for n in (1, 2))

    def _room(self, shape: tuple[int, ...], kind: type) -> Any:
        return np.zeros(shape, kind)

    def _read(self, row: Any) -> Floats:
        return row.astype(float)

    def _draw(self, origin: Origin) -> None:
        _draw(origin, self._draws, self._poses, self.count)

    def _follow(
        self, rows: Records, field: LikelihoodField, points: Floats, weight: float, key: int
    ) -> None:
        over_tiles(
            _follow,
            self.count,
            self._threads,
            *(rows, self._draws, key, field.scores, field.cell, points, weight),
            *(self._are_equal * self.count, self._poses, self._each, self._blocks, self._scratch),
            nanoseconds=_PARTICLE_NANOSECONDS + _BEAM_NANOSECONDS * len(points),
            tile=BLOCK,
        )

    def _breed(self, key: int) -> None:
        own = self._edges, self._each, self._ancestors, self._poses, self._spare
        over_tiles(
            _breed,
            self.count,
            self._threads,
            *(self._scheme, key, *own),
            nanoseconds=_PARTICLE_NANOSECONDS,
            tile=BLOCK,
        )

    def _count_bins(self, cell: float) -> int:
        chosen = self._ancestors[: self.count]
        return _count_bins(self._poses, cell, chosen, self._labels, self._table)


@kernel
def _draw(origin: Origin, draws: Singles, poses: Singles, count: int) -> None:
    for i in range(count):
        draw_pose(origin, draws, poses, i)


@inner
def _move(step: Step, draws: Singles, poses: Singles, start: int, stop: int) -> None:
    """In one loop there would be too many arrays that may overlap, and so no vectors."""
    (shift, turn, places), normals, hardness = step, draws[0, start:], draws[1, start:]
    a, b, c = normals[places[0] :], normals[places[1] :], normals[places[2] :]
    slips, starts = hardness[places[3] :], hardness[places[4] :]
    xs, ys, lasting = poses[X, start:], poses[Y, start:], poses[SLIP, start:]
    cosines, sines = poses[COS, start:], poses[SIN, start:]
    for i in range(stop - start):
        lasting[i] = next_slip(lasting[i], a[i], starts[i])
    for i in range(stop - start):
        x, y = shift_of(shift, cosines[i], sines[i], lasting[i], a[i], b[i], slips[i])
        xs[i] += x
        ys[i] += y
    for i in range(stop - start):
        cosines[i], sines[i] = turned(turn, cosines[i], sines[i], a[i], b[i], c[i], slips[i])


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
    step = step_of(rows[0], cell, key)
    for first in range(start, stop, BLOCK):
        end, block = min(first + BLOCK, stop), blocks[:, first // BLOCK]
        weights, log_weights = each[WEIGHT, first:end], each[LOG_WEIGHT, first:end]
        if count_if_equal:
            make_equal(log_weights, weights)
            block[LOG_SHARE] = math.log((end - first) / count_if_equal)
        _move(step, draws, poses, first, end)
        score_poses(scores, cell, points, weight, poses, scratch, each[LOG_LIKELIHOOD], first, end)
        own = reweight(log_weights, each[LOG_LIKELIHOOD, first:end], weights)
        block[0], block[1], block[2], block[3] = own.ess, own.entropy, own.kl, own.log_evidence
        block[MEAN], block[MEAN + 1], block[MEAN + 2], block[MEAN + 3], block[MEAN + 4] = mean_pose(
            poses[:, first:], weights
        )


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
    for first in range(start, stop, BLOCK):
        block, weights = first // BLOCK, each[WEIGHT, first : min(first + BLOCK, stop)]
        choose_ancestors(scheme, key, block, weights, ancestors[edges[block] : edges[block + 1]])
        for child in range(edges[block], edges[block + 1]):
            beget(old, new, ancestors, first, child)


@kernel
def _count_bins(poses: Singles, cell: float, chosen: Ints, labels: Ints, table: Ints) -> int:
    for i in range(len(chosen)):
        labels[i] = bin_of(poses, i, cell)
    return occupied_bins(labels, chosen, table[: 2 * len(chosen)])
