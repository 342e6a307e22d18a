"""Before the particles step: which landmarks each observation may be of, and which were missed.

This is done once, from the joint Gaussian, so that a particle has only a few to choose between.
"""

import math

from smc_localization.base.arrays import Ints, Record, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import (
    Mat,
    determinant,
    dot,
    identity,
    load,
    read_vector,
    sandwich,
    store,
    trace,
)
from smc_localization.estimators.fastslam.identity import SAME_ID, affinity, usable_id
from smc_localization.estimators.fastslam.slots import against_node, is_tight, reopen, stored
from smc_localization.estimators.fastslam.state import (
    FIRST_EVIDENCE,
    MOST_CANDIDATES,
    VEHICLE,
    Frame,
    Joint,
)
from smc_localization.geometry.rigid import carry_point, compose, position_of, to_child
from smc_localization.maps.landmark_store import NONE, Store, remove_landmark
from smc_localization.maps.pages import Pages, room_for_copies
from smc_localization.models.observation import linearise, surprise, widen
from smc_localization.models.view import View, sees_through
from smc_localization.models.warp import unwarp

_GATE, _OPENING_GATE, _SLIP_GATE = 25.0, 15.0, 10.0  # squared Mahalanobis distances
# New landmarks and clutter that a frame is expected to hold within reach: at least this many,
# and this multiple of what the sensor has lately left unexplained in its field of view.
_UNKNOWN_IN_REACH, _WHOLE_CIRCLE = 10.0, 4.0
# Up to this error, in reaches, a landmark is not mistaken for its neighbour. Among clutter it must
# be less, so that no more than this share of the frames has some in its gate.
_TIGHT, _CHANCE_MATCH = 1 / 60, 0.015
_STALE = 0.5  # seconds unseen after which a particle's own covariance is too small
_NEAR = 0.6  # of the reach: where a landmark of unknown size should show
_HASTE_WITH_ID = 0.25  # something with an id is no clutter, and is caught later if it moves
_NAMED_DOUBT = 0.2  # of the reach: up to this error a single sighting of an id is believed


@kernel
def take_observations(
    joints: Records,
    sensors: Records,
    given: Records,
    order: Ints,
    guessed_noise: bool,
    frames: Records,
) -> None:
    """Copy the usable ones of `given` to the frame, with their whole noise."""
    joint, frame = joints[0], frames[0]
    state, sensor, count = joint.state, sensors[0], 0
    scale, state.guessed_noise = load(sensor.scale), guessed_noise
    if not guessed_noise:
        scale = identity(scale)
    store(sensor.warped_by, read_vector(state.warps, max(sensor.warp, 0), load(sensor.warped_by)))
    for index in order:
        if count == len(frame.observations):
            break
        frame.observations[count] = given[index]
        observation = frame.observations[count]
        if sensor.warp != NONE:
            unwarp(observation, sensor.warp_kind, load(sensor.warped_by))
        area = widen(observation, scale, state.landmark_variance + 1e-12, state.reach)
        noise, point = load(observation.noise), load(observation.point)
        finite = 0.0 < determinant(noise) < math.inf and 0 < dot(point, point) < 1e8
        if finite and trace(noise) > 0 and usable_id(state, sensor, frame, observation):
            farthest = state.reach if observation.bearing_only else observation.range
            sensor.reach = max(sensor.reach, farthest)
            sensor.ranges |= not observation.bearing_only
            frame.verdicts[count].clutter = area
            count += 1
    state.reach = max(state.reach, sensor.reach)
    unknown = max(_UNKNOWN_IN_REACH, _WHOLE_CIRCLE * sensor.unexplained)
    for k in range(count):
        frame.verdicts[k].clutter *= unknown / (math.pi * sensor.reach**state.dimension)
    gate = (math.sqrt(_OPENING_GATE) / sensor.reach) ** state.dimension
    safe = _CHANCE_MATCH / (_WHOLE_CIRCLE * sensor.unexplained * gate + 1e-300)
    state.tight = min((_TIGHT * state.reach) ** state.dimension, safe)
    state.observations, state.fixed_missed, state.slipped = count, 0.0, False
    state.loose = state.fixed_expected = state.fixed_matched = state.fixed_named = 0


@inner
def _evidence_since(state: Record, traits: Record) -> float:
    """Return what a match is worth: confirming takes `confirm_time`, and three sightings."""
    needed = state.confirm_time * (_HASTE_WITH_ID if traits.tag else 1.0)
    return (1.0 - FIRST_EVIDENCE) * min((state.time - traits.judged + 1e-3) / needed, 0.501)


@inner
def _ranges_differ(observation: Record, point: Mat, variance: float) -> bool:
    """Say whether the ranges alone rule a match out, which is far quicker than its surprise."""
    noise = observation.noise[0, 0] if observation.polar else trace(load(observation.noise))
    gap = observation.range - math.sqrt(dot(point, point))
    return gap * gap > _GATE * (variance + noise) and not observation.bearing_only


@inner
def _miss(
    state: Record, sensor: Record, view: View, point: Mat, doubt: Mat, traits: Record
) -> float:
    """Return how surely a landmark is absent from a place in plain view, from 0 to 1."""
    distance = math.sqrt(dot(point, point))
    near = distance < _NEAR * sensor.reach
    state.fixed_expected += traits.fixed and near
    # From further away than before, it may well fall between two beams.
    if not (near if traits.fixed else distance < 1.1 * traits.sight_range):
        return 0.0
    margin = 2.5 * math.sqrt(trace(doubt) + state.landmark_variance)
    if not (traits.seen_by & sensor.bit and sees_through(view, point, margin)):
        return 0.0
    state.fixed_missed += traits.fixed * view.certainty
    return view.certainty


@kernel
def find_candidates(
    joints: Records, store_: Store, pages: Pages, sensors: Records, frames: Records, view: View
) -> None:
    """Fill in the frame's candidates, from the open landmarks and the closed ones nearby."""
    joint, frame = joints[0], frames[0]
    _open_nearby(joint, store_, pages, sensors, frame, view)
    _list_open(joint, pages, sensors, frame, view)


@inner
def _open_nearby(
    joint: Joint, store_: Store, pages: Pages, sensors: Records, frame: Frame, view: View
) -> None:
    """Open the closed landmarks that are seen again, and count misses against the others."""
    state = joint.state
    sensor = compose(load(joint.nodes[0].pose), load(state.mount))
    for k in range(store_.used[0].nearby):
        row = store_.nearby[k]
        landmark = store_.landmarks[row]
        if landmark.open or landmark.anchor == NONE:
            continue
        position, _, doubt = stored(joint, store_, row, VEHICLE)
        point, sigma, traits = to_child(sensor, position), math.sqrt(trace(doubt)), landmark.traits
        if math.sqrt(dot(point, point)) > state.reach + 3.0 * sigma:
            continue
        tight, least = is_tight(state, doubt), math.inf
        state.loose += not tight
        for j in range(state.observations):
            observation = frame.observations[j]
            odds = affinity(traits, observation)
            named = odds >= SAME_ID and sigma < _NAMED_DOUBT * state.reach
            if named:
                least = 0.0
            elif tight and odds > 0.0 and not _ranges_differ(observation, point, sigma * sigma):
                innovation, by_landmark = linearise(observation, sensor, position)
                spread = sandwich(by_landmark, doubt) + load(observation.noise)
                least = min(least, surprise(innovation, spread))
        if least < _OPENING_GATE:
            reopen(joint, store_, pages, row)
            continue
        miss = _miss(state, sensors[0], view, point, doubt, traits)
        if miss > 0.0 and tight:
            traits.evidence -= 0.5 * miss * _evidence_since(state, traits)
            traits.judged = state.time
            if traits.evidence <= 0.0:
                remove_landmark(store_, row)


@inner
def _list_open(joint: Joint, pages: Pages, sensors: Records, frame: Frame, view: View) -> None:
    """List the likeliest open landmarks for each observation, and mark those that may change."""
    state, pose = joint.state, load(joint.nodes[0].pose)
    sensor, supported, state.misfits = compose(pose, load(state.mount)), 0, 0
    for j in range(state.observations):
        frame.verdicts[j].candidates = 0
    for index in range(state.slots):
        slot = joint.slots[index]
        if not slot.used:
            continue
        position, traits = load(slot.position), slot.traits
        point, doubt = to_child(sensor, position), against_node(joint, index, VEHICLE)
        fresh = slot.confirmed and state.time - traits.seen < _STALE and slot.opened < state.time
        store(slot.doubt, doubt * (0.0 if fresh else 1.0))
        slot.distant = dot(point, point) > (1.1 * state.reach) ** 2 or not is_tight(state, doubt)
        miss = _miss(state, sensors[0], view, point, doubt, traits)
        slip = sandwich(carry_point(position - position_of(pose)), load(state.slip))
        offered = False
        for j in range(state.observations):
            observation = frame.observations[j]
            odds = affinity(traits, observation)
            if odds == 0.0 or (observation.bearing_only and not slot.confirmed):
                continue
            if odds < SAME_ID and _ranges_differ(observation, point, trace(doubt + slip)):
                continue
            innovation, by_landmark = linearise(observation, sensor, position)
            spread = sandwich(by_landmark, doubt) + load(observation.noise)
            squared = surprise(innovation, spread)
            remote = not squared < _GATE
            if odds >= SAME_ID:
                state.misfits += 1 if remote else -1
            if not remote or (
                slot.confirmed
                and not observation.bearing_only
                and surprise(innovation, spread + sandwich(by_landmark, slip)) < _SLIP_GATE
            ):
                _offer(frame.verdicts[j], frame.candidates[j], index, squared, odds, remote)
                offered = True
                if not (remote or observation.bearing_only):
                    miss = 1.0  # if a rival gets the observation, one of them is a double
        supported += offered and slot.confirmed
        slot.gain = _evidence_since(state, traits)
        slot.loss, slot.writable = 0.5 * miss * slot.gain, offered or miss > 0.0
        if slot.writable:
            slot.room = room_for_copies(pages, index, state.particles)
    state.may_slip = supported >= 2


@inner
def _offer(
    verdict: Record, candidates: Records, slot: int, squared: float, odds: float, remote: bool
) -> None:
    """Insert a candidate into a short list that is sorted from likely to remote."""
    place, rank = verdict.candidates, squared - 2.0 * math.log(odds) + 1e3 * remote
    verdict.candidates = min(place + 1, MOST_CANDIDATES)
    while place > 0 and candidates[place - 1].rank > rank:
        if place < MOST_CANDIDATES:
            candidates[place] = candidates[place - 1]
        place -= 1
    if place < MOST_CANDIDATES:
        candidate = candidates[place]
        candidate.slot, candidate.rank, candidate.odds, candidate.remote = slot, rank, odds, remote
