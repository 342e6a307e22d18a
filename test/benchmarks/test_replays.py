import pytest

from benchmarks import replays


def test_a_bag_and_its_messages_score_the_same_and_seeds_differ(data_folder, monkeypatch):
    monkeypatch.setenv("SMC_DATA", str(data_folder))
    first, second = (replays.score("euroc_V2_02", seed) for seed in range(2))
    assert first.online != second.online
    assert max(first.online, first.smoothed) < first.odometry / 2
    both = replays.scores(["euroc_V2_02"], seeds=2)
    assert both[:3] == pytest.approx(
        [(a + b) / 2 for a, b in zip(first[:3], second[:3], strict=True)]
    )


def test_each_error_is_judged_by_its_own_limit():
    result = replays.Score(online=0.25, smoothed=0.16, odometry=2.0, speed=49)
    rows = replays.figures("drive", result, online=0.3, aim=0.2, smoothed=0.15)
    assert [row.cells()[-1] for row in rows] == ["met", "MISSED", "", "MISSED"]
