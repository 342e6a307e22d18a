"""Every update of a run, for the path in hindsight. It grows, so only a replay keeps one."""

from array import array
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.estimators.corrections import Corrections
from smc_localization.estimators.mapper.keys import KeyScans
from smc_localization.geometry import planar, poses


class Tie(NamedTuple):
    """Where the robot was at an update of the particles, as seen from a key scan."""

    update: int
    leg: int  # one more for each time that it had to find itself again
    key: int
    pose: Floats


class Trace:
    """Filled in by the `Mapper` that is given it."""

    def __init__(self) -> None:
        self.travel = array("d")  # odometry as the scans have corrected it: x, y and yaw
        self.searches = array("q")  # the updates after which it was looking for the robot
        self.ties: list[Tie] = []

    def poses_at(self, scans: KeyScans, so_far: Ints, online: Floats) -> Floats:
        """Hang the tracked steps between the key scans' final poses.

        online: the (N, 7) poses as they were known, each after `so_far` updates.
        """
        travel = poses.from_planar(np.array(self.travel).reshape(-1, 3))
        updates, legs, keys, offsets = map(np.array, zip(*self.ties, strict=True))
        tied = poses.from_planar(planar.chained(scans.keys["pose"][keys], offsets))
        frames = poses.compose(tied, poses.inverse(travel[updates - 1]))
        at_update = online[np.searchsorted(so_far, so_far)]
        since = poses.compose(poses.inverse(at_update), online)
        tracked = poses.compose(travel[so_far - 1], since)
        smoothed = Corrections(updates, legs, frames).poses_at(so_far, tracked)
        searching = np.isin(so_far, self.searches)
        smoothed[searching] = online[searching]
        return smoothed
