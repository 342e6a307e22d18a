import copy
import csv
import json
import re
import shutil
from functools import partial
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest
from drives import bag_of, damage, drive, on_topics, ros1_copy, smc_process, without
from rosbags.rosbag2 import StoragePlugin

from smc_localization.base.parameter_files import read_parameters
from smc_localization.cli.main import main
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import read_tum, write_tum
from smc_localization.pipeline.fastslam import FastSlamSettings
from smc_localization.sim.messages import Message

SECONDS = 30


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return bag_of(tmp_path_factory.mktemp("drive"), drive(SECONDS))


@pytest.fixture(scope="module")
def mapped(bag):
    """The output folder of a plain run."""
    assert main(["fastslam", str(bag), "--out", str(bag.with_name("mapped")), "--no-report"]) == 0
    return bag.with_name("mapped")


def true_positions(stamps):
    poses = {m.stamp: m.body.pose.position for m in drive(SECONDS) if m.topic == "ground_truth"}
    return np.array([(poses[stamp].x, poses[stamp].y, 0) for stamp in stamps])


def distances_from_truth(path):
    trajectory = read_tum(path)
    return np.linalg.norm(trajectory.positions - true_positions(trajectory.stamps), axis=1)


def test_the_files_are_those_of_the_manual(mapped):
    names = ["diagnostics.csv", "landmarks.json", "params.yaml", "smoothed.tum", "trajectory.tum"]
    assert sorted(path.name for path in mapped.iterdir()) == [".maps.sha256", *names]
    scans = [message.stamp for message in drive(SECONDS) if message.topic == "scan"]
    for name in ("trajectory.tum", "smoothed.tum"):
        assert read_tum(mapped / name).stamps.tolist() == scans
        assert distances_from_truth(mapped / name).max() < 0.3
    heading, *rows = csv.reader((mapped / "diagnostics.csv").read_text().splitlines())
    assert ", ".join(heading) == (
        "stamp, status, particles, ess, entropy, kl, resampled, observations, update_ms, "
        "var_x, cov_xy, var_y, var_yaw"
    )
    assert [int(row[0].replace(".", "")) for row in rows] == scans
    last = dict(zip(heading, rows[-1], strict=True))
    assert last["status"] == "tracking"
    assert 1 <= float(last["ess"]) <= int(last["particles"])
    assert float(last["cov_xy"]) ** 2 < float(last["var_x"]) * float(last["var_y"])
    used = read_parameters(str(mapped / "params.yaml"), "fastslam")
    assert set(used) == set(FastSlamSettings.declarations())


def test_another_process_repeats_the_run_from_its_parameter_file(bag, mapped, tmp_path):
    options = "--params", mapped / "params.yaml", "-p", "threads:=1", "--no-report"
    assert smc_process("fastslam", bag, "--out", tmp_path, *options).returncode == 0
    for name in ("trajectory.tum", "smoothed.tum", "landmarks.json"):
        assert (tmp_path / name).read_bytes() == (mapped / name).read_bytes()


def test_options_override_files_in_order(smc, bag, mapped, tmp_path):
    (tmp_path / "own.yaml").write_text("particles: 7\nseed: 1\nresampling: residual\n")
    options = "--params car --params own.yaml -p particles:=9 -p seed:=2 --seed 3 --no-report"
    assert smc("fastslam", bag, *options.split()).status == 0
    used = read_parameters("smc_out/params.yaml", "fastslam")
    names = "motion_model", "resampling", "particles", "seed"
    assert [used[name] for name in names] == ["car", "residual", 9, 3]


def late_mount(messages):
    return [*messages[1:], messages[0]._replace(stamp=messages[-1].stamp)]


NAMESPACED = {name: f"/robot/{name}" for name in ("scan", "odom", "tf", "tf_static")}
SAME_DRIVE = {
    "sqlite": lambda folder: bag_of(folder, drive(SECONDS), storage=StoragePlugin.SQLITE3),
    "ros 1": lambda folder: ros1_copy(bag_of(folder, drive(SECONDS))),
    "namespace": lambda folder: bag_of(folder, on_topics(drive(SECONDS), **NAMESPACED)),
    "mount recorded last": lambda folder: bag_of(folder, late_mount(drive(SECONDS))),
    "odometry only in tf": lambda folder: bag_of(folder, without(drive(SECONDS), "odom")),
    "odometry only as a topic": lambda folder: bag_of(folder, without(drive(SECONDS), "/tf")),
    "no ground truth": lambda folder: bag_of(folder, without(drive(SECONDS), "ground_truth")),
}


@pytest.mark.parametrize("form", SAME_DRIVE)
def test_the_same_drive_recorded_otherwise_gives_the_same_bytes(smc, mapped, tmp_path, form):
    assert smc("fastslam", SAME_DRIVE[form](tmp_path), "--no-report").status == 0
    expected = (mapped / "trajectory.tum").read_bytes()
    assert (tmp_path / "smc_out" / "trajectory.tum").read_bytes() == expected


def test_a_saved_map_serves_to_localize_from_a_negative_initial_pose(smc, bag, mapped, tmp_path):
    start = "--initial-pose", "-0.1", "-5e-2", "-.02"
    options = "--landmarks", mapped / "landmarks.json", "-p", "mapping:=false", "--no-report"
    assert smc("fastslam", bag, *start, *options).status == 0
    assert read_parameters("smc_out/params.yaml", "fastslam")["initial_pose"] == "-0.1 -5e-2 -.02"
    assert distances_from_truth(tmp_path / "smc_out" / "trajectory.tum")[20:].max() < 0.3


def test_in_a_given_frame_the_error_is_also_shown_without_alignment(smc, bag, mapped, tmp_path):
    truth = read_tum(mapped / "smoothed.tum")
    truth.positions[:] = true_positions(truth.stamps) + np.array((10, 0, 0))
    write_tum(tmp_path / "truth.tum", truth)
    options = "--landmarks", mapped / "landmarks.json", "--truth", "truth.tum"
    out = smc("fastslam", bag, *options, "-p", "mapping:=false").out
    rms = {name: float(value) for name, value in re.findall(r"online, (.*?ed)\s+([\d.]+)", out)}
    assert rms == pytest.approx({"aligned": 0, "not aligned": 10}, abs=0.2)
    assert re.search(r"position error \[m\], from [\d.]+ s on", out)


def test_a_recorded_initial_pose_is_applied(smc, tmp_path):
    truth = next(message for message in drive(2) if message.topic == "ground_truth").body
    pose = SimpleNamespace(
        **vars(truth.pose) | {"position": SimpleNamespace(x=40.0, y=-8.0, z=0.0)}
    )
    body = SimpleNamespace(
        header=truth.header, pose=SimpleNamespace(pose=pose, covariance=np.zeros(36))
    )
    click = Message(
        "initialpose", "geometry_msgs/msg/PoseWithCovarianceStamped", drive(2)[0].stamp, body
    )
    assert (
        "initial poses applied: 1"
        in smc("fastslam", bag_of(tmp_path, [click, *drive(2)]), "--no-report").out
    )
    first = read_tum(tmp_path / "smc_out" / "trajectory.tum").positions[0]
    np.testing.assert_allclose(first, (40, -8, 0), atol=0.2)


def test_a_lidar_that_dies_is_named_and_odometry_fills_the_rest(smc, tmp_path):
    messages = [*drive(3), *without(drive(8)[len(drive(3)) :], "scan")]
    assert "no scan has arrived on /scan" in smc("fastslam", bag_of(tmp_path, messages)).err
    assert read_tum(tmp_path / "smc_out" / "smoothed.tum").stamps[-1] == messages[-1].stamp


def test_a_lidar_switched_off_just_before_the_recorder_is_no_fault(smc, tmp_path):
    messages = [*drive(98), *without(drive(100)[len(drive(98)) :], "scan")]
    assert "warning" not in smc("fastslam", bag_of(tmp_path, messages), "--no-report").err


def test_a_bag_that_loops_replays_both_laps(smc, tmp_path):
    again = [message._replace(stamp=message.stamp + 9 * 10**9) for message in drive(8)]
    outcome = smc("fastslam", bag_of(tmp_path, [*drive(8), *again]))
    assert outcome.status == 0
    assert "Replayed 16 s" in outcome.out
    assert "jumps back in time: 1" in outcome.out


def test_a_bag_that_breaks_half_way_keeps_its_first_half(smc, bag, mapped, tmp_path):
    shutil.copytree(bag, tmp_path / "bag")
    damage(tmp_path / "bag", 0.7)
    refusal = smc("fastslam", "bag").refusal
    assert "is damaged" in refusal
    assert "hold the first" in refusal
    kept, whole = (
        (folder / "trajectory.tum").read_text().splitlines()
        for folder in (tmp_path / "smc_out", mapped)
    )
    assert 100 < len(kept) < len(whole)
    assert kept[:-2] == whole[: len(kept) - 2]  # the last scans lack the end of their sweep
    assert json.loads((tmp_path / "smc_out" / "landmarks.json").read_text())
    assert "is damaged" in (tmp_path / "smc_out" / "report.html").read_text()


def test_a_bag_cut_by_a_power_loss_replays_and_says_so(smc, bag, mapped, tmp_path):
    data = (bag / "bag.mcap").read_bytes()
    (tmp_path / "cut").mkdir()
    (tmp_path / "cut" / "cut_0.mcap").write_bytes(data[: len(data) // 4])
    outcome = smc("fastslam", "cut")
    assert outcome.status == 0
    for text in outcome.err, (tmp_path / "smc_out" / "report.html").read_text():
        assert "is cut short" in text
        assert "no readable metadata.yaml" in text
    kept, whole = (read_tum(folder / "trajectory.tum") for folder in (tmp_path / "smc_out", mapped))
    assert len(kept.stamps) > 0.22 * len(whole.stamps)
    assert np.array_equal(kept.poses[:-2], whole.poses[: len(kept.poses) - 2])


def test_a_bad_value_in_a_file_is_named_with_its_line_unless_it_is_overruled(smc, bag, tmp_path):
    (tmp_path / "my é.yaml").write_text("# mine\n/**:\n  ros__parameters:\n    seed: 0,5\n")
    run = partial(smc, "fastslam", bag, "--params", "my é.yaml")
    assert "my é.yaml, line 4: parameter seed must be" in run().refusal
    assert "line" not in run("-p", "seed:=-1").refusal


def test_a_map_that_no_run_has_left_is_replaced_only_if_asked(smc, tmp_path):
    (tmp_path / "landmarks.json").write_text("precious")
    run = partial(smc, "fastslam", bag_of(tmp_path, drive(1)), "--out", ".", "--no-report")
    assert "is another map" in run().refusal
    assert (tmp_path / "landmarks.json").read_text() == "precious"
    assert run("-p", "replace_map:=true").status == run().status == 0
    (tmp_path / "landmarks.json").write_text("edited")
    assert "is another map" in run().refusal


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-p partcles:=5", "did you mean particles"),
        ("-p particles:=-5", "particles must be"),
        ("-p particles=5", "NAME:=VALUE"),
        ("--params truck", "neither a file nor a preset"),
        ("--initial-pose 1 2 north", "x y yaw"),
        ("--landmarks gone.json", "gone.json"),
        ("--landmarks broken", "broken"),
        ("--truth broken", "broken"),
        ("-p mapping:=false", "landmarks"),
        ("-p base_frame:=body", "body"),
        ("--out broken/results", "cannot create the folder"),
        ("--out /proc", "cannot write in the folder"),  # which holds for root too
    ],
)
def test_a_bad_option_gets_one_message(smc, bag, tmp_path, options, message):
    (tmp_path / "broken").write_text('{"version": 1, "landmarks": [{"id"')
    assert message in smc("fastslam", bag, *options.split()).refusal
    assert not list(tmp_path.glob("smc_out/*"))


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        (["odom", "/tf"], "no odometry"),
        (["scan"], "no sensor to use"),
        (["/tf_static"], "no transform from base_link to laser"),
    ],
)
def test_an_incomplete_bag_gets_one_message_and_spares_earlier_results(
    smc, mapped, tmp_path, missing, message
):
    shutil.copytree(mapped, tmp_path / "smc_out")
    assert message in smc("fastslam", bag_of(tmp_path, without(drive(8), *missing))).refusal
    for path in mapped.iterdir():
        assert (tmp_path / "smc_out" / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "option",
    [
        "--landmarks link/landmarks.json",
        "-p landmarks:=out/../out/landmarks.json",
        "--truth out/smoothed.tum",
        "--params out/params.yaml",
    ],
)
def test_an_input_is_never_overwritten(smc, bag, mapped, tmp_path, option):
    shutil.copytree(mapped, tmp_path / "out")
    (tmp_path / "link").symlink_to("out")
    assert "would be overwritten" in smc("fastslam", bag, "--out", "out", *option.split()).refusal


def test_truth_on_another_clock_is_named_and_the_results_are_kept(smc, bag, tmp_path):
    write_tum(tmp_path / "truth.tum", Trajectory.from_planar([1, 2, 3], np.zeros((3, 3))))
    assert (
        "0 stamps in common" in smc("fastslam", bag, "--truth", "truth.tum", "--no-report").refusal
    )
    assert (tmp_path / "smc_out" / "smoothed.tum").exists()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_keeps_names_as_text_and_never_goes_stale(smc, tmp_path):
    bag = bag_of(tmp_path / "<script>&é", drive(0))
    outcome = smc("fastslam", bag, "-p", "map_frame:=<iframe>")
    assert "no landmarks were found, and odometry never moved" in outcome.err
    page = Page(tmp_path / "smc_out" / "report.html")
    assert all(text in page.text for text in ("<script>&é", "<iframe>", "no landmarks were found"))
    assert not page.tags & {"script", "iframe", "link"}
    assert [link[:15] for link in page.links] == ["data:image/png;"] * 2
    smc("fastslam", bag, "--no-report")
    assert not (tmp_path / "smc_out" / "report.html").exists()


def test_the_names_of_topics_frames_and_landmarks_stay_text_in_the_report(smc, tmp_path):
    names = "<i>topic", "<u>frame", "<s>$^$"  # the last is drawn, and is no valid formula
    messages = on_topics(copy.deepcopy(drive(1)), scan=names[0])
    for message in messages:
        if message.topic == names[0]:
            message.body.header.frame_id = names[1]
        elif message.topic == "/tf_static":
            message.body.transforms[0].child_frame_id = names[1]
    (tmp_path / "tags.csv").write_text(f"id,x,y,class\n{names[2]},1,2,{names[2]}\n=1+1,3,4,\n")
    bag = bag_of(tmp_path, messages)
    words = "--landmarks", "tags.csv", "-p", f"base_frame:={names[1]}"
    assert smc("fastslam", bag, *words).status == 0
    page = Page(tmp_path / "smc_out" / "report.html")
    assert all(name in page.text for name in names[:2])
    assert not page.tags & {"i", "u", "s"}


def test_a_real_robots_bag_replays_without_options(smc, data_folder, tmp_path):
    outcome = smc("fastslam", data_folder / "turtlebot4" / "bag", "--no-report")
    assert outcome.status == 0
    assert "warning" not in outcome.err
    assert len((tmp_path / "smc_out" / "diagnostics.csv").read_text().splitlines()) > 350


def test_a_real_radar_bag_is_told_all_that_it_lacks(smc, data_folder):
    refusal = smc("fastslam", data_folder / "ti_mmwave").refusal
    assert re.search("no odometry.*stamps on /ti_mmwave/radar_scan_pcl are zero.*no frame", refusal)
