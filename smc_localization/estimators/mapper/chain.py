"""Which scans are kept as key scans, and how each is tied to those before it."""

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.estimators.mapper.hindsight import FOREBEARS
from smc_localization.estimators.mapper.keys import EDGE, NONE, STEP, Archive
from smc_localization.estimators.mapper.loops import Loops
from smc_localization.estimators.mapper.matching import NARROW
from smc_localization.estimators.mapper.pairs import Pairing, reverse
from smc_localization.geometry.planar import difference, relative

_SURVEY_PERIOD = 6  # scans
# A place is known once so many key scans were taken within these metres and radians of it.
_ENOUGH, _NEAR, _NEAR_TURN = 10, 0.6, 0.6
_LOCATED = np.diag([0.05, 0.05, 0.02]) ** 2  # a pose in the map, against a key near it


class Chain:
    """Keeps key scans, except where it has enough: memory is bounded by the map."""

    def __init__(self) -> None:
        self.archive = Archive()
        self.loops = Loops(self.archive)
        self.anchor = NONE  # the key that the last scan became, or one near it
        self._pairing, self._is_at_anchor, self._scans = Pairing(), False, 0

    def stand_in(self, pose: Floats) -> bool:
        """Anchor a pose to an old key and say so, if its place is known."""
        poses = self.archive.scans.keys["pose"]
        near = np.flatnonzero(np.abs(poses[:, 0] - pose[0]) < _NEAR)
        gaps = difference(pose, poses[near])
        distances = np.hypot(gaps[:, 0], gaps[:, 1])
        alike = (distances < _NEAR) & (np.abs(gaps[:, 2]) < _NEAR_TURN)
        if alike.sum() < _ENOUGH or (alike := alike & self.loops.is_tied(near)).sum() < _ENOUGH:
            return False
        self.anchor, self._is_at_anchor = int(near[alike][distances[alike].argmin()]), False
        return True

    def resume_at(self, pose: Floats) -> None:
        """Go on from a pose that was found in the map."""
        gaps = self.archive.scans.keys["pose"][:, :2] - pose[:2]
        self.anchor, self._is_at_anchor = int(np.hypot(*gaps.T).argmin()), False
        self.loops.survey(self.anchor)

    def add(self, points: Records, pose: Floats, steps: Records, slipped: bool) -> Records:
        """Keep a contour. Return the edge from the scan before it, if there is one.

        steps: one row, odometry's motion since that scan; if it `slipped`, the scans' own.
        """
        archive, parent, follows_key = self.archive, self.anchor, self._is_at_anchor
        self.anchor = key = archive.add(points, pose, parent)
        self._is_at_anchor, scans = True, archive.scans
        if parent == NONE:
            return np.zeros(0, EDGE)
        step = steps.copy()
        if not follows_key:
            step["pose"], step["covariance"] = relative(scans.keys[parent]["pose"], pose), _LOCATED
        information = np.linalg.inv(step["covariance"][0])
        edge = np.array([(parent, key, step["pose"][0], information)], EDGE)
        archive.add_odometry(edge, follows_key and not slipped)
        line = np.array(scans.ancestors(key, FOREBEARS[-1] + 1))
        edges = self._pairing.edges(scans, key, line[FOREBEARS[len(line) > FOREBEARS]], NARROW)
        archive.neighbours.add(edges)
        direct = edges[edges["second"] == parent]
        reverse(direct)
        covariance = np.linalg.inv(information + direct["information"].sum(axis=0))
        archive.steps.add(np.array([(parent, key, step["pose"][0], covariance)], STEP))
        return direct if follows_key else direct[:0]

    def look_around(self) -> bool:
        """Every few scans, look for a loop. Say whether one has moved the keys."""
        self._scans += 1
        if self._scans % _SURVEY_PERIOD:
            return False
        if self._is_at_anchor:
            return self.loops.close(self.anchor)
        self.loops.survey(self.anchor)
        return False
