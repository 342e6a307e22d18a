"""Before the particles step: which landmarks each observation may be of, and which were missed.

This is done once, from the joint Gaussian, so that a particle has only a few to choose between.
"""

import math

from smc_localization.base.arrays import Ints, Record, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import Mat, determinant, dot, load, sandwich, store, trace
from smc_localization.estimators.fastslam.joint import disagreement, node_row
from smc_localization.estimators.fastslam.slots import (
    adopt,
    against_node,
    is_tight,
    open_slot,
    stored,
)
from smc_localization.estimators.fastslam.state import (
    FIRST_EVIDENCE,
    MOST_CANDIDATES,
    VEHICLE,
    Joint,
)
from smc_localization.geometry.rigid import carry_point, compose, position_of, to_child
from smc_localization.maps.landmark_store import NONE, Store, remove_landmark
from smc_localization.maps.pages import Pages, fill, make_writable, share
from smc_localization.models.observation import linearise, surprise, widen
from smc_localization.models.view import View, sees_through

_GATE, _OPENING_GATE, _SLIP_GATE = 25.0, 14.0, 9.0  # squared Mahalanobis distances
_UNKNOWN_IN_REACH = 10.0  # new landmarks and clutter that a frame is expected to hold
_STALE = 0.5  # seconds unseen after which a particle's own covariance is too small
_NEAR = 0.6  # of the reach: where a landmark of unknown size should show


@kernel
def take_observations(
    state: Record, given: Records, order: Ints, observations: Records, verdicts: Records
) -> None:
    """Copy the usable ones of `given` to `observations`, adding the landmarks' own scatter."""
    count = 0
    for index in order:
        if count == len(observations):
            break
        observations[count] = given[index]
        observation = observations[count]
        area = widen(observation, state.landmark_variance + 1e-12)
        noise, point = load(observation.noise), load(observation.point)
        if 0.0 < determinant(noise) < math.inf and trace(noise) > 0 and 0 < dot(point, point) < 1e8:
            state.reach = max(state.reach, observation.range)
            verdicts[count].clutter, verdicts[count].candidates = area, 0
            count += 1
    for k in range(count):
        verdicts[k].clutter *= _UNKNOWN_IN_REACH / (math.pi * state.reach**2)
    state.observations = count
    state.loose = state.fixed_expected = state.fixed_matched = state.fixed_missed = 0


@inner
def _evidence_since(state: Record, judged: float) -> float:
    """Return what a match is worth: confirming takes `confirm_time`, and three sightings."""
    missing = 1.0 - FIRST_EVIDENCE
    return missing * min((state.time - judged + 1e-3) / state.confirm_time, 0.501)


@inner
def _is_missed(state: Record, view: View, point: Mat, doubt: Mat, landmark: Record) -> bool:
    """Say whether a landmark, open or closed, is absent from a place in plain view."""
    distance = math.sqrt(dot(point, point))
    near = distance < _NEAR * state.reach
    state.fixed_expected += landmark.fixed and near
    # From further away than before, it may well fall between two beams.
    if not (near if landmark.fixed else distance < 1.1 * landmark.sight_range):
        return False
    missed = sees_through(view, point, 2.5 * math.sqrt(trace(doubt) + state.landmark_variance))
    state.fixed_missed += landmark.fixed and missed
    return missed


@kernel
def open_nearby(
    joint: Joint, store_: Store, pages: Pages, observations: Records, view: View
) -> None:
    """Open the closed landmarks that are seen again, and count misses against the others."""
    state, pose = joint.state, load(joint.nodes[0].pose)
    sensor = compose(pose, load(state.mount))
    for k in range(store_.used.nearby):
        row = store_.nearby[k]
        landmark = store_.landmarks[row]
        if landmark.open or landmark.anchor == NONE:
            continue
        node, position, by_node, own = stored(joint, store_, row)
        by_pose = carry_point(position - position_of(pose))
        doubt = disagreement(joint.covariance, node_row(node), by_node, VEHICLE, by_pose) + own
        point = to_child(sensor, position)
        if math.sqrt(dot(point, point)) > state.reach + 3.0 * math.sqrt(trace(doubt)):
            continue
        tight, least = is_tight(state, doubt), math.inf
        state.loose += not tight
        for j in range(state.observations if tight else 0):
            innovation, by_landmark = linearise(observations[j], sensor, position)
            spread = sandwich(by_landmark, doubt) + load(observations[j].noise)
            least = min(least, surprise(innovation, spread))
        if least < _OPENING_GATE:
            index = open_slot(joint, node, position, own)
            if index != NONE:
                slot = joint.slots[index]
                adopt(slot, landmark, row)
                slot.evidence, slot.seen = landmark.evidence, state.time - 1.1 * _STALE
                slot.sight_range, slot.sightings = landmark.sight_range, 3
                fill(share(pages, index, state.particles), position, own, landmark.evidence)
        elif _is_missed(state, view, point, doubt, landmark) and tight:
            landmark.evidence -= 0.5 * _evidence_since(state, landmark.judged)
            landmark.judged = state.time
            if landmark.evidence <= 0.0:
                remove_landmark(store_, row)


@kernel
def find_candidates(
    joint: Joint,
    pages: Pages,
    observations: Records,
    view: View,
    verdicts: Records,
    candidates: Records,
) -> None:
    """List the likeliest open landmarks for each observation, and make their pages writable."""
    state, pose = joint.state, load(joint.nodes[0].pose)
    sensor, supported = compose(pose, load(state.mount)), 0
    for index in range(state.slots):
        slot = joint.slots[index]
        if not slot.used:
            continue
        position, doubt = load(slot.position), against_node(joint, index, 0)
        point = to_child(sensor, position)
        fresh = slot.confirmed and state.time - slot.seen < _STALE
        store(slot.doubt, doubt * (0.0 if fresh else 1.0))
        slot.distant = dot(point, point) > (1.1 * state.reach) ** 2 or not is_tight(state, doubt)
        missed = _is_missed(state, view, point, doubt, slot)
        slip = sandwich(carry_point(position - position_of(pose)), load(state.slip))
        slot.writable = missed
        for j in range(state.observations):
            innovation, by_landmark = linearise(observations[j], sensor, position)
            spread = sandwich(by_landmark, doubt) + load(observations[j].noise)
            squared = surprise(innovation, spread)
            remote = not squared < _GATE
            if not remote or (
                slot.confirmed
                and surprise(innovation, spread + sandwich(by_landmark, slip)) < _SLIP_GATE
            ):
                _offer(verdicts[j], candidates[j], index, squared, remote)
                slot.writable = True
                missed |= not remote  # if a rival gets the observation, one of them is a double
        supported += slot.writable and slot.confirmed
        slot.gain = _evidence_since(state, slot.judged)
        slot.loss = 0.5 * slot.gain if missed else 0.0
        if slot.writable:
            slot.judged = state.time
            make_writable(pages, index, state.particles)
    state.may_slip = supported >= 2


@inner
def _offer(verdict: Record, candidates: Records, slot: int, squared: float, remote: bool) -> None:
    """Insert a candidate into a short list that is sorted by surprise."""
    place = verdict.candidates
    verdict.candidates = min(place + 1, MOST_CANDIDATES)
    while place > 0 and candidates[place - 1].surprise > squared:
        if place < MOST_CANDIDATES:
            candidates[place] = candidates[place - 1]
        place -= 1
    if place < MOST_CANDIDATES:
        candidate = candidates[place]
        candidate.slot, candidate.surprise, candidate.remote = slot, squared, remote
