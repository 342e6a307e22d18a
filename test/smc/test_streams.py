import numpy as np
import pytest
from scipy import stats

from smc_localization.smc.streams import normal, stream, uniform

COUNT = 20_000
WAYS = {
    "counters": lambda k: uniform(7, k),
    "seeds": lambda k: uniform(k, 0),
    "sub-streams": lambda k: uniform(stream(stream(0, k // 100), k % 100), 0),
}


def test_keys_are_the_reference_outputs_of_splitmix64():
    outputs = [stream(1234567, k) % 2**64 for k in range(3)]
    assert outputs == [6457827717110365317, 3203168211198807973, 9817491932198370423]


@pytest.mark.parametrize("way", WAYS)
def test_draws_are_uniform_and_independent(way):
    draws = np.array([WAYS[way](k) for k in range(COUNT)])
    assert 0 < draws.min() < draws.max() < 1
    assert len(set(draws)) == COUNT
    assert stats.kstest(draws, "uniform").pvalue > 0.001
    pairs = np.histogram2d(draws[::2], draws[1::2], 10, [(0, 1), (0, 1)])[0]
    assert stats.chisquare(pairs.ravel()).pvalue > 0.001


def test_a_normal_draw_is_the_quantile_of_the_uniform_one():
    expected = stats.norm.ppf([uniform(-3, k) for k in range(COUNT)])
    assert expected.min() < -3.5
    assert expected.max() > 3.5
    np.testing.assert_allclose([normal(-3, k) for k in range(COUNT)], expected, rtol=2e-9)
