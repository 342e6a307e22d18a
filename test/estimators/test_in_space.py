"""Six degrees of freedom, scored by scipy's rotations."""

import itertools

import numpy as np
import pytest
from estimators.driving import run, statuses
from scipy.spatial.transform import Rotation

from benchmarks.fields import Frame
from smc_localization.estimators.fastslam.filter import FastSlam
from smc_localization.estimators.fastslam.parameters import FastSlamParameters
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.labels import label_code
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.models.observation import cartesian_observations
from smc_localization.models.sighting import Sighting

FLYING = FastSlamParameters(motion_model="flying")
TIMES = np.arange(400) * 0.1
PLACES = np.column_stack([4 * np.sin(TIMES / 5), 4 - 4 * np.cos(TIMES / 5), np.sin(TIMES / 3) ** 2])


def odometry_of(turns, drifts, random):
    """Return poses that drift about the map's three axes by these radians a step."""
    errors = Rotation.from_rotvec(np.cumsum(random.normal(0, drifts, (len(TIMES), 3)), axis=0))
    steps = errors.apply(1.02 * np.diff(PLACES, axis=0, prepend=PLACES[:1]))
    places = np.cumsum(steps + random.normal(0, 0.004, steps.shape), axis=0)
    return [Transform(*row) for row in np.hstack([places, (errors * turns).as_quat()]).tolist()]


def flight(turns, observe, drifts=(0.003, 0.003, 0.003)):
    random = np.random.default_rng(0)
    odometry = odometry_of(turns, drifts, random)
    return [
        Frame(k * 10**8, odometry[max(k - 1, 0) : k + 1], observe(turns[k], PLACES[k], random))
        for k in range(len(TIMES))
    ]


def among_points(turn, place, random):
    points = np.random.default_rng(1).uniform((-8, -4, -3), (8, 12, 4), (60, 3))
    seen = turn.inv().apply(points - place)
    seen = seen[np.linalg.norm(seen, axis=1) < 5.0]
    return Sighting(IDENTITY, cartesian_observations(random.normal(seen, 0.03), 9e-4 * np.eye(3)))


def misses(poses, turns):
    poses = np.array(poses)
    angles = (Rotation.from_quat(poses[:, 3:]) * turns.inv()).magnitude()
    return np.linalg.norm(poses[:, :3] - PLACES, axis=1), angles


@pytest.mark.parametrize("axis", [(0, 1, 0), (1, 0, 0), (0.6, -0.6, 0.5)])
def test_somersaults_through_straight_up_and_upside_down(axis):
    turns = Rotation.from_rotvec(np.outer(0.5 * TIMES, axis))
    frames = flight(turns, among_points)
    distances, angles = misses([each.pose for each in run(FastSlam(FLYING), frames)], turns)
    assert distances.max() < 0.15 < misses([each.path[-1] for each in frames], turns)[0].max() / 2
    assert angles.max() < 0.04


@pytest.mark.parametrize(("tilt", "least", "most"), [(1e-5, 0.0, 0.25), (0.005, 0.5, 2.0)])
def test_it_learns_whether_odometry_knows_gravity(tilt, least, most):
    estimator = FastSlam(FLYING)
    turns = Rotation.from_rotvec(np.outer(TIMES / 5, (0, 0, 1)))
    run(estimator, flight(turns, among_points, (tilt, tilt, 0.005)))
    parts = (part.split(" × ") for part in estimator.learnt_noise()["odometry"].split(", "))
    scales = {name: float(value) for name, value in parts}
    assert least < scales["tilt"] / scales["heading"] < most


def test_a_gyros_steady_drift_is_learnt():
    turns = Rotation.from_rotvec(np.outer(TIMES / 5, (0, 0, 1)))
    drift, estimator = Rotation.from_rotvec(np.outer(0.01 * TIMES, (0, 0, 1))), FastSlam(FLYING)
    steps = drift.apply(np.diff(PLACES, axis=0, prepend=PLACES[:1]))
    odometry = [Transform(*row) for row in np.hstack([steps.cumsum(0), (drift * turns).as_quat()])]
    for k, frame in enumerate(flight(turns, among_points)):
        estimator.update(frame.stamp, odometry[max(k - 1, 0) : k + 1], frame.sighting)
    last = odometry[-1]
    hovering = [last, last @ Transform.planar(0.0, 0.0, 0.01)]  # a second of nothing but drift
    before = Rotation.from_quat(estimator._pose()[3:])
    blind = Sighting(IDENTITY, frame.sighting.observations[:0])
    after = estimator.update(frame.stamp + 10**9, hovering, blind).pose
    assert (Rotation.from_quat(after[3:]) * before.inv()).magnitude() < 0.005


def tilts_along_a_corridor(odometry_pitch, camera_pitch):
    """Fly 60 m straight on. Each of the two turns by so many radians a metre."""
    random, estimator, tilts = np.random.default_rng(0), FastSlam(FLYING), []
    points = random.uniform((0, -3, -2), (66, 3, 2), (150, 3))
    path = [IDENTITY]
    for k in range(600):
        path = [path[-1], path[-1] @ Transform.from_angles(0.1, 0, 0, 0, 0.1 * odometry_pitch, 0)]
        seen = points - (0.1 * (k + 1), 0, 0)
        seen = seen[(seen[:, 0] > 1) & (seen[:, 0] < 6)]
        seen[:, 2] -= 0.5 * camera_pitch * seen[:, 0] ** 2
        noisy = cartesian_observations(random.normal(seen, 0.03), 9e-4 * np.eye(3))
        pose = estimator.update(k * 10**8, path, Sighting(IDENTITY, noisy)).pose
        tilts.append(np.hypot(*pose.rotate(0.0, 0.0, 1.0)[:2]))
    return np.array(tilts), estimator._tracker.state["unlevel"]


def test_odometry_that_knows_gravity_keeps_a_long_map_level():
    tilts, unlevel = tilts_along_a_corridor(0.0, 0.002)
    assert not unlevel
    assert tilts.max() < 0.024  # by its steps alone, 0.036


def test_odometry_that_loses_its_level_is_not_followed():
    tilts, unlevel = tilts_along_a_corridor(0.01, 0.0)
    assert unlevel
    assert tilts.max() < 0.06  # odometry's is 0.6


@pytest.mark.parametrize("first_flips", [0, 4])
def test_one_surveyed_tag_gives_the_whole_pose_although_it_flips(first_flips):
    position, facing = np.array([1.0, 4.0, 2.0]), Rotation.from_rotvec((1.0, -0.4, 0.7))
    known = LandmarkMap.of(np.zeros(1, int), position[None], np.zeros((1, 3, 3)))
    known.tags[0], known.orientations[0] = "7", facing.as_quat()

    sightings = itertools.count()

    def at_the_tag(turn, place, random):
        flipped = next(sightings) < first_flips or random.random() < 0.2
        point = random.normal(turn.inv().apply(position - place), 0.02)
        seen = cartesian_observations(point, 4e-4 * np.eye(3))
        error = random.normal(0, 0.02, 3) + np.array([0.0, 0.9, 0.0]) * flipped
        seen["rotation"] = (turn.inv() * facing * Rotation.from_rotvec(error)).as_matrix()
        seen["turn_variance"], seen["tag"] = 4e-4, label_code("7")
        return Sighting(IDENTITY, seen, labels={label_code("7"): "7"})

    turns = Rotation.from_rotvec(np.outer(2.0 + TIMES / 5, (0, 0, 1)))
    elsewhere = Transform.planar(30.0, -20.0, 1.0)
    frames = [
        frame._replace(path=[elsewhere @ pose for pose in frame.path])
        for frame in flight(turns, at_the_tag, (1e-4, 1e-4, 0.002))
    ]
    estimates = run(FastSlam(FLYING, known), frames)
    distances, angles = misses([each.pose for each in estimates], turns)
    tracking = statuses(estimates) == "tracking"
    assert tracking[30:].all()
    assert distances[tracking].max() < 0.2
    assert angles[tracking].max() < 0.05
