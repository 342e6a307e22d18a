import math
import re

import numpy as np
import pytest

from benchmarks import peer
from benchmarks.__main__ import main
from benchmarks.figure import Cost, Figure, Target, tables
from benchmarks.groups.consistency import position_nees
from benchmarks.groups.throughput import avenue


def test_one_group_is_printed_with_its_targets_and_the_cpu(capfd, monkeypatch):
    monkeypatch.delenv(peer.VARIABLE, raising=False)
    assert main(["throughput", "--markdown"]) == 0
    out, err = capfd.readouterr()
    assert out.startswith("CPU: ")
    assert re.search(r"\| 100 particles, time per particle and observation \| [\d,.]+ ns \|", out)
    assert "| 1,000 particles, faster than the peer | not run | ≥ 10 × | ≥ 30 × |  |" in out
    assert "peer is not run" in err
    assert "Victoria" not in out


def test_missing_inputs_are_named_and_do_not_stop_other_groups(capfd, monkeypatch, tmp_path):
    monkeypatch.setenv("SMC_DATA", str(tmp_path))
    monkeypatch.setenv(peer.VARIABLE, str(tmp_path / "absent"))
    assert main(["victoria_park", "throughput"]) == 2
    err = capfd.readouterr().err
    assert "set SMC_DATA" in err
    assert f"{peer.VARIABLE} does not name a working driver" in err


def test_an_unknown_group_is_refused(capfd):
    with pytest.raises(SystemExit, match="2"):
        main(["speed"])
    assert "no group speed; choose from victoria_park" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("value", "verdict"),
    [(79.9, "MISSED"), (math.nan, "MISSED"), (80, "met"), (95, "aim met"), (99.5, "met")],
)
def test_a_figure_is_judged_by_both_targets(value, verdict):
    figure = Figure("coverage", value, "%", Target(80), Target(90, 99))
    assert figure.cells()[2:] == ["≥ 80 %", "90 to 99 %", verdict]
    assert figure.missed == (verdict == "MISSED")


def test_a_cost_is_judged_at_its_worse_size():
    cost = Cost("reading", (0.002, 0.03), "a copy", (0.002, 0.015), Target(most=1.5))
    assert cost.cells()[1:6] == ["2.00 ms", "30.0 ms", "15.0 ×", "a copy", "1.00 ×, 2.00 ×"]
    assert cost.missed
    alone = cost._replace(seconds=[0.2], theirs=())
    assert alone.cells()[1:6] == ["200 ms", "", "", "a copy", "not run"]
    assert not alone.missed
    costs, figures = tables([cost, Figure("memory", 3, "MB"), alone])
    assert [len(row) for row in costs + figures] == [9, 9, 9, 5, 5]


def test_nees_takes_the_correlation_into_account():
    updates = np.rec.fromrecords([(2.0, 1.0, 2.0)] * 2, names="var_x,cov_xy,var_y")
    errors = np.array([(1.0, 1.0), (1.0, -1.0)])
    assert position_nees(errors, updates) == pytest.approx([2 / 3, 2])


def test_the_peer_is_told_the_true_ids():
    rows = np.loadtxt(peer.frames_text(*avenue(), period=0.2).splitlines())
    assert np.all(rows[:, 3] == 8)
    assert (rows[:, 0] * rows[:, 1]).sum() == pytest.approx(len(rows), rel=0.05)
    ids, ranges, bearings = rows[:, 4:].reshape(-1, 3).T
    places = np.arange(len(rows)).repeat(8) + ranges * np.exp(1j * bearings)  # a metre a frame
    assert max(places[ids == each].std() for each in np.unique(ids)) < 0.6
