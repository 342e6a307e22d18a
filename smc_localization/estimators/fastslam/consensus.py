"""After the particles step: what they agree on goes into the joint Gaussian and the map."""

import math

from smc_localization.base.arrays import Floats, Record, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import Mat, load, store
from smc_localization.estimators.fastslam.identity import absorb_orientation, christen, note_labels
from smc_localization.estimators.fastslam.joint import absorb, commit, depends, shear, slot_row
from smc_localization.estimators.fastslam.odometry import widen_motion
from smc_localization.estimators.fastslam.slots import open_slot
from smc_localization.estimators.fastslam.state import (
    FIRST_EVIDENCE,
    VEHICLE,
    Frame,
    Joint,
    Matches,
)
from smc_localization.geometry.rigid import (
    carry_point,
    compose,
    position_of,
    rotation_of,
    to_child,
    to_parent,
)
from smc_localization.maps.landmark_store import NONE, Store
from smc_localization.maps.pages import Pages, entry_of, fill, separate
from smc_localization.models.observation import first_sight, linearise
from smc_localization.models.warp import by_warp

_AGREED, _SLIPPED, _NEW = 0.5, 0.5, 0.2  # shares of the weight
_GATE, _STAYED_PUT = 50.0, 10.0  # squared Mahalanobis distances
# Seen from one spot, a landmark repeats its error. It counts in full after this much travel, in
# reaches, and never for less than the given share.
_NEW_VIEW, _LEAST_NOVELTY = 0.003, 0.05
_SLOWEST_LEARNING, _LARGEST_LESSON = 0.003, 2.0
_NARROWEST, _WIDEST = 0.02, 5.0  # times a guessed standard deviation
_CLUTTER_MEMORY = 0.05  # a frame's share in the count of unexplained observations


@kernel
def vote(
    joints: Records,
    pages: Pages,
    frames: Records,
    particles: Records,
    matches: Matches,
    weights: Floats,
    start: int,
    stop: int,
) -> None:
    """Answer some independent questions: of a slip, of each observation, then of each slot."""
    joint, frame = joints[0], frames[0]
    state, best = joint.state, 0
    for i in range(len(weights) if start <= state.observations else 0):
        if weights[i] > weights[best]:
            best = i
    for question in range(start, stop):
        j, index = question - 1, question - 1 - state.observations
        if question == 0:
            _follow_a_slip(joint, frame, particles, weights)
        elif j < state.observations:
            _poll(frame.verdicts[j], matches[j], matches[j, best], weights)
        elif joint.slots[index].used:
            _tally(joint.slots[index], pages, index, weights, state.time)


@inner
def _follow_a_slip(joint: Joint, frame: Frame, particles: Records, weights: Floats) -> None:
    slipped = 0.0
    for i in range(len(weights)):
        slipped += weights[i] * particles[i].slipped
    if slipped > _SLIPPED:
        widen_motion(joint, frame.motion, load(joint.state.slip))


@inner
def _poll(verdict: Record, matches: Matches, best: int, weights: Floats) -> None:
    """Keep the best particle's match of an observation, if most agree."""
    agreed = unmatched = 0.0
    for i in range(len(weights)):
        agreed += weights[i] * (matches[i] == best)
        unmatched += weights[i] * (matches[i] == NONE)
    verdict.slot = best if agreed >= _AGREED else NONE
    verdict.unmatched, verdict.id, verdict.confirmed = unmatched, NONE, False


@inner
def _tally(slot: Record, pages: Pages, index: int, weights: Floats, time: float) -> None:
    """Work out the particles' mean position of, and evidence for, an open landmark."""
    centre = load(slot.centre)
    moved, evidence, existence = centre - centre, 0.0, 0.0
    for i in range(len(weights)):
        entry = entry_of(pages, index, i)
        if entry.evidence > 0.0 and weights[i] > 0.0:
            moved += (load(entry.position) - centre) * weights[i]
            evidence += weights[i] * entry.evidence
            existence += weights[i]
    store(slot.centre, centre + moved * (1.0 / max(existence, 1e-300)))
    slot.traits.evidence, slot.existence = evidence, existence
    if slot.writable:
        slot.traits.judged = time


@kernel
def settle(
    joints: Records,
    store_: Store,
    pages: Pages,
    sensors: Records,
    frames: Records,
    particles: Records,
    matches: Matches,
    weights: Floats,
) -> None:
    """Put what was voted for into the joint Gaussian and the map."""
    joint, frame = joints[0], frames[0]
    _absorb_matches(joint, store_, sensors, frame)
    commit(joint)
    _add_new_landmarks(joint, pages, sensors, frame, particles, matches, weights)


@inner
def _absorb_matches(joint: Joint, store_: Store, sensors: Records, frame: Frame) -> None:
    """Take in the agreed matches, and confirm the landmarks that have stayed where they were."""
    state, sensor, pose = joint.state, sensors[0], load(joint.nodes[0].pose)
    eye = compose(pose, load(state.mount))
    novelty = min(max((state.travel - sensor.travel) / _NEW_VIEW, _LEAST_NOVELTY), 1.0)
    sensor.travel, state.confirmations, state.matched = state.travel, 0, 0
    # Confirmed landmarks go first: they settle the pose from which a new one is judged.
    for turn_of_new in range(2):
        for j in range(state.observations):
            observation, verdict = frame.observations[j], frame.verdicts[j]
            if verdict.slot == NONE or verdict.id != NONE:
                continue
            slot = joint.slots[verdict.slot]
            if not (slot.confirmed or turn_of_new):
                continue
            if slot.confirmed or slot.traits.evidence >= 1.0:
                position = load(slot.position)
                innovation, by_slot = linearise(observation, eye, position)
                depends(
                    joint, state.vehicle, -(by_slot @ carry_point(position - position_of(pose)))
                )
                depends(joint, slot_row(state, verdict.slot), by_slot)
                if sensor.warp != NONE:
                    warping = rotation_of(eye) @ by_warp(to_child(eye, position), sensor.warp_kind)
                    depends(joint, state.freedom + sensor.warp, by_slot @ warping)
                weight = novelty if slot.confirmed and not state.slipped else 1.0
                gate = _GATE if slot.confirmed else _STAYED_PUT
                if not absorb(joint, innovation, load(observation.noise), weight, gate) <= gate:
                    slot.existence *= slot.confirmed
                    verdict.slot = NONE
                    continue
                if state.guessed_noise and slot.confirmed:
                    _learn_noise(
                        state, sensor, novelty, _is_ambiguous(verdict, frame.candidates[j])
                    )
                if observation.turn_variance > 0.0 and slot.row != NONE:
                    absorb_orientation(joint, store_, slot, observation, rotation_of(eye), weight)
                _note_match(state, slot)
            _note_sighting(state, sensor, slot, observation, verdict, eye)
    sensor.unexplained += _CLUTTER_MEMORY * (
        state.observations - state.matched - sensor.unexplained
    )


@inner
def _note_match(state: Record, slot: Record) -> None:
    state.matched += 1
    state.fixed_matched += slot.traits.fixed
    if not slot.confirmed:
        state.confirmations += 1
        slot.confirmed, slot.unchecked = True, slot.traits.tag != 0
        state.unchecked += slot.unchecked


@inner
def _is_ambiguous(verdict: Record, candidates: Records) -> bool:
    rivals = 0
    for k in range(verdict.candidates):
        rivals += not candidates[k].remote
    return rivals > 1


@inner
def _learn_noise(state: Record, sensor: Record, novelty: float, ambiguous: bool) -> None:
    """Climb the likelihood of the last innovation, by ever smaller steps.

    Among dense landmarks, wider noise brings wrong matches, and those would widen it further. So
    outliers count little, and an ambiguous match narrows it.
    """
    rate = novelty * max(1.0 / (sensor.lessons + 10.0), _SLOWEST_LEARNING)
    sensor.lessons += novelty
    for axis in range(state.dimension):
        lesson = -0.5 if ambiguous else min(state.lesson[axis], _LARGEST_LESSON)
        scale = sensor.scale[axis, axis] * math.exp(rate * lesson)
        sensor.scale[axis, axis] = min(max(scale, _NARROWEST), _WIDEST)


@inner
def _note_sighting(
    state: Record, sensor: Record, slot: Record, observation: Record, verdict: Record, eye: Mat
) -> None:
    traits = slot.traits
    note_labels(state, sensor, slot, observation, rotation_of(eye))
    traits.seen = state.time
    verdict.id, verdict.confirmed = traits.id, slot.confirmed
    if not observation.bearing_only:
        traits.seen_by |= sensor.bit
        traits.sightings += 1
        traits.sight_range += (observation.range - traits.sight_range) / min(traits.sightings, 20)


@inner
def _add_new_landmarks(
    joint: Joint,
    pages: Pages,
    sensors: Records,
    frame: Frame,
    particles: Records,
    matches: Matches,
    weights: Floats,
) -> None:
    """Start a landmark, in the particles that found none, for each unexplained observation."""
    state = joint.state
    mount = load(state.mount)
    eye = compose(load(joint.nodes[0].pose), mount)
    for j in range(state.observations):
        observation, verdict = frame.observations[j], frame.verdicts[j]
        if verdict.unmatched < _NEW or observation.bearing_only:
            continue
        if _is_outlier(joint, verdict, frame.candidates[j]):
            continue
        position, covariance = first_sight(observation, eye)
        index = open_slot(joint, VEHICLE, position, covariance)
        if index == NONE:
            return
        if sensors[0].warp != NONE:
            warping = rotation_of(eye) @ by_warp(load(observation.point), sensors[0].warp_kind)
            shear(joint, slot_row(state, index), state.freedom + sensors[0].warp, -warping)
        slot = joint.slots[index]
        traits = slot.traits
        traits.id, traits.evidence, traits.fixed = state.next_id, FIRST_EVIDENCE, False
        traits.seen, traits.judged, traits.seen_by = state.time, state.time, sensors[0].bit
        traits.sightings, traits.returns, traits.sight_range = 0, 0, observation.range
        christen(traits, observation)
        state.next_id += 1
        if verdict.slot == NONE:
            _note_sighting(state, sensors[0], slot, observation, verdict, eye)
        separate(pages, index, len(weights))
        centre, in_base = position - position, to_parent(mount, load(observation.point))
        for i in range(len(weights)):
            own, new = to_parent(load(particles[i].pose), in_base), matches[j, i] == NONE
            fill(entry_of(pages, index, i), own, covariance, FIRST_EVIDENCE * new)
            centre += (own - position) * (weights[i] * new)
        store(slot.centre, position + centre * (1.0 / verdict.unmatched))


@inner
def _is_outlier(joint: Joint, verdict: Record, candidates: Records) -> bool:
    """Say whether an observation only just missed a confirmed landmark that got no other."""
    for k in range(verdict.candidates):
        slot = joint.slots[candidates[k].slot]
        if slot.confirmed and slot.traits.seen < joint.state.time and not candidates[k].remote:
            return True
    return False
