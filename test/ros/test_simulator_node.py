"""The simulator as its own process."""

import signal

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from benchmarks.probe import node_command
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import qos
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


def test_an_unknown_scene_is_refused(probe):
    process = probe.start(node_command("simulator", scene="moon"))
    assert process.wait() == 2
    assert "scene must be one of park" in process.output
