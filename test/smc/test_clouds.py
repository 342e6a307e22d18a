"""A large filter in blocks, against the Kalman filter and against plain sums over its weights."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from benchmarks.smc_filters import track_data
from benchmarks.smc_models import MIRROR, TRACK, mirror_data
from smc_localization.base.errors import InputError
from smc_localization.smc import Model, ModelError, ParticleFilter
from smc_localization.smc.resampling import SCHEMES

COUNT = 70_001  # four uneven blocks
YS = mirror_data(6)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_blocks_agree_with_the_kalman_filter_on_any_number_of_threads(scheme):
    ys = track_data()[:10]
    one, two = (
        ParticleFilter(TRACK.gaussian(), COUNT, threads=n, resampling=scheme).run(ys)
        for n in (1, 2)
    )
    for ours, same in zip(one, two, strict=True):
        assert_array_equal(ours, same)
    means, variances, log_likelihood = TRACK.kalman(ys)
    assert one.resampled.any()
    assert_allclose(one.mean, means, atol=0.05)
    assert_allclose(one.variance, variances, rtol=0.08)
    assert one.log_likelihood.sum() == pytest.approx(log_likelihood, abs=0.08)


def uneven(log_likelihood):
    """Particles that stand in a row, so that the blocks' weights differ widely."""
    return Model(lambda rng, n, theta: np.linspace(0, 4, n), lambda rng, t, x, _: x, log_likelihood)


def test_the_diagnostics_are_those_of_all_weights_together():
    tracker = ParticleFilter(uneven(lambda t, x, y, theta: y * x), COUNT, threads=2, threshold=0)
    tracker.step(0.5)
    before, step = tracker.weights, tracker.step(-2.0)
    x, weights = tracker.particles, tracker.weights
    assert_allclose(weights, np.exp(-1.5 * x) / np.exp(-1.5 * x).sum())
    assert step.log_likelihood == pytest.approx(np.log(before @ np.exp(-2.0 * x)))
    assert step.ess == pytest.approx(1 / (weights @ weights))
    assert (step.entropy, step.kl) == pytest.approx(
        (stats.entropy(weights), stats.entropy(weights, before))
    )
    assert (step.mean, step.variance) == pytest.approx(
        (weights @ x, float(np.cov(x, aweights=weights, bias=True)))
    )
    gap = tracker.step(None)
    assert (gap.log_likelihood, gap.kl, gap.ess) == (0, 0, pytest.approx(step.ess))


def test_blocks_that_explain_nothing_have_no_offspring():
    model = uneven(lambda t, x, y, theta: np.where(x > y, 0.0, -np.inf))
    tracker = ParticleFilter(model, COUNT, threads=2, history=True)
    steps = tracker.run([2.5, 0.0])
    assert steps.resampled.tolist() == [False, True]
    assert steps.log_likelihood == pytest.approx([np.log(1.5 / 4), 0.0], abs=1e-4)
    assert np.quantile(tracker.particles, (0, 0.5, 1)) == pytest.approx((2.5, 3.25, 4), abs=1e-3)
    assert (tracker.paths() == tracker.particles).all()
    with pytest.warns(UserWarning, match="no particle explains step 3"):
        assert tracker.step(9.0).ess == pytest.approx(COUNT)


def test_steps_one_by_one_give_what_a_run_does():
    whole, single = (ParticleFilter(MIRROR, COUNT, threads=0) for _ in range(2))
    assert_array_equal(whole.run(YS).mean, [single.step(y).mean for y in YS])


def test_a_fault_in_a_block_and_what_blocks_cannot_do_are_named():
    broken = replace(MIRROR, log_likelihood=lambda t, x, y, theta: x * np.nan)
    with pytest.raises(ModelError, match="log_likelihood returned NaN"):
        ParticleFilter(broken, COUNT, threads=2).run(YS)
    with pytest.raises(InputError, match="fixed number of particles"):
        ParticleFilter(MIRROR, (10, COUNT), threads=2)
