"""What the smoother needs of the past: key frames, and the agreed matches in them."""

from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Record, Records, grown, record
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import load, read, store, trace
from smc_localization.estimators.fastslam.state import MOST_OBSERVATIONS, Joint
from smc_localization.geometry.rigid import DIMENSION, POSE, rotation_of
from smc_localization.maps.landmark_file import NO_LANDMARKS, LandmarkMap
from smc_localization.maps.landmark_store import NONE
from smc_localization.models.motion import MOTION, extend, stand_still
from smc_localization.models.observation import OBSERVATION

MOST_KEY_FRAMES = 20_000
_MOST_LEGS, _FRAMES_OF_OLD_LEG = 1000, 200
_SPACING, _TURN = 0.025, 0.1  # reaches and radians between key frames

KEY_FRAME = record(update=int, pose=POSE, odometry=POSE)
MATCH = record(frame=int, id=int, confirmed=bool, mount=POSE)
_COUNTS = record(frames=int, matches=int)


class Log(NamedTuple):
    """Key frames with the motion that led to each, and matches with their observations."""

    frames: Records
    motions: Records
    matches: Records
    observations: Records


class Leg(NamedTuple):
    """An unbroken stretch of the drive, as a problem for the smoother."""

    log: Log
    model: Record
    start_covariance: Floats
    landmark_variance: float
    known: LandmarkMap  # as it was loaded
    landmarks: LandmarkMap  # the online map


class PlacedLeg(NamedTuple):
    """A leg, and what is known of it now."""

    leg: Leg
    placement: Floats  # x, y and yaw of its frame in the map
    trusted: int  # its landmarks below this id belong in the map; 0 if none do


class History(NamedTuple):
    """The legs so far, and the map that the last one began with."""

    legs: list[PlacedLeg]
    reference: LandmarkMap


def bounded(legs: list[PlacedLeg]) -> list[PlacedLeg]:
    """Return finished legs, the oldest cut down to their online poses or dropped to fit the cap."""
    kept, room = [], 2 * MOST_KEY_FRAMES
    for leg, placement, _ in reversed(legs[-_MOST_LEGS:]):
        frames = leg.log.frames
        room -= len(frames) + len(leg.landmarks.ids) // 10
        if room < 0:
            few = frames[:: 1 + len(frames) // _FRAMES_OF_OLD_LEG].copy()
            log = Log(few, *(part[:0].copy() for part in leg.log[1:]))
            leg = leg._replace(log=log, known=NO_LANDMARKS, landmarks=NO_LANDMARKS)  # noqa: PLW2901
        kept.append(PlacedLeg(leg, placement, 0))
    return kept[::-1]


class Recorder:
    """Keeps a log that is bounded by the map, not by the hours run."""

    def __init__(self) -> None:
        self._log = Log(*(np.zeros(0, kind) for kind in (KEY_FRAME, MOTION, MATCH, OBSERVATION)))
        self._used = np.zeros(1, _COUNTS)[0]
        self._merged: dict[int, int] = {}
        self._limit = MOST_KEY_FRAMES

    @property
    def is_full(self) -> bool:
        """Whether it is time to `thin`."""
        return bool(self._used["frames"] >= self._limit)

    def add(
        self,
        joint: Joint,
        motion: Record,
        observations: Records,
        verdicts: Records,
        update: int,
        odometry: Floats,
    ) -> None:
        """Note an update. The last frame always holds the newest, until that is a key frame."""
        frames, motions, matches, kept = self._log
        if self._used["frames"] + 2 > len(frames):
            size = 2 * len(frames) + 64
            self._log = Log(grown(frames, size), grown(motions, size), matches, kept)
        if self._used["matches"] + MOST_OBSERVATIONS > len(matches):
            size = 2 * len(matches) + MOST_OBSERVATIONS
            self._log = Log(*self._log[:2], grown(matches, size), grown(kept, size))
        _add(self._log, self._used, joint, motion, observations, verdicts, update, odometry)

    def merge(self, pairs: list[tuple[int, int]]) -> None:
        """Note that the first id of each pair is the same landmark as the second."""
        self._merged.update(pairs)

    def log(self) -> Log:
        """Return a copy of the log, with merged landmarks under one id."""
        frames, motions, matches, observations = self._log
        count, matched = self._used["frames"], self._used["matches"]
        if self._merged:
            ids, places = np.unique(matches["id"][:matched], return_inverse=True)
            matches["id"][:matched] = np.array([self._final(i) for i in ids.tolist()])[places]
            self._merged.clear()
        count += count < len(frames) and frames[count]["update"] > 0
        parts = frames[:count], motions[:count], matches[:matched], observations[:matched]
        return Log(*(part.copy() for part in parts))

    def _final(self, number: int) -> int:
        while number in self._merged:
            number = self._merged[number]
        return number

    def thin(self, alive: Ints) -> None:
        """Drop every other key frame, but keep a sighting of each landmark in `alive`."""
        frames, motions, matches, observations = self.log()
        keep = np.arange(len(frames)) % 2 == 0
        counted = matches[matches["confirmed"] & np.isin(matches["id"], alive)]
        alone = counted[~np.isin(counted["id"], counted["id"][keep[counted["frame"]]])]
        keep[alone["frame"][np.unique(alone["id"], return_index=True)[1]]] = keep[-1] = True
        _join_motions(motions, keep)
        matched = keep[matches["frame"]]
        matches["frame"] = (np.cumsum(keep) - 1)[matches["frame"]]
        self._log = Log(frames[keep], motions[keep], matches[matched], observations[matched])
        self._used["frames"], self._used["matches"] = keep.sum(), matched.sum()
        self._limit = max(MOST_KEY_FRAMES, int(1.5 * keep.sum()))


@kernel
def _add(
    log: Log,
    used: Record,
    joint: Joint,
    motion: Record,
    observations: Records,
    verdicts: Records,
    update: int,
    odometry: Floats,
) -> None:
    state, frame, travel = joint.state, log.frames[used.frames], log.motions[used.frames]
    if frame.update == 0:
        stand_still(travel)
    extend(travel, motion)
    pose = load(joint.nodes[0].pose)
    frame.update = update
    store(frame.pose, pose)
    store(frame.odometry, read(odometry, 0, 0, pose, pose.T))
    turned = DIMENSION - trace(rotation_of(load(travel.step))) > _TURN**2
    eventful = used.frames == 0 or state.confirmations > 0 or state.slipped
    if not (eventful or turned or travel.distance > _SPACING * state.reach):
        return
    for j in range(state.observations):
        if verdicts[j].id != NONE:
            match = log.matches[used.matches]
            match.frame, match.id = used.frames, verdicts[j].id
            match.confirmed = verdicts[j].confirmed
            store(match.mount, load(state.mount))
            log.observations[used.matches] = observations[j]
            used.matches += 1
    used.frames += 1


@kernel
def _join_motions(motions: Records, keep: Records) -> None:
    for k in range(len(motions) - 1):
        if not keep[k]:
            extend(motions[k], motions[k + 1])
            motions[k + 1] = motions[k]
