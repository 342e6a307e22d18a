"""Ids, classes and orientations: evidence about a landmark, never the truth."""

import math

from smc_localization.base.arrays import Record, Records
from smc_localization.base.kernels import apart, inner, kernel
from smc_localization.base.matrices import Mat, dot, identity, load, store, top
from smc_localization.estimators.fastslam.joint import absorb, commit, depends, node_row
from smc_localization.estimators.fastslam.odometry import round_spread, widen_motion
from smc_localization.estimators.fastslam.slots import merge, note_merge, reopen, stored
from smc_localization.estimators.fastslam.state import ABSENCE, MOST_MOBILE, VEHICLE, Frame, Joint
from smc_localization.geometry.rigid import (
    position_of,
    rotation_by,
    rotation_of,
    turn_of,
)
from smc_localization.maps.landmark_store import NONE, Store
from smc_localization.maps.pages import Pages

# What a match gains or loses in likelihood.
SAME_ID, _OTHER_CLASS = 30.0, 0.2
_SURE_ID, _MOST_VOTES = 2, 20
# A sensor's ids are tags if they come back after a gap, and a tracker's if they do not.
_GAP, _TRUSTED, _MOST_TRUST = 3.0, 5, 10
_SENIOR = 2  # visits that prove a landmark stays put
_HEARING = 2.0  # seconds that a dispute waits for witnesses
_TWIN_GATE, _FLIP_GATE = 30.0, 12.0  # squared Mahalanobis distances
_MOST_TURN_SIGHTINGS = 20.0  # the errors of an orientation do not average out further


@inner
def usable_id(state: Record, sensor: Record, frame: Frame, observation: Record) -> bool:
    """Clear an id that means nothing. Return False if it is that of something that moves."""
    if sensor.id_trust <= -_TRUSTED:
        observation.tag = 0
    found = False
    for k in range(min(state.mobile, MOST_MOBILE) if observation.tag else 0):
        found |= frame.mobile[k] == observation.tag
    return not found


@inner
def affinity(traits: Record, observation: Record) -> float:
    """Return the factor by which ids and classes change the likelihood of a match."""
    if observation.tag and traits.tag == observation.tag:
        return SAME_ID
    if observation.tag and traits.tag and traits.tag_votes >= _SURE_ID:
        return 0.0
    return _OTHER_CLASS if 0 != observation.kind != traits.kind != 0 else 1.0


@inner
def _elect(leader: int, lead: int, vote: int) -> tuple[int, int]:
    if vote == 0 or lead > _MOST_VOTES:
        return leader, lead
    if vote == leader or lead == 0:
        return vote, min(lead + 1, _MOST_VOTES)
    return leader, lead - 1


@inner
def christen(traits: Record, observation: Record) -> None:
    """Give a new landmark what its first observation says of it."""
    traits.tag, traits.kind, traits.kind_votes = observation.tag, 0, 0
    traits.tag_votes = _SURE_ID if observation.tag else 0
    traits.turn_weight, traits.turn_votes, traits.visits = 0.0, 0, 0


@apart
def note_labels(
    state: Record, sensor: Record, slot: Record, observation: Record, axes: Mat
) -> None:
    """Count a match's id and class, and average its orientation. `axes` are the sensor's."""
    traits = slot.traits
    if observation.tag and observation.tag == traits.tag:
        state.fixed_named += traits.fixed
        if state.time - traits.seen > _GAP:
            sensor.id_trust = min(sensor.id_trust + 2, _MOST_TRUST)
            traits.visits += state.time - traits.seen > ABSENCE
    traits.tag, traits.tag_votes = _elect(traits.tag, traits.tag_votes, observation.tag)
    traits.kind, traits.kind_votes = _elect(traits.kind, traits.kind_votes, observation.kind)
    if observation.turn_variance <= 0.0 or traits.fixed:
        return
    seen, weight = axes @ load(observation.rotation), 1.0 / observation.turn_variance
    if traits.turn_weight > 0.0:
        turn = turn_of(seen @ load(traits.rotation).T)
        if dot(turn, turn) < _FLIP_GATE * (1.0 / weight + 1.0 / traits.turn_weight):
            share = weight / (weight + traits.turn_weight)
            store(traits.rotation, rotation_by(turn * share) @ load(traits.rotation))
            most = max(_MOST_TURN_SIGHTINGS * weight, traits.turn_weight)
            traits.turn_weight = min(traits.turn_weight + weight, most)
            traits.turn_votes += 1
            return
    # A flip, or the first sighting: the side with more weight wins.
    traits.turn_weight, traits.turn_votes = traits.turn_weight - weight, traits.turn_votes - 1
    if traits.turn_weight <= 0.0:
        store(traits.rotation, seen)
        traits.turn_weight, traits.turn_votes = weight, 1


@apart
def absorb_orientation(
    joint: Joint, store_: Store, slot: Record, observation: Record, axes: Mat, weight: float
) -> None:
    """Turn the vehicle by how a stored landmark looks, against its anchor. A flip is refused."""
    state, landmark = joint.state, store_.landmarks[slot.row]
    node = store_.anchors[landmark.anchor].node
    if node == NONE or landmark.traits.turn_weight <= 0.0:
        return
    stored_as = rotation_of(load(joint.nodes[node].pose)) @ load(landmark.traits.rotation)
    turn = turn_of(stored_as @ (axes @ load(observation.rotation)).T)
    # A measurement has as many rows as a point. In the plane, the second is empty.
    padded = top(identity(axes), turn).T
    depends(joint, node_row(state, VEHICLE) + state.dimension, padded)
    depends(joint, node_row(state, node) + state.dimension, -padded)
    # The stored orientation's error is the same each time, so it must never average out.
    shared = 1.0 / landmark.traits.turn_weight
    variance = observation.turn_variance + shared
    weight *= variance / (variance + _MOST_TURN_SIGHTINGS * shared)
    absorb(joint, padded @ turn, identity(axes) * variance, weight, _FLIP_GATE)


@kernel
def check_ids(
    joints: Records, store_: Store, pages: Pages, sensors: Records, frames: Records
) -> None:
    """Settle what each newly confirmed landmark with an id is to the older ones.

    If its id belongs elsewhere, either it or the vehicle is not where it was. The landmarks that
    still fit, and those that do not, vote with their visits.
    """
    joint, frame = joints[0], frames[0]
    state, disputed, against, since = joint.state, NONE, 0, math.inf
    state.unchecked = 0
    gaps = position_of(load(state.mount)) * 0.0
    for index in range(state.slots):
        slot = joint.slots[index]
        if not (slot.used and slot.unchecked and slot.existence > 0.0):
            continue
        old = _older(joint, store_, pages, index, True)
        if old == NONE:
            slot.unchecked = False
            if -_TRUSTED < sensors[0].id_trust < _TRUSTED:
                sensors[0].id_trust -= _older(joint, store_, pages, index, False) != NONE
            continue
        twin = joint.slots[old]
        gap, senior = load(twin.position) - load(slot.position), twin.traits.visits >= _SENIOR
        near = senior and dot(gap, gap) < (0.06 * state.reach) ** 2
        if merge(joint, store_, pages, frame, index, old, gap, math.inf if near else _TWIN_GATE):
            commit(joint)
            continue
        witnesses, standing = _witnesses(joint, slot.opened)
        if witnesses >= 2 and standing > twin.traits.visits + 1:
            slot.existence = 0.0
            note_merge(state, frame, slot.traits.id, NONE)
            if not senior:  # otherwise more likely a misread; if it is gone, it will be missed
                twin.existence = 0.0
                note_merge(state, frame, twin.traits.id, NONE)
                frame.mobile[state.mobile % MOST_MOBILE] = slot.traits.tag
                state.mobile += 1
            continue
        state.unchecked += 1
        gaps, disputed, since = gaps + gap, index, min(since, slot.opened)
        against += twin.traits.visits
    heard = state.unchecked >= 2 or state.time - since > _HEARING
    if heard and against >= max(_SENIOR, _witnesses(joint, since)[1]):
        _doubt_the_vehicle(joint, frame, disputed, gaps * (1.0 / state.unchecked))


@apart
def _witnesses(joint: Joint, since: float) -> tuple[int, int]:
    """Count the older landmarks that have been matched since some time, and their standing."""
    count = standing = 0
    for index in range(joint.state.slots):
        slot = joint.slots[index]
        if slot.used and slot.confirmed and not slot.unchecked and slot.traits.seen > since:
            older = slot.row != NONE or slot.opened < since - _GAP
            count, standing = count + older, standing + older * (1 + slot.traits.visits)
    return count, standing


@inner
def _doubt_the_vehicle(joint: Joint, frame: Frame, disputed: int, gap: Mat) -> None:
    """Drop the disputed doubles, and widen the pose so that their twins will match."""
    state = joint.state
    arm = load(joint.slots[disputed].position) - position_of(load(joint.nodes[0].pose))
    turn_variance = min(dot(gap, gap) / (dot(arm, arm) + 1e-9), 0.25)
    widen_motion(joint, frame.motion, round_spread(gap, dot(gap, gap), turn_variance))
    for index in range(state.slots):
        slot = joint.slots[index]
        if slot.used and slot.unchecked:
            slot.existence = 0.0


@apart
def _older(joint: Joint, store_: Store, pages: Pages, index: int, named: bool) -> int:
    """Open an older landmark, of this id or else in this place, and return its slot."""
    state, slot = joint.state, joint.slots[index]
    best, least = NONE, math.inf if named else (0.02 * state.reach) ** 2
    for k in range(state.slots + store_.used[0].nearby):
        if k < state.slots:
            other = joint.slots[k]
            if k == index or not (other.used and other.confirmed and other.existence > 0.0):
                continue
            traits, position = other.traits, load(other.position)
        else:
            landmark = store_.landmarks[store_.nearby[k - state.slots]]
            if landmark.open or landmark.anchor == NONE:
                continue
            traits = landmark.traits
            position = stored(joint, store_, store_.nearby[k - state.slots], VEHICLE)[0]
        gap = position - load(slot.position)
        fits = traits.tag == slot.traits.tag if named else traits.seen < slot.opened
        if fits and traits.id < slot.traits.id and dot(gap, gap) < least:
            best, least = k, dot(gap, gap)
    if best < state.slots:
        return best
    return reopen(joint, store_, pages, store_.nearby[best - state.slots])
