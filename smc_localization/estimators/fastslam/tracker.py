"""One unbroken run of the filter in one map frame."""

import math
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.base.threads import over_tiles
from smc_localization.estimators.fastslam import candidates, consensus, loops, odometry, slots
from smc_localization.estimators.fastslam.anchors import SURVEY_SPACING, Anchors
from smc_localization.estimators.fastslam.cloud import Cloud
from smc_localization.estimators.fastslam.history import Leg, Recorder, rewarp
from smc_localization.estimators.fastslam.identity import check_ids
from smc_localization.estimators.fastslam.jolts import LEAST_MISFITS, follow_jolt
from smc_localization.estimators.fastslam.parameters import FastSlamParameters
from smc_localization.estimators.fastslam.proposal import step_particles
from smc_localization.estimators.fastslam.senses import LEAST_REACH, Senses
from smc_localization.estimators.fastslam.squaring import Squaring
from smc_localization.estimators.fastslam.state import Frame, Joint
from smc_localization.geometry import poses
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.maps.landmark_store import NONE
from smc_localization.models.motion import motion_model
from smc_localization.models.sighting import Sighting, Velocity
from smc_localization.smc.resampling import needs_resampling
from smc_localization.smc.streams import stream
from smc_localization.smc.weights import Reweighting

_STEP_NANOSECONDS, _VOTE_NANOSECONDS = 130.0, 1.5  # for a particle and an observation
_LEAST_BOW = 0.005  # metres
_RETRY = 1.0  # seconds between attempts at a loop closure
_HASTE = 0.8  # of that wait is waived when a landmark is confirmed


class Step(NamedTuple):
    """What one update did."""

    weights: Reweighting
    particles: int
    resampled: bool
    observations: int


class Tracker:
    """The particles and the joint Gaussian, stepped together."""

    def __init__(
        self,
        parameters: FastSlamParameters,
        senses: Senses,
        known: LandmarkMap,
        pose: Floats,
        covariance: Floats,
    ) -> None:
        """Start among `known` landmarks at a [rotation | position] pose."""
        self._parameters, self._known, self._start_covariance = parameters, known, covariance
        self._dimension, self._senses = len(pose), senses
        self._model = motion_model(parameters)
        self.joint = joint = Joint.empty(self._dimension)
        self.state = state = joint.state
        state["confirm_time"], state["mapping"] = parameters.confirm_time, parameters.mapping
        state["landmark_variance"] = parameters.landmark_sigma**2
        state["learn_odometry"] = parameters.learn_odometry
        state["reach"], state["next_id"] = LEAST_REACH, known.ids.max(initial=-1) + 1
        biases = slice(state["first_bias"], state["vehicle"])
        vehicle = slice(state["vehicle"], state["vehicle"] + state["freedom"])
        self.pose, self.covariance = joint.nodes["pose"][0], joint.covariance[vehicle, vehicle]
        self._bias_covariance = joint.covariance[biases, biases]
        self.pose[:], self.covariance[:] = pose, covariance
        self._bias_covariance[:] = self._model["bias_covariance"][0]
        self._freed_warps, self._squaring = 0, Squaring(joint, self._model)
        self.cloud = Cloud(parameters, joint)
        self.frame = Frame.empty(self._dimension)
        self.motion = self.frame.motion
        self._anchors = Anchors(joint, known)
        self.recorder = Recorder(self._dimension)
        self._since_survey, self._surveyed_reach = math.inf, 0.0
        self._next_attempt, self._has_doppler = 0.0, False
        self._most_bow = parameters.landmark_sigma + _LEAST_BOW
        self._mount: Transform | None = None
        senses.start_over()
        if len(known.ids):
            senses.trust_the_scale()

    def step(self, update: int, seconds: float, path: Floats, sighting: Sighting) -> Step:
        """Move along odometry's `path` for some seconds, then take in a sighting."""
        state, joint, cloud, frame = self.state, self.joint, self.cloud, self.frame
        sensor = self._take(update, sighting)
        odometry.predict(joint.array, self._model, path, seconds, frame.array)
        self._survey_if_due()
        store = self._anchors.store
        if cloud.bow > self._most_bow / state["reach"] and state["observations"]:
            # The particles' landmarks would lie on an arc, whose mean is not on it.
            cloud.draw(self.motion["step"])
        looking = joint.array, store, cloud.pages, sensor, frame.array, sighting.view
        candidates.find_candidates(*looking)
        if state["misfits"] >= LEAST_MISFITS and follow_jolt(joint, frame):
            cloud.draw(self.motion["step"])
            candidates.find_candidates(*looking)

        weights, used = self._step_particles()
        if sighting.velocity:
            self._absorb_velocity(sighting.velocity)
        if self._dimension == 3:
            odometry.absorb_level(joint.array, path[-1])
        consensus.settle(
            joint.array,
            store,
            cloud.pages,
            sensor,
            frame.array,
            cloud.particles,
            cloud.matches,
            cloud.weights,
        )
        self._recognise(sensor)
        slots.retire(joint.array, store)

        cloud.recentre()
        count = len(cloud.weights)
        resampled = needs_resampling(weights.ess, count, used)
        if resampled:
            cloud.resample()
        if self.recorder.add(joint, sensor, frame, update, path[-1]):
            self.recorder.thin(self.landmarks().ids)
        return Step(weights, count, resampled, used)

    def _step_particles(self) -> tuple[Reweighting, int]:
        """Let each particle match and move, and all vote. Also return the observations used."""
        cloud, threads, used = self.cloud, self._parameters.threads, int(self.state["observations"])
        shared = self.joint.array, cloud.pages, self.frame.array, cloud.particles, cloud.matches
        count, cost = len(cloud.weights), _STEP_NANOSECONDS * (1 + used)
        over_tiles(step_particles, count, threads, *shared, cloud.log_likelihoods, nanoseconds=cost)
        weights = cloud.weigh()
        if weights.degenerate:
            cloud.draw()
            used = self.state["observations"] = 0
        questions, cost = 1 + used + int(self.state["slots"]), _VOTE_NANOSECONDS * count
        over_tiles(
            consensus.vote, questions, threads, *shared, cloud.weights, nanoseconds=cost, tile=1
        )
        return weights, used

    def _take(self, update: int, sighting: Sighting) -> Records:
        """Put a sighting in the frame, and return its sensor's record."""
        state, given, sensor = self.state, sighting.observations, self._senses.of(sighting)
        if self._squaring.follow(self._senses.has_only_radars):
            self.cloud.draw()
        for warp in self._senses.free_warps[self._freed_warps :]:
            row = state["freedom"] + warp
            self.joint.covariance[row, row], self._freed_warps = 1.0, self._freed_warps + 1
        state["key"] = stream(self._parameters.seed, update)
        if sighting.mount != self._mount:
            self._mount, state["mount"] = sighting.mount, sighting.mount.matrix(self._dimension)
        if sighting.labels and self._senses.note_labels(sighting.labels):
            traits = np.concatenate(
                [self.joint.slots["traits"], self._anchors.store.landmarks["traits"]]
            )
            self._senses.prune(
                np.hstack([traits["tag"], traits["kind"], given["tag"], given["kind"]])
            )
        order = given["range"].argsort(kind="stable")
        candidates.take_observations(
            self.joint.array, sensor, given, order, bool(sighting.guessed_noise), self.frame.array
        )
        return sensor

    def _survey_if_due(self) -> None:
        reach = float(self.state["reach"])
        self._anchors.make_room()
        self._since_survey += float(self.motion["distance"])
        if self._since_survey > SURVEY_SPACING * reach or reach > 1.05 * self._surveyed_reach:
            self._anchors.survey()
            self._since_survey, self._surveyed_reach = 0.0, reach

    def _absorb_velocity(self, velocity: Velocity) -> None:
        path = np.array([pose.matrix(self._dimension) for pose in (IDENTITY, velocity.step)])
        measured = np.array(velocity.value, float), np.array(velocity.covariance, float, order="C")
        seconds, self._has_doppler = float(velocity.seconds), True
        odometry.absorb_velocity(
            self.joint.array, self._model, path, seconds, self.frame.array, *measured
        )

    def _recognise(self, sensor: Records) -> None:
        """Merge open landmarks with older ones that have their id, or their pattern."""
        state, frame = self.state, self.frame
        store, pages = self._anchors.store, self.cloud.pages
        if state["unchecked"]:
            check_ids(self.joint.array, store, pages, sensor, frame.array)
        if state["loose"]:
            haste = _HASTE * _RETRY * bool(state["confirmations"])
            if state["time"] >= self._next_attempt - haste:
                self._next_attempt = state["time"] + _RETRY
                loops.close_loop(self.joint, store, pages, frame)
        if state["merges"]:
            self.recorder.merge(frame.merges[: state["merges"]])
            state["merges"], self._since_survey = 0, math.inf

    def covariance_after(self, path: Floats, seconds: float) -> Floats:
        """Return the pose's covariance after further travel, changing nothing."""
        out = np.empty(self.covariance.shape)
        odometry.carry_forward(self.joint.array, self._model, path, seconds, self.frame.array, out)
        return out

    def landmarks(self) -> LandmarkMap:
        """Return the confirmed landmarks by id, each with its covariance in its neighbourhood."""
        self._anchors.locate()
        store, open_ = self._anchors.store, self.joint.slots
        rows = store.landmarks[: store.used["landmarks"][0]]
        rows = rows[(rows["anchor"] != NONE) & ~rows["open"] & ~rows["traits"]["fixed"]]
        anchors = store.anchors["pose"][rows["anchor"]]
        axes, traits = anchors[:, :, :-1], rows["traits"]
        traits["rotation"] = axes @ traits["rotation"]
        positions = (axes @ rows["offset"][:, :, None])[:, :, 0] + anchors[:, :, -1]
        closed = self._described(traits, positions, axes @ rows["covariance"] @ axes.swapaxes(1, 2))
        chosen = np.flatnonzero(open_["used"] & open_["confirmed"] & ~open_["traits"]["fixed"])
        doubts = slots.doubts(self.joint, chosen)
        opened = self._described(open_["traits"][chosen], open_["position"][chosen], doubts)
        whole = LandmarkMap._make(
            map(np.concatenate, zip(self._known, closed, opened, strict=True))
        )
        return whole.select(np.argsort(whole.ids))

    def _described(self, traits: Records, positions: Floats, covariances: Floats) -> LandmarkMap:
        orientations, oriented = np.zeros((len(traits), 4)), traits["turn_weight"] > 0.0
        orientations[oriented] = poses.quaternions(traits["rotation"][oriented])
        tags, classes = self._senses.texts(traits["tag"]), self._senses.texts(traits["kind"])
        points = LandmarkMap.of(traits["id"], positions, covariances)
        return points._replace(tags=tags, classes=classes, orientations=orientations)

    def leg(self, is_last: bool = False) -> Leg:
        """Return all that the smoother needs: a copy, unless this is the tracker's last use."""
        bias, spread = np.zeros_like(self.state["bias"]), self._model["bias_covariance"][0]
        if self._has_doppler:  # which is not in the log
            bias, spread = self.state["bias"].copy(), 4.0 * self._bias_covariance
        log = self.recorder.in_use() if is_last else self.recorder.log()
        rewarp(log, self.joint.array)
        return Leg(
            log,
            bias,
            spread,
            self._model["bias_drift_per_metre"][0] * self.state["wander"],
            self._start_covariance,
            float(self.state["landmark_variance"]),
            self._known,
            self.landmarks(),
        )
