"""With the heading known and Cartesian observations, SLAM is linear and has an exact answer."""

import numpy as np
import pytest
from estimators.driving import hindsight

from benchmarks.fields import Frame
from smc_localization.estimators.fastslam.filter import FastSlam
from smc_localization.estimators.fastslam.parameters import FastSlamParameters
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.observation import cartesian_observations
from smc_localization.models.sighting import Sighting

LANDMARKS = np.array([(3.0, 4.0), (7.0, -4.0), (-2.0, -3.0)])
STEP, MOTION_SIGMA, SENSOR_SIGMA, STEPS = 0.5, 0.1, 0.1, 12
# The second sighting of a landmark only helps to confirm it.
UNUSED = 1


def frames(seed, landmarks=LANDMARKS):
    random = np.random.default_rng(seed)
    # Half the stated noise, so that no innovation counts as an outlier.
    moves = random.normal((STEP, 0.0), 0.5 * MOTION_SIGMA * STEP**0.5, (STEPS, 2))
    for k, place in enumerate(np.cumsum(moves, axis=0) - moves[0]):
        seen = random.normal(landmarks - place, 0.5 * SENSOR_SIGMA)
        path = [Transform(x=STEP * max(k - 1, 0)), Transform(x=STEP * k)]
        observations = cartesian_observations(seen, SENSOR_SIGMA**2 * np.eye(2))
        yield Frame(k * 10**9, path, Sighting(IDENTITY, observations))


def linear_filter(**changes):
    return FastSlam(
        FastSlamParameters(
            motion_model="omnidirectional",
            distance_noise=MOTION_SIGMA,
            heading_noise=1e-9,
            scale_error=0.0,
            steering_error=0.0,
            landmark_sigma=0.0,
            learn_odometry=False,
            **changes,
        )
    )


def exact(drive, unused=()):
    """Return the mean and covariance of all positions, then the landmarks, along one axis."""
    count = len(drive)
    unit = np.eye(count + len(LANDMARKS))
    rows, values = [unit[0] * 1e6], [np.zeros(2)]
    for k, frame in enumerate(drive):
        if k:
            rows.append((unit[k] - unit[k - 1]) / (MOTION_SIGMA * STEP**0.5))
            values.append(np.array([STEP, 0.0]) / (MOTION_SIGMA * STEP**0.5))
        for j, point in enumerate([] if k in unused else frame.sighting.observations["point"]):
            rows.append((unit[count + j] - unit[k]) / SENSOR_SIGMA)
            values.append(point / SENSOR_SIGMA)
    rows = np.array(rows)
    return np.linalg.lstsq(rows, np.array(values), rcond=None)[0], np.linalg.inv(rows.T @ rows)


@pytest.mark.parametrize("seed", range(5))
def test_the_estimate_is_the_kalman_filters(seed):
    drive, estimator = list(frames(seed)), linear_filter(seed=seed)
    for k, frame in enumerate(drive):
        estimate = estimator.update(*frame)
        mean, covariance = exact(drive[: k + 1], [UNUSED])
        assert estimate.pose[:2] == pytest.approx(mean[k], abs=1e-6)
        assert estimate.covariance[:2, :2] == pytest.approx(covariance[k, k] * np.eye(2), abs=1e-5)
    assert np.sort(estimator.landmarks().positions, axis=0) == pytest.approx(
        np.sort(mean[STEPS:], axis=0), abs=1e-6
    )


def test_the_smoother_gives_the_batch_answer():
    drive, estimator = list(frames(1)), linear_filter()
    for frame in drive:
        estimator.update(*frame)
    poses, landmarks = hindsight(estimator, drive)
    mean, _ = exact(drive)
    assert poses[:, :2] == pytest.approx(mean[:STEPS], abs=1e-4)
    assert np.sort(landmarks.positions, axis=0) == pytest.approx(
        np.sort(mean[STEPS:], axis=0), abs=1e-4
    )
