"""Opening and closing landmarks.

An open landmark has a slot: rows in the joint Gaussian, and a page with each particle's own
Kalman filter. A closed one is a single record in the store, which all particles share.
"""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Record
from smc_localization.base.kernels import inner, kernel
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
from smc_localization.estimators.fastslam.joint import derive, disagreement, node_row, slot_row
from smc_localization.estimators.fastslam.state import NODES, SLOTS, Joint
from smc_localization.geometry.rigid import (
    DIMENSION,
    POINT_COVARIANCE,
    carry_point,
    position_of,
    rotation_of,
    to_child,
    to_parent,
)
from smc_localization.maps.landmark_store import NONE, Store, add_landmark, remove_landmark

_TIGHT = 1 / 60  # of the reach: up to this error a landmark is not mistaken for its neighbour
_CROWD = 32  # with more slots than this in use, landmarks close as soon as they are out of sight
_PATIENCE = 1.0  # seconds unseen
_EXTINCT = 0.1  # a landmark is dropped when less weight than this still has it
_ANCHOR_REACH = 2.5  # times the reach
# A closed landmark's error is mostly shared with its neighbours and with the last visit, so it
# comes back with this share of `landmark_sigma` squared added.
_REOPENING = 0.25


@inner
def is_tight(state: Record, doubt: Mat) -> bool:
    """Say whether a landmark with this covariance against the vehicle can be matched alone."""
    return determinant(doubt) < (_TIGHT * state.reach) ** (2 * DIMENSION)


@inner
def stored(joint: Joint, store_: Store, row: int) -> tuple[int, Mat, Mat, Mat]:
    """Return a closed landmark's node, position, derivative by that node, and own covariance."""
    landmark = store_.landmarks[row]
    node = store_.anchors[landmark.anchor].node
    anchor = load(joint.nodes[node].pose)
    position = to_parent(anchor, load(landmark.offset))
    covariance = sandwich(rotation_of(anchor), load(landmark.covariance))
    covariance += identity(position) * (_REOPENING * joint.state.landmark_variance + 1e-12)
    return node, position, carry_point(position - position_of(anchor)), covariance


@inner
def against_node(joint: Joint, slot: int, node: int) -> Mat:
    """Return the covariance of an open landmark relative to a node, along the map's axes."""
    arm = load(joint.slots[slot].position) - position_of(load(joint.nodes[node].pose))
    return disagreement(
        joint.covariance, slot_row(slot), identity(arm), node_row(node), carry_point(arm)
    )


def doubts(joint: Joint, slots: Ints) -> Floats:
    """Return the covariance of some open landmarks relative to the vehicle."""
    covariances = np.zeros((len(slots), *POINT_COVARIANCE))
    _fill_doubts(joint, slots, covariances)
    return covariances


@kernel
def _fill_doubts(joint: Joint, slots: Ints, covariances: Floats) -> None:
    for k in range(len(slots)):
        write(covariances[k], 0, 0, against_node(joint, slots[k], 0))


@inner
def open_slot(joint: Joint, node: int, position: Mat, covariance: Mat) -> int:
    """Take a slot for a point that is known relative to a node. Return NONE if all are taken."""
    state, index = joint.state, 0
    while index < SLOTS and joint.slots[index].used:
        index += 1
    if index == SLOTS:
        return NONE
    state.slots = max(state.slots, index + 1)
    by_node = carry_point(position - position_of(load(joint.nodes[node].pose)))
    derive(
        joint.covariance,
        slot_row(state.slots),
        slot_row(index),
        node_row(node),
        by_node,
        covariance,
    )
    slot = joint.slots[index]
    store(slot.position, position)
    store(slot.centre, position)
    slot.used, slot.existence, slot.row = True, 1.0, NONE
    slot.confirmed = slot.fixed = slot.distant = slot.writable = False
    slot.sightings, slot.sight_range = 0, 0.0
    slot.seen = slot.judged = state.time
    return index


@inner
def adopt(slot: Record, landmark: Record, row: int) -> None:
    """Make a slot the open copy of a stored landmark."""
    slot.id, slot.row, slot.fixed, slot.confirmed = landmark.id, row, landmark.fixed, True
    landmark.open = True


@kernel
def retire(joint: Joint, store_: Store) -> None:
    """Drop the landmarks that the particles gave up, and close those that are left behind."""
    state, in_use = joint.state, 0
    for index in range(state.slots):
        in_use += joint.slots[index].used
    for index in range(state.slots):
        slot = joint.slots[index]
        if not slot.used:
            continue
        extinct = slot.existence < _EXTINCT
        unseen = state.time - slot.seen > _PATIENCE
        if not (extinct or (unseen and (slot.distant or in_use > _CROWD or not slot.confirmed))):
            continue
        slot.used = False
        in_use -= 1
        if slot.fixed:
            store_.landmarks[slot.row].open = False
            continue
        if slot.row != NONE:
            remove_landmark(store_, slot.row)
        if slot.confirmed and state.mapping and not extinct:
            _close(joint, store_, index)
    while state.slots > 0 and not joint.slots[state.slots - 1].used:
        state.slots -= 1


@inner
def _close(joint: Joint, store_: Store, index: int) -> None:
    """Hang a landmark on the nearby anchor against which it is best known."""
    slot = joint.slots[index]
    position, best, least = load(slot.position), 1, math.inf
    for node in range(1, NODES):
        if joint.nodes[node].anchor != NONE:
            arm = position - position_of(load(joint.nodes[node].pose))
            beyond = max(dot(arm, arm) - (_ANCHOR_REACH * joint.state.reach) ** 2, 0.0)
            cost = trace(against_node(joint, index, node)) + beyond
            if cost < least:
                best, least = node, cost
    anchor = load(joint.nodes[best].pose)
    offset = to_child(anchor, position)
    landmark = store_.landmarks[add_landmark(store_, joint.nodes[best].anchor, offset)]
    store(landmark.offset, offset)
    store(landmark.covariance, sandwich(rotation_of(anchor).T, against_node(joint, index, best)))
    landmark.id, landmark.evidence, landmark.judged = slot.id, slot.evidence, slot.judged
    landmark.sight_range, landmark.fixed, landmark.open = slot.sight_range, False, False
