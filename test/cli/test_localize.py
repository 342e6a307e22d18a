import bz2
import re
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from drives import ROOT, bag_of, drive, without

from smc_localization.geometry.transform import Transform
from smc_localization.offline.tum import read_tum
from smc_localization.sim import rigs
from smc_localization.sim.messages import mounts_message
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

MAP = ROOT / "maps" / "warehouse.yaml"


def on_walls(outcome):
    assert outcome.status == 0, outcome.err
    return float(re.search(r"([\d.]+) % of the scan points lie on walls", outcome.out)[1])


def unaligned_rms(outcome):
    return float(re.search(r"online, not aligned +([\d.]+)", outcome.out)[1])


def last_error(folder, messages):
    path = read_tum(folder / "trajectory.tum")
    true = {m.stamp: m.body.pose.position for m in messages if m.topic == "ground_truth"}
    nearest = true[min(true, key=lambda stamp: abs(stamp - path.stamps[-1]))]
    return np.hypot(*(path.positions[-1, :2] - (nearest.x, nearest.y)))


def test_the_demo_finds_itself_and_recovers_from_a_kidnap(smc, tmp_path):
    outcome = smc("demo", "warehouse", "--start", 20, "--kidnap", "40:-35", "--no-report")
    assert on_walls(outcome) > 70
    assert "beam order" not in outcome.out
    rows = (tmp_path / "smc_demo" / "diagnostics.csv").read_text().splitlines()[1:]
    statuses = [row.split(",")[1] for row in rows]
    assert (statuses[0], statuses[390], statuses[-1]) == ("searching", "tracking", "tracking")
    assert "lost" in statuses[400:]
    ours, true = (read_tum(tmp_path / "smc_demo" / f"{n}.tum") for n in ("trajectory", "truth"))
    errors = np.hypot(*(ours.positions - true.at(ours.stamps).positions)[:, :2].T)
    assert errors[600:].max() < 0.1


def test_a_turtlebot_bag_needs_only_its_map(smc, tmp_path, data_folder, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))
    folder = data_folder / "turtlebot4"
    outcome = smc("localize", folder / "bag", "--map", folder / "map.yaml")
    assert on_walls(outcome) > 95
    assert "beam order: last to first" in outcome.out
    assert "warning" not in outcome.err
    page = (tmp_path / "smc_out" / "report.html").read_text()
    assert f"{on_walls(outcome)} %" in page
    names = {"trajectory.tum", "diagnostics.csv", "params.yaml", "report.html", "smc_out"}
    assert {path.name for path in tmp_path.rglob("*")} == {*names, ".maps.sha256"}

    again = smc(
        "localize", folder / "bag", "--params", "smc_out/params.yaml", "--out=b", "--no-report"
    )
    assert again.status == 0
    first, second = ((tmp_path / out / "trajectory.tum").read_bytes() for out in ("smc_out", "b"))
    assert first == second

    nav2 = data_folder / "amcl_params" / "nav2_bringup.yaml"
    outcome = smc(
        "localize", folder / "bag", "--map", folder / "map.yaml", "--params", nav2, "--no-report"
    )
    assert on_walls(outcome) > 93
    assert "odom -> base_footprint" in outcome.out
    assert outcome.err.count("not needed") == 1


def test_a_carmen_log_gets_a_pose_under_each_scans_own_stamp(smc, tmp_path, data_folder):
    folder = data_folder / "intel"
    with bz2.open(folder / "intel.clf.bz2", "rt") as log:
        lines = list(islice(log, 4000))
    (tmp_path / "part.log").write_text("".join(lines))
    options = ["--map", folder / "map.yaml", "--truth", folder / "reference.tum", "--no-report"]
    params = data_folder / "amcl_params" / "beluga_example.yaml"  # its frame and pose are wrong
    outcome = smc("localize", "part.log", *options, "--params", params)
    assert unaligned_rms(outcome) < 0.06
    logged = [line.split()[-3] + "000" for line in lines if line.startswith("FLASER")]
    assert logged != sorted(logged)
    rows = (tmp_path / "smc_out" / "trajectory.tum").read_text().splitlines()
    stamps = [row.split()[0] for row in rows]
    assert set(logged) <= set(stamps)
    assert stamps == sorted(stamps)


def test_two_half_lidars_of_which_one_is_upside_down(smc, tmp_path):
    front = replace(rigs.ROBOT_LIDAR, beams=241, sweep_seconds=0.03)
    rear = replace(front, name="rear", topic="rear", frame="rear")
    rear = replace(rear, mount=Transform.planar(-0.3, 0.1, 3.0))
    scene = replace(scene_named("warehouse"), sensors=(front, rear))
    _, *messages = Simulation(scene, start=148).messages(8)
    for message in (message for message in messages if message.topic == "rear"):
        message.body.angle_min *= -1
        message.body.angle_increment *= -1
    mounts = {"laser": front.mount, "rear": rear.mount @ Transform(qx=1.0, qw=0.0)}
    bag = bag_of(tmp_path, [mounts_message(messages[0].stamp, mounts), *messages])
    outcome = smc("localize", bag, "--map", MAP, "--no-report")
    assert on_walls(outcome) > 80
    assert re.search(r"sensor rear: .*\n +mount: upside down", outcome.out)
    assert last_error(tmp_path / "smc_out", messages) < 0.08


@pytest.mark.parametrize("with_scan", [False, True])
def test_a_cloud_is_sliced_if_there_is_no_scan(smc, tmp_path, with_scan):
    cloud = replace(rigs.ROOF_LIDAR, name="cloud", mount=Transform(0.1, 0.0, 0.6))
    scene = replace(scene_named("warehouse"), sensors=(cloud, rigs.ROBOT_LIDAR)[: 1 + with_scan])
    messages = list(Simulation(scene, start=148).messages(1 if with_scan else 4))
    outcome = smc("localize", bag_of(tmp_path, messages), "--map", MAP, "--no-report")
    assert on_walls(outcome) > 70
    assert ("not used: /points" in outcome.out) == with_scan
    assert last_error(tmp_path / "smc_out", messages) < 0.1


def test_another_places_map_is_said_to_be_wrong(smc, tmp_path):
    outcome = smc("localize", bag_of(tmp_path, drive(3, "park")), "--map", MAP)
    assert "the last pose is not reliable" in outcome.err
    assert "not reliable" in (tmp_path / "smc_out" / "report.html").read_text()


def test_a_recording_without_a_lidar_and_a_missing_map_are_refused(smc, tmp_path):
    bag = bag_of(tmp_path, without(drive(1, "town"), "scan"))
    assert "no LaserScan, PointCloud2, only" in smc("localize", bag, "--map", MAP).refusal
    bag = bag_of(tmp_path, drive(1))
    assert "cannot read the map" in smc("localize", bag, "-p", "map:=~no one/m.yaml").refusal
