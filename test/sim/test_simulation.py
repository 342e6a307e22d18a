from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import Transform
from smc_localization.sim.scenes import SCENES, scene_named
from smc_localization.sim.simulation import Simulation


def pose_of(pose):
    return Transform(*vars(pose.position).values(), *vars(pose.orientation).values())


@cache
def whole_route(name, drive=None):
    scene = scene_named(name)
    messages = list(Simulation(scene.with_drive(drive) if drive else scene).messages())
    truth = [pose_of(m.body.pose) for m in messages if m.topic == "ground_truth"]
    odometry = [pose_of(m.body.pose.pose) for m in messages if m.topic == "odom"]
    return scene, messages, truth, odometry


def steps_of(poses):
    steps = (a.inverse() @ b for a, b in pairwise(poses))
    return np.array([(step.x, step.y, step.yaw) for step in steps])


@pytest.mark.parametrize("name", SCENES)
def test_route_closes_its_loop_and_goes_on_while_odometry_drifts(name):
    scene, messages, truth, odometry = whole_route(name)
    assert truth[0] == odometry[0] == Transform()
    assert messages[-1].stamp - messages[0].stamp == scene.duration * 1e9
    assert np.all(np.diff([message.stamp for message in messages]) >= 0)
    half = len(truth) // 2
    closure = half + np.hypot(*np.array(truth)[half:, :2].T).argmin()
    assert np.hypot(*truth[closure][:2]) < 0.1
    assert closure < 0.85 * len(truth)
    drift = np.hypot(*(np.array(truth) - odometry)[:, :2].T)
    assert 0.01 < drift.max() / scene.route.length < 0.3


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize("layout", range(3))
def test_nothing_stands_on_the_route(name, layout):
    scene = scene_named(name, layout)
    shares = np.linspace(0, 1, 20)[:, None, None]
    walls = scene.world.segments[:, :2] * shares + scene.world.segments[:, 2:4] * (1 - shares)
    points = np.vstack([scene.world.circles[:, :2], walls.reshape(-1, 2)])
    assert scene.route.clearance(points).min() > (2.0 if scene.preset == "car" else 1.0)


@pytest.mark.parametrize("name", ["car_park", "hall"])
def test_bright_returns_lie_on_the_landmarks_when_placed_along_the_sweep(name):
    scene, messages, truth, _ = whole_route(name)
    times = np.arange(len(truth)) * scene.vehicle.period_ns / 1e9
    lasers = [pose @ scene.lidar.mount for pose in truth]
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

    noise = scene_named("hall").lidar.range_noise
    assert noise < np.median(standing_scans(0)) < standing_scans(0).max() < 2.4 * noise
    assert standing_scans(3).max() > 0.5


def test_only_an_omnidirectional_vehicle_moves_sideways_along_the_route():
    plain, crabbing = (steps_of(whole_route("hall", d)[2]) for d in (None, "omnidirectional"))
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
    simulation = Simulation(scene_named("hall").with_drive(drive))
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
