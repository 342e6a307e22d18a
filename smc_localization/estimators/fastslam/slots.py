"""Opening, merging and closing landmarks.

An open landmark has a slot: rows in the joint Gaussian, and a page with each particle's own
Kalman filter. A closed one is a single record in the store, which all particles share.
"""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Record, Records
from smc_localization.base.kernels import apart, inner, kernel
from smc_localization.base.matrices import (
    Mat,
    determinant,
    dot,
    identity,
    load,
    sandwich,
    store,
    trace,
    write,
)
from smc_localization.estimators.fastslam.joint import (
    absorb,
    depends,
    derive,
    disagreement,
    node_row,
    slot_row,
)
from smc_localization.estimators.fastslam.state import ABSENCE, SLOTS, VEHICLE, Frame, Joint
from smc_localization.geometry.rigid import (
    carry_point,
    position_of,
    rotation_of,
    to_child,
    to_parent,
)
from smc_localization.maps.landmark_store import NONE, Store, add_landmark, remove_landmark
from smc_localization.maps.pages import Pages, entry_of, fill, make_writable, share

_CROWD = 32  # with more confirmed ones open, landmarks close as soon as they are out of sight
_PATIENCE, _PATIENCE_WITH_ID = 1.0, 10.0  # seconds unseen
_EXTINCT = 0.1  # a landmark is dropped when less weight than this still has it
_ANCHOR_REACH = 2.5  # times the reach
# A closed landmark's error is mostly shared with its neighbours and with the last visit, so it
# comes back with this share of `landmark_sigma` squared added.
_REOPENING = 0.25
_FREE_RETURNS = 5  # so many may move a landmark in full


@inner
def is_tight(state: Record, doubt: Mat) -> bool:
    """Say whether a landmark with this covariance against the vehicle can be matched alone."""
    return determinant(doubt) < state.tight**2


@apart
def stored(joint: Joint, store_: Store, row: int, against: int) -> tuple[Mat, Mat, Mat]:
    """Return a closed landmark's position, its own covariance, and that against a node."""
    state, landmark = joint.state, store_.landmarks[row]
    node = store_.anchors[landmark.anchor].node
    anchor = load(joint.nodes[node].pose)
    position = to_parent(anchor, load(landmark.offset))
    own = sandwich(rotation_of(anchor), load(landmark.covariance))
    own += identity(position) * (_REOPENING * state.landmark_variance + 1e-12)
    by_anchor = carry_point(position - position_of(anchor))
    by_other = carry_point(position - position_of(load(joint.nodes[against].pose)))
    rows = node_row(state, node), node_row(state, against)
    return (
        position,
        own,
        own + disagreement(joint.covariance, rows[0], by_anchor, rows[1], by_other),
    )


@apart
def against_node(joint: Joint, slot: int, node: int) -> Mat:
    """Return the covariance of an open landmark relative to a node, along the map's axes."""
    state = joint.state
    arm = load(joint.slots[slot].position) - position_of(load(joint.nodes[node].pose))
    rows = slot_row(state, slot), node_row(state, node)
    return disagreement(joint.covariance, rows[0], identity(arm), rows[1], carry_point(arm))


def doubts(joint: Joint, slots: Ints) -> Floats:
    """Return the covariance of some open landmarks relative to the vehicle."""
    covariances = np.zeros_like(joint.slots["doubt"][slots])
    _fill_doubts(joint.array, slots, covariances)
    return covariances


@kernel
def _fill_doubts(joints: Records, slots: Ints, covariances: Floats) -> None:
    joint = joints[0]
    for k in range(len(slots)):
        write(covariances[k], 0, 0, against_node(joint, slots[k], VEHICLE))


@apart
def open_slot(joint: Joint, node: int, position: Mat, covariance: Mat) -> int:
    """Take a slot for a point that is known relative to a node. Return NONE if all are taken."""
    state, index = joint.state, 0
    while index < SLOTS and joint.slots[index].used:
        index += 1
    if index == SLOTS:
        return NONE
    state.slots = max(state.slots, index + 1)
    by_node = carry_point(position - position_of(load(joint.nodes[node].pose)))
    derive(joint, slot_row(state, index), node_row(state, node), by_node, covariance)
    slot = joint.slots[index]
    store(slot.position, position)
    store(slot.centre, position)
    slot.used, slot.existence, slot.row, slot.opened = True, 1.0, NONE, state.time
    slot.confirmed = slot.distant = slot.writable = slot.unchecked = False
    return index


@apart
def reopen(joint: Joint, store_: Store, pages: Pages, row: int) -> int:
    """Open a closed landmark and return its slot, or NONE if all are taken."""
    landmark = store_.landmarks[row]
    node = store_.anchors[landmark.anchor].node
    position, own, _ = stored(joint, store_, row, node)
    index = open_slot(joint, node, position, own)
    if index != NONE:
        slot, axes = joint.slots[index], rotation_of(load(joint.nodes[node].pose))
        slot.traits = landmark.traits
        slot.traits.returns += joint.state.time - slot.traits.seen > ABSENCE
        store(slot.traits.rotation, axes @ load(landmark.traits.rotation))
        slot.row, slot.confirmed, landmark.open = row, True, True
        fill(share(pages, index, joint.state.particles), position, own, slot.traits.evidence)
    return index


@apart
def merge(
    joint: Joint,
    store_: Store,
    pages: Pages,
    frame: Frame,
    new: int,
    old: int,
    gap: Mat,
    gate: float,
) -> bool:
    """Absorb that two slots, `gap` apart, are one landmark, unless that is too surprising.

    The new slot takes on the old one's identity. The old one's rows must be left as they are
    until the next commit.
    """
    state, slot, twin = joint.state, joint.slots[new], joint.slots[old]
    depends(joint, slot_row(state, new), identity(gap))
    depends(joint, slot_row(state, old), -identity(gap))
    noise = identity(gap) * (0.5 * state.landmark_variance + 1e-12)
    if not absorb(joint, gap, noise, 1.0, gate) <= gate:
        return False
    note_merge(state, frame, slot.traits.id, twin.traits.id)
    if slot.row != NONE:
        remove_landmark(store_, slot.row)
    seen, evidence = slot.traits.seen, max(slot.traits.evidence, twin.traits.evidence)
    slot.traits = twin.traits
    slot.traits.seen, slot.traits.evidence = seen, evidence
    slot.row, slot.opened, slot.unchecked, twin.used = twin.row, -math.inf, False, False
    make_writable(pages, new, state.particles)
    for i in range(state.particles):
        entry_of(pages, new, i).evidence = evidence
    return True


@inner
def note_merge(state: Record, frame: Frame, new: int, old: int) -> None:
    """Note for the smoother that one id is now another, or NONE."""
    frame.merges[state.merges, 0], frame.merges[state.merges, 1] = new, old
    state.merges += 1


@kernel
def retire(joints: Records, store_: Store) -> None:
    """Drop the landmarks that the particles gave up, and close those that are left behind."""
    joint = joints[0]
    state, in_use, confirmed = joint.state, 0, 0
    for index in range(state.slots):
        in_use += joint.slots[index].used
        confirmed += joint.slots[index].used and joint.slots[index].confirmed
    for index in range(state.slots):
        slot = joint.slots[index]
        if not slot.used:
            continue
        extinct = slot.existence < _EXTINCT
        patience = _PATIENCE_WITH_ID if slot.traits.tag and not slot.confirmed else _PATIENCE
        if not slot.confirmed:  # or clutter would take every slot
            patience *= min(2.0 * (SLOTS - in_use) / SLOTS, 1.0)
        unseen = state.time - max(slot.traits.seen, slot.opened) > patience
        spare = slot.distant or confirmed > _CROWD or not slot.confirmed
        if not (extinct or (unseen and spare)):
            continue
        slot.used = False
        in_use, confirmed = in_use - 1, confirmed - slot.confirmed
        if slot.traits.fixed:
            store_.landmarks[slot.row].open = False
            store_.landmarks[slot.row].traits.seen = slot.traits.seen
            continue
        if slot.row != NONE:
            _hold_back(joint, store_, slot)
            remove_landmark(store_, slot.row)
        if slot.confirmed and state.mapping and not extinct:
            _close(joint, store_, index)
    while state.slots > 0 and not joint.slots[state.slots - 1].used:
        state.slots -= 1


@inner
def _hold_back(joint: Joint, store_: Store, slot: Record) -> None:
    """Let a landmark move ever less from where it was stored.

    Each lap repeats the small bias of the one before, which would carry the whole map along.
    """
    landmark = store_.landmarks[slot.row]
    node = store_.anchors[landmark.anchor].node
    if slot.traits.returns > _FREE_RETURNS and node != NONE:
        before = to_parent(load(joint.nodes[node].pose), load(landmark.offset))
        share = _FREE_RETURNS / slot.traits.returns
        store(slot.position, before + (load(slot.position) - before) * share)


@inner
def _close(joint: Joint, store_: Store, index: int) -> None:
    """Hang a landmark on the nearby anchor against which it is best known."""
    slot, farthest = joint.slots[index], _ANCHOR_REACH * joint.state.reach
    position, covariance, best, least = load(slot.position), load(slot.doubt), 1, math.inf
    for node in range(1, len(joint.nodes)):
        if joint.nodes[node].anchor != NONE:
            arm = position - position_of(load(joint.nodes[node].pose))
            doubt = against_node(joint, index, node)
            cost = trace(doubt) + max(dot(arm, arm) - farthest**2, 0.0)
            if cost < least:
                covariance, best, least = doubt, node, cost
    anchor = load(joint.nodes[best].pose)
    offset, axes = to_child(anchor, position), rotation_of(anchor).T
    landmark = store_.landmarks[add_landmark(store_, joint.nodes[best].anchor, offset)]
    store(landmark.offset, offset)
    store(landmark.covariance, sandwich(axes, covariance))
    landmark.traits, landmark.open = slot.traits, False
    store(landmark.traits.rotation, axes @ load(slot.traits.rotation))
