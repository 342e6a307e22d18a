import numpy as np
import pytest

from benchmarks import planar
from smc_localization.estimators.fastslam.filter import FastSlam
from smc_localization.estimators.fastslam.parameters import FastSlamParameters
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.motion import motion_model
from smc_localization.models.observation import cartesian_observations
from smc_localization.models.sighting import Sighting

NOTHING = Sighting(IDENTITY, cartesian_observations([], np.eye(2)))


def covariance_after(step, count, **changes):
    path = [IDENTITY]
    for _ in range(count):
        path.append(path[-1] @ Transform.planar(*step))
    return FastSlam(FastSlamParameters(**changes)).update(0, path, NOTHING).covariance


@pytest.mark.parametrize("drive", ["differential", "omnidirectional", "car"])
def test_the_covariance_is_that_of_a_simulated_walk(drive):
    changes = {"motion_model": drive, "steering_error": 0.005, "scale_error": 0.02}
    model, random = motion_model(FastSlamParameters(**changes))[0], np.random.default_rng(0)
    step, poses = np.array([0.05, 0.0, 0.01]), np.zeros((20_000, 3))
    scale, turn, steering, _, slant = random.normal(
        0, model["bias_covariance"].diagonal() ** 0.5, (20_000, 5)
    ).T
    steps = step + np.column_stack([0.05 * scale, 0.05 * slant, 0.01 * turn + 0.05 * steering])
    sigmas = (0.05 * model["per_metre"] + 0.01 * model["per_radian"]).diagonal() ** 0.5
    for _ in range(100):
        poses = planar.compose(poses, random.normal(steps, sigmas))
    assert covariance_after(step, 100, **changes) == pytest.approx(
        np.cov(poses.T), rel=0.08, abs=2e-4
    )


def test_the_covariance_does_not_depend_on_odometrys_rate():
    coarse, fine = covariance_after((0.2, 0, 0), 20), covariance_after((0.01, 0, 0), 400)
    assert coarse == pytest.approx(fine, rel=0.01)


def test_only_an_omnidirectional_drive_errs_as_much_sideways_as_forwards():
    def sideways(drive):
        covariance = covariance_after((0.01, 0, 0), 1, motion_model=drive)
        return covariance[1, 1] / covariance[0, 0]

    assert sideways("omnidirectional") == pytest.approx(1.0, abs=0.05)
    assert max(sideways("car"), sideways("differential")) < 0.3
