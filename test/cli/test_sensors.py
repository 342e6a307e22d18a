"""`smc fastslam` on bags with other sensors than a 2-D lidar, and on flights."""

import csv
import re
from itertools import takewhile

import numpy as np
import pytest
from drives import bag_of, ros1_copy
from scipy.spatial.transform import Rotation

from smc_localization.base.parameter_files import read_parameters
from smc_localization.maps.landmark_file import read_landmarks
from smc_localization.maps.survey_file import write_survey
from smc_localization.offline.evaluation import absolute_errors, pair_up, relative_errors
from smc_localization.offline.simulated import SimulatedDrive
from smc_localization.offline.tum import read_tum, write_tum
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation


def record(folder, scene, seconds):
    """Write `bag` and `truth.tum`."""
    drive = SimulatedDrive(Simulation(scene))
    messages = drive.messages()
    first = next(messages)
    end = first.stamp + seconds * 10**9
    bag = bag_of(folder, [first, *takewhile(lambda message: message.stamp < end, messages)])
    write_tum(folder / "truth.tum", drive.truth())
    return bag


def rms(out, row):
    return float(re.search(rf"^{row}\s+([\d.]+)", out, re.MULTILINE)[1])


def test_every_sensor_is_used_unasked_from_either_kind_of_bag(smc, tmp_path):
    bag = record(tmp_path, scene_named("town"), 8)
    outcome = smc("fastslam", bag, "--params", "car", "--truth", "truth.tum")
    used = read_parameters("smc_out/params.yaml", "fastslam")
    report = (tmp_path / "smc_out" / "report.html").read_text()
    for kind in ("scan", "radar", "detection", "box"):
        topic = used[f"{kind}_topics"].lstrip("/")
        assert int(re.search(rf"sensor {topic}: (\d+) used", outcome.out)[1]) > 30
        assert f"sensor {topic}" in report
    assert used["camera_info_topics"]
    assert "warning" not in outcome.err
    assert rms(outcome.out, "online") < 0.3
    again = "--params", "smc_out/params.yaml", "--out", "again", "--no-report"
    assert smc("fastslam", ros1_copy(bag), *again).status == 0
    first, second = (tmp_path / name / "trajectory.tum" for name in ("smc_out", "again"))
    assert first.read_bytes() == second.read_bytes()


def test_radar_clouds_need_no_lidar(smc, tmp_path):
    scene = scene_named("town").with_sensors("radar").with_changed("radar", as_cloud=True)
    outcome = smc("fastslam", record(tmp_path, scene, 10), "--params", "car", "--no-report")
    used = read_parameters("smc_out/params.yaml", "fastslam")
    assert (outcome.status, used["scan_topics"], used["cloud_topics"]) == (0, "", "")
    assert len(read_landmarks(tmp_path / "smc_out" / "landmarks.json").ids) > 3


def test_a_flight_keeps_six_degrees_of_freedom_in_every_file(smc, tmp_path):
    bag = record(tmp_path, scene_named("drone").with_mavros(), 15)
    outcome = smc("fastslam", bag, "--params", "drone", "--truth", "truth.tum")
    assert outcome.status == 0
    truth = read_tum(tmp_path / "truth.tum")
    for name in ("trajectory.tum", "smoothed.tum"):
        pairs = pair_up(read_tum(tmp_path / "smc_out" / name), truth, interpolate=True)
        assert np.ptp(pairs.estimate.positions[:, 2]) > 0.3
        assert absolute_errors(pairs).max() < 0.2
        assert np.degrees(relative_errors(pairs, delta=1.0)[1]).max() < 3
    rows = list(csv.DictReader((tmp_path / "smc_out" / "diagnostics.csv").read_text().splitlines()))
    assert list(rows[-1])[-4:] == ["var_x", "cov_xy", "var_y", "var_yaw"]
    assert 0 < float(rows[-1]["var_yaw"]) < 0.01
    assert read_landmarks(tmp_path / "smc_out" / "landmarks.json").positions.shape[1] == 3


@pytest.mark.parametrize("form", ["blind", "angles", "quaternion"])
def test_tags_in_tf_and_a_survey_are_enough(smc, tmp_path, form):
    scene = scene_named("drone_tags")
    record(tmp_path, scene, 12)
    write_survey(tmp_path / "tags.csv", scene.survey)
    start = read_tum(tmp_path / "truth.tum").poses[0]
    angles = Rotation.from_quat(start[3:]).as_euler("xyz")
    pose = {"angles": (*start[:3], *angles), "quaternion": start}.get(form)
    given = () if pose is None else ("--initial-pose", *pose)
    options = "--params", "drone", "--landmarks", "tags.csv", "--truth", "truth.tum"
    outcome = smc("fastslam", *given, "bag", *options, "--no-report")
    assert rms(outcome.out, "online, not aligned") < 0.3
    assert read_parameters("smc_out/params.yaml", "fastslam")["mapping"] is False
    saved = read_landmarks(tmp_path / "smc_out" / "landmarks.json")
    assert saved.positions == pytest.approx(scene.survey.positions, abs=1e-5)
