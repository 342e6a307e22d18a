"""The one loop of every filter: resample, move, reweight."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from smc_localization.base.arrays import Floats, Ints, Mask
from smc_localization.smc.adaptation import ESS, SPREAD, next_count, next_threshold, remember
from smc_localization.smc.compiling import either
from smc_localization.smc.model import Function
from smc_localization.smc.moves import Moves
from smc_localization.smc.particles import copy, gather, moments
from smc_localization.smc.resampling import resample
from smc_localization.smc.weights import make_equal, reweight

# The columns of a step's diagnostics.
COLUMNS = ("log_likelihood", "ess", "entropy", "kl", "particles", "resampled", "spread")
Cloud = tuple[Floats, Floats, Floats]  # the particles, their log weights and their weights
Rules = tuple[int, int, float, int]  # least and most particles, threshold, resampling scheme


class Loops(NamedTuple):
    """The loop for one filter, and for a bank of them with a theta each."""

    single: Function
    bank: Function


@either
def _no_look(rng: Generator, t: int, x: Floats, y: Floats, theta: Floats) -> Floats:
    return np.zeros(0)


def loops(moves: Moves, auxiliary: bool) -> Loops:
    """Return the loops over some moves."""
    start, predict, move = moves.start, moves.predict, moves.move
    look = moves.look if auxiliary else _no_look

    @either
    def step(
        rng: Generator, t: int, cloud: Cloud, y: Floats, theta: Floats, memory: Floats,
        rules: Rules, row: Floats,
    ) -> tuple[Cloud, Ints]:  # fmt: skip
        (x, log_weights, weights), (least, most, threshold, scheme) = cloud, rules
        before, log_likelihood, chances = memory[ESS], 0.0, weights
        promise = look(rng, t, x, y, theta)
        if auxiliary:  # Pitt and Shephard (1999): favour the particles that y will favour
            chances = np.empty(len(x))
            first = reweight(log_weights.copy(), promise, chances)
            before, log_likelihood = (
                first.ess,
                -math.inf if first.degenerate else first.log_evidence,
            )

        count = next_count(memory, len(x), least, most)
        due = count != len(x) or before < next_threshold(memory, threshold) * count
        ancestors = np.empty(count if due else 0, np.int64)
        if due:
            resample(chances, scheme, int(rng.random() * 2.0**53), ancestors)
            chosen = np.empty((count,) + x.shape[1:], x.dtype)  # noqa: RUF005  numba
            gather(x.reshape(len(x), -1), ancestors, chosen.reshape(count, -1))
            if count != len(x):
                log_weights, weights = np.empty(count), np.empty(count)
            x, before = chosen, float(count)
            make_equal(log_weights, weights)

        row[6] = memory[SPREAD]
        x, log_factors = move(rng, t, x, y, theta, memory)
        if auxiliary:
            if due and log_likelihood > -math.inf:
                log_factors = log_factors - promise[ancestors]
            else:
                log_likelihood = 0.0
        result = reweight(log_weights, log_factors, weights)
        remember(memory, before, result.ess, result.kl)
        row[0] = -math.inf if result.degenerate else log_likelihood + result.log_evidence
        row[1], row[2], row[3], row[4], row[5] = result.ess, result.entropy, result.kl, count, due
        return (x, log_weights, weights), ancestors

    @either
    def single(
        rng: Generator, t: int, cloud: Cloud, ys: Floats, seen: Mask, theta: Floats,
        memory: Floats, rules: Rules, rows: Floats, summary: Floats,
    ) -> tuple[Cloud, Ints]:  # fmt: skip
        """Take the steps after `t`. Fill in their diagnostics, and their moments if there is room.

        Return the cloud, and the ancestors that the last step chose, if it did.
        """
        ancestors = np.empty(0, np.int64)
        for k in range(len(ys)):
            if seen[k]:
                cloud, ancestors = step(rng, t + k + 1, cloud, ys[k], theta, memory, rules, rows[k])
            else:
                cloud = (predict(rng, t + k + 1, cloud[0], theta), cloud[1], cloud[2])
                same = reweight(cloud[1], np.zeros(len(cloud[1])), cloud[2])
                rows[k, 0] = rows[k, 3] = rows[k, 5] = 0.0
                rows[k, 1], rows[k, 2], rows[k, 4] = same.ess, same.entropy, len(cloud[1])
                rows[k, 6] = memory[SPREAD]
            if len(summary):
                moments(cloud[0].reshape(len(cloud[0]), -1), cloud[2], summary[k, 0], summary[k, 1])
        return cloud, ancestors

    @either
    def bank(
        rng: Generator, t: int, clouds: Cloud, ys: Floats, seen: Mask, thetas: Floats,
        memories: Floats, rules: Rules, log_likelihoods: Floats,
    ) -> None:  # fmt: skip
        """Advance each filter in place, from its start if `t` is 0, unless it has died."""
        rows, nothing = np.empty((len(ys), 7)), np.empty((0, 2, 0))
        for m in range(len(thetas)):
            if log_likelihoods[m] == -math.inf:
                continue
            x = clouds[0][m] if t else start(rng, rules[0], thetas[m])
            cloud = (x, clouds[1][m], clouds[2][m])
            cloud = single(rng, t, cloud, ys, seen, thetas[m], memories[m], rules, rows, nothing)[0]
            copy(cloud[0].ravel(), clouds[0][m].ravel())
            for k in range(len(ys)):
                log_likelihoods[m] += rows[k, 0]

    return Loops(single, bank)
