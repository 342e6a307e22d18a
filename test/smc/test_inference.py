import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from benchmarks import smc_models as models
from benchmarks.smc_models import AUTOREGRESSION, PRIOR
from smc_localization.base.errors import InputError
from smc_localization.smc import SMC2, Chains, ModelError, metropolis, pmmh

YS = models.autoregression_data(30)
YS[4] = np.nan
MEAN, SPREAD, EVIDENCE = models.autoregression_posterior(YS)
COMPILED = models.compiled(AUTOREGRESSION)


def test_pmmh_finds_the_exact_posterior():
    chains = pmmh(COMPILED, PRIOR, YS, 100, 3000)
    assert chains.reliable
    assert np.all(abs(chains.mean - MEAN) < 4 * SPREAD / np.sqrt(chains.ess))
    assert_allclose(chains.pooled.std(axis=0), SPREAD, rtol=0.12)
    assert str(chains).startswith("rho: 0.")


def test_smc2_finds_the_exact_posterior_and_evidence():
    sampler = SMC2(COMPILED, PRIOR, 50, 2000)
    steps = sampler.run(YS)
    assert np.all(abs(steps.mean[-1] - MEAN) < 0.15 * SPREAD)
    assert_allclose(np.sqrt(steps.variance[-1]), SPREAD, rtol=0.1)
    assert sampler.log_evidence == pytest.approx(EVIDENCE, abs=0.2)
    early, spread, _ = models.autoregression_posterior(YS[:10])
    assert np.all(abs(steps.mean[9] - early) < 0.15 * spread)
    assert np.corrcoef(steps.state[5:], YS[5:])[0, 1] > 0.9


def test_smc2_doubles_its_particles_when_moves_fail():
    steps = SMC2(COMPILED, PRIOR, (2, 64), 2000).run(YS)
    assert steps.particles[0] == 2 < steps.particles[-1]
    assert np.all(abs(steps.mean[-1] - MEAN) < 0.5 * SPREAD)


def test_an_executor_and_compiling_change_nothing():
    with ThreadPoolExecutor(3) as pool:
        there = pmmh(COMPILED, PRIOR, YS, 20, 30, executor=pool).samples
        online = SMC2(COMPILED, PRIOR, 20, 150, executor=pool).run(YS[:20])
    assert_array_equal(there, pmmh(AUTOREGRESSION, PRIOR, YS, 20, 30).samples)
    assert not np.isnan(online.acceptance).all()
    assert_allclose(online.mean, SMC2(AUTOREGRESSION, PRIOR, 20, 150).run(YS[:20]).mean)


def test_a_narrow_correlated_posterior_is_found_from_a_wide_prior():
    exact = stats.multivariate_normal([3.0, -200.0], [[1e-4, 9e-3], [9e-3, 1.0]])
    prior = {"a": stats.norm(0, 5), "b": stats.uniform(-1000, 2000)}
    chains = metropolis(lambda rng, theta: exact.logpdf(theta), prior, 2400, chains=2)
    assert chains.reliable
    assert_allclose(np.cov(chains.pooled.T), exact.cov, rtol=0.3)


def test_r_hat_and_ess_of_known_chains():
    noise = np.random.default_rng(0).normal(size=(4, 5000, 1))
    slow = Chains(("x",), signal.lfilter([1.0], [1.0, -0.8], noise, axis=1), None, None)
    assert slow.ess == pytest.approx(20_000 * 0.2 / 1.8, rel=0.15)
    assert slow.r_hat < 1.01
    odd = np.arange(4).reshape(4, 1, 1) == 0
    for faulty in (noise + odd, noise * (1 + 4 * odd), noise * 0, noise * 0 + odd):
        assert "NOT RELIABLE" in str(Chains(("x",), faulty, None, None))


def test_faults_are_named():
    never = replace(AUTOREGRESSION, log_likelihood=lambda t, x, y, theta: x - np.inf)
    with pytest.raises(InputError, match="likelihood is zero"):
        pmmh(never, PRIOR, YS[:2], 5)
    with pytest.raises(InputError, match="explains step 1"):
        SMC2(never, PRIOR, 5, 10).run(YS)
    with pytest.raises(ModelError, match="log_likelihood returned nan for theta"):
        metropolis(lambda rng, theta: math.nan, PRIOR)
    for prior in ({}, {"k": stats.poisson(3)}, {"k": 1.0}):
        with pytest.raises(InputError, match=r"prior|scipy"):
            pmmh(AUTOREGRESSION, prior, YS)


def test_a_poor_guess_and_a_noisy_likelihood_still_give_the_posterior():
    def noisy(rng, theta):
        return 2.0 * math.log(theta[0]) - theta[0] + rng.normal(-0.125, 0.5)

    guess = np.array([1.5]), np.array([[0.8]])
    chains = metropolis(noisy, {"a": stats.uniform(0, 50)}, 2000, guess=guess)
    assert chains.reliable
    assert_allclose(chains.interval(0.8)[0], stats.gamma(3).ppf([0.1, 0.9]), rtol=0.08)
