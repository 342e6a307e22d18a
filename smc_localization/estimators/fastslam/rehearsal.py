"""A made-up drive of a few milliseconds that calls every kernel."""

import numpy as np

from smc_localization.estimators.fastslam.factors import match_factors, motion_factors, move_frames
from smc_localization.estimators.fastslam.parameters import FastSlamParameters
from smc_localization.estimators.fastslam.state import NODES
from smc_localization.estimators.fastslam.tracker import Tracker
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.models.observation import cartesian_observations
from smc_localization.models.sighting import Sighting


def rehearse() -> None:
    """Close a loop on a small map, then drive on until anchors have to leave the joint."""
    points = np.array([(3.0, 0.0), (1.0, 2.0), (-2.0, 3.5), (-1.0, -1.5), (2.5, -3.0)])
    known = LandmarkMap.of(np.arange(len(points)), points, np.zeros((len(points), 2, 2)))
    tracker = Tracker(FastSlamParameters(), known, IDENTITY.matrix(), 0.1 * np.eye(3))
    seen = cartesian_observations(points, 1e-4 * np.eye(2))
    path = np.array([IDENTITY.matrix(), Transform(x=5.0).matrix()])
    for update in range(1, 4):
        tracker.step(update, 1.0, path[:1], Sighting(IDENTITY, seen))
    for update in range(4, NODES + 5):
        tracker.step(update, 1.0, path, Sighting(IDENTITY, seen[:0]))
    tracker.cloud.resample()
    tracker.covariance_after(path)
    tracker.recorder.thin(known.ids)

    log, table, blocks = tracker.leg().log, np.zeros((0, 0)), np.zeros((0, 0, 0))
    motion_factors(log, table, blocks)
    match_factors(log, table, known.ids, False, blocks)
    move_frames(log.frames[:0], table)
