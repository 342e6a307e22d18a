"""What the tracker learns of odometry from the edges between key scans."""

import numpy as np
import pytest

from smc_localization.estimators.given import odometry_matrices
from smc_localization.estimators.mapper import tracking
from smc_localization.estimators.mapper.keys import EDGE
from smc_localization.estimators.mapper.parameters import MapperParameters
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.motion import motion_model

STEP = 0.35  # metres between key scans
SCANS_NOISE = np.array([0.01, 0.01, 0.002])


def learnt_turn_scale(turns, scale, roughness):
    """Drive with odometry whose noise is `roughness` times what the parameters say."""
    parameters, random = MapperParameters(), np.random.default_rng(0)
    model, edges = motion_model(parameters), np.zeros(1, EDGE)
    tracks, _ = tracking.new_track(model)
    edges["information"] = np.diag(SCANS_NOISE**-2)
    noise = roughness * STEP**0.5 * np.array([parameters.distance_noise, parameters.heading_noise])
    for turn in turns:
        ahead, yaw = random.normal((STEP, turn / scale), noise)
        path = [IDENTITY, Transform.planar(ahead, 0.5 * STEP * yaw, yaw)]
        tracking.predict(tracks, model, odometry_matrices(path, 2), 0.5)
        edges["pose"] = random.normal((STEP, 0.5 * STEP * turn, turn), SCANS_NOISE)
        tracking.learn(tracks, model, edges, True)
    return 1.0 + tracks[0]["bias"][1]


@pytest.mark.parametrize("roughness", [1.0, 2.0, 5.0])
def test_noise_along_a_corridor_does_not_pass_for_a_wrong_turn_scale(roughness):
    assert learnt_turn_scale(np.zeros(1000), 1.0, roughness) == pytest.approx(1.0, abs=0.01)


@pytest.mark.parametrize("roughness", [1.0, 2.0])
def test_corners_between_corridors_teach_the_turn_scale(roughness):
    corner = np.r_[np.zeros(45), np.full(5, 0.1 * np.pi)]
    turns = np.tile(np.r_[corner, -corner], 10)
    assert learnt_turn_scale(turns, 1.08, roughness) == pytest.approx(1.08, abs=0.025)
