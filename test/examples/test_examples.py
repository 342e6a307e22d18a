import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import integrate, stats

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")

    def example(name):
        names = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
        assert plt.imread(f"{name}.png").std() > 0.05
        return names

    yield example
    plt.close("all")


def test_the_tail_probability_is_within_its_error(run):
    names = run("tail_probability")
    fixed, adapted = (names[name].tail_probability(7) for name in ("fixed", "adapted"))
    for estimate in fixed, adapted:
        assert estimate.reliable
        assert abs(estimate.value - 0.02275) < 2 * estimate.standard_error
    assert adapted.standard_error < 0.4 * fixed.standard_error


def test_both_modes_are_kept_and_the_mean_is_in_neither(run):
    names = run("two_modes")
    x, weights = names["x"], names["weights"]
    assert 0.3 < weights[x > 0].sum() < 0.7
    assert weights @ abs(x) == pytest.approx(abs(names["truth"][-1]), abs=2)
    assert weights[abs(x - weights @ x) < 2].sum() < 0.02


def test_the_particle_filter_beats_the_kalman_filter_among_outliers(run):
    names = run("radar_and_camera")
    ours, kalman = (
        abs(track - names["truth"])[5:, :2].mean() for track in names["tracks"].values()
    )
    assert ours < min(1.0, kalman / 3)


def test_the_portfolio_agrees_with_its_linear_limit(run):
    names = run("portfolio")
    exposure = (names["HOLDINGS"] * names["VOLATILITY"]) @ names["CORRELATION_ROOT"]
    returns = stats.t(5, scale=np.linalg.norm(exposure) / 1000)
    shortfall = integrate.quad(lambda p: -1000 * np.expm1(returns.ppf(p)), 0, 1e-4)[0] / 1e-4
    estimate = names["adapted"].conditional_value_at_risk(0.9999)
    assert estimate.reliable
    assert estimate.value == pytest.approx(shortfall, rel=0.04)


def test_the_manuals_code_runs(capsys):
    text = (ROOT / "docs" / "library.md").read_text()
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    out = capsys.readouterr().out
    assert "R-hat" in out
    assert "NOT RELIABLE" not in out
