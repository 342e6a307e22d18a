import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from smc_localization.smc.weights import reweight


def weigh(prior, log_likelihoods):
    with np.errstate(divide="ignore"):
        log_weights, weights = np.log(prior), np.empty(len(prior))
    result = reweight(log_weights, np.array(log_likelihoods, float), weights)
    assert_allclose(np.exp(log_weights), weights)
    return weights, result


@pytest.mark.parametrize("offset", [0.0, -1e5, 1e5])
def test_diagnostics_agree_with_scipy_at_any_scale(offset):
    rng = np.random.default_rng(0)
    prior, log_likelihoods = rng.dirichlet(np.ones(200)), rng.normal(offset, 2.0, 200)
    expected = special.softmax(np.log(prior) + log_likelihoods)
    weights, result = weigh(prior, log_likelihoods)
    assert_allclose(weights, expected)
    assert_allclose(result.ess, 1 / np.sum(expected**2))
    assert_allclose(result.entropy, stats.entropy(expected))
    assert_allclose(result.kl, stats.entropy(expected, prior))
    assert_allclose(result.log_evidence, special.logsumexp(log_likelihoods, b=prior))
    assert not result.degenerate


@pytest.mark.parametrize("survivors", [1, 3, 8])
def test_equal_survivors_have_closed_forms(survivors):
    _, result = weigh(np.full(8, 1 / 8), [0.0] * survivors + [-math.inf] * (8 - survivors))
    lost = math.log(8 / survivors)
    assert result == pytest.approx((survivors, math.log(survivors), lost, -lost, False))


def test_a_particle_of_weight_zero_stays_so():
    weights, result = weigh([0.0, 0.5, 0.5], [50.0, 0.0, 0.0])
    assert list(weights) == [0.0, 0.5, 0.5]
    assert result.kl == pytest.approx(0)


@pytest.mark.parametrize(
    "log_likelihoods",
    [
        [0.0, math.nan, 0.0],
        [math.nan] * 3,
        [0.0, 0.0, math.inf],
        [-math.inf] * 3,
        [-math.inf, -math.inf, 0.0],
    ],
)
def test_unusable_weights_are_reported_and_made_equal(log_likelihoods):
    weights, result = weigh([0.9, 0.1, 0.0], log_likelihoods)
    assert_allclose(weights, 1 / 3)
    assert result == pytest.approx((3, math.log(3), 0, 0, True))
