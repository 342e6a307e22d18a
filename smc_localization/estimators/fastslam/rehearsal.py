"""A made-up drive of a few milliseconds that calls every kernel."""

import numpy as np

from smc_localization.estimators.fastslam.factors import match_factors, motion_factors, move_frames
from smc_localization.estimators.fastslam.joint import add_stretch
from smc_localization.estimators.fastslam.jolts import move_vehicle
from smc_localization.estimators.fastslam.parameters import FastSlamParameters
from smc_localization.estimators.fastslam.senses import Senses
from smc_localization.estimators.fastslam.state import NODES
from smc_localization.estimators.fastslam.tracker import Tracker
from smc_localization.geometry.rigid import Shapes
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.models.observation import cartesian_observations
from smc_localization.models.sighting import Sighting, Velocity

_POINTS = (3.0, 0.0, 0.0), (1.0, 2.0, 1.0), (-2.0, 3.5, 0.0), (-1.0, -1.5, 2.0), (2.5, -3.0, 0.5)


def rehearse(dimension: int) -> None:
    """Close a loop on a small map, then drive on until anchors have to leave the joint."""
    points, unit = np.array(_POINTS)[:, :dimension], np.eye(dimension)
    known = LandmarkMap.of(np.arange(len(points)), points, np.zeros((len(points), *unit.shape)))
    parameters = FastSlamParameters(motion_model="flying" if dimension == 3 else "differential")
    spread = 0.1 * np.eye(*Shapes.of(dimension).spread)
    seen = cartesian_observations(points, 1e-4 * unit)
    path = np.array([IDENTITY.matrix(dimension), Transform(x=5.0).matrix(dimension)])
    standing = Velocity(np.zeros(dimension), unit, IDENTITY, 1.0)
    for tags in (0, known.ids + 1):  # by pattern, then by id
        tracker, seen["tag"] = Tracker(parameters, Senses(dimension), known, path[0], spread), tags
        for update in range(1, 4):
            tracker.step(update, 1.0, path[:1], Sighting(IDENTITY, seen, velocity=standing))
    move_vehicle(tracker.joint.array, tracker.frame.array, path[0])
    for update in range(4, NODES[dimension] + 6):
        tracker.step(update, 1.0, path, Sighting(IDENTITY, seen[:0]))
    tracker.cloud.resample()
    add_stretch(tracker.covariance_after(path, 1.0), tracker.pose, np.zeros(dimension), 0.0)
    tracker.recorder.thin(known.ids)

    log, table, blocks = tracker.leg().log, np.zeros((0, 0)), np.zeros((0, 0, 0))
    motion_factors(log, table, False, blocks)
    match_factors(log, table, known.ids, False, blocks)
    move_frames(log.frames[:0], table)
