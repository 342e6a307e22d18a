"""Finding the vehicle anywhere in a map."""

import math
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.estimators.fastslam.constellation import QUERY, STAR, find_fits
from smc_localization.estimators.fastslam.loops import local_stars
from smc_localization.estimators.fastslam.state import Joint
from smc_localization.geometry import planar
from smc_localization.geometry.rigid import DIMENSION
from smc_localization.geometry.transform import Transform
from smc_localization.maps.landmark_file import LandmarkMap

_COVERAGE = 0.7
_CONVINCING, _MARGIN = 7.0, 10.0  # log odds; the margin is more than one missing landmark makes
_LEAST_STARS = 4
_SEED_WORK = 4000  # seeds times landmarks: bounds the time that a search takes in a large map
_YAW_VARIANCE = math.pi**2 / 3.0  # of a uniform heading


class Finding(NamedTuple):
    """Where the vehicle may be."""

    pose: Transform | None  # the best hypothesis, if it beats being somewhere else altogether
    covariance: Floats  # about that pose, spanning its rivals
    certain: bool


class Search:
    """Lays the landmarks around the vehicle on a map."""

    def __init__(self, landmarks: LandmarkMap) -> None:
        self._stars = np.zeros(len(landmarks.ids), STAR)
        self._stars["position"] = landmarks.positions
        self._stars["variance"] = np.trace(landmarks.covariances, axis1=1, axis2=2) / DIMENSION
        self.centre = Transform(*landmarks.positions.mean(axis=0))
        self._extent = landmarks.positions.var(axis=0)

    def anywhere(self, reach: float) -> Floats:
        """Return the covariance of a pose that is in sight of the map, and otherwise unknown."""
        return np.diag([*(self._extent + reach**2), _YAW_VARIANCE])

    def attempt(self, joint: Joint) -> Finding:
        """Search with the landmarks that are open now."""
        anywhere, local = self.anywhere(joint.state["reach"]), local_stars(joint, True)
        if len(local) < _LEAST_STARS:
            return Finding(None, anywhere, False)
        query = np.zeros(1, QUERY)[0]
        # Wide enough to be flat over the map, and over all headings.
        query["pose"], query["covariance"] = self.centre.matrix(), 4.0 * anywhere
        query["coverage"] = _COVERAGE
        query["seeds"] = min(max(_SEED_WORK // len(self._stars), 3), 6)
        fits, _ = find_fits(query, joint.state["reach"], local, self._stars)
        if not len(fits) or fits[0]["score"] < 0.0:
            return Finding(None, anywhere, False)

        best, scores, poses = fits[0], fits["score"], planar.from_matrices(fits["pose"])
        certain = (
            best["score"] > _CONVINCING
            and best["matched"] >= max(_LEAST_STARS, 0.4 * len(local))
            and (scores[1:] < best["score"] - _MARGIN).all()
        )
        covariance = best["covariance"].copy()
        if not certain:
            # Each rival that is still in the running counts alike.
            gaps = planar.difference(poses[scores > best["score"] - _MARGIN], poses[0])
            covariance += gaps.T @ gaps / len(gaps) + anywhere / (
                1.0 + math.exp(min(scores[0], 50))
            )
        return Finding(Transform.planar(*poses[0]), covariance, bool(certain))
