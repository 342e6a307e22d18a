"""The localizer node as its own process, over DDS."""

import json
import signal
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from lifecycle_msgs.msg import State
from nav2_msgs.msg import ParticleCloud
from nav2_msgs.srv import LoadMap, SetInitialPose
from nav_msgs.msg import OccupancyGrid
from nav_msgs.srv import GetMap
from rcl_interfaces.srv import GetParameters
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from ros.heard import click, corrections, distance, map_message, pose_of, truth_at
from ros.manager import Manager
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage

from benchmarks.probe import PREFIX, Probe, node_command
from smc_localization.base.parameter_files import read_parameters
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid_file import read_grid, write_grid
from smc_localization.pipeline.amcl import translate
from smc_localization.pipeline.localizer import LocalizerPipeline, LocalizerSettings
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import qos
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

MAP = PREFIX / "share/smc_localization/maps/warehouse.yaml"
GRID = read_grid(MAP)
SECOND = 10**9


@pytest.fixture
def probe():
    with Probe(pose_topic="amcl_pose") as probe:
        yield probe


@pytest.fixture
def simulation():
    return Simulation(scene_named("warehouse"), start=148.0)  # in the open, by the charger


def drive(probe, simulation, seconds):
    """Deliver some more of the drive, and return it."""
    messages = list(simulation.messages(seconds))
    probe.deliver(messages)
    probe.heard["drive"] += messages
    return messages


def error(probe, shift=0.0):
    pose = pose_of(probe.poses[-1])
    true = truth_at(probe.heard["drive"], stamp_of(probe.poses[-1]))
    return distance(pose, true._replace(x=true.x + shift))


def replayed(messages, values):
    pipeline, rows = LocalizerPipeline(LocalizerSettings(**translate(values)[0]), GRID), []
    for topic, _, _, body in messages:
        if topic == "scan":
            pipeline.add_message(topic, body)
        elif topic.startswith("/tf"):
            pipeline.add_transforms(body, topic == "/tf_static")
        rows += pipeline.release()
    return [row.pose for row in rows if row.estimate]


def test_it_stands_in_for_amcl_under_a_manager_with_a_nav2_file(probe, simulation, data_folder):
    file = str(data_folder / "amcl_params" / "turtlebot4.yaml")
    manager, transforms = Manager(probe, "amcl"), probe.listen("/tf", TFMessage)
    clouds = probe.listen("particle_cloud", ParticleCloud, qos.SENSOR)
    process = probe.start([*node_command("localizer"), "--params-file", file])
    assert manager.state == State.PRIMARY_STATE_UNCONFIGURED
    assert manager.change("configure")
    assert not manager.beats
    manager.activate()
    probe.until(lambda: "no map has arrived on map" in probe.diagnosis["message"])
    maps = probe.node.create_publisher(OccupancyGrid, "map", qos.LATCHED)
    maps.publish(OccupancyGrid())
    probe.until(lambda: "ignored a map" in process.output)
    maps.publish(map_message(GRID))
    probe.connect()

    messages = drive(probe, simulation, 5)
    assert error(probe) < 0.1
    assert [pose_of(m) for m in probe.poses] == replayed(messages, read_parameters(file, "amcl"))
    probe.until(lambda: probe.status == "tracking" and clouds)
    assert sum(p.weight for p in clouds[-1].particles) == pytest.approx(1, abs=1e-3)
    last = stamp_of(probe.poses[-1])
    probe.until(lambda: transforms and stamp_of(corrections(probe)[-1]) >= last + SECOND)
    assert stamp_of(corrections(probe)[-1]) <= simulation.stamp + SECOND
    (pose,), (cloud,) = map(
        probe.node.get_publishers_info_by_topic, ("amcl_pose", "particle_cloud")
    )
    assert (pose.node_name, pose.qos_profile.durability) == (
        "amcl",
        DurabilityPolicy.TRANSIENT_LOCAL,
    )
    assert cloud.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
    (value,) = probe.call("amcl/get_parameters", GetParameters, names=["base_frame_id"]).values
    assert value.string_value == "base_link"

    maps.publish(map_message(replace(GRID, origin=(GRID.origin[0] + 20, *GRID.origin[1:]))))
    probe.until(lambda: process.output.count("using a map") == 2)
    drive(probe, simulation, 5)
    assert error(probe, shift=20) < 0.1

    assert manager.change("deactivate")
    probe.until(lambda: not manager.beats[-1].active)
    manager.active = False
    first = manager.beats[-1].instance_id
    assert manager.activate() != first
    manager.active = False  # now it is the manager that breaks the bond
    probe.until(lambda: not manager.beats[-1].active)
    manager.active = None
    assert manager.change("deactivate")
    assert manager.change("cleanup")
    assert manager.change("configure")
    manager.activate()
    probe.until(lambda: "starting from the pose in" in process.output)
    assert process.stop() == 0
    assert process.output.count("not needed") == process.output.count("z_hit") == 1


def test_it_serves_a_map_from_a_file_and_loads_another(probe, simulation):
    maps = probe.listen("map", OccupancyGrid, qos.LATCHED)
    probe.start(node_command("localizer", map=MAP, autostart=True))
    probe.connect()
    probe.until(lambda: maps)
    for served in maps[0], probe.call("map_server/map", GetMap).map:
        expected = map_message(GRID)
        assert (served.data, served.info.origin) == (expected.data, expected.info.origin)
        assert (served.header.frame_id, served.info.width) == ("map", GRID.cells.shape[1])

    def load(name, service="load_map"):
        return probe.call(service, LoadMap, map_url=str(probe.folder / name))

    (probe.folder / "words.yaml").write_text("resolution: 0.05\n")
    (probe.folder / "bare.yaml").write_text(MAP.read_text())
    assert [load(name).result for name in ("none.yaml", "bare.yaml", "words.yaml")] == [1, 2, 3]
    drive(probe, simulation, 4)
    assert error(probe) < 0.1

    moved = replace(GRID, origin=(GRID.origin[0] - 7, *GRID.origin[1:]))
    write_grid(probe.folder / "moved.yaml", moved)
    response = load("moved.yaml", "map_server/load_map")
    assert (response.result, response.map.info.origin.position.x) == (0, moved.origin[0])
    probe.until(lambda: len(maps) == 2)
    assert maps[1].info.origin == response.map.info.origin
    drive(probe, simulation, 5)
    assert error(probe, shift=-7) < 0.1


def test_it_keeps_its_pose_across_a_restart_and_mends_a_wrong_click(probe):
    simulation = Simulation(scene_named("warehouse"), start=45.0)  # where the aisles look alike
    wrong = {"set_initial_pose": True, "initial_pose.x": 30.0, "initial_pose.y": 10.4}
    command = node_command("localizer", map=MAP, autostart=True, **wrong)
    process = probe.start(command)
    probe.connect()
    probe.call("set_initial_pose", SetInitialPose, pose=click(simulation.pose))
    messages = drive(probe, simulation, 3)
    assert distance(pose_of(probe.poses[0]), truth_at(messages, messages[0].stamp)) < 0.2
    last = pose_of(probe.poses[-1])
    assert process.stop(signal.SIGTERM) == 0
    saved = json.loads((probe.folder / "smc_localization" / "amcl.json").read_text())
    assert (saved["x"], saved["y"]) == pytest.approx(last[:2], abs=0.011)

    probe.poses.clear()
    process = probe.start(command)
    probe.connect()
    (mounts,) = islice(messages, 1)
    probe.publish(mounts)
    drive(probe, simulation, 0.3)
    assert "starting from the pose in" in process.output
    assert error(probe) < 0.2

    clicks = probe.publisher("initialpose", "geometry_msgs/msg/PoseWithCovarianceStamped")
    elsewhere = click(Transform.planar(68.0, 14.0, 1.0))
    while "initial_poses" not in probe.diagnosis:
        clicks.publish(elsewhere)
        drive(probe, simulation, 0.2)
        probe.spin(0.3)
    drive(probe, simulation, 14)
    assert error(probe) < 0.1

    probe.call("request_nomotion_update", Empty)
    probe.spin(0.1)
    assert [s.data for s in probe.heard["status"] if s.data != "waiting"][-1] == "tracking"
    probe.heard["status"].clear()
    probe.call("reinitialize_global_localization", Empty)
    drive(probe, simulation, 8)
    assert "searching" in [status.data for status in probe.heard["status"]]
    assert error(probe) < 0.1
    assert np.all(np.diff([stamp_of(pose) for pose in probe.poses]) > 0)


def test_a_missing_map_fails_the_transition_and_not_the_process(probe):
    process = probe.start(node_command("localizer", map="nowhere.yaml"))
    manager = Manager(probe, "amcl")
    assert not manager.change("configure")
    assert manager.state == State.PRIMARY_STATE_UNCONFIGURED
    assert "cannot read the map nowhere.yaml" in process.output
