"""The verdict and the page, on made-up journals: no filter runs."""

import numpy as np
import pytest

from smc_localization.cli.summary import summarise
from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.offline.journal import Journal
from smc_localization.offline.overlay import Overlay
from smc_localization.offline.report import report_page
from smc_localization.offline.results import ODOMETRY, ONLINE, Results
from smc_localization.offline.timeline_plot import timeline_figure
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.verdict import MOST_LISTED, judge
from smc_localization.pipeline.trail import Output

RATE = 20
LOST = {"status": Status.LOST, "reason": "<b>walls</b>"}
SEARCHING = {"status": Status.SEARCHING, "reason": "looking"}


def place(second):
    """On a circle of 10 m, at 1 m/s."""
    return Transform(10 * np.cos(second / 10), 10 * np.sin(second / 10))


def run(changes, seconds=100, lag=0, clock=lambda _: 0):
    """A run that is faultless but for `changes(second)`: fields of the estimate, or others."""
    journal, narrow = Journal(), 1e-4 * np.eye(3)
    for row in range(seconds * RATE + 1):
        stamp, pose = row * SECOND // RATE + clock(row / RATE) * SECOND, place(row / RATE)
        fields = dict(changes(row / RATE) or {})
        faults, is_update = fields.pop("faults", []), fields.pop("is_update", True)
        plain = Estimate(stamp, pose, narrow, Status.TRACKING, "", 99, 50, 1, 1, False, 9, 0, 1.0)
        estimate = plain._replace(**fields)
        journal.extend([Output(stamp, estimate.pose, pose, estimate if is_update else None)])
        journal.note_faults(stamp + lag * SECOND, [] if row % RATE else faults)
    paths = {ONLINE: journal.trajectory(), ODOMETRY: journal.odometry()}
    return Results("A run", {}, journal, paths, False, [], {}, {}, 1.0, overlay=overlay(1.0))


def overlay(share, cells=10, points=100):
    random = np.random.default_rng(0)
    grid = random.choice(np.int8([-1, 0, 100]), (cells, cells))
    places, on_walls = random.uniform(-15, 15, (points, 2)), random.random(points) < share
    return Overlay(OccupancyGrid(grid, 30 / cells, (-15, -15, 0)), places, on_walls)


def truth(seconds):
    return Trajectory.of([second * SECOND for second in seconds], list(map(place, seconds)))


def spells(results):
    return [(s.first / RATE, s.last / RATE, s.what) for s in judge(results).spells]


def test_the_first_search_is_no_trouble_unless_it_takes_most_of_the_way():
    verdict = judge(run(lambda t: t < 30 and SEARCHING))
    assert (verdict.grade, verdict.spells) == ("good", [])
    assert "found its pose after 30.0 s" in verdict.summary
    verdict = judge(run(lambda t: t < 60.5 and SEARCHING, seconds=61))
    assert (verdict.grade, verdict.spells[0].what) == ("bad", "searching: looking")
    assert "Trouble took 60.5 s of 61.0 s" in verdict.summary


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (lambda t: 5 <= t < 15 and SEARCHING, (5, 15, "searching: looking")),
        (
            lambda t: (40 <= t < 42 and LOST) or (43 <= t < 45 and SEARCHING),
            (40, 45, "lost: <b>walls</b>"),
        ),
        (
            lambda t: 20 < t < 32 and {"observations": 0},
            (20, 32, "nothing was observed: 12 m on odometry alone"),
        ),
        (
            lambda t: 60 <= t <= 70 and {"faults": [f"no radar for {t - 59:.2f} s"]},
            (59, 70.05, "no radar for 11.00 s"),
        ),
        (
            lambda t: 10 <= t < 20 and {"covariance": 2 * np.eye(3)},
            (10, 20, "tracking, but up to 2.0 m uncertain (1 σ)"),
        ),
    ],
)
def test_each_kind_of_trouble_is_placed_in_time(changes, expected):
    results = run(changes)
    assert (judge(results).grade, spells(results)) == ("mixed", [expected])


def test_long_ways_on_odometry_spoil_a_run_only_if_they_leave_the_pose_uncertain():
    blind = {"observations": 0}
    assert judge(run(lambda t: t % 10 > 2 and blind)).grade == "mixed"
    assert judge(run(lambda t: t % 10 > 2 and blind | {"covariance": np.eye(3)})).grade == "bad"


def test_a_fault_is_placed_at_its_moment_although_the_rows_lag():
    results = run(lambda t: 60 <= t <= 70 and {"faults": ["no scan"]}, lag=5)
    assert spells(results) == [(65, 75.05, "no scan")]


def test_truth_shows_a_wrong_pose_that_the_status_hides_but_only_where_there_is_truth():
    results = run(lambda t: 50 <= t < 55 and {"pose": Transform(3.0) @ place(t)})
    results.placed = True
    assert judge(results).grade == "good"
    results.compare_with(truth(range(101)))
    ((start, end, what),) = spells(results)
    assert (start, end) == pytest.approx((50, 55), abs=1)
    assert what == "tracking, but up to 3.0 m from the truth"
    results.compare_with(truth([*range(30), *range(54, 101)]))
    assert spells(results)[0][0] >= 53


@pytest.mark.parametrize(
    "changes", [lambda t: t > 99 and LOST, lambda t: 10 < t < 40 and LOST, lambda _: SEARCHING]
)
def test_ending_lost_or_long_trouble_is_bad(changes):
    assert judge(run(changes)).grade == "bad"


def test_the_status_alone_does_not_make_a_run_good():
    results = run(lambda _: None)
    results.counters = {"late_scans": 500}
    assert judge(results).grade == "mixed"
    assert "500 of 2,501 readings were dropped" in judge(results).remarks[0]
    results.overlay = overlay(0.2)
    assert judge(results).grade == "bad"


def test_the_page_of_a_noisy_hour_leads_with_the_verdict_and_stays_under_5_mb():
    random = np.random.default_rng(0)

    def noisy(second):
        ess, observations, spread, milliseconds, x, y = random.random(6)
        return {
            "pose": Transform(x / 5, y / 5) @ place(second),
            "covariance": 10 ** (-2 - 4 * spread) * np.eye(3),
            "ess": 99 * ess,
            "observations": int(99 * observations),
            "update_ms": 10 ** (3 * milliseconds),
        } | (LOST if second % 60 > 59 else {})

    results = run(noisy, 3600)
    results.overlay, results.placed = overlay(0.6, cells=2000, points=300 * 360), True
    results.compare_with(truth(range(3600)))
    page = report_page(results)
    assert len(page.encode()) < 5_000_000
    lead = page[: page.index("<dl")]
    assert "The run had some trouble" in lead
    assert lead.count("lost: &lt;b&gt;walls") == MOST_LISTED
    assert "not listed: 50." in lead


def test_the_timeline_shows_no_observations_between_updates_and_the_status_to_the_end():
    results = run(lambda t: (20 < t < 30 or t > 90) and {"is_update": False})
    panels = {axes.get_ylabel(): axes for axes in timeline_figure(results, []).axes}
    time, counts = panels["observations"].lines[0].get_data()
    (gap,) = np.flatnonzero(np.isnan(counts))
    assert (time[gap - 1], time[gap + 1]) == (20, 30)
    assert panels["status"].dataLim.x1 == 100


def test_times_go_on_where_the_clock_steps_back(capsys, tmp_path):
    results = run(lambda t: 60 <= t < 70 and LOST, clock=lambda t: 1000 * (t < 50))
    results.compare_with(results.paths[ONLINE])
    summarise(results, tmp_path, has_report=False)
    assert "60.0 to 70.0 s, lost" in capsys.readouterr().out
    assert "60.0 to 70.0" in report_page(results)
    for axes in timeline_figure(results, judge(results).spells).axes:
        assert axes.get_xlim() == pytest.approx((0, 100), abs=0.1)
        assert all((np.diff(line.get_xdata()) >= 0).all() for line in axes.lines)


@pytest.mark.parametrize("stamps", [range(50), np.arange(-1, 51, 0.013)])
def test_each_pass_of_a_recording_that_loops_is_compared_with_the_truth(stamps):
    def looping(t):
        return {"pose": Transform(3.0 * (70 <= t < 75)) @ place(t % 50)}

    results = run(looping, seconds=99, clock=lambda t: -50 * (t >= 50))
    results.placed = True
    results.compare_with(truth(stamps))
    ((start, end, what),) = spells(results)
    assert (start, end) == pytest.approx((70, 75), abs=1)
    assert what == "tracking, but up to 3.0 m from the truth"


@pytest.mark.parametrize("changes", [lambda _: None, lambda t: 5 < t < 9 and LOST])
def test_the_summary_also_gives_the_trouble_that_has_no_spell(changes, capsys, tmp_path):
    results = run(changes)
    results.warnings.append("the recording is damaged")
    summarise(results, tmp_path, has_report=False)
    assert "some trouble:\n  the recording is damaged\n" in capsys.readouterr().out


@pytest.mark.parametrize(("start", "noted"), [(20.3, (22, 23, 24, 25, 26)), (49.7, (52,))])
def test_a_silence_is_told_from_the_sensors_last_message(start, noted):
    def changes(second):
        fault = f"no scan has arrived on /scan for {second - start:.2f} s"
        return {"faults": [fault]} if second in noted else None

    results = run(changes)
    (spell,) = judge(results).spells
    assert results.times[[spell.first, spell.last]] == pytest.approx([start, noted[-1]], abs=0.06)
