"""The nodes through faults of time, frames, messages, QoS and load, over DDS.

A node takes seconds to start, so each goes through many cases. pipeline/test_faults.py checks every
estimate of every estimator.
"""

import math
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from nav2_msgs.srv import LoadMap
from nav_msgs.msg import OccupancyGrid
from pipeline import faults
from pipeline.faults import ALL, GRID, MS, ODOMETRY, SCAN, SECOND
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from ros.heard import as_transform, click, corrections, map_message
from ros.robot import NODES, Robot
from rosgraph_msgs.msg import Clock
from tf2_msgs.msg import TFMessage

from benchmarks.probe import Probe, node_command
from smc_localization.geometry.buffer import TransformBuffer
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid_file import write_grid
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import qos
from smc_localization.sim import messages as made
from smc_localization.sim.scenes import scene_named


def test_faults_of_time_frames_and_messages(probe):
    """All on simulated time that never comes."""
    robot = Robot(probe, "localizer", use_sim_time=True)
    probe.until(lambda: "nothing is heard on /clock" in probe.diagnosis["message"])
    robot.set_off()
    for name, spoil in faults.harmless().items():
        with robot.suffering(spoil, name):
            robot.tracks(poses=10)
    for name, (spoil, words) in faults.named().items():
        with robot.suffering(spoil, name):
            robot.says(words)
        robot.tracks()
    for silent in SCAN, ODOMETRY, ALL:
        robot.drive.go(27, faults.without(ALL))
        with robot.suffering(faults.without(silent), f"a gap in {silent}"):
            robot.go(3)
        robot.tracks()
    with robot.suffering(faults.renamed(lambda frame: f"r1/{frame}")):
        probe.until(lambda: probe.diagnosis.get("odometry", "").startswith("r1/odom -> r1/base"))
        robot.tracks()
    robot.tracks()

    clicks = probe.publisher("initialpose", "geometry_msgs/msg/PoseWithCovarianceStamped")
    elsewhere = click(Transform())
    elsewhere.header.frame_id = "odom"
    probe.until(
        lambda: int(probe.diagnosis.get("refused_initial_poses", 0)) > 9,
        lambda: clicks.publish(elsewhere),
    )
    assert 0 < robot.process.output.count("it is in odom, not map") < 9
    for name, (pose, covariance) in faults.INITIAL_POSES.items():
        print(name)
        message = click(pose or robot.drive.simulation.pose)
        message.pose.covariance = covariance
        clicks.publish(message)
        robot.tracks(poses=10)
    probe.until(lambda: probe.diagnosis.get("initial_poses") == str(len(faults.INITIAL_POSES)))

    robot.timer.cancel()
    lap = robot.drive.go(6)
    for _ in range(3):
        probe.connect()
        probe.deliver(lap)
        probe.until(lambda: probe.status == "tracking")
        assert robot.error() < 0.3
    probe.until(lambda: probe.diagnosis.get("time_jumps") == "2")
    robot.finish()


def test_clouds_of_any_layout_and_short_ones(probe):
    robot = Robot(probe, "mapper", cloud_topics="points")
    robot.set_off()
    with robot.suffering(faults.SHORT_CLOUDS.spoil):
        robot.says(faults.SHORT_CLOUDS.words)
    for name, spoil in faults.CLOUDS.items():
        with robot.suffering(spoil, name):
            robot.tracks(poses=10)
    robot.finish()


def test_any_qos_a_restart_and_a_rival(probe):
    robot = Robot(probe, "fastslam")
    robot.publish_with("odom", made.ODOMETRY, qos.SENSOR)
    robot.publish_with("scan", made.SCAN, qos.SENSOR)
    robot.publish_with("/tf_static", made.TRANSFORMS, qos.STREAM)
    standing = robot.drive.go(0.05)  # and a volatile mount has to be sent again and again

    def stand():
        robot.send(standing[:1])
        robot.send(robot.drive.stand(0.1, faults.without(("/tf",))))

    probe.until(lambda: probe.poses and probe.status == "tracking", stand)
    robot.publish_with("/tf", made.TRANSFORMS, qos.SENSOR)
    robot.timer.reset()
    probe.until(lambda: probe.diagnosis.get("odometry", "").endswith("from tf"))
    robot.tracks(within=1.0)

    with robot.suffering(faults.restarted()):
        for topic, kind in ("scan", made.SCAN), ("/tf", made.TRANSFORMS):
            robot.publish_with(topic, kind, qos.STREAM)
        robot.tracks(within=1.0)
        robot.is_well()
        restarted, rival = robot.spoil, faults.also("map", "odom", Transform(1.0))
        robot.spoil = lambda message: [m for each in restarted(message) for m in rival(each)]
        robot.says("also publishes map -> odom on /tf, so the robot will seem to jump")
        assert "look among /probe)" in probe.diagnosis["message"]
        robot.spoil = restarted
        fixed = made.mount_message(0, Transform(), "odom")
        fixed.body.transforms[0].header.frame_id = "world"
        robot.send([fixed])
        robot.says("also publishes world -> odom on /tf_static")
        probe.node.destroy_publisher(robot.publishers.pop("/tf_static"))
        robot.is_well()
        robot.finish()


def test_a_volatile_map_and_twenty_swaps(probe):
    robot = Robot(probe, "localizer", map="''")

    def log():
        return robot.process.output

    maps = probe.node.create_publisher(OccupancyGrid, "map", qos.NEWEST)
    robot.says("a publisher of map is volatile")
    message = map_message(GRID)
    message.info.origin.orientation.w = 0.0  # as a publisher that has not thought of it leaves it
    probe.until(lambda: "using a map" in log(), lambda: maps.publish(message))
    robot.set_off()
    for swap in range(1, 21):
        maps.publish(message)  # the same again, which changes nothing
        robot.shift = 0.1 * swap if swap < 20 else 50.0
        message = map_message(
            replace(GRID, origin=(GRID.origin[0] + robot.shift, *GRID.origin[1:]))
        )
        maps.publish(message)
        probe.until(lambda swap=swap: log().count("using a map") > swap)
        robot.tracks(within=0.08, poses=2)
    assert log().count("using a map") == 21
    robot.finish()


def test_twenty_maps_are_loaded_on_request_while_scans_flow(probe):
    robot = Robot(probe, "localizer")
    robot.set_off()
    client = probe.node.create_client(LoadMap, "load_map")
    probe.until(client.service_is_ready)
    for swap in range(1, 21):
        origin = GRID.origin[0] + 0.1 * swap, *GRID.origin[1:]
        write_grid(probe.folder / "next.yaml", replace(GRID, origin=origin))
        probe.until((call := client.call_async(LoadMap.Request(map_url="next.yaml"))).done)
        assert call.result().result == LoadMap.Response.RESULT_SUCCESS
        robot.shift = 0.1 * swap
        robot.tracks(within=0.08, poses=2)
    robot.finish()


@pytest.mark.parametrize(("name", "sensors"), [("town", "radar,camera,boxes"), ("drone", "camera")])
def test_faults_of_radar_and_cameras_and_in_flight(probe, name, sensors):
    scene = scene_named(name).with_sensors(sensors)
    topics = tuple(topic for sensor in scene.sensors for topic in sensor.types)
    robot = Robot(probe, "fastslam", scene, preset=scene.preset)
    robot.set_off()
    probe.until(
        lambda: all(f"noise of {sensor.topic}" in probe.diagnosis for sensor in scene.sensors)
    )
    for spoil in (
        faults.poisoned(topics, seed=1),
        faults.late(ODOMETRY, 300 * MS),
        faults.now_and_then(faults.rotations(math.nan)),
    ):
        with robot.suffering(spoil):
            robot.tracks(within=1.5, poses=20)
    with robot.suffering(faults.shifted(topics[:1], 300 * SECOND)):
        robot.says("s ahead of odometry's")
    robot.tracks(within=3.0)
    robot.finish()


@pytest.mark.parametrize("job", NODES)
def test_twenty_lifecycle_cycles_and_parameter_changes_while_scans_flow(probe, job):
    robot = Robot(
        probe, job, **{"localizer": {"z_hit": 0.5, "base_frame_id": "base_link"}}.get(job, {})
    )
    held = []
    robot.set_off()

    def client(name, kind):
        service = probe.node.create_client(kind, f"{robot.name}/{name}")
        probe.until(service.service_is_ready)

        def call(**fields):
            future = service.call_async(kind.Request(**fields))
            probe.until(future.done)
            return future.result()

        return call

    transit, set_parameters = (
        client("change_state", ChangeState),
        client("set_parameters", SetParameters),
    )

    def change(*names):
        for name in names:
            assert transit(
                transition=Transition(id=getattr(Transition, f"TRANSITION_{name}"))
            ).success

    def refusal(name, value):
        (result,) = set_parameters(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        ).results
        assert result.successful != bool(result.reason)
        return result.reason

    assert "clean up the node first" in refusal("map_frame", "site")
    assert "must be a number" in refusal("max_wait", "long")
    assert refusal("max_wait", None)
    assert refusal("no_such_name", 1)
    assert not refusal("use_sim_time", True)
    assert not refusal("use_sim_time", False)
    for cycle in range(20):
        change("DEACTIVATE", "CLEANUP")
        frame = f"site{cycle}"
        assert not refusal("map_frame", frame)
        if not cycle:
            assert "when the process starts" in refusal("autostart", False)
            assert job != "localizer" or "would have no effect" in refusal("z_hit", 0.9)
        change("CONFIGURE", "ACTIVATE")
        probe.until(lambda frame=frame: probe.poses[-1].header.frame_id == frame)
        held.append(
            [
                len(list(Path(f"/proc/{robot.process.child.pid}/{of}").iterdir()))
                for of in ("task", "fd")
            ]
        )
    assert np.all(np.subtract(held[-1], held[0]) < 10)  # threads and files
    robot.tracks(within=0.3 if job == "localizer" else math.inf)
    robot.finish()


def test_at_five_times_its_rate_it_drops_old_scans_and_says_so(probe):
    robot = Robot(probe, "localizer", particles=500_000)
    lags = []
    robot.set_off()
    robot.timer.cancel()
    robot.go()
    answered, words = len(probe.poses) - 1, "cannot keep up with scan"
    waits = count(1)

    def nudge():
        """If only the newest scan was kept, it gives no pose until odometry has gone on."""
        if not next(waits) % 80:
            robot.go()

    while len(lags) < 60 or words not in probe.diagnosis["message"]:
        probe.until(lambda answered=answered: len(probe.poses) > answered, nudge)
        probe.spin(0.005)  # or poses would queue here, and count as the node's lag
        answered = len(probe.poses)
        lags.append((robot.drive.simulation.stamp - stamp_of(probe.poses[-1])) / SECOND)
        robot.go(0.5)  # five scans for each pose, however fast the machine
        assert len(lags) < 1000
    assert max(lags) < 8.0  # without dropping, the lag would pass 24 s
    assert int(probe.diagnosis["skipped_scans"]) > 20
    probe.until(lambda: words in robot.process.output)
    robot.timer.reset()
    robot.tracks()
    robot.finish()


def test_tf_shows_no_jump_when_odometry_resets(probe):
    robot = Robot(probe, "localizer")
    heard = probe.listen("/tf", TFMessage)
    robot.set_off()
    probe.until(lambda: robot.drive.simulation.pose.x > 12.5 and len(corrections(probe)) > 30)
    robot.timer.cancel()
    reset = robot.drive.simulation.stamp
    probe.until(lambda: stamp_of(corrections(probe)[-1]) >= reset + 0.9 * SECOND)
    robot.send(robot.drive.go(0.9, faults.restarted()))
    probe.until(lambda: stamp_of(corrections(probe)[-1]) >= reset + 1.8 * SECOND)
    end = "odom", reset + 850 * MS
    probe.until(
        lambda: end in ((t.header.frame_id, stamp_of(t)) for m in heard for t in m.transforms)
    )
    tree = TransformBuffer()
    for item in (item for message in heard for item in message.transforms):
        pose = as_transform(item.transform.translation, item.transform.rotation)
        tree.add(item.header.frame_id, item.child_frame_id, stamp_of(item), pose, False)
    # Between the samples, because this buffer keeps the first of two with one stamp.
    for stamp in range(reset + 7 * MS, reset + 850 * MS, 10 * MS):
        assert robot.drive.error(stamp, tree.lookup("map", "base_link", stamp)) < 0.2


def test_the_simulator_names_what_is_wrong_and_carries_on(probe):
    truth = probe.listen("ground_truth", PoseStamped)
    process = probe.start(node_command("simulator", scene="trail", driver="cmd_vel", speed=50))
    probe.node.create_publisher(Clock, "/clock", qos.NEWEST)
    probe.node.create_subscription(Clock, "/clock", lambda _: None, qos.NEWEST)
    with Probe() as other:  # one participant cannot have two types on a topic
        other.node.create_publisher(TwistStamped, "cmd_vel", qos.NEWEST)
        for words in (
            "runs at speed",
            "also publishes /clock",
            "it is geometry_msgs/msg/TwistStamped",
        ):
            probe.until(lambda words=words: words in process.output)
    commands, command = probe.node.create_publisher(Twist, "cmd_vel", qos.NEWEST), Twist()
    for speed in math.nan, math.inf, 1e300:
        command.linear.x, heard = speed, len(truth)
        probe.until(lambda heard=heard: len(truth) > heard + 10, lambda: commands.publish(command))
    assert {message.pose.position.x for message in truth} == {truth[0].pose.position.x}
    command.linear.x = 1.0
    probe.until(
        lambda: truth[-1].pose.position.x > truth[0].pose.position.x + 0.1,
        lambda: commands.publish(command),
    )
    parameters = [Parameter("speed", value=1.0).to_parameter_msg()]
    (result,) = probe.call("simulator/set_parameters", SetParameters, parameters=parameters).results
    assert result.reason == "speed cannot change now: restart the node"
    assert process.stop() == 0
