import numpy as np
import pytest
from scipy import stats

from smc_localization.smc.resampling import SCHEMES, needs_resampling, resample
from smc_localization.smc.streams import stream

WEIGHTS = np.array([0.0, 0.31, 0.004, 0.0, 0.12, 0.066, 0.27, 0.03, 0.2, 0.0])
every_scheme = pytest.mark.parametrize("scheme", SCHEMES)


def copies(weights, scheme, draws, repeats):
    counts = []
    for repeat in range(repeats):
        ancestors = np.full(draws, -1)
        resample(weights, SCHEMES.index(scheme), stream(0, repeat), ancestors)
        counts.append(np.bincount(ancestors, minlength=len(weights)))
    return np.array(counts)


@every_scheme
@pytest.mark.parametrize("draws", [1, 7, 10, 33])
def test_each_scheme_is_unbiased(scheme, draws):
    counts = copies(WEIGHTS, scheme, draws, 10_000)
    error = counts.std(axis=0) / np.sqrt(len(counts))
    assert (abs(counts.mean(axis=0) - draws * WEIGHTS) <= 4 * error + 1e-12).all()


def test_multinomial_copies_are_binomial():
    counts = copies(WEIGHTS, "multinomial", 6, 10_000)[:, 1]
    expected = len(counts) * stats.binom.pmf(range(7), 6, WEIGHTS[1])
    assert stats.chisquare(np.bincount(counts, minlength=7), expected).pvalue > 0.001


@pytest.mark.parametrize(
    ("scheme", "below", "above"), [("systematic", 1, 1), ("stratified", 2, 2), ("residual", 1, 33)]
)
def test_low_variance_schemes_keep_their_bounds(scheme, below, above):
    counts = copies(WEIGHTS, scheme, 33, 2000)
    assert (counts > 33 * WEIGHTS - below).all()
    assert (counts < 33 * WEIGHTS + above).all()
    assert counts.var(axis=0).sum() < 0.5 * np.sum(33 * WEIGHTS * (1 - WEIGHTS))


@pytest.mark.parametrize("scheme", ["systematic", "stratified", "residual"])
def test_equal_weights_lose_no_particle(scheme):
    for count in range(1, 200):
        assert (copies(np.full(count, 1 / count), scheme, count, 3) == 1).all()


@every_scheme
def test_a_particle_of_weight_zero_is_never_drawn(scheme):
    rng = np.random.default_rng(0)
    for _ in range(300):
        count = rng.integers(1, 60)
        weights = np.exp(rng.normal(0, rng.choice([0, 1, 100]), count)) * (rng.random(count) < 0.4)
        weights[rng.integers(count)] = 1.0
        counts = copies(weights / weights.sum(), scheme, rng.integers(1, 100), 5)
        assert not counts[:, weights == 0].any()


def test_resampling_waits_for_a_low_ess_and_an_observation():
    assert needs_resampling(49.9, 100, 1)
    assert not needs_resampling(50.0, 100, 1)
    assert not needs_resampling(1.0, 100, 0)
