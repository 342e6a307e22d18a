"""Each sensor's messages against the truth, by geometry that is worked out here with scipy."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from scipy.stats import kurtosis

from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.offline.simulated import SimulatedDrive
from smc_localization.pipeline.messages import stamp_of
from smc_localization.sim import rigs
from smc_localization.sim.cameras import OPTICAL
from smc_localization.sim.crowd import Movers
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.sensor import Instant, turned
from smc_localization.sim.simulation import Simulation
from smc_localization.sim.vehicle import travel
from smc_localization.sim.world import NO_OBJECTS, Objects, World

NOBODY = Movers(np.zeros((0, 4)), np.zeros((0, 2)), [])
NO_WALLS = np.zeros((0, 5))
RADAR = replace(rigs.CAR_RADAR, mount=Transform(3.0, 0.0, 0.5), clutter=0.0, ghosts=0.0)


def frames(sensor, world, count, movers=NOBODY, twist=(0.0, 0.0, 0.0)):
    """The bodies that a sensor sends, again and again from the origin."""
    instant = Instant(0, world, movers, IDENTITY, lambda seconds: travel(twist, seconds))
    random = np.random.default_rng(0)
    return [m.body for _ in range(count) for m in sensor.sense(instant, random)[-1:]]


def poles(*places, height=4.0):
    circles = np.array([(x, y, 0.1, 50.0) for x, y in places]).reshape(-1, 4)
    return World(
        circles, NO_WALLS, height, Objects.standing(circles, height, ["pole"] * len(places))
    )


def numbers(fields):
    return list(vars(fields).values())


def returns_of(bodies):
    return np.array([numbers(each) for body in bodies for each in body.returns])


def points_of(cloud):
    kinds = {4: "<u2", 7: "<f4"}
    return cloud.data.view([(field.name, kinds[field.datatype]) for field in cloud.fields])


@cache
def driven(name, sensor, seconds):
    """A scene, the bodies of one sensor that is where its mount says, and the truth."""
    scene = scene_named(name).with_sensors(sensor).with_changed(sensor, mount_error=0.0)
    simulation = Simulation(replace(scene, passers_by=0, traffic=0), seed=1)
    drive, (sensor,) = SimulatedDrive(simulation), scene.sensors
    sent = []
    for message in drive.messages():
        if message.topic == sensor.topic:
            sent.append(message.body)
        if simulation.seconds > seconds:
            break
    return scene, sent, drive.truth()


def in_map(points, stamps, mount, truth):
    poses = truth.at(np.broadcast_to(stamps, len(points))).poses
    in_base = Rotation.from_quat(mount[3:]).apply(points) + mount[:3]
    return Rotation.from_quat(poses[:, 3:]).apply(in_base) + poses[:, :3]


def test_each_specimen_is_a_little_off_its_published_mount_and_the_clock():
    random, radar = np.random.default_rng(0), rigs.CAR_RADAR
    built = [radar.as_built(random) for _ in range(200)]
    turns = [(radar.mount.inverse() @ each.mount).yaw for each in built]
    assert np.std(turns) == pytest.approx(math.radians(0.1), rel=0.2)
    assert np.std([each.clock_error_ns for each in built]) == pytest.approx(3e6, rel=0.2)


@pytest.mark.parametrize("receding", [1.0, -1.0])
def test_doppler_is_the_rate_of_the_range_also_in_a_turn(receding):
    radar = replace(RADAR, receding=receding)
    seen = returns_of(frames(radar, poles((23.0, 15.0)), 300, twist=(10.0, 0.0, 0.5)))
    # The radar is 3 m ahead of the axle, so it also moves 1.5 m/s to the left.
    expected = (24.9, math.atan2(15, 20), 0.0, -receding * (10 * 0.8 + 1.5 * 0.6))
    np.testing.assert_allclose(seen[:, :4].mean(axis=0), expected, atol=0.03)


def test_a_car_gives_several_returns_with_its_own_doppler_and_hides_a_pole():
    car = Movers(np.array([(20.0, 0.0, 0.95, 70.0)]), np.array([(-8.0, 0.0)]), ["car"])
    seen = returns_of(frames(RADAR, poles((30.0, 0.0)), 100, car, (5.0, 0.0, 0.0)))
    assert len(seen) > 150
    assert seen[:, 0].max() < 20
    assert np.median(seen[:, 3]) == pytest.approx(-13.0, abs=0.1)


def test_radar_errors_are_quantised_heavy_tailed_and_biased_and_far_targets_fade():
    near, far, aside = (23.0, 0.0), (55.0, 30.0), (10.0, 20.0)
    seen = returns_of(frames(replace(RADAR, biases=(2.0, 0.0)), poles(near, far, aside), 2000))
    ranges = seen[seen[:, 0] < 40, 0]
    assert 0.85 * 2000 < len(ranges) < 0.93 * 2000  # nothing from outside the field of view
    assert 0.2 * 2000 < len(seen) - len(ranges) < 0.6 * 2000
    assert ranges.mean() == pytest.approx(19.9 + 0.06, abs=0.015)
    assert ranges.std() == pytest.approx(RADAR.range_noise, rel=0.1)
    assert kurtosis(ranges) > 1
    np.testing.assert_allclose(ranges / 0.05, np.rint(ranges / 0.05), atol=1e-3)


def test_ghosts_lie_at_twice_the_range_or_in_a_side_lobe():
    seen = returns_of(frames(replace(RADAR, ghosts=0.2), poles((23.0, 1.0)), 1000))
    twice, aside = np.abs(seen[:, 0] - 39.9) < 1, np.abs(seen[:, 1] + 0.47) < 0.1
    assert 60 < twice.sum() < 120
    assert 60 < aside.sum() < 120


def test_a_radar_cloud_holds_the_same_returns():
    world, twist = poles((23.0, 15.0), (30.0, -4.0)), (5.0, 0.0, 0.0)
    seen = returns_of(frames(RADAR, world, 1, twist=twist))
    points = points_of(*frames(replace(RADAR, as_cloud=True), world, 1, twist=twist))
    assert np.arctan2(points["y"], points["x"]) == pytest.approx(seen[:, 1], abs=1e-5)
    assert points["velocity"].tolist() == seen[:, 3].tolist() != []


def test_half_the_returns_on_the_kilometre_loop_are_of_nothing():
    scene, sent, truth = driven("ring_road", "radar", 40)
    assert scene.route.length == pytest.approx(1000, rel=0.01)
    stamps = [stamp_of(body) for body in sent for _ in body.returns]
    ranges, azimuths = returns_of(sent)[:, :2].T
    points = ranges[:, None] * np.column_stack([np.cos(azimuths), np.sin(azimuths), 0 * ranges])
    places = in_map(points, stamps, scene.sensors[0].mount, truth)[:, :2]
    real = np.vstack([scene.landmarks, scene.world.segments[:, :2]])
    assert 0.5 < np.mean(cKDTree(real).query(places)[0] > 0.3 + 0.02 * ranges) < 0.6


@pytest.mark.parametrize(("name", "close"), [("town", 10.0), ("drone", 3.0)])
def test_detections_fall_on_the_objects_and_mostly_have_their_class(name, close):
    scene, sent, truth = driven(name, "camera", 35)
    found = [(stamp_of(body), each) for body in sent for each in body.detections]
    points = np.array([numbers(each.bbox.center.position) for _, each in found])
    places = in_map(points, [stamp for stamp, _ in found], scene.sensors[0].mount, truth)
    misses, nearest = cKDTree(scene.world.objects.positions).query(places)
    assert np.median(misses[points[:, 2] < close]) < 0.015 * close
    right = scene.world.objects.classes[nearest] == [
        each.results[0].hypothesis.class_id for _, each in found
    ]
    assert 0.85 < right.mean() < 1.0


def test_stereo_depth_noise_grows_with_the_square_as_its_covariance_says():
    camera = replace(rigs.CAR_CAMERA, mount=OPTICAL, false_detections=0.0, covariances=True)
    for depth in 6.0, 18.0:
        found = [d for body in frames(camera, poles((depth, 0.0)), 600) for d in body.detections]
        depths = np.array([each.bbox.center.position.z for each in found])
        stated = np.median([each.results[0].pose.covariance[14] for each in found]) ** 0.5
        assert stated == pytest.approx(camera.depth_noise * depth**2, rel=0.1)
        assert depths[depths < 1.1 * depth].std() == pytest.approx(stated, rel=0.2)
        assert 0 < np.mean(depths > 1.1 * depth) < 0.05


@pytest.mark.parametrize(("ids", "classes"), [(True, False), (False, True), (False, False)])
def test_a_detection_has_an_id_a_class_or_neither(ids, classes):
    camera = replace(rigs.CAR_CAMERA, ids=ids, classes=classes, false_detections=0.0)
    world = poles((-10.0, 0.0), (12.0, 1.0), (50.0, 0.0))
    found = [each for body in frames(camera, world, 600) for each in body.detections]
    assert {len(each.results) for each in found} == {int(classes)}
    assert 0.97 < np.mean([each.id == "1" for each in found]) < 1 if ids else not found[0].id


def test_a_box_is_the_object_s_outline_by_the_camera_info_and_ends_at_the_image_s_edge():
    camera = replace(rigs.CAR_BOXES, mount=Transform(z=1.5) @ OPTICAL, false_detections=0.0)
    instant = Instant(0, poles(), NOBODY, IDENTITY, None)
    info = camera.sense(instant, np.random.default_rng(0))[0].body

    def box(x, y):
        boxes = [d.bbox for body in frames(camera, poles((x, y)), 100) for d in body.detections]
        return np.median([(*numbers(b.center.position), b.size_y) for b in boxes], axis=0)

    u, v, depth = info.k.reshape(3, 3) @ (-5.0, -0.5, 20.0)
    assert box(20.0, 5.0) == pytest.approx((u / depth, v / depth, info.k[4] / 5), abs=1.5)
    assert box(3.0, 0.0)[2] == info.height


def tag_frames(distance, turn):
    facing = turned(0.0, 0.0, turn) @ Transform(0.0, 0.0, 0.0, 0.5, -0.5, -0.5, 0.5)
    tag = Objects(
        np.array([(distance, 0, 0)]), np.ones((1, 2)), np.array([""]), np.array([facing[3:]])
    )
    world = World(np.zeros((0, 4)), NO_WALLS, objects=NO_OBJECTS, tags=tag)
    return [b.transforms[0] for b in frames(replace(rigs.DRONE_TAGS, mount=OPTICAL), world, 1500)]


def test_a_tag_s_depth_noise_and_flips_grow_with_range_squared_and_a_few_are_misread():
    flips = []
    for distance in 1.5, 4.5:
        seen = tag_frames(distance, 0.5)
        depths = [each.transform.translation.z for each in seen]
        assert np.std(depths) == pytest.approx(0.004 * distance**2, rel=0.15)
        turns = Rotation.from_quat([numbers(each.transform.rotation) for each in seen])
        sideways = turns.apply((0, 0, 1))[:, 0]
        assert np.median(np.abs(sideways)) == pytest.approx(math.sin(0.5), abs=0.02)
        assert turns.apply((0, 1, 0))[:, 1].max() < -0.9  # flipped or not, it is upright
        flips.append(np.mean(sideways < 0))
        assert 0 < np.mean([each.child_frame_id != "tag36h11:0" for each in seen]) < 0.02
    assert flips == pytest.approx([0.0225, 0.2], rel=0.35)
    assert not tag_frames(2.0, 1.4)
    assert not tag_frames(5.1, 0.0)


def test_the_tag_drone_sees_one_tag_at_a_time_between_gaps_and_the_survey_is_nearly_right():
    scene, sent, truth = driven("drone_tags", "tags", 100)
    sent = [body.transforms for body in sent if body.transforms[0].header.frame_id != "odom"]
    assert {len(transforms) for transforms in sent} == {1}
    stamps = np.array([stamp_of(item) for (item,) in sent])
    gaps = np.diff(stamps)[np.diff(stamps) > 1e9] / 1e9
    assert len(gaps) >= 10
    assert 5.0 <= np.median(gaps) < 6.0
    points = np.array([numbers(item.transform.translation) for (item,) in sent])
    misses, nearest = cKDTree(scene.survey.positions).query(
        in_map(points, stamps, scene.sensors[0].mount, truth)
    )
    assert np.median(misses) < 0.08
    assert np.mean(scene.survey.tags[nearest] == [item.child_frame_id for (item,) in sent]) > 0.97
    assert 0 < np.abs(scene.survey.positions - scene.landmarks).max() < 0.05


def test_a_cloud_placed_point_by_point_lies_on_the_ground_and_the_trunks():
    scene, sent, truth = driven("trail", "lidar", 7)
    points, mount = points_of(sent[-3]), scene.sensors[0].mount
    xyz = np.column_stack([points[axis] for axis in "xyz"])
    stamps = stamp_of(sent[-3]) + np.rint(points["time"] * 1e9).astype(np.int64)
    places = in_map(xyz, stamps, mount, truth)
    ground = points["intensity"] == 15
    assert np.percentile(np.abs(places[ground, 2]), 95) < 0.12
    # The vehicle leans, so the ground is not level in its frame.
    assert np.abs(Rotation.from_quat(mount[3:]).apply(xyz[ground])[:, 2] + mount.z).max() > 1.0
    high = places[places[:, 2] > 1.9]
    distances, nearest = cKDTree(scene.world.circles[:, :2]).query(high[:, :2])
    assert len(high) > 100
    assert np.percentile(np.abs(distances - scene.world.circles[nearest, 2]), 90) < 0.1
    assert np.percentile(high[:, 2] - scene.world.heights[nearest], 98) < 0.1


def test_a_low_wall_hides_a_pole_only_from_a_low_eye():
    world = World(
        np.array([(20.0, 0, 0.1, 50)]), np.array([(10.0, -2, 10, 2, 50)]), np.array([4, 1.5])
    )
    target = np.array([(20.0, 0.0, 2.0)]), np.array([0.1]), NOBODY.circles
    assert [world.in_sight(Transform(z=z), *target)[0] for z in (0.5, 1.4)] == [False, True]
