"""FastSLAM as its users see it: a tracker, its status, and the search when it is not sure."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.estimators.fastslam.health import Health
from smc_localization.estimators.fastslam.history import History, PlacedLeg, bounded
from smc_localization.estimators.fastslam.parameters import FastSlamParameters
from smc_localization.estimators.fastslam.rehearsal import rehearse
from smc_localization.estimators.fastslam.search import Search
from smc_localization.estimators.fastslam.tracker import Tracker
from smc_localization.geometry import planar
from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.rigid import POSE_COVARIANCE
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.landmark_file import NO_LANDMARKS, LandmarkMap
from smc_localization.models.sighting import Sighting

_EXACT = np.zeros(POSE_COVARIANCE)
_DEFAULT_SPREAD = np.diag([0.5, 0.5, math.radians(15.0)]) ** 2
_WIDEST_HEADING = 1.0  # radians; the joint Gaussian cannot hold more
_SEARCH_PERIOD = 0.5  # seconds
_GRACE = 2.0  # seconds that a given pose has to prove itself before others are looked for
# Ranges share a bias that no number of them reveals, and that stretches a new map.
_SCALE_ERROR = 3e-4
_FARTHEST = 1e9  # metres


class FastSlam:
    """Landmark SLAM, or localization in a landmark map."""

    def __init__(self, parameters: FastSlamParameters, known: LandmarkMap | None = None) -> None:
        """Start at the origin of a new map or, given a `known` one, anywhere in that."""
        self._parameters = parameters
        self._reference = NO_LANDMARKS if known is None else known
        if not parameters.mapping and not len(self._reference.ids):
            raise InputError("with mapping false, a map that has landmarks must be given")
        self._legs: list[PlacedLeg] = []
        self._updates = self._reinitialisations = 0
        self._stamp: int | None = None
        self._begin(None, _EXACT)

    def set_pose(self, pose: Transform, covariance: Floats) -> None:
        """Go on from a pose, given for the last update, and check it against the map.

        A covariance that is zero or unusable stands for 0.5 m and 15 degrees.
        """
        self._end_leg()
        spread = np.array(covariance, float)
        if not np.isfinite(spread).all() or not spread.any():
            spread = _DEFAULT_SPREAD
        spread = (spread + spread.T) / 2.0
        if np.linalg.eigvalsh(spread)[0] < -1e-12:
            spread = _DEFAULT_SPREAD
        widest = np.array([1e3, 1e3, _WIDEST_HEADING])
        scale = widest / np.maximum(np.sqrt(spread.diagonal().clip(0.0)), widest)
        self._begin(pose, spread * np.outer(scale, scale))

    def forget_pose(self) -> None:
        """Keep the map and search in it, as after a break in odometry or time."""
        last = self._pose()
        self._end_leg()
        self._stamp = None
        self._begin(None if len(self._reference.ids) else last, _EXACT)

    def update(self, stamp: int, path: Sequence[Transform], sighting: Sighting) -> Estimate:
        """Move along odometry's `path` from the last update to `stamp` [ns], and look around."""
        started = time.perf_counter()
        poses = np.array([pose.matrix() for pose in path])
        if not np.abs(poses).max() < _FARTHEST:
            raise InputError("odometry must be finite, and within a million kilometres")
        seconds = 0.0 if self._stamp is None else max(stamp - self._stamp, 0) / SECOND
        self._stamp = stamp
        self._updates += 1
        tracker = self._tracker
        step = tracker.step(self._updates, seconds, poses, sighting)
        self._reinitialisations += step.weights.degenerate
        if len(self._reference.ids):
            self._check(seconds)
        return Estimate(
            stamp,
            self._pose(),
            self._spanning(self._tracker.covariance),
            self._health.status,
            self._health.reason,
            step.particles,
            *step.weights[:3],
            step.resampled,
            step.observations,
            self._reinitialisations,
            1e3 * (time.perf_counter() - started),
        )

    def carried_covariance(self, step: Transform) -> Floats:
        """Return the covariance of the last estimate after a further odometry step."""
        path = np.array([IDENTITY.matrix(), step.matrix()])
        return self._spanning(self._tracker.covariance_after(path))

    def particles(self) -> tuple[Floats, Floats]:
        """Return the particles' x, y and yaw, and their weights."""
        weights = self._tracker.cloud.weights.copy()
        poses = planar.from_matrices(self._tracker.cloud.particles["pose"][: len(weights)])
        return planar.compose(self._placed(), poses), weights

    def landmarks(self) -> LandmarkMap:
        """Return the map as it stands, without smoothing."""
        if not (trusted := self._trusted()):
            return self._reference
        landmarks = self._tracker.landmarks()
        return landmarks.select(landmarks.ids < trusted)

    def history(self) -> History:
        """Return a copy of all that `smooth` needs."""
        return History([*self._legs, self._leg()], self._reference)

    def _begin(self, pose: Transform | None, covariance: Floats) -> None:
        """Start a tracker. Without a pose it runs in a frame of its own until that is placed."""
        parameters, known = self._parameters, self._reference
        self._search = Search(known) if len(known.ids) else None
        self._placement, self._rivals, self._next_search = IDENTITY, _EXACT, _GRACE
        if self._search is None:
            self._health, covariance = Health(Status.TRACKING, ""), _EXACT
        elif pose is None:
            parameters, known = replace(parameters, mapping=False), NO_LANDMARKS
            self._health = Health(Status.SEARCHING, "looking for the landmarks in view in the map")
            self._placement, self._rivals = self._search.centre, self._search.anywhere(0.0)
            self._next_search = 0.0
        else:
            self._health = Health(Status.SEARCHING, "checking the pose against the map")
        self._tracker = Tracker(parameters, known, (pose or IDENTITY).matrix(), covariance)
        self._origin = self._tracker.pose[:, -1].copy()

    def _check(self, seconds: float) -> None:
        tracker, health = self._tracker, self._health
        was_tracking = health.status is Status.TRACKING
        health.note(tracker.state, seconds, float(tracker.motion["distance"]))
        if health.status is Status.TRACKING:
            self._placement, self._rivals = IDENTITY, _EXACT
        elif was_tracking or tracker.state["time"] >= self._next_search:
            if was_tracking:
                self._reference = self._map_so_far()
                self._search = Search(self._reference)
            self._look_everywhere()

    def _look_everywhere(self) -> None:
        assert self._search is not None
        tracker = self._tracker
        self._next_search = tracker.state["time"] + _SEARCH_PERIOD
        pose, self._rivals, certain = self._search.attempt(tracker.joint)
        if pose is None:
            return
        self._placement = pose @ Transform.from_matrix(tracker.pose).inverse()
        if certain:
            self._legs = bounded([*self._legs, self._leg()])
            status = self._health.status
            self._begin(pose, self._rivals)
            self._health.status = status  # until the new tracker has proved the pose
            self._tracker.state["reach"] = tracker.state["reach"]

    def _end_leg(self) -> None:
        if self._health.status is Status.TRACKING:
            self._reference = self._map_so_far()
        self._legs = bounded([*self._legs, self._leg()])

    def _map_so_far(self) -> LandmarkMap:
        if len(self.landmarks().ids) == len(self._reference.ids):
            return self._reference
        # Late, because scipy would add half a second to every start.
        from smc_localization.estimators.fastslam.smoother import smooth

        return smooth(History([self._leg()], self._reference)).landmarks

    def _trusted(self) -> int:
        """Return the id below which the tracker's landmarks belong in the map; 0 if none do."""
        if not self._parameters.mapping:
            return 0
        if self._health.status is Status.TRACKING:
            return int(self._tracker.state["next_id"])
        return self._health.trusted

    def _leg(self) -> PlacedLeg:
        placement = np.zeros(3) if self._health.has_tracked else self._placed()
        return PlacedLeg(self._tracker.leg(), placement, self._trusted())

    def _placed(self) -> Floats:
        return np.array([self._placement.x, self._placement.y, self._placement.yaw])

    def _pose(self) -> Transform:
        pose = Transform.from_matrix(self._tracker.pose)
        return pose if self._placement is IDENTITY else self._placement @ pose

    def _spanning(self, covariance: Floats) -> Floats:
        if self._search is None:
            away = np.append(self._tracker.pose[:, -1] - self._origin, 0.0) * _SCALE_ERROR
            return covariance + away * away[:, None]
        if self._placement is not IDENTITY:
            axes = np.eye(3)
            axes[:2, :2] = self._placement.matrix()[:, :2]
            covariance = axes @ covariance @ axes.T
        return covariance + self._rivals


def warm_up() -> None:
    """Load every kernel from the cache, or compile it, so that no update has to."""
    rehearse()
