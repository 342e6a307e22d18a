import re

import numpy as np
import pytest

from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import write_tum


@pytest.fixture(autouse=True)
def files(tmp_path):
    """A straight 10 m, and an estimate of it that lies 3 m aside and is a tenth too long."""
    x = np.arange(11.0)
    for name, path in {"truth": (x, 0 * x), "estimate": (1.1 * x, 0 * x + 3)}.items():
        poses = Trajectory.from_planar(np.arange(11) * 10**9, np.column_stack([*path, 0 * x]))
        write_tum(tmp_path / f"{name}.tum", poses)


def row(outcome, label):
    (line,) = re.findall(rf"^{re.escape(label)}(.*)", outcome.out, re.MULTILINE)
    return pytest.approx(list(map(float, line.split())), abs=1e-6)


def test_errors_of_a_known_case(smc):
    outcome = smc("evaluate", "estimate.tum", "truth.tum")
    assert row(outcome, "absolute, aligned [m]") == [0.1 * 10**0.5, 3 / 11, 0.3, 0.5]
    assert row(outcome, "relative, per 1 m [m]") == [0.1] * 4
    outcome = smc("evaluate", "estimate.tum", "truth.tum", "--no-align", "--delta", 5)
    assert row(outcome, "absolute, not aligned [m]").expected[3] == pytest.approx(10**0.5)
    assert row(outcome, "relative, per 5 m [m]") == [0.5] * 4


def test_a_path_shorter_than_delta_still_has_an_absolute_error(smc):
    outcome = smc("evaluate", "estimate.tum", "truth.tum", "--delta", 50)
    assert outcome.status == 0
    assert "absolute" in outcome.out
    assert "shorter than 50 m" in outcome.out


def test_bad_input(smc):
    assert "gone.tum" in smc("evaluate", "gone.tum", "truth.tum").refusal
    assert "--delta" in smc("evaluate", "estimate.tum", "truth.tum", "--delta", "nan").refusal
