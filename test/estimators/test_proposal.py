"""The particles' step on its own, against the closed form of one linear Gaussian step."""

import numpy as np
import pytest
from scipy.stats import multivariate_t

from smc_localization.estimators.fastslam.proposal import step_particles
from smc_localization.estimators.fastslam.state import Frame, Joint, particle_type
from smc_localization.geometry.transform import IDENTITY
from smc_localization.maps.pages import Pages
from smc_localization.models.observation import cartesian_observations

COUNT, CLUTTER = 20_000, 1e-3
Q, R, OWN = np.diag([0.09, 0.04]), 0.01 * np.eye(2), np.array([[0.02, 0.005], [0.005, 0.01]])


def step(landmarks, seen, candidates_of):
    joint, pages, frame = Joint.empty(2), Pages.empty(2, COUNT, 2), Frame.empty(2)
    particles, motion = np.zeros(COUNT, particle_type(2)), frame.motion
    particles["pose"] = motion["step"] = joint.state["mount"] = IDENTITY.matrix()
    motion["covariance"][:2, :2] = Q
    joint.state["reach"], joint.state["slots"], joint.state["observations"] = 30, 2, len(seen)
    joint.slots["used"] = joint.slots["confirmed"] = joint.slots["writable"] = True
    pages.table[:] = np.arange(COUNT)
    pages.entries["position"] = np.array(landmarks)[:, None]
    pages.entries["covariance"], pages.entries["evidence"] = OWN, 1.0
    verdicts, candidates = frame.verdicts, frame.candidates
    verdicts["clutter"], candidates["odds"] = CLUTTER, 1.0
    for j, slots in enumerate(candidates_of):
        verdicts["candidates"][j], candidates["slot"][j, : len(slots)] = len(slots), slots
    frame.observations[: len(seen)] = cartesian_observations(seen, R)
    matches, likelihoods = np.zeros((len(seen), COUNT), np.int32), np.zeros(COUNT)
    step_particles(joint.array, pages, frame.array, particles, matches, likelihoods, 0, COUNT)
    return particles["pose"][:, :, 2], pages.entries[:, :COUNT], matches, likelihoods


def test_poses_are_drawn_from_the_posterior_of_all_observations():
    landmarks, seen = np.array([(5.0, 1.0), (2.0, -4.0)]), np.array([(4.8, 1.1), (1.7, -3.9)])
    places, entries, _, _ = step(landmarks, seen, [[0], [1]])
    information = np.linalg.inv(R + OWN)
    covariance = np.linalg.inv(np.linalg.inv(Q) + 2 * information)
    mean = covariance @ information @ (landmarks - seen).sum(axis=0)
    assert places.mean(axis=0) == pytest.approx(mean, abs=0.003)
    assert np.cov(places.T) == pytest.approx(covariance, abs=4e-4)

    gain = OWN @ information
    expected = landmarks[0] + (seen[0] + places - landmarks[0]) @ gain.T
    assert entries["position"][0] == pytest.approx(expected, abs=0.05)
    assert np.median(np.abs(entries["position"][0] - expected)) < 1e-12
    assert np.median(entries["covariance"][0], axis=0) == pytest.approx(OWN - gain @ OWN)


def test_a_weight_is_the_innovations_density_over_that_of_clutter():
    *_, likelihoods = step([(5.0, 1.0), (0.0, 9.0)], [(4.8, 1.1), (20.0, 0.0)], [[0], [1]])
    expected = multivariate_t(np.zeros(2), Q + R + OWN, df=4).logpdf((-0.2, 0.1)) - np.log(CLUTTER)
    assert likelihoods == pytest.approx(expected)


def test_a_landmark_takes_one_observation_and_particles_choose_differently():
    _, _, matches, _ = step([(5.0, 0.0), (0.0, 9.0)], [(5.0, 0.1), (5.0, -0.1)], [[0], [0]])
    assert ((matches == 0).sum(axis=0) == 1).all()
    assert 0.4 < (matches[0] == 0).mean() < 0.6
