"""What the smoother needs of the past: key frames, and the agreed matches in them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Mask, Records, grown, record
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import load, read, read_vector, store
from smc_localization.estimators.fastslam.state import MOST_OBSERVATIONS, Frame, Joint
from smc_localization.geometry.rigid import Shapes
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.maps.landmark_store import NONE
from smc_localization.models.motion import extend, motion_type, stand_still
from smc_localization.models.observation import observation_type
from smc_localization.models.warp import CAMERA_WARP, RADAR_WARP, unwarp

MOST_KEY_FRAMES = 20_000
_MATCHES_PER_FRAME = 16  # on average; with more, fewer frames are kept
_PACKED_AT_ONCE = 1000
_MOST_LEGS, _FRAMES_OF_OLD_LEG = 1000, 200
# Travel between key frames, in reaches: of a sensor that matches landmarks, and at the most.
_CLOSEST, _FARTHEST = 0.002, 0.05
_FIRST_FRAMES = 40  # are all kept, since they alone tie the map to its origin

_COUNTS = record(frames=int, matches=int, travel=float)


@cache
def _types(dimension: int) -> tuple[np.dtype[np.void], ...]:
    pose = Shapes.of(dimension).pose
    key_frame = record(update=int, pose=pose, odometry=pose)
    match = record(
        frame=int,
        id=int,
        confirmed=bool,
        mount=pose,
        warp=int,
        warp_kind=int,
        warped_by=(CAMERA_WARP,),
    )
    return key_frame, motion_type(dimension), match, observation_type(dimension)


class Log(NamedTuple):
    """Key frames with the motion that led to each, and matches with their observations."""

    frames: Records
    motions: Records
    matches: Records
    observations: Records


class Leg(NamedTuple):
    """An unbroken stretch of the drive, as a problem for the smoother."""

    log: Log
    bias: Floats  # what is known of it besides the log
    bias_covariance: Floats
    bias_drift_per_metre: Floats
    start_covariance: Floats
    landmark_variance: float
    known: LandmarkMap  # as it was loaded
    landmarks: LandmarkMap  # the online map


class PlacedLeg(NamedTuple):
    """A leg, and what is known of it now."""

    leg: Leg
    placement: Floats  # the pose of its frame in the map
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
            none = leg.known.select([])
            leg = leg._replace(log=log, known=none, landmarks=none)  # noqa: PLW2901
        kept.append(PlacedLeg(leg, placement, 0))
    return kept[::-1]


class Recorder:
    """Keeps a log that is bounded by the map, not by the hours run."""

    def __init__(self, dimension: int) -> None:
        self._log = Log._make(np.zeros(0, kind) for kind in _types(dimension))
        self._counts = np.zeros(1, _COUNTS)
        self._used = self._counts[0]
        self._merged: dict[int, int] = {}
        self._limit = MOST_KEY_FRAMES

    def add(
        self, joint: Joint, sensor: Records, frame: Frame, update: int, odometry: Floats
    ) -> bool:
        """Note an update, and say whether it is time to `thin`.

        The last frame always holds the newest update, until that is a key frame.
        """
        count, matched, _ = self._used.item()
        frames, motions, matches, kept = self._log
        if count + 2 > len(frames):
            size = 2 * len(frames) + 64
            self._log = Log(grown(frames, size), grown(motions, size), matches, kept)
        if matched + MOST_OBSERVATIONS > len(matches):
            size = 2 * len(matches) + MOST_OBSERVATIONS
            self._log = Log(*self._log[:2], grown(matches, size), grown(kept, size))
        _add(self._log, self._counts, joint.array, sensor, frame.array, update, odometry)
        return bool(max(count, matched / _MATCHES_PER_FRAME) >= self._limit)

    def merge(self, pairs: Ints) -> None:
        """Note that the first id of each pair is the same landmark as the second, or NONE."""
        self._merged.update(pairs.tolist())

    def log(self) -> Log:
        """Return a copy of `in_use`."""
        return Log(*(grown(part, len(part)) for part in self.in_use()))

    def in_use(self) -> Log:
        """Return the log itself, with merged landmarks under one id."""
        frames, motions, matches, observations = self._log
        count, matched = self._used["frames"], self._used["matches"]
        if self._merged:
            ids, places = np.unique(matches["id"][:matched], return_inverse=True)
            matches["id"][:matched] = np.array([self._final(i) for i in ids.tolist()])[places]
            self._merged.clear()
        count += count < len(frames) and frames[count]["update"] > 0
        return Log(frames[:count], motions[:count], matches[:matched], observations[:matched])

    def _final(self, number: int) -> int:
        while number in self._merged:
            number = self._merged[number]
        return number

    def thin(self, alive: Ints) -> None:
        """Drop every other key frame, but keep a sighting of each landmark in `alive`."""
        frames, motions, matches, observations = self.in_use()
        keep = np.arange(len(frames)) % 2 == 0
        counted = matches["confirmed"] & np.isin(matches["id"], alive)
        ids, seen_in = matches["id"][counted], matches["frame"][counted]
        alone = ~np.isin(ids, ids[keep[seen_in]])
        keep[seen_in[alone][np.unique(ids[alone], return_index=True)[1]]] = keep[-1] = True
        _join_motions(motions, keep)
        matched = keep[matches["frame"]]
        matches["frame"] = (np.cumsum(keep) - 1)[matches["frame"]]
        for rows in (frames, motions):
            _pack(rows, keep)
        for rows in (matches, observations):
            _pack(rows, matched)
        frames["update"][keep.sum() :] = 0
        self._used["frames"], self._used["matches"] = keep.sum(), matched.sum()
        self._limit = max(
            MOST_KEY_FRAMES, int(1.5 * max(keep.sum(), matched.sum() / _MATCHES_PER_FRAME))
        )


def _pack(rows: Records, keep: Mask) -> None:
    """Move the rows to keep to the front, a few at a time: a copy of all would stay resident."""
    kept = np.flatnonzero(keep)
    for start in range(0, len(kept), _PACKED_AT_ONCE):
        some = kept[start : start + _PACKED_AT_ONCE]
        rows[start : start + len(some)] = rows[some]


@kernel
def _add(
    log: Log,
    counts: Records,
    joints: Records,
    sensors: Records,
    frames: Records,
    update: int,
    odometry: Floats,
) -> None:
    joint, frame = joints[0], frames[0]
    state, used, sensor = joint.state, counts[0], sensors[0]
    key, travel = log.frames[used.frames], log.motions[used.frames]
    if key.update == 0:
        stand_still(travel)
    extend(travel, frame.motion)
    pose = load(joint.nodes[0].pose)
    key.update = update
    store(key.pose, pose)
    store(key.odometry, read(odometry, 0, 0, pose, pose.T))
    eventful = used.frames < _FIRST_FRAMES or state.slipped
    eventful |= 4 * state.confirmations > state.matched
    # The more a frame sees, the less is lost by leaving some out. A radar's are too noisy for that.
    plenty = 0.0 if sensor.warp_kind == RADAR_WARP else state.matched * state.reach / 60.0
    spacing = _CLOSEST * max(plenty, 1.0)
    new_view = state.observations > 0 and state.travel - sensor.logged > spacing
    if not (eventful or new_view or state.travel - used.travel > _FARTHEST):
        return
    for j in range(state.observations):
        verdict = frame.verdicts[j]
        if verdict.id != NONE:
            match = log.matches[used.matches]
            match.frame, match.id, match.confirmed = used.frames, verdict.id, verdict.confirmed
            match.warp, match.warp_kind = sensor.warp, sensor.warp_kind
            store(match.warped_by, load(sensor.warped_by))
            store(match.mount, load(state.mount))
            log.observations[used.matches] = frame.observations[j]
            used.matches += 1
    used.frames += 1
    used.travel = sensor.logged = state.travel


@kernel
def rewarp(log: Log, joints: Records) -> None:
    """Correct a log, once, by what has been learnt of the sensors since."""
    joint = joints[0]
    for k in range(len(log.matches)):
        match = log.matches[k]
        if match.warp != NONE:
            then = load(match.warped_by)
            since = read_vector(joint.state.warps, match.warp, then) - then
            unwarp(log.observations[k], match.warp_kind, since)


@kernel
def _join_motions(motions: Records, keep: Records) -> None:
    for k in range(len(motions) - 1):
        if not keep[k]:
            extend(motions[k], motions[k + 1])
            motions[k + 1] = motions[k]
