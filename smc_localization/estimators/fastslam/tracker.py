"""One unbroken run of the filter in one map frame."""

import math
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.threads import over_tiles
from smc_localization.estimators.fastslam import candidates, consensus, joint, loops, slots
from smc_localization.estimators.fastslam.anchors import SURVEY_SPACING, Anchors
from smc_localization.estimators.fastslam.cloud import Cloud
from smc_localization.estimators.fastslam.history import Leg, Recorder
from smc_localization.estimators.fastslam.parameters import FastSlamParameters
from smc_localization.estimators.fastslam.proposal import step_particles
from smc_localization.estimators.fastslam.state import (
    CANDIDATE,
    MOST_CANDIDATES,
    MOST_OBSERVATIONS,
    VEHICLE,
    VERDICT,
    Joint,
)
from smc_localization.geometry.rigid import DIMENSION, FREEDOM, POSE_COVARIANCE
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.maps.landmark_store import NONE
from smc_localization.models.motion import MOTION, motion_model
from smc_localization.models.observation import OBSERVATION
from smc_localization.models.sighting import Sighting
from smc_localization.smc.resampling import needs_resampling
from smc_localization.smc.streams import stream
from smc_localization.smc.weights import Reweighting

_POSE_ROWS = slice(VEHICLE, VEHICLE + FREEDOM)
_LEAST_REACH = 5.0  # metres
_RETRY = 1.0  # seconds between attempts at a loop closure, unless a landmark is confirmed


class Step(NamedTuple):
    """What one update did."""

    weights: Reweighting
    particles: int
    resampled: bool
    observations: int


class Tracker:
    """The particles and the joint Gaussian, stepped together."""

    def __init__(
        self, parameters: FastSlamParameters, known: LandmarkMap, pose: Floats, covariance: Floats
    ) -> None:
        """Start among `known` landmarks at a [rotation | position] pose."""
        self._parameters, self._known, self._start_covariance = parameters, known, covariance
        self._model = motion_model(parameters)[0]
        self.joint = Joint.empty()
        self.state = state = self.joint.state
        state["confirm_time"], state["mapping"] = parameters.confirm_time, parameters.mapping
        state["landmark_variance"] = parameters.landmark_sigma**2
        state["reach"], state["next_id"] = _LEAST_REACH, known.ids.max(initial=-1) + 1
        self.joint.nodes[0]["pose"] = pose
        self.joint.covariance[:VEHICLE, :VEHICLE] = self._model["bias_covariance"]
        self.joint.covariance[_POSE_ROWS, _POSE_ROWS] = covariance
        self.pose = self.joint.nodes["pose"][0]
        self.covariance = self.joint.covariance[_POSE_ROWS, _POSE_ROWS]
        self.cloud = Cloud(parameters, self.joint)
        self.motion, self._spare_motion = np.zeros(2, MOTION)
        self.loops_closed = 0
        self._anchors = Anchors(self.joint, known)
        self.recorder = Recorder()
        self._observations = np.zeros(MOST_OBSERVATIONS, OBSERVATION)
        self._verdicts = np.zeros(MOST_OBSERVATIONS, VERDICT)
        self._candidates = np.zeros((MOST_OBSERVATIONS, MOST_CANDIDATES), CANDIDATE)
        self._matches = np.zeros((MOST_OBSERVATIONS, parameters.count_limits[1]), np.int64)
        self._since_survey, self._surveyed_reach = math.inf, 0.0
        self._next_attempt = 0.0

    def step(self, update: int, seconds: float, path: Floats, sighting: Sighting) -> Step:
        """Move along odometry's `path` for some seconds, then take in a sighting."""
        state, gaussian, cloud, motion = self.state, self.joint, self.cloud, self.motion
        observations, verdicts, matches = self._observations, self._verdicts, self._matches
        state["time"] += seconds
        state["key"], state["mount"] = (
            stream(self._parameters.seed, update),
            sighting.mount.matrix(),
        )
        given = sighting.observations
        order = given["range"].argsort(kind="stable")
        candidates.take_observations(state, given, order, observations, verdicts)
        joint.predict(gaussian, self._model, path, seconds, motion)

        self._survey_if_due()
        store = self._anchors.store
        candidates.open_nearby(gaussian, store, cloud.pages, observations, sighting.view)
        candidates.find_candidates(
            gaussian, cloud.pages, observations, sighting.view, verdicts, self._candidates
        )

        count = len(cloud.weights)
        over_tiles(
            step_particles,
            count,
            self._parameters.threads,
            *(gaussian, cloud.pages, motion, cloud.particles, observations, verdicts),
            *(self._candidates, matches, cloud.log_likelihoods),
        )
        weights = cloud.weigh()
        if weights.degenerate:
            cloud.draw()
            state["observations"] = 0

        consensus.vote(gaussian, motion, cloud.particles, cloud.weights, matches, verdicts)
        consensus.tally(gaussian, cloud.pages, cloud.weights)
        consensus.absorb_matches(gaussian, motion, observations, verdicts)
        joint.commit(gaussian)
        consensus.add_new_landmarks(
            *(gaussian, cloud.pages, cloud.particles, cloud.weights),
            *(observations, matches, verdicts, self._candidates),
        )
        slots.retire(gaussian, store)
        if state["loose"] and (state["confirmations"] or state["time"] >= self._next_attempt):
            self._try_closing_loop()

        cloud.recentre()
        used = int(state["observations"])
        resampled = needs_resampling(weights.ess, count, used)
        if resampled:
            cloud.resample()
        self.recorder.add(gaussian, motion, observations, verdicts, update, path[-1])
        if self.recorder.is_full:
            self.recorder.thin(self.landmarks().ids)
        return Step(weights, count, resampled, used)

    def _survey_if_due(self) -> None:
        reach = self.state["reach"]
        self._anchors.make_room()
        self._since_survey += self.motion["distance"]
        if self._since_survey > SURVEY_SPACING * reach or reach > 1.05 * self._surveyed_reach:
            self._anchors.survey()
            self._since_survey, self._surveyed_reach = 0.0, reach

    def _try_closing_loop(self) -> None:
        self._next_attempt = self.state["time"] + _RETRY
        merged = loops.close_loop(self.joint, self._anchors.store, self.cloud.pages)
        if merged:
            self.recorder.merge(merged)
            self._since_survey = math.inf
            self.loops_closed += 1

    def covariance_after(self, path: Floats) -> Floats:
        """Return the pose's covariance after further travel, changing nothing."""
        covariance = np.empty(POSE_COVARIANCE)
        joint.carry_forward(self.joint, self._model, path, self._spare_motion, covariance)
        return covariance

    def landmarks(self) -> LandmarkMap:
        """Return the confirmed landmarks by id, each with its covariance in its neighbourhood."""
        self._anchors.locate()
        store, open_ = self._anchors.store, self.joint.slots
        rows = store.landmarks[: store.used["landmarks"]]
        rows = rows[(rows["anchor"] != NONE) & ~rows["open"] & ~rows["fixed"]]
        poses = store.anchors["pose"][rows["anchor"]]
        rotations = poses[:, :, :DIMENSION]
        closed = LandmarkMap.of(
            rows["id"],
            (rotations @ rows["offset"][:, :, None])[:, :, 0] + poses[:, :, DIMENSION],
            rotations @ rows["covariance"] @ rotations.swapaxes(1, 2),
        )
        chosen = np.flatnonzero(open_["used"] & open_["confirmed"] & ~open_["fixed"])
        opened = LandmarkMap.of(
            open_["id"][chosen], open_["position"][chosen], slots.doubts(self.joint, chosen)
        )
        whole = LandmarkMap._make(
            map(np.concatenate, zip(self._known, closed, opened, strict=True))
        )
        return whole.select(np.argsort(whole.ids))

    def leg(self) -> Leg:
        """Return a copy of all that the smoother needs."""
        return Leg(
            self.recorder.log(),
            self._model,
            self._start_covariance,
            float(self.state["landmark_variance"]),
            self._known,
            self.landmarks(),
        )
