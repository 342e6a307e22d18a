"""After the particles step: what they agree on goes into the joint Gaussian and the map."""

import math

from smc_localization.base.arrays import Floats, Ints, Record, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import dot, load, read, sandwich, store, write
from smc_localization.estimators.fastslam.joint import absorb
from smc_localization.estimators.fastslam.slots import open_slot
from smc_localization.estimators.fastslam.state import FIRST_EVIDENCE, VEHICLE, Joint
from smc_localization.geometry.rigid import (
    carry_point,
    change_axes,
    compose,
    position_of,
    rotation_of,
    turn_of,
)
from smc_localization.maps.landmark_store import NONE
from smc_localization.maps.pages import Pages, entry_of, fill, make_writable, share
from smc_localization.models.observation import first_sight, linearise

_AGREED, _SLIPPED, _NEW = 0.5, 0.5, 0.2  # shares of the weight
_GATE, _STAYED_PUT = 50.0, 9.0  # squared Mahalanobis distances
# Seen from one spot, a landmark repeats its error. It counts in full after this much travel, in
# reaches, and never for less than the given share.
_NEW_VIEW, _LEAST_NOVELTY = 0.003, 0.05


@kernel
def vote(
    joint: Joint,
    motion: Record,
    particles: Records,
    weights: Floats,
    matches: Ints,
    verdicts: Records,
) -> None:
    """Keep the best particle's matches where most agree. If most slipped, widen the motion."""
    state, best, slipped = joint.state, 0, 0.0
    for i in range(len(weights)):
        slipped += weights[i] * particles[i].slipped
        if weights[i] > weights[best]:
            best = i
    for j in range(state.observations):
        agreed = unmatched = 0.0
        for i in range(len(weights)):
            agreed += weights[i] * (matches[j, i] == matches[j, best])
            unmatched += weights[i] * (matches[j, i] == NONE)
        verdict = verdicts[j]
        verdict.slot = matches[j, best] if agreed >= _AGREED else NONE
        verdict.unmatched, verdict.id, verdict.confirmed = unmatched, NONE, False
    state.slipped = slipped > _SLIPPED
    if state.slipped:
        slip, covariance = load(state.slip), joint.covariance
        write(covariance, VEHICLE, VEHICLE, read(covariance, VEHICLE, VEHICLE, slip, slip) + slip)
        axes = change_axes(load(motion.step)) @ change_axes(load(joint.nodes[0].pose)).T
        store(motion.covariance, load(motion.covariance) + sandwich(axes, slip))


@kernel
def tally(joint: Joint, pages: Pages, weights: Floats) -> None:
    """Work out the particles' mean position of, and evidence for, each open landmark."""
    for index in range(joint.state.slots):
        slot = joint.slots[index]
        if not slot.used:
            continue
        centre = load(slot.centre)
        moved, evidence, existence = centre - centre, 0.0, 0.0
        for i in range(len(weights)):
            entry = entry_of(pages, index, i)
            if entry.evidence > 0.0 and weights[i] > 0.0:
                moved += (load(entry.position) - centre) * weights[i]
                evidence += weights[i] * entry.evidence
                existence += weights[i]
        store(slot.centre, centre + moved * (1.0 / max(existence, 1e-300)))
        slot.evidence, slot.existence = evidence, existence


@kernel
def absorb_matches(joint: Joint, motion: Record, observations: Records, verdicts: Records) -> None:
    """Take in the agreed matches, and confirm the landmarks that have stayed where they were."""
    state, pose = joint.state, load(joint.nodes[0].pose)
    sensor = compose(pose, load(state.mount))
    turn = turn_of(rotation_of(load(motion.step)))
    travel = motion.distance / state.reach + 0.5 * math.sqrt(dot(turn, turn))
    novelty = 1.0 if state.slipped else min(max(travel / _NEW_VIEW, _LEAST_NOVELTY), 1.0)
    state.confirmations = 0
    # Confirmed landmarks go first: they settle the pose from which a new one is judged.
    for turn_of_new in range(2):
        for j in range(state.observations):
            observation, verdict = observations[j], verdicts[j]
            if verdict.slot == NONE or verdict.id != NONE:
                continue
            slot = joint.slots[verdict.slot]
            if not (slot.confirmed or turn_of_new):
                continue
            if slot.confirmed or slot.evidence >= 1.0:
                position = load(slot.position)
                innovation, by_slot = linearise(observation, sensor, position)
                by_pose = -(by_slot @ carry_point(position - position_of(pose)))
                noise = load(observation.noise) * (1.0 / novelty if slot.confirmed else 1.0)
                gate = _GATE if slot.confirmed else _STAYED_PUT
                if absorb(joint, 0, by_pose, verdict.slot, by_slot, innovation, noise, gate) > gate:
                    slot.existence *= slot.confirmed
                    verdict.slot = NONE
                    continue
                state.confirmations += not slot.confirmed
                slot.confirmed = True
            state.fixed_matched += slot.fixed
            _note_sighting(state, slot, observation, verdict)


@inner
def _note_sighting(state: Record, slot: Record, observation: Record, verdict: Record) -> None:
    slot.seen = state.time
    slot.sightings += 1
    slot.sight_range += (observation.range - slot.sight_range) / min(slot.sightings, 20)
    verdict.id, verdict.confirmed = slot.id, slot.confirmed


@kernel
def add_new_landmarks(
    joint: Joint,
    pages: Pages,
    particles: Records,
    weights: Floats,
    observations: Records,
    matches: Ints,
    verdicts: Records,
    candidates: Records,
) -> None:
    """Start a landmark, in the particles that found none, for each unexplained observation."""
    state, mount = joint.state, load(joint.state.mount)
    sensor = compose(load(joint.nodes[0].pose), mount)
    for j in range(state.observations):
        observation, verdict = observations[j], verdicts[j]
        if verdict.unmatched < _NEW or _is_outlier(joint, verdict, candidates[j]):
            continue
        position, covariance = first_sight(observation, sensor)
        index = open_slot(joint, 0, position, covariance)
        if index == NONE:
            return
        slot = joint.slots[index]
        slot.id, slot.evidence = state.next_id, FIRST_EVIDENCE
        state.next_id += 1
        if verdict.slot == NONE:
            _note_sighting(state, slot, observation, verdict)
        share(pages, index, len(weights))
        make_writable(pages, index, len(weights))
        centre = position - position
        for i in range(len(weights)):
            own = first_sight(observation, compose(load(particles[i].pose), mount))[0]
            new = matches[j, i] == NONE
            fill(entry_of(pages, index, i), own, covariance, FIRST_EVIDENCE * new)
            centre += (own - position) * (weights[i] * new)
        store(slot.centre, position + centre * (1.0 / verdict.unmatched))


@inner
def _is_outlier(joint: Joint, verdict: Record, candidates: Records) -> bool:
    """Say whether an observation only just missed a confirmed landmark that got no other."""
    for k in range(verdict.candidates):
        slot = joint.slots[candidates[k].slot]
        if slot.confirmed and slot.seen < joint.state.time and not candidates[k].remote:
            return True
    return False
