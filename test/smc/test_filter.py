import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from benchmarks import smc_models as models
from benchmarks.groups.smc_variance import comparisons, variances
from benchmarks.smc_filters import CASES, mirror_scores, track_data, track_scores
from benchmarks.smc_models import GAUSSIAN_MIRROR, MIRROR, TRACK, Linear
from smc_localization.base.errors import InputError
from smc_localization.smc import Model, ModelError, ParticleFilter, Proposal

YS = models.mirror_data(12)


def test_the_kalman_oracle_agrees_with_the_joint_density():
    ys, powers = TRACK.simulate(4), [np.linalg.matrix_power(TRACK.A, k) for k in range(5)]
    by_noise = np.block(
        [[TRACK.H @ powers[abs(t - s)] * (s <= t) for s in range(5)] for t in range(1, 5)]
    )
    noise = np.kron(np.eye(5), TRACK.Q)
    noise[:3, :3] = np.eye(3)
    joint = stats.multivariate_normal(
        cov=by_noise @ noise @ by_noise.T + np.kron(np.eye(4), TRACK.R)
    )
    assert TRACK.kalman(ys)[2] == pytest.approx(joint.logpdf(ys.ravel()))


@pytest.mark.parametrize("case", CASES)
def test_every_filter_agrees_with_the_kalman_filter(case):
    scores = track_scores(case, seeds=40)
    assert max(scores.likelihood, scores.mean) < 4.0
    assert scores.error < 0.25
    assert scores.spread == pytest.approx(1.0, abs=0.08)


@pytest.mark.parametrize("method", [{}, {"auxiliary": True}, {"proposal": "unscented"}])
def test_the_mirror_model_agrees_with_a_grid(method):
    assert max(mirror_scores(method, seeds=25, steps=20)) < 4.0


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (GAUSSIAN_MIRROR, {"proposal": "unscented", "auxiliary": True, "adapt_spread": True}),
        (TRACK.conditionally_linear(), {}),
    ],
)
def test_a_compiled_model_gives_what_its_numpy_twin_does(model, method):
    ys = [*YS[:6], None, *YS[6:]] if model is GAUSSIAN_MIRROR else track_data()
    fast, twin = (ParticleFilter(m, (30, 90), **method) for m in (models.compiled(model), model))
    assert_allclose(fast.step(None).mean, twin.step(None).mean)
    ours, twin = fast.run(ys), twin.run(ys)
    for column, expected in zip(ours, twin, strict=True):
        assert_allclose(column, expected, rtol=1e-7, atol=1e-9)


def test_steps_one_at_a_time_equal_a_run_whatever_is_asked_between():
    ys = [*YS[:5], None, *YS[5:]]
    whole, single = (
        ParticleFilter(MIRROR, 200, seed=3),
        ParticleFilter(MIRROR, 200, seed=3, history=2),
    )
    expected = whole.run(ys)
    for k, y in enumerate(ys):
        assert single.step(y) == tuple(column[k] for column in expected)
        single.forecast(2)
    assert single.log_likelihood == pytest.approx(whole.log_likelihood)
    assert expected.log_likelihood[5] == 0
    assert expected.ess[5] == pytest.approx(expected.ess[4])
    assert ParticleFilter(MIRROR, 200, seed=4).run(ys).mean[-1] != expected.mean[-1]


def test_diagnostics_describe_the_weights():
    each = ParticleFilter(MIRROR, 300, threshold=0)
    steps = each.run(YS)
    assert not steps.resampled.any()
    assert steps.ess[-1] == pytest.approx(1 / np.sum(each.weights**2))
    assert steps.entropy[-1] == pytest.approx(stats.entropy(each.weights))
    assert steps.variance[-1] == pytest.approx(
        np.cov(each.particles, aweights=each.weights, ddof=0)
    )


@pytest.mark.parametrize("model", [TRACK.gaussian(), TRACK.conditionally_linear()])
def test_a_forecast_is_the_kalman_prediction(model):
    ys = TRACK.simulate(6)
    each = ParticleFilter(model, 20_000)
    each.run(ys)
    mean, variance, _ = TRACK.kalman(np.vstack([ys, np.full((3, 2), np.nan)]))
    ahead = each.forecast(3)
    assert_allclose(ahead.mean, mean[6:], atol=0.15)
    assert_allclose(ahead.variance, variance[6:], rtol=0.1)
    assert ahead.particles.shape == (3, 20_000, 3)


def in_place(rng, t, x, theta):
    x[:, 1, 0] = x[:, 0, 0]  # each particle notes where it was
    x[:, 0, 0] += rng.normal(size=len(x))
    return x


@pytest.mark.parametrize(("history", "length"), [(True, 13), (4, 5)])
def test_paths_follow_ancestors_of_any_shape_and_count(history, length):
    model = Model(
        lambda rng, n, theta: rng.normal(size=(n, 2, 1)),
        in_place,
        lambda t, x, y, theta: -((y - x[:, 0, 0]) ** 2),
    )
    each = ParticleFilter(model, (20, 200), history=history)
    steps, paths = each.run(YS), each.paths()
    assert len(set(steps.particles)) > 1
    assert steps.mean.shape == (12, 2, 1)
    assert len(paths) == length
    assert_array_equal(paths[1:, :, 1], paths[:-1, :, 0])


def test_whole_number_states_give_the_forward_algorithm():
    centres, stay = np.array([0.0, 2.0]), 0.9
    model = Model(
        lambda rng, n, theta: rng.integers(2, size=n),
        lambda rng, t, x, theta: np.where(rng.random(len(x)) < stay, x, 1 - x),
        lambda t, x, y, theta: stats.norm.logpdf(y, centres[x]),
    )
    belief = np.full(2, 0.5)
    for y, mean in zip(YS, ParticleFilter(model, 20_000).run(YS).mean, strict=True):
        belief = (stay * belief + (1 - stay) * belief[::-1]) * stats.norm.pdf(y, centres)
        assert mean == pytest.approx(belief[1] / belief.sum(), abs=0.03)


def test_count_threshold_and_spread_follow_the_observations():
    walk = Linear(1.0, 1.0, 1.0, 1.0)
    model = replace(walk.gaussian(), observation_noise=lambda t, theta: 100.0 if t <= 20 else 0.01)
    ys = Linear(1.0, 1.0, 1.0, 0.01).simulate(40)
    counts = ParticleFilter(model, (100, 10_000)).run(ys).particles
    assert counts[19] < 400
    assert counts[30:].min() > 1000
    resampled = ParticleFilter(model, 500, threshold="adaptive").run(ys).resampled
    assert resampled[:20].sum() <= 1
    assert resampled[22:].all()
    vague = replace(
        walk.gaussian(), log_likelihood=lambda t, x, y, theta: -0.05 * (y - x)[:, 0] ** 2
    )
    vague = replace(vague, observation_noise=0.05)  # so the proposal is far too narrow
    fixed, adapted = (
        ParticleFilter(vague, 500, proposal="optimal", adapt_spread=on).run(ys)
        for on in (False, True)
    )
    assert adapted.spread[-10:].mean() > 3
    assert adapted.kl.mean() < 0.7 * fixed.kl.mean()


def nan_at_3(t, x):
    return x * (math.nan if t == 3 else 1.0)


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        (MIRROR, {"initial": lambda rng, n, theta: np.zeros(3)}, r"initial .* \(3,\) at step 0"),
        (MIRROR, {"initial": lambda rng, n, theta: 0.0}, r"initial returned shape \(\) at step 0"),
        (MIRROR, {"transition": lambda r, t, x, th: nan_at_3(t, x)}, "transition .*NaN.* step 3"),
        (MIRROR, {"transition": lambda r, t, x, th: x[:, None]}, r"\(50, 1\) at step 1, .*\(50,\)"),
        (
            MIRROR,
            {"log_likelihood": lambda t, x, y, th: nan_at_3(t, x)},
            "log_likelihood .* step 3",
        ),
        (MIRROR, {"log_likelihood": lambda t, x, y, th: 0.0}, "log_likelihood returned shape"),
        (MIRROR, {"look_ahead": lambda t, x, y, th: x[1:]}, "look_ahead returned shape"),
        (GAUSSIAN_MIRROR, {"drift": lambda t, x, th: nan_at_3(t, x)}, "drift .* step 3"),
        (GAUSSIAN_MIRROR, {"observe": lambda t, x, th: x[:1]}, "observe returned shape"),
        (GAUSSIAN_MIRROR, {"process_noise": np.eye(2)}, r"process_noise returned shape \(2, 2\)"),
        (GAUSSIAN_MIRROR, {"process_noise": -1.0}, "process_noise .* not positive"),
        (GAUSSIAN_MIRROR, {"observation_noise": 0.0}, "observation_noise .* not positive"),
        (TRACK.conditionally_linear(), {}, r"linear_observation returned shape \(2, 2\)"),
    ],
)
def test_a_faulty_function_is_named_with_its_step(model, changes, message):
    with pytest.raises(ModelError, match=message):
        ParticleFilter(replace(model, **changes), 50, auxiliary=True).run(YS)


def test_a_compiled_model_that_lacks_its_theta_is_stopped():
    with pytest.raises(ModelError, match="returned NaN"):
        ParticleFilter(models.compiled(models.AUTOREGRESSION), 10).run([0.0, 1.0])


def test_a_compiled_function_is_named_too():
    def log_likelihood(t, x, y, theta):
        return x[1:] if y > 0 else x * (math.nan if t == 3 else 0.0)

    model = models.compiled(replace(MIRROR, log_likelihood=log_likelihood))
    with pytest.raises(ModelError, match=r"log_likelihood returned NaN.* at step 3"):
        ParticleFilter(model, 50).run(np.zeros(5))
    with pytest.raises(ModelError, match=r"log_likelihood returned shape \(49,\) at step 2"):
        ParticleFilter(model, 50).run([0.0, 1.0])


@pytest.mark.parametrize(
    ("options", "ys", "message"),
    [
        ({"particles": 0}, YS, "particles must be a whole number"),
        ({"particles": 10**12}, YS, "particles must be a whole number"),
        ({"particles": (50, 10)}, YS, "the most particles"),
        ({"proposal": "unscented"}, YS, "a Model's proposal is transition or a Proposal"),
        ({"proposal": Proposal(print, print)}, YS, "needs the model's log_transition"),
        ({"threshold": 50}, YS, "threshold is from 0 to 1"),
        ({"resampling": "best"}, YS, "resampling is one of"),
        ({"adapt_spread": True}, YS, "adapt_spread needs"),
        ({}, [1.0, [1.0, 2.0]], "observations must be"),
        ({}, [1.0, math.inf], "observation 2 is infinite"),
    ],
)
def test_bad_arguments_are_refused(options, ys, message):
    with pytest.raises(InputError, match=message):
        ParticleFilter(MIRROR, **options).run(ys)


def test_an_impossible_observation_is_reported_and_survived():
    near = replace(MIRROR, log_likelihood=lambda t, x, y, th: np.where(abs(x - y) < 3, 0, -np.inf))
    each = ParticleFilter(near, 100)
    with pytest.warns(UserWarning, match="no particle explains step 2"):
        steps = each.run([0.0, 1e6, 0.0])
    assert list(np.isfinite(steps.log_likelihood)) == [True, False, True]
    assert np.isfinite(steps.mean).all()


@pytest.mark.parametrize("name", ["optimal", "unscented", "moving", "auxiliary,", "Rao"])
def test_a_filter_that_suits_its_model_has_less_variance(name):
    _, model, ys, method = next(each for each in comparisons() if each[0].startswith(name))
    ours, blind = (variances(model, ys, m, 20)[0] for m in (method, {"proposal": "transition"}))
    assert ours < 0.7 * blind
