"""Running FastSLAM over made-up frames."""

import numpy as np

from smc_localization.estimators.fastslam.filter import FastSlam
from smc_localization.estimators.fastslam.parameters import FastSlamParameters
from smc_localization.estimators.fastslam.smoother import smooth
from smc_localization.maps.landmark_file import LandmarkMap

CAR = {
    "motion_model": "car",
    "distance_noise": 0.05,
    "heading_noise": 0.01,
    "scale_error": 0.03,
    "steering_error": 0.005,
    "landmark_sigma": 0.03,
}


def car(known=None, **changes):
    return FastSlam(FastSlamParameters(**{**CAR, **changes}), known)


def surveyed(points):
    count = len(points)
    return LandmarkMap.of(np.arange(count), points, np.tile(1e-4 * np.eye(2), (count, 1, 1)))


def run(estimator, frames):
    return [estimator.update(*frame) for frame in frames]


def errors(estimates, route):
    return np.hypot(*(np.array([estimate.pose[:2] for estimate in estimates]) - route[:, :2]).T)


def statuses(estimates):
    return np.array([estimate.status.value for estimate in estimates])


def hindsight(estimator, frames):
    """Return the smoothed pose of each frame, and the map to save."""
    smoothed = smooth(estimator.history())
    odometry = np.array([frame.path[-1] for frame in frames])
    return smoothed.poses_at(np.arange(len(frames)) + 1, odometry), smoothed.landmarks


def nearest(points, others):
    return np.linalg.norm(points[:, None] - others, axis=2).min(axis=1)
