import math
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from scipy import special

from smc_localization.base.errors import InputError
from smc_localization.estimators.calibration.fixes import FIX, MOST_FIXES, spaced
from smc_localization.estimators.calibration.likelihood import Likelihood
from smc_localization.estimators.calibration.posterior import Drive, calibrate
from smc_localization.estimators.calibration.steps import linear_steps
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.motion import MotionParameters, integrate, motion_model, motion_type
from smc_localization.offline.findings import learnt_values
from smc_localization.sim import rigs
from smc_localization.sim.vehicle import travel

DEFAULTS = MotionParameters()
SIGMAS = np.array((0.004, 0.002, 0.004))  # of x, yaw and y; the fixes claim twice as much


def drive(count, turning=1.0, kidnap=None, vehicle=rigs.ROBOT):
    """Return a drive with a fix every half metre, and the truth of its biases."""
    random = np.random.default_rng(0)
    odometer, pose = vehicle.odometer(random), IDENTITY
    odometer.biases = [0.05, -0.08, 0.02]
    fixes, odometry = np.zeros(count, FIX), []
    for k, fix in enumerate(fixes):
        twist = (0.5, 0.0, turning * (0.0, 0.0, 0.8, 0.0, -0.5)[k // 3 % 5])
        for _ in range(5):
            pose = pose @ travel(twist, 0.2)
            odometer.advance(twist, 0.2, IDENTITY)
            odometry.append(odometer.pose.matrix(2))
        if k == kidnap:
            pose = pose @ Transform.planar(3.0, 1.0, 2.0)
        dx, turn, dy = random.normal(0.0, SIGMAS)
        fix["pose"] = Transform.planar(pose.x + dx, pose.y + dy, pose.yaw + turn).matrix(2)
        fix["update"], fix["starts"], fix["sigmas"][:3] = 5 * k + 4, k == 0, 2 * SIGMAS
        fix["rows"][:3, :3] = np.eye(3)[[0, 2, 1]] / (2 * SIGMAS[:, None])
    truth = {"distance_scale": 1 / 1.05, "turn_scale": 1 / 0.92, "turn_bias": -0.02 / 0.92 / 1.05}
    return Drive(fixes, np.array(odometry), np.arange(len(odometry))), truth


def test_biases_and_noises_are_found_despite_a_kidnap():
    recorded, truth = drive(150, kidnap=70)
    found = calibrate(recorded, DEFAULTS, 0, None).findings
    for name, value in (truth | {"sensor_turn": 0.0}).items():
        width = found[name].high - found[name].low
        assert abs(found[name].value - value) < 0.75 * width < 0.03, name
    noises = {"distance_noise": 0.015, "heading_noise": 0.008, "sensor_distance_noise": 0.004}
    for name, value in noises.items():
        assert found[name].determined
        assert found[name].value == pytest.approx(value, rel=0.3), name


def test_a_straight_drive_says_nothing_of_turning():
    recorded, truth = drive(60, turning=0.0)
    given = MotionParameters(turn_scale=1.1)
    calibration = calibrate(recorded, given, 0, None)
    assert calibration.findings["turn_scale"].value == pytest.approx(1.1, abs=0.05)
    values = learnt_values(calibration, given)
    assert values["distance_scale"] == pytest.approx(truth["distance_scale"], abs=0.01)
    assert not {"turn_scale", "turn_noise", "scale_error"} & values.keys()


def test_the_particles_estimate_the_sum_over_all_histories_of_slips():
    recorded, _ = drive(5)
    paths = [recorded.odometry[a : b + 1] for a, b in pairwise(recorded.fixes["update"])]
    theta = np.array((1.0, 1.0, 0.0, 0.0, *np.log((0.01, 0.004, 0.02, 0.004)), 0.0, 0.0))
    steps = linear_steps(recorded.fixes, paths, "differential", np.zeros(5), np.exp(theta[4:8]))
    names = ("distance", "heading", "turn", "sideways")
    noise = np.tensordot(np.exp(2 * theta[4:8]), [steps[f"by_{n}_noise"] for n in names], 1)
    terms = []
    for slips in map(np.array, product((0, 1), repeat=len(steps))):
        # With its slips fixed, and no further ones possible, it is a Kalman filter.
        fixed = steps.copy()
        covariance = noise + slips[:, None, None] * (9 * noise + steps["slip"])
        for name in names:
            fixed[f"by_{name}_noise"] = 0.0
        fixed["by_distance_noise"], fixed["slip"] = covariance / 0.01**2, -9 * covariance
        prior = np.log(np.where(slips, 0.02, 0.98)).sum()
        terms.append(prior + Likelihood(fixed, np.zeros(5), 1)(None, theta))
    random, exact = np.random.default_rng(0), special.logsumexp(terms)
    ratios = np.exp([Likelihood(steps, np.zeros(5), 2)(random, theta) - exact for _ in range(4000)])
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / math.sqrt(len(ratios)) < 0.1


def test_a_parked_robot_is_refused():
    recorded, _ = drive(40)
    recorded.fixes["pose"] = recorded.fixes["pose"][0]
    for fixes in (recorded.fixes, recorded.fixes[:0]):
        with pytest.raises(InputError, match="only 0 points"):
            calibrate(recorded._replace(fixes=fixes), DEFAULTS, 0, None)


def test_a_long_drive_is_thinned_evenly():
    chosen = spaced(drive(3 * MOST_FIXES)[0].fixes)
    assert 0.7 * MOST_FIXES < len(chosen) <= MOST_FIXES
    assert chosen[-1] > 2.98 * MOST_FIXES


def test_the_motion_model_applies_a_calibration():
    exact = replace(rigs.ROBOT, distance_noise=0.0, heading_noise=0.0, turn_noise=0.0)
    recorded, truth = drive(30, vehicle=exact)
    motion = np.zeros(1, motion_type(2))
    start, end = (Transform.from_matrix(pose) for pose in recorded.fixes["pose"][[0, -1]])
    errors = []
    for values in ({}, truth):
        model = motion_model(MotionParameters(**values))
        integrate(model[0], recorded.odometry[4:], 0.0, motion[0])
        reached = start @ Transform.from_matrix(motion["step"][0])
        errors.append(math.hypot(reached.x - end.x, reached.y - end.y))
    assert errors[1] < 0.1 * errors[0]
