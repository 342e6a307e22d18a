"""The short lists of candidates, against a plain comparison of every pair."""

import numpy as np
import pytest

from smc_localization.estimators.fastslam.candidates import find_candidates
from smc_localization.estimators.fastslam.state import SLOTS, Frame, Joint, sensor_type
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.maps.landmark_store import Store
from smc_localization.maps.pages import Pages
from smc_localization.models.observation import cartesian_observations
from smc_localization.models.view import NO_VIEW


def test_candidates_are_the_three_likeliest_within_the_gate():
    random, joint, frame, count = np.random.default_rng(0), Joint.empty(2), Frame.empty(2), 60
    landmarks, seen = random.uniform(-8.0, 8.0, (2, count, 2))
    variances, noise = random.uniform(0.001, 0.2, (count, 2)), np.array([0.04, 0.01])
    state, slots = joint.state, joint.slots[:count]
    state["slots"] = state["observations"] = count
    state["mount"] = joint.nodes["pose"] = np.eye(2, 3)
    slots["used"], slots["position"], rows = True, landmarks, state["first_slot"] + np.arange(120)
    joint.covariance[rows, rows] = variances.ravel()
    frame.observations[:count] = cartesian_observations(seen, np.diag(noise))
    maps = Store.holding(LandmarkMap.empty(2)), Pages.empty(SLOTS, 1, 2)
    find_candidates(joint.array, *maps, np.zeros(1, sensor_type(2)), frame.array, NO_VIEW)

    surprises = ((seen[:, None] - landmarks) ** 2 / (variances + noise)).sum(axis=2)
    assert (surprises < 25.0).sum(axis=1).max() > 3
    for own, verdict, listed in zip(surprises, frame.verdicts, frame.candidates, strict=False):
        expected = [slot for slot in own.argsort()[:3] if own[slot] < 25.0]
        assert listed["slot"][: verdict["candidates"]].tolist() == expected
        assert listed["rank"][: len(expected)] == pytest.approx(own[expected])
