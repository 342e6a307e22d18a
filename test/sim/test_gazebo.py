"""What goes with Gazebo, without it. test/gazebo runs the worlds themselves."""

import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.messages import stamp_of
from smc_localization.sim.gazebo import pilot
from smc_localization.sim.gazebo.rig import Rig, topic_types
from smc_localization.sim.gazebo.scenery import with_scenery
from smc_localization.sim.gazebo.worlds import WORLDS
from smc_localization.sim.vehicle import travel

FOLDER = Path(__file__).parents[2] / "worlds"
STEP = 20_000_000


@pytest.mark.parametrize("name", WORLDS)
def test_a_world_file_has_its_scenes_scenery_and_nothing_to_download(name):
    text = (FOLDER / f"{name}.sdf").read_text()
    assert text == with_scenery(text, WORLDS[name]().world)
    assert ElementTree.fromstring(text).find(".//uri") is None


def test_gazebos_lidar_is_where_tf_says():
    lidar = WORLDS["warehouse"]().sensor("lidar")
    sensor = ElementTree.parse(FOLDER / "warehouse.sdf").find(".//sensor")
    assert Transform.from_angles(*map(float, sensor.findtext("pose").split())) == lidar.mount
    assert sensor.findtext("gz_frame_id") == lidar.frame


@pytest.mark.parametrize("pose", [Transform(), Transform.planar(30.0, 10.9, 0.0)])
def test_the_pilot_finds_the_route_and_keeps_clear_of_the_racks(pose):
    scene, places = WORLDS["warehouse"](), []
    for _ in range(2600):
        forward, _, _, turn = pilot.command(scene, pose)
        pose = pose @ travel((forward, 0.0, turn), 0.05)
        places.append(pose[:2])
    assert scene.route.clearance(np.array(places[200:])).max() < 0.4
    assert np.ptp(places, axis=0).min() > 10


def flight(poses):
    scene = WORLDS["quadcopter"]()
    rig = Rig(scene, 0, STEP, poses[0])
    sent = [m for k, pose in enumerate(poses[1:], 2) for m in rig.advance(k * STEP, pose)]
    assert {m.topic: m.type for m in sent} == topic_types(scene)
    odometry = [m.body.pose.pose.position for m in sent if m.topic == "odom"]
    return scene, sent, [(p.x, p.y, p.z) for p in odometry]


def test_detections_are_of_the_scenes_landmarks_from_the_true_pose():
    def truth(stamp):
        return Transform(stamp / 1e9, 0.0, 2.0) @ Transform.planar(0.0, 0.0, stamp / 1e9)

    scene, sent, _ = flight([truth(k * STEP) for k in range(1, 100)])
    misses = []
    for body in (m.body for m in sent if m.topic == "detections_3d"):
        camera = truth(stamp_of(body)) @ scene.sensor("camera").mount
        for p in (item.bbox.center.position for item in body.detections):
            place = (camera @ Transform(p.x, p.y, p.z))[:3]
            misses.append(np.linalg.norm(scene.landmarks - place, axis=1).min())
    assert len(misses) > 100
    assert np.median(misses) < 0.15


def test_a_drones_odometry_drifts_only_in_flight_and_feels_no_teleport():
    climb = [Transform(z=k / 100) for k in range(200)]
    *_, odometry = flight([Transform()] * 500 + climb + [Transform(9.0, 0.0, 2.0)] * 2)
    assert odometry[498] == (0.0, 0.0, 0.0)
    assert 0.001 < math.dist(odometry[-1], (0.0, 0.0, 2.0)) < 0.1
