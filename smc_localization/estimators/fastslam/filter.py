"""FastSLAM as its users see it: a tracker, its status, and the search when it is not sure."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.estimators.estimate import Estimate, Status, describe_scales
from smc_localization.estimators.fastslam.given import in_dimension
from smc_localization.estimators.fastslam.health import Health
from smc_localization.estimators.fastslam.history import History, PlacedLeg, bounded
from smc_localization.estimators.fastslam.joint import add_stretch
from smc_localization.estimators.fastslam.parameters import FastSlamParameters
from smc_localization.estimators.fastslam.rehearsal import rehearse
from smc_localization.estimators.fastslam.search import Search
from smc_localization.estimators.fastslam.senses import Senses
from smc_localization.estimators.fastslam.tracker import Tracker
from smc_localization.estimators.given import odometry_matrices, usable_spread
from smc_localization.geometry import poses
from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.rigid import Shapes
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.models.sighting import Sighting

_LEAST_VARIANCE = 1e-8  # so that a covariance can be inverted before the vehicle has moved
_SEARCH_PERIOD = 0.5  # seconds
_GRACE = 2.0  # seconds that a given pose has to prove itself before others are looked for
# Ranges share a bias that no number of them reveals, and that stretches a map.
_SCALE_ERROR, _CAMERA_SCALE_ERROR = 1.5e-4, 2.5e-3
_SHARED_SHIFT = 0.25  # of `landmark_sigma`: the part that all landmarks in view have in common


class FastSlam:
    """Landmark SLAM, or localization in a landmark map."""

    def __init__(self, parameters: FastSlamParameters, known: LandmarkMap | None = None) -> None:
        """Start at the origin of a new map or, given a `known` one, anywhere in that."""
        self._parameters, self._dimension = parameters, parameters.dimension
        self._reference = in_dimension(known, self._dimension)
        if not parameters.mapping and not len(self._reference.ids):
            raise InputError("with mapping false, a map that has landmarks must be given")
        self._exact = np.zeros(Shapes.of(self._dimension).spread)
        self._senses = Senses(self._dimension)
        self._legs: list[PlacedLeg] = []
        self._updates = self._reinitialisations = 0
        self._stamp: int | None = None
        self._begin(None, self._exact)

    def set_pose(self, pose: Transform, covariance: Floats) -> None:
        """Go on from a pose, given for the last update, and check it against the map."""
        self._end_leg()
        self._begin(pose, usable_spread(covariance, self._dimension))

    def forget_pose(self) -> None:
        """Keep the map and search in it, as after a break in odometry or time."""
        last = self._pose()
        self._end_leg()
        self._stamp = None
        self._begin(None if len(self._reference.ids) else last, self._exact)

    def update(self, stamp: int, path: Sequence[Transform], sighting: Sighting) -> Estimate:
        """Move along odometry's `path` from the last update to `stamp` [ns], and look around."""
        started = time.perf_counter()
        matrices = odometry_matrices(path, self._dimension)
        seconds = 0.0 if self._stamp is None else max(stamp - self._stamp, 0) / SECOND
        self._stamp = stamp
        self._updates += 1
        if self._awaits_odometry:  # only that knows which way is up
            self._begin(None, self._exact, path[0])
        tracker = self._tracker
        step = tracker.step(self._updates, seconds, matrices, sighting)
        self._reinitialisations += step.weights.degenerate
        if self._search:
            self._check(self._search, seconds, sighting.sensor)
        else:
            self._health.note_unmapped(tracker.state, seconds, tracker.motion["distance"])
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

    def carried_covariance(self, step: Transform, seconds: float) -> Floats:
        """Return the covariance of the last estimate after a further odometry step."""
        path = odometry_matrices([IDENTITY, step], self._dimension)
        return self._spanning(self._tracker.covariance_after(path, float(seconds)))

    def particles(self) -> tuple[Floats, Floats]:
        """Return the particles' (N, 7) poses and their weights."""
        weights = self._tracker.cloud.weights.copy()
        own = poses.from_matrices(self._tracker.cloud.particles["pose"][: len(weights)])
        placed = self._placement is not IDENTITY
        return poses.compose(np.array(self._placement), own) if placed else own, weights

    def learnt_noise(self) -> dict[str, str]:
        """Return the learnt factors on the noise of odometry and of each sensor, in words."""
        scales = self._tracker.state["noise_scale"].diagonal()
        tilt = {"tilt": scales[-2]} if self._dimension == 3 else {}
        odometry = describe_scales({"distance": scales[0], **tilt, "heading": scales[-1]})
        return {"odometry": odometry, **self._senses.learnt_noise()}

    def landmarks(self) -> LandmarkMap:
        """Return the map as it stands, without smoothing."""
        if not (trusted := self._trusted()):
            return self._reference
        landmarks = self._tracker.landmarks()
        return landmarks.select(landmarks.ids < trusted)

    def history(self, is_last: bool = False) -> History:
        """Return all that `smooth` needs: a copy, unless this is the filter's last use."""
        return History([*self._legs, self._leg(is_last)], self._reference)

    def _begin(
        self, pose: Transform | None, covariance: Floats, odometry: Transform | None = None
    ) -> None:
        """Start a tracker. Without a pose it runs in a frame of its own until that is placed."""
        parameters, known = self._parameters, self._reference
        self._awaits_odometry = self._dimension == 3 and pose is None and odometry is None
        self._search_in(known)
        self._placement, self._rivals, self._next_search = IDENTITY, self._exact, _GRACE
        start = pose or odometry or IDENTITY
        if self._search is None:
            self._health, covariance = Health(Status.TRACKING, ""), self._exact
        elif pose is None:
            parameters, known = replace(parameters, mapping=False), known.select([])
            self._health = Health(Status.SEARCHING, "looking for the landmarks in view in the map")
            self._placement, self._rivals = self._search.centre, self._search.anywhere(0.0)
            self._next_search, start = 0.0, start._replace(x=0.0, y=0.0, z=0.0)
        else:
            self._health = Health(Status.SEARCHING, "checking the pose against the map")
        matrix = start.matrix(self._dimension)
        self._tracker = Tracker(parameters, self._senses, known, matrix, covariance)
        origin = self._search.centre if self._search else start
        self._origin = np.array(origin[: self._dimension], float)

    def _search_in(self, known: LandmarkMap) -> None:
        self._search = Search(known) if len(known.ids) else None
        floor = np.full(len(self._exact), _LEAST_VARIANCE)
        if self._search:  # the errors of a loaded map do not average out
            shift = _SHARED_SHIFT * self._parameters.landmark_sigma
            floor[: self._dimension] += self._search.variance + shift**2
        self._floor = np.diag(floor)

    def _check(self, search: Search, seconds: float, sensor: str) -> None:
        tracker, health = self._tracker, self._health
        was_tracking = health.status is Status.TRACKING
        distance, misplaced = tracker.motion["distance"], search.misplaces_an_id(tracker.joint)
        health.note(tracker.state, seconds, float(distance), sensor, misplaced)
        if health.status is Status.TRACKING:
            self._placement, self._rivals = IDENTITY, self._exact
        elif was_tracking or tracker.state["time"] >= self._next_search:
            if was_tracking:
                self._reference = self._map_so_far()
                self._search_in(self._reference)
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
            for learnt in ("reach", "warps", "noise_scale", "noise_lessons"):
                self._tracker.state[learnt] = tracker.state[learnt]

    def _end_leg(self) -> None:
        if self._health.status is Status.TRACKING or self._search is None:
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
        if self._health.status is Status.TRACKING or self._search is None:
            return int(self._tracker.state["next_id"])
        return self._health.trusted

    def _leg(self, is_last: bool = False) -> PlacedLeg:
        placement = np.array(IDENTITY if self._health.has_tracked else self._placement)
        return PlacedLeg(self._tracker.leg(is_last), placement, self._trusted())

    def _pose(self) -> Transform:
        pose = Transform.from_matrix(self._tracker.pose)
        return pose if self._placement is IDENTITY else self._placement @ pose

    def _spanning(self, covariance: Floats) -> Floats:
        """Return a tracker's covariance with all that the joint Gaussian does not know of."""
        search, is_placed = self._search, self._placement is IDENTITY
        stretch = _SCALE_ERROR if self._senses.measures_scale else _CAMERA_SCALE_ERROR
        if search and not (search.variance > 0.0 and is_placed):  # a survey is not stretched
            stretch = 0.0
        covariance = covariance + self._floor
        add_stretch(covariance, self._tracker.pose, self._origin, stretch)
        if not is_placed:
            rotation = self._placement.matrix(3)[:, :3]
            kept = [0, 1, 5] if self._dimension == 2 else slice(None)
            axes = np.kron(np.eye(2), rotation)[kept][:, kept]
            covariance = axes @ covariance @ axes.T
        return covariance + self._rivals if search else covariance


def warm_up(dimension: int) -> None:
    """Load every kernel from the cache, or compile it, so that no update has to."""
    rehearse(dimension)
