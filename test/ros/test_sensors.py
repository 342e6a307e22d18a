"""Every type of input, sent to the fastslam node over DDS."""

import math
import os

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from ros.heard import as_transform, corrections, pose_of
from std_msgs.msg import Float32
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from benchmarks.probe import node_command
from smc_localization.base.parameter_files import read_parameters
from smc_localization.estimators.fastslam.smoother import smooth
from smc_localization.geometry.transform import Transform
from smc_localization.maps.landmark_file import read_landmarks
from smc_localization.maps.survey_file import write_survey
from smc_localization.pipeline.fastslam import FastSlamPipeline, FastSlamSettings
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import qos
from smc_localization.ros.conversion import set_pose
from smc_localization.sim import messages as made
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

SECOND = 10**9


class Run:
    """A node, and a replay of the same messages that tells how far the node should have come."""

    def __init__(self, probe, scene, **parameters):
        self.probe, self.simulation = probe, Simulation(scene, seed=1)
        values = read_parameters(scene.preset, "fastslam") | parameters
        self.replay = FastSlamPipeline(FastSlamSettings.from_values(values))
        self.rows, self.truth = [], {}
        self.ess = probe.listen("ess", Float32)
        self.process = probe.start(node_command("fastslam", scene.preset, **parameters))
        types = self.simulation.types
        self.sensors = {s.topic: types[s.topic] for s in scene.sensors if s.topic != "/tf"}
        for topic in self.sensors:
            self.replay.expect(topic)
        for topic, kind in types.items():
            probe.publisher(topic, kind)
        probe.connect(self.sensors, odom_frame="map" if scene.vehicle.mavros else "odom")

    def go(self, seconds):
        for message in self.simulation.messages(seconds):
            self.send(message)

    def send(self, message):
        topic, _, stamp, body = message
        if topic == made.TRUTH_TOPIC:
            self.truth[stamp] = as_transform(body.pose.position, body.pose.orientation)
            return
        if topic == "odom":
            self.replay.add_odometry(body)
        elif topic.startswith("/tf"):
            self.replay.add_transforms(body, topic == "/tf_static")
        else:
            self.replay.add_message(topic, body)
        self.rows += [row for row in self.replay.release() if row.estimate]
        self.probe.publish(message)
        self.probe.spin(0.001)
        self.probe.until(lambda: len(self.ess) >= len(self.rows))

    def until(self, condition):
        self.probe.until(condition, lambda: self.go(0.1))

    def assert_equals_replay(self):
        expected = np.array([row.estimate.ess for row in self.rows], np.float32)
        np.testing.assert_array_equal([message.data for message in self.ess], expected)
        saved = read_landmarks(self.save())
        landmarks = smooth(self.replay.estimator.history()).landmarks
        assert len(saved.ids) >= 3
        np.testing.assert_allclose(saved.positions, landmarks.positions, atol=1e-6)

    def save(self):
        response = self.probe.call("fastslam/save_map", Trigger)
        assert response.success, response.message
        return self.probe.folder / response.message

    def errors(self, messages):
        known = (message for message in messages if stamp_of(message) in self.truth)
        return [math.dist(pose_of(m)[:3], self.truth[stamp_of(m)][:3]) for m in known]


def town(*sensors):
    return scene_named("town").with_sensors(*sensors)


SCENES = {
    "RadarScan": lambda: town("radar"),
    "radar cloud": lambda: town("radar").with_changed("radar", as_cloud=True),
    "lidar cloud": lambda: scene_named("trail"),
    "Detection3DArray": lambda: town("camera"),
    "all with boxes": lambda: scene_named("town"),
    "drone": lambda: scene_named("drone"),
}


@pytest.mark.parametrize("name", SCENES)
def test_each_input_gives_the_estimates_and_the_map_of_a_replay(probe, name):
    run = Run(probe, SCENES[name]())
    run.go(5)
    run.assert_equals_replay()
    stamps = [stamp_of(message) for message in probe.poses]
    assert stamps == sorted(set(stamps))
    assert len(stamps) > 30
    run.until(lambda: probe.diagnosis["level"] == DiagnosticStatus.OK)
    for topic in run.sensors:
        run.until(lambda topic=topic: int(probe.diagnosis[f"sensor {topic}"].split()[0]) > 30)
    assert "noise of odometry" in probe.diagnosis
    assert "Traceback" not in run.process.output


def test_a_late_camera_delays_no_pose_and_is_named_when_it_falls_silent(probe):
    scene = town("lidar", "camera").with_changed("camera", latency_ns=300_000_000)
    run = Run(probe, scene.with_changed("lidar", period_ns=25_000_000))
    run.go(1.5)
    for message in run.simulation.messages(2):
        run.send(message)
        if message.topic == "scan":
            # Nothing more is sent, so the pose of the scan before this cannot come of waiting.
            wanted = stamp_of(message.body) - 2 * run.simulation.period_ns - 25_000_000
            probe.until(lambda wanted=wanted: stamp_of(probe.poses[-1]) >= wanted)
            assert run.rows[-1].stamp < wanted
    run.assert_equals_replay()
    assert "late_scans" not in run.replay.counters
    updates = {row.stamp: row.pose for row in run.rows}
    pairs = [(pose_of(m), updates[stamp_of(m)]) for m in probe.poses if stamp_of(m) in updates]
    assert len(pairs) > 80
    assert max(math.dist(carried[:3], updated[:3]) for carried, updated in pairs) < 0.3
    run.simulation.silence("camera", run.simulation.seconds)
    run.until(lambda: "has arrived on detections_3d for" in probe.diagnosis["message"])
    assert (probe.status, probe.diagnosis["level"]) == ("tracking", DiagnosticStatus.WARN)


def test_a_mavros_drone_flies_by_surveyed_tags_through_gaps_and_a_reset(probe):
    scene = scene_named("drone_tags").with_mavros()
    write_survey(probe.folder / "tags.txt", scene.survey)
    corrected, markers = (
        probe.listen("corrected_odom", Odometry),
        probe.listen("landmarks", MarkerArray),
    )
    probe.listen("/tf", TFMessage)
    run = Run(probe, scene, landmarks=str(probe.folder / "tags.txt"))
    run.until(lambda: corrected)
    run.go(1)
    run.simulation.silence("tags", run.simulation.seconds, 4)
    run.go(1)
    first = len(corrected)
    run.simulation.odometer.reset()
    run.go(3)
    probe.until(lambda: stamp_of(corrected[-1]) == max(run.truth))
    gap = corrected[first:]
    assert len(gap) > 0.9 * 3 * SECOND / run.simulation.period_ns
    assert {(m.header.frame_id, m.child_frame_id) for m in gap} == {("map", "base_link")}
    assert max(run.errors(gap)) < 0.5
    variances = [np.reshape(m.pose.covariance, (6, 6)).diagonal() for m in (gap[0], gap[-1])]
    assert (variances[0] > 0).all()
    assert variances[1][:3].sum() > variances[0][:3].sum()
    assert gap[-1].twist.twist.linear.x > 0.5
    assert stamp_of(probe.poses[-1]) > max(run.truth) - SECOND // 5

    def links(child):
        return [t for m in probe.heard["/tf"] for t in m.transforms if t.child_frame_id == child]

    probe.until(lambda: stamp_of(links("base_link")[-1]) == stamp_of(gap[-1]))
    above, below = corrections(probe)[-1], links("base_link")[-1]
    assert above.child_frame_id == below.header.frame_id == "odom"
    above, below = (
        as_transform(t.transform.translation, t.transform.rotation) for t in (above, below)
    )
    np.testing.assert_allclose((above @ below).matrix(3), pose_of(gap[-1]).matrix(3), atol=1e-6)
    run.until(lambda: probe.diagnosis.get("odometry_jumps") == "1")
    assert probe.diagnosis["odometry"] == "odom -> base_link from topic"
    run.until(lambda: markers and probe.diagnosis["level"] == DiagnosticStatus.OK)
    assert {marker.text for marker in markers[-1].markers[2:]} == set(scene.survey.tags)

    stamp = run.simulation.stamp
    probe.publish(made.tags_message(stamp, [("base_link", Transform())], frame="map"))
    run.until(lambda: "no TF is sent" in probe.diagnosis["message"])


@pytest.mark.parametrize("pitch", [math.pi / 2, math.pi], ids=["straight up", "upside down"])
def test_an_initial_pose_keeps_its_six_degrees_of_freedom(probe, pitch):
    particles = probe.listen("particles", PoseArray)
    clicks = probe.node.create_publisher(PoseWithCovarianceStamped, "initialpose", qos.STREAM)
    run = Run(probe, scene_named("drone"))
    given, click = (
        Transform.from_angles(1.0, 2.0, 3.0, 0.0, pitch, 0.4),
        PoseWithCovarianceStamped(),
    )
    set_pose(click.pose.pose.position, click.pose.pose.orientation, given)
    clicks.publish(click)
    probe.spin(0.5)
    run.until(lambda: probe.poses and particles)
    np.testing.assert_allclose(pose_of(probe.poses[0]).matrix(3), given.matrix(3), atol=0.02)
    particle = as_transform(particles[0].poses[0].position, particles[0].poses[0].orientation)
    np.testing.assert_allclose(particle.matrix(3), given.matrix(3), atol=0.3)


def test_a_missing_message_package_turns_off_only_its_topics(probe):
    for package in "vision_msgs", "radar_msgs":
        (probe.folder / f"{package}.py").write_text("raise ImportError")  # hides the installed one
    path = os.pathsep.join((str(probe.folder), os.environ.get("PYTHONPATH", "")))
    process = probe.start(node_command("fastslam", "car"), PYTHONPATH=path)
    probe.connect()
    simulation = Simulation(scene_named("park"))

    def go_on():
        probe.deliver(simulation.messages(0.1))

    probe.until(lambda: probe.diagnosis["level"] == DiagnosticStatus.OK, go_on)
    assert "vision_msgs is not installed" in process.output
    probe.publisher("radar", "radar_msgs/msg/RadarScan")
    probe.until(lambda: "radar is not read: radar_msgs is not" in probe.diagnosis["message"], go_on)
    assert probe.status == "tracking"
