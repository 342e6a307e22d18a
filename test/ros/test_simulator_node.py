"""The simulator and the Gazebo rig, each as its own process."""

import signal
from itertools import count

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from benchmarks.probe import node_command
from smc_localization.geometry.transform import IDENTITY
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import qos
from smc_localization.ros.conversion import filled, message_class
from smc_localization.sim.messages import odometry_message
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation


def test_it_publishes_the_scene_s_drive_on_its_own_clock(probe):
    scans, clocks = probe.listen("scan", LaserScan), probe.listen("/clock", Clock)
    process = probe.start(node_command("simulator", scene="hall", seed=3, speed=4))
    probe.until(lambda: len(scans) >= 10 and clocks)
    mounts = probe.listen("/tf_static", TFMessage, qos.LATCHED)
    probe.until(lambda: mounts)

    simulation = Simulation(scene_named("hall"), 3, stamp_of(mounts[0].transforms[0]))
    expected = {}
    while simulation.stamp <= stamp_of(scans[-1]):
        expected |= {m.stamp: m.body.ranges for m in simulation.step() if m.topic == "scan"}
    for scan in scans:
        np.testing.assert_array_equal(scan.ranges, expected[stamp_of(scan)])
    for message in clocks:
        since_start = message.clock.sec * 10**9 + message.clock.nanosec - simulation.start_ns
        assert since_start % simulation.period_ns == 0
    assert process.stop(signal.SIGTERM) == 0
    assert "Traceback" not in process.output


@pytest.mark.parametrize(
    ("name", "sensors"),
    [("town", "radar,camera,boxes"), ("trail", "lidar"), ("drone_tags", "tags")],
)
def test_every_kind_of_sensor_arrives_as_it_was_simulated(probe, name, sensors):
    def stamp(body):
        return stamp_of(body.transforms[0] if isinstance(body, TFMessage) else body)

    scene = scene_named(name).with_sensors(sensors).with_mavros()
    types = Simulation(scene).types
    mounts = probe.listen("/tf_static", message_class(types.pop("/tf_static")), qos.LATCHED)
    heard = {topic: probe.listen(topic, message_class(kind)) for topic, kind in types.items()}
    words = node_command("simulator", scene=name, sensors=sensors, mavros=True, start=1.0)
    process = probe.start(words)
    probe.until(lambda: mounts and all(heard.values()))
    assert process.stop(signal.SIGTERM) == 0

    simulation = Simulation(scene, 0, stamp(mounts[0]), start=1.0)
    first = {topic: bodies[0] for topic, bodies in heard.items()}
    seconds = (max(map(stamp, first.values())) - simulation.start_ns) / 1e9 + 0.5
    expected = [filled(message_class(m.type)(), m.body) for m in simulation.messages(seconds)]
    assert [topic for topic, body in first.items() if body not in expected] == []


def test_cmd_vel_drives_it_once_the_estimator_is_ready_and_it_stops_without(probe):
    truth = probe.listen("ground_truth", PoseStamped)
    commands = probe.node.create_publisher(Twist, "cmd_vel", qos.STREAM)
    backwards = Twist()
    backwards.linear.x = -0.5
    probe.start(node_command("simulator", driver="cmd_vel", speed=2, wait_for_estimator=True))

    probe.until(lambda: len(truth) > 40, lambda: commands.publish(backwards))
    assert truth[-1].pose.position.x == 0.0
    probe.node.create_publisher(String, "status", qos.LATCHED).publish(String(data="tracking"))
    probe.until(lambda: truth[-1].pose.position.x < -0.3, lambda: commands.publish(backwards))
    probe.until(lambda: truth[-1].pose == truth[-30].pose)
    assert truth[-1].pose.position.x < -0.3


def test_a_drone_that_waits_for_the_estimator_does_not_drift(probe):
    heard = probe.listen("odom", Odometry)
    probe.start(node_command("simulator", scene="drone", speed=10, wait_for_estimator=True))
    probe.until(lambda: len(heard) > 1000)  # 20 s, in which its yaw would drift by 0.01 or more
    assert abs(heard[-1].pose.pose.orientation.z) < 0.001


def test_the_gazebo_rig_passes_on_the_truth_and_steers_once_the_estimator_is_ready(probe):
    truth, commands = probe.listen("ground_truth", PoseStamped), probe.listen("cmd_vel", Twist)
    stamps = count(10**9, 10**8)

    def stand():
        probe.publish(odometry_message(next(stamps), IDENTITY, topic="true_odom"))

    probe.start(node_command("gazebo_rig"))
    probe.until(lambda: probe.node.count_publishers("cmd_vel") and len(truth) > 100, stand)
    assert not commands
    probe.node.create_publisher(String, "status", qos.LATCHED).publish(String(data="tracking"))
    probe.until(lambda: commands, stand)
    assert commands[0].linear.x > 1.0


def test_an_unknown_scene_is_refused(probe):
    process = probe.start(node_command("simulator", scene="moon"))
    assert process.wait() == 2
    assert "scene must be one of park" in process.output
