import math

import numpy as np
import pytest
from scipy import stats

from benchmarks.smc_rare import EVENTS, PROBABILITY
from smc_localization.base.errors import InputError
from smc_localization.smc import cross_entropy, importance_sample, monte_carlo
from smc_localization.smc.pareto import tail_shape

NORMAL, WIDE = stats.norm(), stats.norm(1.0, 2.0)
VAR = NORMAL.ppf(0.99)


def bell(x):
    return 3.0 - 0.5 * x * x


@pytest.mark.parametrize(
    "sample",
    [
        lambda seed: monte_carlo(NORMAL, 10_000, seed=seed),
        lambda seed: importance_sample(NORMAL, WIDE, 4000, seed=seed),
        lambda seed: importance_sample(bell, WIDE, 4000, seed=seed),
    ],
)
def test_standard_errors_are_those_over_seeds(sample):
    exact = 1.0, NORMAL.sf(2.0), VAR, NORMAL.pdf(VAR) / 0.01
    scores = []
    for each in map(sample, range(100)):
        estimates = (
            each.expectation(np.square),
            each.tail_probability(2.0),
            each.value_at_risk(0.99),
            each.conditional_value_at_risk(0.99),
        )
        scores.append(
            [(e.value - x) / e.standard_error for e, x in zip(estimates, exact, strict=True)]
        )
    assert np.abs(np.mean(scores, axis=0)).max() < 0.4
    assert np.std(scores, axis=0) == pytest.approx(1.0, abs=0.25)


def test_the_normalising_constant_and_ess():
    sample = importance_sample(bell, stats.norm(0, 2))
    constant = sample.normalising_constant()
    assert constant.reliable
    assert abs(constant.value - math.exp(3) * math.sqrt(2 * math.pi)) < 4 * constant.standard_error
    assert sample.ess == pytest.approx(100_000 * math.sqrt(7) / 4, rel=0.02)
    huge = importance_sample(lambda x: bell(x) + 5000, stats.norm(0, 2))
    assert huge.log_normalising_constant().value == pytest.approx(math.log(constant.value) + 5000)


@pytest.mark.parametrize(
    ("target", "proposal", "quantity", "exact"),
    [
        (stats.poisson(3), stats.poisson(5), None, 3.0),
        (stats.gamma(2), stats.norm(2, 5), None, 2.0),
        ([stats.expon(), NORMAL], [stats.expon(0, 2), WIDE], lambda x: x.sum(axis=1), 1.0),
        (
            stats.multivariate_normal([1, 2]),
            stats.multivariate_t([0, 0], 4),
            lambda x: x[:, 1],
            2.0,
        ),
    ],
)
def test_scipy_distributions_are_targets_and_proposals(target, proposal, quantity, exact):
    estimate = importance_sample(target, proposal).expectation(quantity)
    assert estimate.reliable
    assert abs(estimate.value - exact) < 4 * estimate.standard_error < 0.15


@pytest.mark.parametrize("shape", [-0.3, 0.2, 0.9])
def test_the_tail_shape_is_recovered(shape):
    values = stats.genpareto(shape).rvs(200_000, random_state=0)
    assert tail_shape(values) == pytest.approx(shape, abs=0.12)


def test_what_cannot_be_trusted_says_so():
    narrow = importance_sample(NORMAL, stats.norm(0, 0.4))
    for estimate in (narrow.expectation(np.square), narrow.normalising_constant()):
        assert "NOT RELIABLE: its terms are heavy-tailed" in str(estimate)
    assert not monte_carlo(stats.cauchy()).expectation().reliable
    plain = monte_carlo(NORMAL)
    assert "rests on 0 draws" in plain.tail_probability(6.0).doubt
    assert not plain.tail_probability(3.9).reliable
    assert not plain.value_at_risk(1 - 1e-7).reliable
    assert not plain.conditional_value_at_risk(1 - 1e-7).reliable
    assert plain.tail_probability(3.0).reliable
    assert not cross_entropy(np.tanh, NORMAL, 5000, level=2.0).tail_probability(2.0).reliable


@pytest.mark.parametrize("event", EVENTS)
def test_one_in_a_billion_from_100_000_evaluations(event):
    (loss, inputs, level), calls = EVENTS[event], []
    sample = cross_entropy(lambda x: calls.append(len(x)) or loss(x), inputs, level=level)
    assert sum(calls) == 100_000
    estimate = sample.tail_probability(level)
    assert estimate.value == pytest.approx(PROBABILITY, rel=0.05)
    assert abs(estimate.value - PROBABILITY) < 4 * estimate.standard_error
    assert estimate.reliable


@pytest.mark.parametrize("ways", [12, 20])
def test_too_many_ways_to_fail_are_doubted(ways):
    level = stats.norm.isf(1e-9 / ways)
    sample = cross_entropy(lambda u: u.max(axis=1), ways, level=level)
    assert "NOT RELIABLE" in str(sample.tail_probability(level))
    assert not sample.value_at_risk(1 - 1e-9).reliable


@pytest.mark.parametrize("count", [stats.poisson(3), stats.geom(0.5)])
def test_discrete_inputs_reach_far_tails(count):
    level = count.isf(1e-9)
    estimate = cross_entropy(lambda x: x, count, level=level).tail_probability(level)
    assert estimate.value == pytest.approx(count.sf(level), rel=0.05)


def test_a_confidence_leads_to_its_value_at_risk():
    sample, var = cross_entropy(np.copy, NORMAL, confidence=1 - 1e-8), NORMAL.isf(1e-8)
    assert sample.value_at_risk(1 - 1e-8).value == pytest.approx(var, abs=0.01)
    shortfall = sample.conditional_value_at_risk(1 - 1e-8).value
    assert shortfall == pytest.approx(NORMAL.pdf(var) / 1e-8, abs=0.01)


def test_a_simulator_that_only_says_whether_it_failed():
    estimate = cross_entropy(lambda u: u.sum(axis=1) > 7, 2, level=0.5).tail_probability(0.5)
    assert estimate.value == pytest.approx(NORMAL.sf(7 / 2**0.5), rel=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: importance_sample(lambda x: x * np.nan, NORMAL), "the target returned NaN"),
        (lambda: importance_sample(lambda x: 0.0, NORMAL), "the target returned shape"),
        (lambda: importance_sample(stats.uniform(50), NORMAL), "zero at every draw"),
        (lambda: monte_carlo(NORMAL).expectation(np.mean), "mean returned shape"),
        (lambda: monte_carlo([NORMAL] * 2).expectation(), "several coordinates"),
        (lambda: monte_carlo(NORMAL).value_at_risk(99), "between 0 and 1"),
        (lambda: monte_carlo(NORMAL, 10**12), "draws must be"),
        (lambda: cross_entropy(np.copy, 500, 10**7, level=1), "draws times inputs"),
        (lambda: cross_entropy(np.copy, NORMAL), "either a level or a confidence"),
        (lambda: cross_entropy(np.copy, stats.multivariate_t([0, 0]), level=1), "independent"),
    ],
)
def test_faults_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
