import os
import pty
import re
import shlex
import signal
import subprocess

import numpy as np
import pytest
from drives import ROOT, SMC
from rosbags.highlevel import AnyReader

from smc_localization.offline.tum import read_tum
from smc_localization.sim.scenes import scene_named


def rms(outcome, name):
    return float(re.search(rf"^{name} +(\S+)", outcome.out, re.MULTILINE)[1])


def test_the_demo_beats_odometry_and_equals_a_replay_of_the_simulated_bag(smc, tmp_path):
    demo = smc("demo", "--seed", 2)
    assert demo.status == 0
    assert max(rms(demo, "smoothed"), rms(demo, "online")) < 0.1 * rms(demo, "odometry")
    assert f"{rms(demo, 'online'):.3f} m" in (tmp_path / "smc_demo" / "report.html").read_text()

    suggestion = shlex.split(smc("simulate", "--seed", 2).out.splitlines()[-1])
    replay = smc(*suggestion[1:], "--seed", 2, "--no-report")
    assert rms(replay, "odometry") == rms(demo, "odometry")
    for name, folder in (("trajectory.tum", "smc_out"), ("truth.tum", "smc_drive")):
        assert (tmp_path / folder / name).read_bytes() == (
            tmp_path / "smc_demo" / name
        ).read_bytes()


def test_the_drone_demo_beats_odometry_in_space(smc, tmp_path):
    demo = smc("demo", "drone", "--mavros", "--no-report")
    assert max(rms(demo, "smoothed"), rms(demo, "online")) < 0.5 * rms(demo, "odometry")
    assert read_tum(tmp_path / "smc_demo" / "trajectory.tum").positions[:, 2].max() > 2.0


def test_a_simulated_tag_flight_comes_with_the_survey_that_localizes_it(smc, tmp_path):
    suggestion = shlex.split(smc("simulate", "drone_tags", "--start", 30).out.splitlines()[-1])
    assert smc(*suggestion[1:], "--no-report").status == 0
    flown, true = (
        read_tum(tmp_path / n) for n in ("smc_out/trajectory.tum", "smc_drive/truth.tum")
    )
    assert np.abs(true.positions[0]).max() > 10
    errors = np.linalg.norm(flown.positions - true.at(flown.stamps).positions, axis=1)
    assert np.median(errors) < 0.2


def test_a_drive_has_only_the_chosen_sensors_with_their_silences_and_its_kidnap(smc, tmp_path):
    words = "--sensors", "boxes", "--silence", "boxes:5:70", "--kidnap", "10:100"
    assert smc("simulate", *words).status == 0
    with AnyReader([tmp_path / "smc_drive" / "bag"]) as bag:
        counts = {topic: info.msgcount for topic, info in bag.topics.items()}
    assert not {"/scan", "/radar", "/detections_3d"} & set(counts)
    assert counts["/detections_2d"] == pytest.approx(8 * (79 - 65), rel=0.1)
    steps = np.diff(read_tum(tmp_path / "smc_drive" / "truth.tum").positions, axis=0)
    assert np.flatnonzero(np.linalg.norm(steps, axis=1) > 10).tolist() == [399]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--sensors", "sonar"), "no sensor sonar; it has lidar, radar, camera, boxes"),
        (("--sensors", ","), "at least one sensor"),
        (("hall", "--silence", "radar:1:2"), "no sensor radar; it has lidar"),
        (("--silence", "radar:30:10"), "as radar:10:30"),
        (("--kidnap", "30"), "as 30:100"),
        (("--start", "nan"), "not a number"),
    ],
)
def test_a_drive_that_cannot_be_is_refused_before_anything_is_written(smc, tmp_path, words, cause):
    assert cause in smc("demo", *words).refusal
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_the_progress_bar_keeps_what_has_been_computed(tmp_path, number):
    ours, terminal = pty.openpty()
    # Many particles, so that the signal arrives long before the end.
    command = [*SMC, "demo", "--out", tmp_path, "--no-report", "-p", "particles:=5000"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=ROOT, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"[1-9]\d?%", shown):
            shown += os.read(ours, 4096)
        process.send_signal(number)
        process.send_signal(number)
        while b"hold the first" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 128 + number
    assert f"stopped by {number.name}".encode() in shown
    online, smoothed = (read_tum(tmp_path / name) for name in ("trajectory.tum", "smoothed.tum"))
    assert online.stamps.tolist() == smoothed.stamps.tolist()
    assert 0 < (online.stamps[-1] - online.stamps[0]) / 1e9 < scene_named("town").duration - 1
    assert (tmp_path / "landmarks.json").exists()


@pytest.mark.parametrize("verb", ["demo", "simulate"])
def test_a_users_map_of_the_scenes_name_is_not_overwritten(smc, tmp_path, verb):
    (tmp_path / "warehouse.yaml").write_text("precious")
    assert "warehouse.yaml is another map" in smc(verb, "warehouse", "--out", ".").refusal
    assert (tmp_path / "warehouse.yaml").read_text() == "precious"


def test_a_drive_replaces_only_the_truth_and_the_map_that_a_drive_has_left(smc, tmp_path):
    truth, words = tmp_path / "truth.tum", ("simulate", "drone_tags", "--out", ".")
    truth.write_text("precious")
    (tmp_path / "trajectory.tum").touch()
    told = smc(*words).err
    assert "now in truth-1.tum" in told
    assert "not from this run: trajectory.tum\n" in told
    assert (tmp_path / "truth-1.tum").read_text() == "precious"
    assert smc(*words, "--layout", 1).status == 0
    assert len(list(tmp_path.glob("truth*"))) == 2
    (tmp_path / "survey.csv").write_text("edited")
    assert "survey.csv is another map" in smc(*words).refusal


def test_a_bag_that_may_not_be_replaced_keeps_its_survey(smc, tmp_path):
    words = "simulate", "drone_tags", "--out", "."
    smc(*words)
    survey = (tmp_path / "survey.csv").read_text()
    (tmp_path / "bag" / "notes.txt").touch()
    assert "bag exists already" in smc(*words, "--layout", 1).refusal
    assert (tmp_path / "survey.csv").read_text() == survey


def test_the_offices_come_with_the_command_that_maps_them(smc):
    assert "\n  smc map smc_drive/bag " in smc("simulate", "offices").out
