"""From key frames in hindsight to a pose at every stamp."""

from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.geometry import poses


class Corrections(NamedTuple):
    """Key frames, in order."""

    updates: Ints  # how many updates had been made
    legs: Ints  # the unbroken stretch of the drive that each is in
    odom_frames: Floats  # (N, 7) poses of the odom frame in the map

    def poses_at(self, updates: Ints, odometry: Floats) -> Floats:
        """Return (N, 7) poses in the map, for odometry's poses after so many updates.

        Between two key frames, odometry is followed from each and the results are blended.
        """
        if not len(self.updates):
            return odometry
        before = np.maximum(np.searchsorted(self.updates, updates, "right") - 1, 0)
        after = np.minimum(before + 1, len(self.updates) - 1)
        after = np.where(self.legs[after] == self.legs[before], after, before)
        span = np.maximum(self.updates[after] - self.updates[before], 1)
        share = np.clip((updates - self.updates[before]) / span, 0.0, 1.0)
        first = poses.compose(self.odom_frames[before], odometry)
        return poses.blend(first, poses.compose(self.odom_frames[after], odometry), share)
