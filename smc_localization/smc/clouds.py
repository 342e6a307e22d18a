"""A filter's particles and weights: in one piece, or in blocks that threads share out."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from smc_localization.base.arrays import Floats, Ints, Mask
from smc_localization.base.threads import over_tiles
from smc_localization.smc.adaptation import ESS, new_memory, next_threshold, remember
from smc_localization.smc.blocks import combine, share_out
from smc_localization.smc.jobs import generator
from smc_localization.smc.loop import COLUMNS, Cloud, Rules
from smc_localization.smc.method import Engine
from smc_localization.smc.particles import gather
from smc_localization.smc.resampling import MULTINOMIAL, resample
from smc_localization.smc.weights import make_equal

LEAST_BLOCK = 16_384  # particles; numpy's calls on fewer would queue for the interpreter's lock
_NANOSECONDS = 15  # that the simplest model takes for a particle


class Whole:
    """The model's functions get all particles at once."""

    def __init__(self, engine: Engine, rng: Generator, x: Floats, theta: Floats, rules: Rules):
        self._engine, self._rng, self._theta, self._rules = engine, rng, theta, rules
        self._memory = new_memory(len(x), x[0].size)
        self.start_over(x)

    def start_over(self, x: Floats) -> None:
        """Hold these particles, with equal weights."""
        self._cloud: Cloud = x, np.empty(len(x)), np.empty(len(x))
        make_equal(*self._cloud[1:])
        self._memory[ESS] = len(x)

    @property
    def states(self) -> Floats:
        """The particles; not a copy."""
        return self._cloud[0]

    @property
    def weights(self) -> Floats:
        """Their normalised weights; not a copy."""
        return self._cloud[2]

    def advance(self, t: int, ys: Floats, seen: Mask, rows: Floats, summary: Floats) -> Ints:
        """Take the steps after `t`, as the loop's `single` does. Return the last ancestors."""
        state = self._theta, self._memory, self._rules
        self._cloud, ancestors = self._engine.loops(seen).single(
            self._rng, t, self._cloud, ys, seen, *state, rows, summary
        )
        return ancestors  # type: ignore[no-any-return]


class Blocks:
    """Each block is a filter that never resamples. With a share each, they are one large filter.

    How many there are depends only on the particle count, and so the result does too.
    """

    def __init__(
        self, engine: Engine, rng: Generator, x: Floats, theta: Floats, rules: Rules, threads: int
    ) -> None:
        self._rng, self._threads = rng, threads
        self._count, _, self._threshold, self._scheme = rules
        blocks = 2 ** int(math.log2(len(x) / LEAST_BLOCK))
        self._edges = np.arange(blocks + 1) * len(x) // blocks
        self._blocks: list[Whole] = []
        for part in np.split(x, self._edges[1:-1]):
            own = generator(int(rng.integers(2**63)), len(self._blocks))
            never = len(part), len(part), 0.0, self._scheme
            self._blocks.append(Whole(engine, own, part, theta, never))
        self._memory = new_memory(len(x), 0)
        self._share_by_size()

    @property
    def states(self) -> Floats:
        """The particles."""
        return np.concatenate([block.states for block in self._blocks])

    @property
    def weights(self) -> Floats:
        """Their normalised weights."""
        pairs = zip(self._blocks, self._shares, strict=True)
        return np.concatenate([block.weights * share for block, share in pairs])

    def advance(self, t: int, ys: Floats, seen: Mask, rows: Floats, summary: Floats) -> Ints:
        """Take the steps after `t`, as the loop's `single` does. Return the last ancestors."""
        ancestors = none = np.empty(0, np.int64)
        for k in range(len(ys)):
            least = next_threshold(self._memory, self._threshold) * self._count
            ancestors = self._resample() if seen[k] and self._memory[ESS] < least else none
            own_rows, own_summaries = self._step(t + k, ys[k : k + 1], seen[k : k + 1], summary)
            rows[k] = self._combine(own_rows, seen[k], len(ancestors) > 0)
            summary[k] = _mixture(self._shares, own_summaries)
        return ancestors

    def _step(self, t: int, y: Floats, seen: Mask, like: Floats) -> tuple[Floats, Floats]:
        rows = np.empty((len(self._blocks), 1, len(COLUMNS)))
        summaries = np.empty((len(self._blocks), 1, *like.shape[1:]))
        self._for_each(lambda b: self._blocks[b].advance(t, y, seen, rows[b], summaries[b]))
        return rows[:, 0], summaries[:, 0]

    def _combine(self, rows: Floats, seen: bool, resampled: bool) -> tuple[float, ...]:
        """Weigh the blocks by their evidence, and return the whole filter's row."""
        evidence, ess, entropy, kl, _, _, spread = rows.T
        whole = combine(np.array([ess, entropy, kl, evidence]), self._log_shares, self._shares)
        gain = divergence = 0.0
        if seen:
            before = self._count if resampled else self._memory[ESS]
            remember(self._memory, float(before), whole.ess, whole.kl)
            gain, divergence = -math.inf if whole.degenerate else whole.log_evidence, whole.kl
        return gain, whole.ess, whole.entropy, divergence, self._count, resampled, spread.mean()

    def _resample(self) -> Ints:
        """Share the offspring out among the blocks, and let each choose its own."""
        edges = np.zeros_like(self._edges)
        if self._scheme == MULTINOMIAL:
            edges[1:] = self._rng.multinomial(self._count, self._shares).cumsum()
        else:
            share_out(self._shares, self._count, self._rng.random(), edges)
        spans = list(pairwise(edges.tolist()))
        keys = self._rng.integers(2**53, size=len(spans)).tolist()
        kind = np.result_type(*{block.states.dtype for block in self._blocks})
        x = np.empty((self._count, *self._blocks[0].states.shape[1:]), kind)
        rows, ancestors = x.reshape(len(x), -1), np.empty(len(x), np.int64)

        def descend(b: int) -> None:
            block, own = self._blocks[b], ancestors[slice(*spans[b])]
            if len(own):
                resample(block.weights, self._scheme, keys[b], own)
                gather(block.states.reshape(-1, rows.shape[1]), own, rows[slice(*spans[b])])
                own += self._edges[b]

        self._for_each(descend)
        self._for_each(lambda b: self._blocks[b].start_over(x[slice(*self._edges[b : b + 2])]))
        self._share_by_size()
        return ancestors

    def _share_by_size(self) -> None:
        self._shares = np.diff(self._edges) / self._count
        self._log_shares = np.log(self._shares)

    def _for_each(self, work: Callable[[int], object]) -> None:
        def run(start: int, stop: int) -> None:
            for block in range(start, stop):
                work(block)

        cost = _NANOSECONDS * LEAST_BLOCK
        over_tiles(run, len(self._blocks), self._threads, nanoseconds=cost, tile=1)


def _mixture(shares: Floats, summaries: Floats) -> tuple[Floats, Floats]:
    """Return the mean and variance of a mixture, from those of its parts."""
    means, variances, shares = summaries[:, 0], summaries[:, 1], shares[:, None]
    mean = (shares * means).sum(axis=0)
    return mean, (shares * (variances + (means - mean) ** 2)).sum(axis=0)
