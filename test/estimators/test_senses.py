"""Ids, bearings, Doppler, and what is learnt of each sensor."""

import re
from dataclasses import replace

import numpy as np
import pytest
from estimators.driving import car, errors, hindsight, nearest, run

from benchmarks import planar
from benchmarks.fields import Senses, circle, drive, line, scatter
from benchmarks.simulated import Run
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.labels import label_code
from smc_localization.models.observation import bearing_observations, polar_observations
from smc_localization.models.sighting import Sighting, Velocity
from smc_localization.models.warp import CAMERA_WARP, RADAR_WARP
from smc_localization.sim.gazebo.worlds import WORLDS
from smc_localization.sim.simulation import Simulation
from smc_localization.sim.world import Objects

ROUTE = circle(25.0, 2.0)
LANDMARKS = scatter(ROUTE, 12.0, 20.0, 0)
NOISE = np.diag([0.1, 0.005]) ** 2


def seen_from(pose, points):
    return planar.compose(planar.inverse(pose), np.pad(points, ((0, 0), (0, 1))))[:, :2]


def tagged(more=lambda k: ([], []), misread=0.0):
    """A drive whose landmarks carry their numbers. `more` adds points and ids to a frame."""
    random, frames = np.random.default_rng(0), drive(ROUTE, LANDMARKS, Senses(), 0)
    for k, frame in enumerate(frames):
        seen, (points, ids) = frame.sighting.observations, more(k)
        true = seen_from(ROUTE[k], LANDMARKS)
        numbers = np.linalg.norm(seen["point"][:, None] - true, axis=2).argmin(axis=1)
        wrong = random.random(len(seen)) < misread
        numbers[wrong] = random.integers(len(LANDMARKS), size=wrong.sum())
        extra = polar_observations(seen_from(ROUTE[k], np.reshape(points, (-1, 2))), NOISE)
        seen, texts = np.concatenate([seen, extra], dtype=seen.dtype), [*map(str, numbers), *ids]
        seen["tag"] = [label_code(text) for text in texts]
        labels = {label_code(text): text for text in texts}
        frames[k] = frame._replace(
            sighting=frame.sighting._replace(observations=seen, labels=labels)
        )
    return frames


def changed(frames, change):
    return [frame._replace(sighting=change(frame.sighting)) for frame in frames]


def scaled(sighting, field, factor, **changes):
    seen = sighting.observations.copy()
    seen[field] = seen[field] @ factor
    return sighting._replace(observations=seen, **changes)


@pytest.mark.parametrize(
    "frames",
    [
        lambda: tagged(misread=0.1),
        lambda: tagged(lambda k: ([(3.0, 4.0)], ["once"]) if k == 9 else ([], [])),
        lambda: tagged(lambda k: ([(0.1 * k - 15.0, 25.0)], ["rolling"])),
        lambda: tagged(lambda k: ([(4.0 * (k // 40) - 15.0, 25.0)], ["stop and go"])),
    ],
    ids=["misread", "seen once", "on a robot", "on a robot that rests"],
)
def test_a_wrong_id_does_not_bend_the_map(frames):
    estimator, frames = car(), frames()
    assert errors(run(estimator, frames), ROUTE).max() < 0.4
    saved = hindsight(estimator, frames)[1]
    numbered = np.array([tag.isdigit() for tag in saved.tags])
    assert numbered.sum() == len(LANDMARKS)
    assert (
        np.abs(saved.positions[numbered] - LANDMARKS[saved.tags[numbered].astype(int)]).max() < 0.3
    )
    assert not {"once", "rolling"} & set(saved.tags)


def test_ids_follow_a_jolt_that_odometry_misses():
    frames, estimator = tagged(), car()
    estimates = run(estimator, frames[:100] + frames[108:])
    assert errors(estimates[101:], ROUTE[109:]).max() < 0.4
    assert len(estimator.landmarks().ids) == len(LANDMARKS)


def bearings_at(k, points):
    rays = seen_from(ROUTE[k], points)
    seen = bearing_observations(rays[np.hypot(*rays.T) < 20.0], 0.002**2)
    seen["kind"] = label_code("tree")
    return Sighting(IDENTITY, seen, sensor="camera", labels={label_code("tree"): "tree"})


def test_bearings_sharpen_ranged_landmarks_and_name_them_but_start_none():
    frames = drive(ROUTE, LANDMARKS, Senses(bearing_sigma=0.03, range_sigma=0.3), 0)
    unranged = np.vstack([LANDMARKS, (0.0, 24.0)])
    both = []
    for k, frame in enumerate(frames):
        both += [frame, frame._replace(path=frame.path[-1:], sighting=bearings_at(k, unranged))]
    spreads = []
    for given in (frames, both):
        estimator = car()
        run(estimator, given)
        saved = hindsight(estimator, given)[1]
        assert len(saved.ids) == len(LANDMARKS)
        spreads.append(np.median(nearest(LANDMARKS, planar_fit(saved.positions))))
    assert spreads[1] < 0.7 * spreads[0]
    assert np.mean(saved.classes == "tree") > 0.9


def planar_fit(points):
    partners = LANDMARKS[np.linalg.norm(points[:, None] - LANDMARKS, axis=2).argmin(axis=1)]
    own, true = ((each - each.mean(axis=0)) @ (1, 1j) for each in (points, partners))
    turned = own * np.exp(1j * np.angle(true @ own.conj()))
    return np.column_stack([turned.real, turned.imag]) + partners.mean(axis=0)


def test_doppler_alone_corrects_the_speed():
    route, estimator = line(300.0), car()
    for k in range(1, len(route)):
        velocity = Velocity(np.array([5.0, 0.0]), 0.01 * np.eye(2), Transform(x=1.05), 0.2)
        sighting = Sighting(IDENTITY, polar_observations([], NOISE), velocity=velocity)
        path = [Transform(x=1.05 * (k - 1)), Transform(x=1.05 * k)]
        estimate = estimator.update(k * 2 * 10**8, path, sighting)
    assert estimate.pose.x == pytest.approx(route[-1, 0], abs=1.5)  # odometry is 15 m out


@pytest.mark.parametrize("guess", [0.6, 4.0])
def test_guessed_noise_is_learnt(guess):
    frames = drive(ROUTE, LANDMARKS, Senses(range_sigma=0.2, bearing_sigma=0.01), 0)
    wrongly, estimator = guess**2 * np.eye(2), car()
    run(estimator, changed(frames, lambda s: scaled(s, "noise", wrongly, guessed_noise=True)))
    for scale in re.findall(r"× ([\d.]+)", estimator.learnt_noise()[""]):
        assert 0.8 < float(scale) * guess < 1.5


def test_a_second_sensor_that_is_mounted_askew_does_no_harm():
    frames, askew = drive(ROUTE, LANDMARKS, Senses(), 0), Transform.planar(0.0, 0.0, 0.02)
    frames[1::2] = changed(frames[1::2], lambda s: s._replace(mount=askew, sensor="second"))
    estimates = run(car(), frames)
    turns = np.angle(np.exp(1j * ([each.pose.yaw for each in estimates] - ROUTE[:, 2])))[100:]
    assert abs(turns[1::2].mean() - turns[::2].mean()) < 0.002


def test_a_lone_radar_that_is_mounted_askew_maps_square_to_the_start():
    route, askew, estimator = line(200.0), Transform.planar(0.0, 0.0, 0.02), car()
    frames = drive(route, scatter(route, 7.0, 20.0, 0), Senses(), 0)
    frames = changed(frames, lambda s: s._replace(mount=askew, warp=RADAR_WARP))
    assert errors(run(estimator, frames), route)[-1] < 1.0  # the mount alone makes it 4 m
    assert abs(hindsight(estimator, frames)[0][-1, 1]) < 1.0


@pytest.mark.parametrize("beside_a_lidar", [False, True])
def test_a_cameras_scale_is_learnt_only_against_something_else(beside_a_lidar):
    def camera(sighting):
        seen = sighting.observations[np.abs(sighting.observations["point"]) @ (1, -2) > 0]
        seen = polar_observations(1.02 * seen["point"][seen["point"][:, 0] > 0], NOISE)
        return Sighting(IDENTITY, seen, sensor="camera", warp=CAMERA_WARP)

    frames, step = drive(ROUTE, scatter(ROUTE, 7.0, 20.0, 0), Senses(), 0), 1 + beside_a_lidar
    frames[::step] = changed(frames[::step], camera)
    estimates = run(car(), frames)
    radius = np.array([each.pose[:2] for each in estimates[-157:]]).std(axis=0).mean() * 2**0.5
    assert radius / 25.0 == pytest.approx(1.0 if beside_a_lidar else 1.02, abs=0.006)


def test_a_sign_beside_a_post_does_not_turn_the_map_if_the_camera_speaks_first():
    signs = [(2.25, -1.55, 1.3), (7.05, -1.25, 1.0), (9.25, 1.55, 1.2), (14.55, -1.25, 1.1)]
    objects = Objects.of(np.array(signs), np.full((4, 2), 0.2), ["sign"] * 4)
    scene = WORLDS["warehouse"]().with_sensors("lidar", "camera")
    scene = replace(scene, world=replace(scene.world, objects=objects), passers_by=0)
    late_lidar = scene.with_changed("lidar", phase_ns=50_000_000)
    assert Run(Simulation(late_lidar), 0).drive(10.0).errors().max() < 0.15


def test_no_noise_of_range_is_reported_for_a_sensor_of_bearings():
    estimator = car()
    for k, frame in enumerate(drive(ROUTE, LANDMARKS, Senses(), 0)[:30]):
        estimator.update(frame.stamp, frame.path, frame.sighting._replace(guessed_noise=True))
        bearings = bearings_at(k, LANDMARKS)._replace(guessed_noise=True)
        estimator.update(frame.stamp, frame.path[-1:], bearings)
    assert estimator.learnt_noise()[""].startswith("range")
    assert estimator.learnt_noise()["camera"].startswith("azimuth")
