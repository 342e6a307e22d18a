"""Markov chains, and whether they can be believed (Vehtari et al., 2021)."""

from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats

_MOST_R_HAT, _LEAST_ESS = 1.05, 100


class Chains(NamedTuple):
    """What Metropolis-Hastings drew after its warm-up."""

    names: tuple[str, ...]
    samples: Floats  # (chains, draws, P)
    log_likelihoods: Floats  # (chains, draws), as estimated
    acceptance: Floats  # (chains,)

    @property
    def pooled(self) -> Floats:
        """The (chains * draws, P) samples."""
        return self.samples.reshape(-1, len(self.names))

    @property
    def mean(self) -> Floats:
        """The posterior mean."""
        return self.pooled.mean(axis=0)  # type: ignore[no-any-return]

    def interval(self, level: float = 0.95) -> Floats:
        """Return the (P, 2) ends of central credible intervals."""
        return np.quantile(self.pooled, (0.5 - level / 2, 0.5 + level / 2), axis=0).T

    @property
    def r_hat(self) -> Floats:
        """Split R-hat of the ranks, of the samples or their distance from the median."""
        folded = np.abs(self.samples - np.median(self.pooled, axis=0))
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = [np.divide(*_variances(_scores(each))) for each in (self.samples, folded)]
        return np.sqrt(np.nan_to_num(np.maximum(*ratios), nan=np.inf, posinf=np.inf))  # type: ignore[no-any-return]

    @property
    def ess(self) -> Floats:
        """How many independent draws the samples are worth."""
        halves = _scores(self.samples)
        count, length, _ = halves.shape
        total, within = _variances(halves)
        spectrum = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length, axis=1)
        covariances = np.fft.irfft(np.abs(spectrum) ** 2, axis=1)[:, :length].mean(axis=0) / length
        correlations = 1.0 - (within - covariances) / np.maximum(total, 1e-300)
        pairs = correlations[: length - 1 : 2] + correlations[1::2]
        # Geyer's rule: the sums of pairs are positive and fall; the rest is noise.
        time = 2.0 * np.minimum.accumulate(np.maximum(pairs, 0.0)).sum(axis=0) - 1.0
        return count * length / np.maximum(time, 1.0)  # type: ignore[no-any-return]

    @property
    def reliable(self) -> bool:
        """Whether the chains agree, and are long enough."""
        return bool(self.r_hat.max() <= _MOST_R_HAT and self.ess.min() >= _LEAST_ESS)

    def __str__(self) -> str:
        rows = zip(self.names, self.mean, self.interval(), self.r_hat, self.ess, strict=True)
        lines = [
            f"{name}: {mean:.4g} (95 %: {low:.4g} to {high:.4g}), R-hat {r_hat:.3f}, ESS {ess:.0f}"
            for name, mean, (low, high), r_hat, ess in rows
        ]
        doubt = [] if self.reliable else ["NOT RELIABLE: use more iterations or particles"]
        return "\n".join(lines + doubt)


def _scores(samples: Floats) -> Floats:
    """Return each chain's two halves as chains, with normal scores for values."""
    from scipy import special, stats  # late: the nodes do without

    half = samples.shape[1] // 2
    halves = np.concatenate([samples[:, :half], samples[:, -half:]])
    ranks = stats.rankdata(halves.reshape(-1, halves.shape[2]), axis=0)
    return special.ndtri((ranks - 0.375) / (len(ranks) + 0.25)).reshape(halves.shape)  # type: ignore[no-any-return]


def _variances(chains: Floats) -> tuple[Floats, Floats]:
    """Return the variance over all chains, and that within one."""
    within = chains.var(axis=1, ddof=1).mean(axis=0)
    return chains.var(axis=1).mean(axis=0) + chains.mean(axis=1).var(axis=0, ddof=1), within
