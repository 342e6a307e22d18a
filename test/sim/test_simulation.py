from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.messages import stamp_of
from smc_localization.sim.scenes import SCENES, scene_named
from smc_localization.sim.simulation import Simulation


def pose_of(pose):
    return Transform(*vars(pose.position).values(), *vars(pose.orientation).values())


def with_drive(scene, drive):
    return replace(scene, vehicle=replace(scene.vehicle, drive=drive))


@cache
def whole_route(name, drive=None, sensors=True):
    scene = scene_named(name) if sensors else replace(scene_named(name), sensors=())
    messages = list(Simulation(with_drive(scene, drive) if drive else scene).messages())
    truth = [pose_of(m.body.pose) for m in messages if m.topic == "ground_truth"]
    odometry = [pose_of(m.body.pose.pose) for m in messages if m.topic == "odom"]
    return scene, messages, truth, odometry


def steps_of(poses):
    steps = (a.inverse() @ b for a, b in pairwise(poses))
    return np.array([(step.x, step.y, step.yaw) for step in steps])


@pytest.mark.parametrize("name", SCENES)
def test_route_closes_its_loop_and_goes_on_while_odometry_drifts(name):
    scene, messages, truth, odometry = whole_route(name, sensors=False)
    assert truth[0] == odometry[0] == Transform()
    assert messages[-1].stamp - messages[0].stamp == scene.duration * 1e9
    assert np.all(np.diff([message.stamp for message in messages]) >= 0)
    half = len(truth) // 2
    closure = half + np.hypot(*np.array(truth)[half:, :2].T).argmin()
    assert np.hypot(*truth[closure][:2]) < 0.1
    assert closure < 0.85 * len(truth)
    drift = np.hypot(*(np.array(truth) - odometry)[:, :2].T)
    assert (0.005 if scene.preset == "drone" else 0.01) < drift.max() / scene.route.length < 0.3


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize("layout", range(3))
def test_nothing_stands_on_the_route(name, layout):
    scene = scene_named(name, layout)
    shares = np.linspace(0, 1, 20)[:, None, None]
    walls = scene.world.segments[:, :2] * shares + scene.world.segments[:, 2:4] * (1 - shares)
    points = np.vstack([scene.world.circles[:, :2], walls.reshape(-1, 2), scene.landmarks[:, :2]])
    room = {"car": 2.0, "indoor": 1.0, "drone": 0.3}[scene.preset]
    assert scene.route.clearance(points).min() > room


@pytest.mark.parametrize("name", ["car_park", "hall"])
def test_bright_returns_lie_on_the_landmarks_when_placed_along_the_sweep(name):
    scene, messages, truth, _ = whole_route(name)
    times = np.arange(len(truth)) * scene.vehicle.period_ns / 1e9
    lasers = [pose @ scene.sensor("lidar").mount for pose in truth]
    track = *np.array(lasers)[:, :2].T, np.unwrap([laser.yaw for laser in lasers])
    misses = []
    for _, _, stamp, scan in [m for m in messages if m.topic == "scan"][:-2:7]:
        (beams,) = np.nonzero(scan.intensities > 170)
        when = (stamp - messages[0].stamp) / 1e9 + beams * scan.time_increment
        x, y, yaw = (np.interp(when, times, values) for values in track)
        rays = np.exp(1j * (yaw + scan.angle_min + beams * scan.angle_increment))
        hits = x + 1j * y + scan.ranges[beams] * rays
        misses += np.abs(hits[:, None] - scene.landmarks @ (1, 1j)).min(axis=1).tolist()
    assert len(misses) > 500
    assert np.percentile(misses, 99) < 0.11


def test_ranges_have_the_stated_noise_and_only_passers_by_move():
    def standing_scans(passers_by):
        simulation = Simulation(replace(scene_named("hall"), passers_by=passers_by))
        sent = (m for _ in range(600) for m in simulation.step((0.0, 0.0, 0.0)))
        ranges = np.array([m.body.ranges for m in sent if m.topic == "scan"])
        return np.ma.masked_invalid(ranges).std(axis=0).compressed()

    noise = scene_named("hall").sensor("lidar").range_noise
    assert noise < np.median(standing_scans(0)) < standing_scans(0).max() < 2.4 * noise
    assert standing_scans(3).max() > 0.5


def test_only_an_omnidirectional_vehicle_moves_sideways_along_the_route():
    plain, crabbing = (
        steps_of(whole_route("hall", d, False)[2]) for d in (None, "omnidirectional")
    )
    assert np.abs(plain[:, 1]).max() < 0.05 * plain[:, 0].max()
    assert np.abs(crabbing[:, 1]).max() > 0.5 * crabbing[:, 0].max()


@pytest.mark.parametrize(
    ("drive", "command", "expected"),
    [
        ("omnidirectional", (0.0, 1.0, 0.0), (0, 1, 0)),
        ("differential", (0.0, 1.0, 0.5), (0, 0, 0.5)),
        ("differential", (1.0, 0.0, 1.0), (np.sin(1), 1 - np.cos(1), 1)),
        ("car", (0.0, 1.0, 0.5), (0, 0, 0)),
        ("car", (-1.0, 0.0, 3.0), (-4 * np.sin(0.25), 4 * np.cos(0.25) - 4, 0.25)),
    ],
)
def test_a_command_is_carried_out_as_far_as_the_drive_allows(drive, command, expected):
    simulation = Simulation(with_drive(scene_named("hall"), drive))
    for _ in range(10**9 // simulation.period_ns):
        simulation.step(command)
    np.testing.assert_allclose((*simulation.pose[:2], simulation.pose.yaw), expected, atol=1e-9)


def test_the_seed_varies_noise_and_bias_and_the_layout_seed_the_scene():
    def sample(seed):
        simulation = Simulation(scene_named("park"), seed)
        return simulation.step()[-1].body.ranges.tolist(), simulation.odometer.biases

    assert sample(1) == sample(1)
    assert all(a != b for a, b in zip(sample(1), sample(2), strict=True))
    assert not np.array_equal(scene_named("park", 1).landmarks, scene_named("park").landmarks)


def test_an_unknown_scene_lists_the_known():
    with pytest.raises(InputError, match="park, car_park, hall"):
        scene_named("forest")


def bodies(simulation, topic, seconds):
    return [m.body for m in simulation.messages(seconds) if m.topic == topic]


def test_each_sensor_keeps_its_own_rate_phase_and_latency():
    scene = scene_named("town")
    simulation = Simulation(scene)
    sent = list(simulation.messages(20))
    assert {m.topic: m.type for m in sent} == simulation.types
    assert np.all(np.diff([m.stamp for m in sent]) >= 0)
    mounts = {item.child_frame_id for item in sent[0].body.transforms}
    frames = 0
    for sensor in scene.sensors:
        own = [m for m in sent if m.topic == sensor.topic]
        stamps = np.array([stamp_of(m.body) for m in own])
        (offset,) = set((stamps - simulation.start_ns) % sensor.period_ns)
        assert abs(offset - sensor.phase_ns) <= 4 * sensor.clock_error_ns
        assert len(own) > 0.93 * 20e9 / sensor.period_ns
        delays = [m.stamp for m in own] - stamps + offset - sensor.phase_ns
        assert sensor.latency_ns <= delays.min() < delays.max() < 2 * sensor.latency_ns
        assert {m.body.header.frame_id for m in own} <= mounts
        frames += np.ptp(stamps) // sensor.period_ns + 1 - len(own)
    assert frames > 0  # some are lost


def test_a_subset_or_a_silence_leaves_all_other_frames_as_they_were():
    scene = scene_named("town")
    whole = bodies(Simulation(scene), "radar", 3)
    alone = Simulation(scene.with_sensors("radar"))
    alone.silence("radar", after=1.0, seconds=1.0)
    heard = [body for body in whole if not 1e9 <= stamp_of(body) - alone.start_ns < 2e9]
    assert bodies(alone, "radar", 3) == heard
    assert len(heard) < 0.7 * len(whole)
    assert "scan" not in alone.types


def test_an_unknown_sensor_lists_the_known():
    with pytest.raises(InputError, match="no sensor sonar; it has lidar, radar, camera, boxes"):
        scene_named("town").with_sensors("sonar")


@pytest.mark.parametrize("name", ["park", "drone"])
def test_a_late_start_and_a_kidnap_move_the_truth_along_the_route_but_not_odometry(name):
    scene = replace(scene_named(name), sensors=())
    simulation = Simulation(scene, start=20.0)
    simulation.kidnap(15.0, after=5.0)
    sent = list(simulation.messages(8))
    truth = np.array([pose_of(m.body.pose) for m in sent if m.topic == "ground_truth"])
    odometry = np.array([pose_of(m.body.pose.pose) for m in sent if m.topic == "odom"])
    assert truth[0, :2] == pytest.approx(scene.route.pose_at(20.0)[:2])
    end = 35.0 + scene.route.distance_at(8 - simulation.period_ns / 1e9)
    assert truth[-1, :2] == pytest.approx(scene.route.pose_at(end)[:2])
    (jumps,) = np.nonzero(np.linalg.norm(np.diff(truth[:, :3], axis=0), axis=1) > 1.0)
    assert (jumps + 1).tolist() == [5e9 / simulation.period_ns]
    assert Transform(*odometry[0]) == Transform()
    assert np.abs(np.diff(odometry, axis=0))[:, :3].max() < 0.2


def test_a_drone_turns_upside_down_and_its_odometry_drifts_in_all_but_roll_and_pitch():
    _, messages, truth, odometry = whole_route("drone", sensors=False)
    true, told = (Rotation.from_quat(np.array(poses)[:, 3:]) for poses in (truth, odometry))
    assert true.apply((0, 0, 1))[:, 2].min() < -0.99
    assert np.abs(true.apply((1, 0, 0))[:, 2]).max() > 0.99
    tilt, yaw = np.split(np.abs((told * true.inv()).as_rotvec()), [2], axis=1)
    assert 0.002 < tilt.max() < 0.025 < yaw.max()
    assert 0.02 < np.abs(np.array(truth) - odometry)[:, 2].max() < 0.6

    twists = [m.body.twist.twist for m in messages if m.topic == "odom"][1:]
    rates = np.array([list(vars(twist.angular).values()) for twist in twists])
    np.testing.assert_allclose(rates * 0.02, (true[:-1].inv() * true[1:]).as_rotvec(), atol=0.01)


def test_mavros_odometry_is_in_a_frame_called_map_and_can_be_reset():
    simulation = Simulation(scene_named("drone").with_mavros())
    sent = list(simulation.messages(5))
    assert {m.topic for m in sent} == {"odom", "ground_truth", "/tf_static", "detections_3d"}
    assert {m.body.header.frame_id for m in sent if m.topic == "odom"} == {"map"}
    simulation.odometer.reset()
    after = np.array([pose_of(body.pose.pose) for body in bodies(simulation, "odom", 0.1)])
    assert np.abs(after[:, :3]).max() < 0.2 < min(simulation.pose.x, simulation.pose.z)
