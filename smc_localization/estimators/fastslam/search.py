"""Finding the vehicle anywhere in a map, by the ids of the landmarks around it or their pattern."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.estimators.fastslam.alignment import Pairs, align
from smc_localization.estimators.fastslam.constellation import find_fits, query_type, star_type
from smc_localization.estimators.fastslam.loops import local_stars
from smc_localization.estimators.fastslam.state import Joint
from smc_localization.geometry import poses
from smc_localization.geometry.transform import Transform
from smc_localization.maps.labels import label_code
from smc_localization.maps.landmark_file import LandmarkMap

_COVERAGE = 0.7
_CONVINCING, _MARGIN = 7.0, 10.0  # log odds; the margin is more than one missing landmark makes
_LEAST_STARS = 4
_LEAST_TURN_VOTES = 6  # for a pose to rest on orientations, any of which may be a flip
_SEED_WORK = 4000  # seeds times landmarks: bounds the time that a search takes in a large map
_YAW_VARIANCE = math.pi**2 / 3.0  # of a uniform heading
_TILT_VARIANCE = 0.05**2  # of odometry that knows gravity


class Finding(NamedTuple):
    """Where the vehicle may be."""

    pose: Transform | None  # the best hypothesis, if it beats being somewhere else altogether
    covariance: Floats  # about that pose, spanning its rivals
    certain: bool


class Search:
    """Lays the landmarks around the vehicle on a map."""

    def __init__(self, landmarks: LandmarkMap) -> None:
        count, self._dimension = landmarks.positions.shape
        self._stars = np.zeros(count, star_type(self._dimension))
        self._stars["position"] = landmarks.positions
        self._stars["variance"] = np.einsum("nii->n", landmarks.covariances) / self._dimension
        # Of a typical landmark's place. Quantiles, since a few weak ones would swamp a mean.
        bent = np.quantile(landmarks.distortions, 0.75)
        self.variance = float(np.median(self._stars["variance"]) + bent**2)
        self._orientations = landmarks.orientations
        self.centre = Transform(*landmarks.positions.mean(axis=0))
        self._extent = landmarks.positions.var(axis=0)
        codes = [label_code(tag) for tag in landmarks.tags]
        uses = Counter(codes)
        self._rows = {code: row for row, code in enumerate(codes) if code and uses[code] == 1}

    def anywhere(self, reach: float) -> Floats:
        """Return the covariance of a pose that is in sight of the map, and otherwise unknown."""
        tilts = [_TILT_VARIANCE] * (2 * (self._dimension - 2))
        return np.diag([*(self._extent + reach**2), *tilts, _YAW_VARIANCE])

    def misplaces_an_id(self, joint: Joint) -> bool:
        """Say whether an id of the map has just been seen at a new landmark, away from its own."""
        state = joint.state
        if not self._rows or state["matched"] == state["fixed_matched"]:
            return False
        slots, traits = joint.slots, joint.slots["traits"]
        new = slots["used"] & slots["confirmed"] & (traits["seen"] == state["time"])
        return not self._rows.keys().isdisjoint(traits["tag"][new & ~traits["fixed"]].tolist())

    def attempt(self, joint: Joint) -> Finding:
        """Search with the landmarks that are open now."""
        reach, local = joint.state["reach"], local_stars(joint, fixed_too=True)
        anywhere, axes = self.anywhere(reach), joint.nodes["pose"][0][:, :-1]
        if finding := self._by_ids(local, joint.slots["traits"][local["label"]], axes, anywhere):
            return finding
        if len(local) < _LEAST_STARS:
            return Finding(None, anywhere, False)
        query = np.zeros(1, query_type(self._dimension))
        # Wide enough to be flat over the map, and over all headings.
        query["pose"] = np.column_stack([axes, self.centre[: self._dimension]])
        query["covariance"], query["coverage"] = 4.0 * anywhere, _COVERAGE
        query["seeds"] = min(max(_SEED_WORK // len(self._stars), 3), 6)
        fits, _ = find_fits(query, reach, local, self._stars)
        if not len(fits) or fits[0]["score"] < 0.0:
            return Finding(None, anywhere, False)

        best, scores = fits[0], fits["score"]
        certain = (
            best["score"] > _CONVINCING
            and best["matched"] >= max(_LEAST_STARS, 0.4 * len(local))
            and (scores[1:] < best["score"] - _MARGIN).all()
        )
        covariance = best["covariance"].copy()
        if not certain:
            # Each rival that is still in the running counts alike.
            rivals = fits["pose"][scores > best["score"] - _MARGIN]
            turns = rivals[:, :, :-1] @ best["pose"][:, :-1].T
            gaps = np.zeros((len(rivals), len(covariance)))
            gaps[:, : self._dimension] = (rivals - best["pose"])[:, :, -1]
            gaps[:, -1] = np.arctan2(turns[:, 1, 0], turns[:, 0, 0])
            elsewhere = 1.0 / (1.0 + math.exp(min(scores[0], 50.0)))
            covariance += gaps.T @ gaps / len(gaps) + anywhere * elsewhere
        return Finding(Transform.from_matrix(best["pose"]), covariance, bool(certain))

    def _by_ids(
        self, local: Records, traits: Records, axes: Floats, anywhere: Floats
    ) -> Finding | None:
        rows = np.array([self._rows.get(code, -1) for code in traits["tag"].tolist()], np.int64)
        local, traits, rows = local[rows >= 0], traits[rows >= 0], rows[rows >= 0]
        mapped, orientations, size = self._stars[rows], self._orientations[rows], self._dimension
        facing = poses.rotation_matrices(orientations)[:, :size, :size]
        pairs = Pairs(
            local["position"],
            mapped["position"],
            local["variance"] + mapped["variance"] + 1e-6,
            facing @ (axes.T @ traits["rotation"]).swapaxes(1, 2),
            traits["turn_weight"] * orientations.any(axis=1),
        )
        found = align(pairs, size + 1)  # one more than it takes: ids may just be a tracker's
        if found is None:
            return None
        votes = traits["turn_votes"] * orientations.any(axis=1)
        certain = bool(len(rows) > size or votes.max() >= _LEAST_TURN_VOTES)
        return Finding(Transform.from_matrix(found[0]), found[1] if certain else anywhere, certain)
