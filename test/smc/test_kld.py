import numpy as np
import pytest
from scipy import stats

from smc_localization.smc.kld import kld_count, occupied_bins


@pytest.mark.parametrize("bins", [2, 3, 10, 100, 5000])
@pytest.mark.parametrize(("error", "confidence"), [(0.01, 0.99), (0.002, 0.9)])
def test_the_count_is_the_chi_square_quantile(bins, error, confidence):
    exact = stats.chi2.ppf(confidence, bins - 1) / (2 * error)
    assert kld_count(bins, error, stats.norm.ppf(confidence)) == pytest.approx(exact, rel=0.03)


def test_that_many_draws_keep_the_error_with_that_confidence():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(np.full(30, 5.0))
    histograms = rng.multinomial(kld_count(30, 0.02, stats.norm.ppf(0.9)), truth, 3000)
    errors = stats.entropy(histograms, truth, axis=1)
    assert np.mean(errors < 0.02) == pytest.approx(0.9, abs=0.03)


def test_one_bin_needs_one_particle():
    assert kld_count(0, 0.01, 2.33) == kld_count(1, 0.01, 2.33) == 1


def test_occupied_bins_agree_with_numpy():
    rng = np.random.default_rng(0)
    for _ in range(200):
        spread = rng.choice([1, 20, 2**62])
        labels, chosen = rng.integers(-spread, spread, 80), rng.integers(0, 80, rng.integers(60))
        table = rng.integers(0, 80, len(chosen) + rng.choice([1, 60]))
        assert occupied_bins(labels, chosen, table) == len(np.unique(labels[chosen]))
