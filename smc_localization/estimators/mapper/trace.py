"""Every update of a run, for the path in hindsight. It grows, so only a replay keeps one."""

from array import array

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.estimators.corrections import Corrections
from smc_localization.estimators.mapper.keys import KeyScans
from smc_localization.geometry import planar, poses


class Trace:
    """Filled in by the `Mapper` that is given it."""

    def __init__(self) -> None:
        self.travel = array("d")  # odometry as the scans have corrected it: x, y and yaw
        self.searches = array("q")  # the updates after which it was looking for the robot
        self.ties = array("q")  # at each update of the particles: the update, leg and key scan
        self._offsets = array("d")  # and the robot's x, y and yaw in that key scan's frame

    def tie(self, update: int, leg: int, key: int, offset: Floats) -> None:
        """Note where the robot is. leg: one more for each time that it had to find itself again."""
        self.ties.extend((update, leg, key))
        self._offsets.extend(offset)

    def poses_at(self, scans: KeyScans, so_far: Ints, online: Floats) -> Floats:
        """Hang the tracked steps between the key scans' final poses.

        online: the (N, 7) poses as they were known, each after `so_far` updates.
        """
        travel = poses.from_planar(np.reshape(self.travel, (-1, 3)))
        (updates, legs, keys), offsets = np.reshape(self.ties, (-1, 3)).T, self._offsets
        tied = planar.chained(scans.keys["pose"][keys], np.reshape(offsets, (-1, 3)))
        frames = poses.compose(poses.from_planar(tied), poses.inverse(travel[updates - 1]))
        tracked, between = travel[so_far - 1], np.diff(so_far, prepend=0) == 0
        at_update = online[np.searchsorted(so_far, so_far[between])]
        since = poses.compose(poses.inverse(at_update), online[between])
        tracked[between] = poses.compose(tracked[between], since)
        smoothed = Corrections(updates, legs, frames).poses_at(so_far, tracked)
        searching = np.isin(so_far, self.searches)
        smoothed[searching] = online[searching]
        return smoothed
