"""A whole drive in hindsight: the poses of `smoothed.tum`, and the map to save."""

from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.estimators.corrections import Corrections
from smc_localization.estimators.fastslam.history import History
from smc_localization.estimators.fastslam.least_squares import solve
from smc_localization.geometry import poses
from smc_localization.maps.landmark_file import LandmarkMap


class Smoothed(NamedTuple):
    """Key frames, in order, and the map."""

    corrections: Corrections
    landmarks: LandmarkMap

    def poses_at(self, updates: Ints, odometry: Floats) -> Floats:
        """Return (N, 7) poses in the map, for odometry's poses after so many updates."""
        return self.corrections.poses_at(updates, odometry)


def smooth(history: History) -> Smoothed:
    """Solve each leg of a history."""
    updates, legs, corrections, landmarks = [], [], [], history.reference
    for number, (leg, placement, trusted) in enumerate(history.legs):
        frames, solved = solve(leg)
        placed = poses.compose(placement, poses.from_matrices(frames["pose"]))
        odometry = poses.from_matrices(frames["odometry"])
        corrections.append(poses.compose(placed, poses.inverse(odometry)))
        updates.append(frames["update"])
        legs.append(np.full(len(frames), number))
        landmarks = solved.select(solved.ids < trusted) if trusted else history.reference
    return Smoothed(
        Corrections(np.hstack(updates), np.hstack(legs), np.vstack(corrections)), landmarks
    )
