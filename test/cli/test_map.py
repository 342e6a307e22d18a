import signal

import numpy as np
import pytest
from drives import bag_of, drive

from benchmarks.mapping import relation_error, smoothed, statuses
from smc_localization.maps.grid import FREE, OCCUPIED, UNKNOWN
from smc_localization.maps.grid_file import read_grid
from smc_localization.offline.journal import Journal
from smc_localization.offline.tum import read_tum


@pytest.fixture
def bag(tmp_path):
    return bag_of(tmp_path, drive(8.0, "offices"))


def test_a_drive_is_mapped_and_then_localized_in_its_map(smc, bag, tmp_path):
    outcome = smc("map", bag, "--params", "car", "-p", "resolution:=0.04", "--out", "mapped")
    assert outcome.status == 0, outcome.err
    assert "warning" not in outcome.err
    out = tmp_path / "mapped"
    grid, path = read_grid(out / "map.yaml"), smoothed(out)
    assert grid.resolution == 0.04
    assert set(np.unique(grid.cells)) == {UNKNOWN, FREE, OCCUPIED}
    assert np.array_equal(path.stamps, read_tum(out / "trajectory.tum").stamps)
    assert "Scans on walls" in (out / "report.html").read_text()
    assert smc("localize", bag, "--map", out / "map.yaml", "--no-report").status == 0
    assert statuses(tmp_path / "smc_out")[-1] == "tracking"
    found = read_tum(tmp_path / "smc_out" / "trajectory.tum").positions[-1]
    assert np.linalg.norm(found - path.positions[-1]) < 0.06


def test_its_own_parameters_give_the_same_bytes_again(smc, bag, tmp_path):
    smc("map", bag, "--seed", 4, "--initial-pose", 3, 2, 1, "--out", "a", "--no-report")
    smc("map", bag, "--params", "a/params.yaml", "--out", "b", "--no-report")
    for name in "trajectory.tum", "smoothed.tum", "map.png", "map.yaml":
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert smoothed(tmp_path / "a").planar()[0] == pytest.approx((3, 2, 1), abs=0.01)


@pytest.mark.parametrize("name", ["map.yaml", "map.png"])
def test_it_replaces_its_own_map_but_another_only_if_asked(smc, bag, tmp_path, name):
    (tmp_path / name).write_text("precious")
    words = "map", bag, "--out", ".", "--no-report"
    assert f"{name} is another map" in smc(*words).refusal
    assert (tmp_path / name).read_text() == "precious"
    assert smc(*words, "-p", "replace_map:=true").status == smc(*words).status == 0
    assert {file.name for file in tmp_path.glob("map*")} == {"map.yaml", "map.png"}
    (tmp_path / name).write_text("edited")
    assert f"{name} is another map" in smc(*words).refusal


@pytest.mark.parametrize(("verb", "name"), [("map", "map.yaml"), ("fastslam", "landmarks.json")])
def test_leave_to_replace_a_map_is_not_passed_on(smc, bag, tmp_path, verb, name):
    assert smc(verb, bag, "-p", "replace_map:=true", "--out", "a", "--no-report").status == 0
    (tmp_path / name).write_text("precious")
    assert "is another map" in smc(verb, bag, "--params", "a/params.yaml", "--out", ".").refusal


@pytest.mark.parametrize(
    ("verb", "names"), [("map", ["map.yaml", "map.png"]), ("fastslam", ["landmarks.json"])]
)
def test_a_stopped_run_keeps_the_finished_map(smc, bag, tmp_path, monkeypatch, verb, names):
    words = verb, bag, "--out", ".", "--no-report"
    assert smc(*words).status == 0
    finished, extend = [(tmp_path / name).read_bytes() for name in names], Journal.extend

    def extend_and_stop(journal, rows):
        extend(journal, rows)
        if len(journal) > 10:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "extend", extend_and_stop)
        stopped = smc(*words)
    assert stopped.status == 130
    assert "the earlier map is kept" in stopped.err
    assert [(tmp_path / name).read_bytes() for name in names] == finished
    assert all((tmp_path / name.replace(".", "-partial-1.")).exists() for name in names)
    assert smc(*words).status == 0  # it is still a run's own


def test_parameters_that_no_replay_wrote_are_kept(smc, bag, tmp_path):
    words, file = ("map", bag, "--out", ".", "--no-report"), tmp_path / "params.yaml"
    for number, text in enumerate(("distance_scale: 1.03", "distance_scale: 1.04"), 1):
        file.write_text(text)
        assert f"now in params-{number}.yaml" in smc(*words).err
        assert (tmp_path / f"params-{number}.yaml").read_text() == text
    assert "now in" not in smc(*words, "--seed", "1").err
    assert len(list(tmp_path.glob("params*"))) == 3


def test_no_file_that_a_user_put_there_or_edited_is_lost(smc, bag, tmp_path):
    names, words = ("trajectory.tum", "smoothed.tum", "diagnostics.csv"), ("map", bag, "--out", ".")
    for name in *names, "report.html":
        (tmp_path / name).write_text(f"my {name}")
    told = smc(*words, "--no-report").err
    assert told.endswith("not from this run: report.html\n")
    assert (tmp_path / "report.html").read_text() == "my report.html"
    told += smc(*words).err
    for name in *names, "report.html":
        kept = name.replace(".", "-1.")
        assert f"now in {kept}" in told
        assert (tmp_path / kept).read_text() == f"my {name}"
    assert not smc(*words, "--no-report", "--seed", 1).err
    assert not [*tmp_path.glob("*-2.*"), *tmp_path.glob("report.html")]


def test_what_another_job_has_left_stays_and_is_named_unless_it_is_read(smc, bag, tmp_path):
    out, localize = tmp_path / "smc_out", ("localize", bag, "--map", "smc_out/map.yaml")
    assert "this run" not in smc("map", bag, "--no-report").err
    mapped = (out / "smoothed.tum").read_bytes()
    assert "this run" not in smc(*localize, "--truth", out / "smoothed.tum", "--no-report").err
    assert smc(*localize, "--no-report").err.endswith("not from this run: smoothed.tum\n")
    assert (out / "smoothed.tum").read_bytes() == mapped
    assert "not from this run: map.yaml, map.png\n" in smc("fastslam", bag, "--no-report").err


def test_a_run_that_fails_half_way_does_not_pass_the_last_map_for_its_own(smc, bag, tmp_path):
    smc("map", bag, "--no-report")
    (tmp_path / "smc_out" / "params.yaml").write_text("seed: 1")
    failed = smc("map", bag, "-p", "laser_max_range:=0.2")
    assert failed.status == 2
    assert "not from this run: smoothed.tum, map.yaml, map.png\n" in failed.err
    assert "now in smc_out/params-1.yaml" in failed.err
    assert not smc("map", bag, "--no-report").err


def test_scans_without_returns_make_no_map(smc, bag, tmp_path):
    assert "no scan had enough returns" in smc("map", bag, "-p", "laser_max_range:=0.2").refusal
    assert not (tmp_path / "smc_out" / "map.yaml").exists()


def test_a_slice_of_a_cloud_is_mapped(smc, tmp_path):
    bag = bag_of(tmp_path, drive(3.0, "trail"))
    outcome = smc("map", bag, "--params", "car", "--no-report")
    assert outcome.status == 0, outcome.err
    assert (read_grid(tmp_path / "smc_out" / "map.yaml").cells == OCCUPIED).sum() > 50


def test_freiburg_079_with_its_odometry_that_never_reverses(smc, data_folder, tmp_path):
    assert smc("map", data_folder / "fr079" / "fr079.clf.bz2", "--no-report").status == 0
    assert relation_error("fr079", smoothed(tmp_path / "smc_out")) <= 0.048


def test_a_turtlebots_reversed_beam_order_is_found(smc, data_folder):
    outcome = smc("map", data_folder / "turtlebot4" / "bag", "--no-report")
    assert "last to first" in outcome.out
    assert "warning" not in outcome.err
