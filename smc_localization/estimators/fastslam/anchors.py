"""Which anchors are in the joint Gaussian.

It has room for a fixed number, so an update costs the same in any map. The others hang on a
neighbour, with the covariance that they had against it, until the vehicle comes near again.
"""

import math

import numpy as np

from smc_localization.base.arrays import Ints, Records
from smc_localization.base.kernels import apart, inner, kernel
from smc_localization.base.matrices import (
    Mat,
    dot,
    identity,
    load,
    rest,
    sandwich,
    store,
    top,
    trace,
)
from smc_localization.estimators.fastslam.joint import derive, disagreement, node_row
from smc_localization.estimators.fastslam.state import SLOTS, VEHICLE, Joint
from smc_localization.geometry.rigid import (
    between,
    carry_pose,
    change_axes,
    compose,
    position_of,
    to_parent,
)
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.maps.landmark_store import NONE, Store, list_nearby

# In reaches
SURVEY_SPACING = 0.25  # of travel between two surveys
_HORIZON = 1.35  # covers that travel, and the sensor's mount
_ANCHOR_SPACING = 0.8
_ANCHOR_SPREAD = 0.02  # an anchor that is less well known than this serves new landmarks badly
_WIDEST_SEARCH = 2.0
_MOST_WANTED = 0.75  # of the nodes


class Anchors:
    """The store, and the order in which its anchors left the joint Gaussian."""

    def __init__(self, joint: Joint, known: LandmarkMap) -> None:
        self._joint = joint
        self.store = Store.holding(known)
        # Each hangs on one that comes later, or is not in this list.
        self._hanging = np.arange(1, self.store.used["anchors"][0])
        joint.nodes["anchor"] = NONE
        joint.nodes["pose"][1:] = self.store.anchors[0]["pose"]
        joint.nodes[1]["anchor"], self.store.anchors[0]["node"] = 0, 1

    def make_room(self) -> None:
        """Make sure that the store can take every open landmark."""
        self.store = self.store.with_room(SLOTS)

    def locate(self) -> None:
        """Bring the pose of every anchor up to date."""
        _survey(self._joint.array, self.store, self._hanging)

    def survey(self) -> None:
        """Bring the anchors around the vehicle into the joint, and list their landmarks."""
        joint, store_ = self._joint, self.store
        served = _survey(joint.array, store_, self._hanging)
        anchors = store_.anchors[: store_.used["anchors"][0]]
        gaps = anchors["gap"]
        wanted = np.flatnonzero(gaps < _HORIZON * joint.state["reach"])
        wanted = wanted[
            np.argsort(gaps[wanted], kind="stable")[: int(_MOST_WANTED * len(joint.nodes))]
        ]
        gaps[:] = math.inf
        gaps[wanted] = 0.0
        if (anchors["node"][wanted] == NONE).any():
            # Parents first, so that their children keep their tie to them.
            for anchor in self._hanging[gaps[self._hanging] == 0.0][::-1]:
                self._admit(int(anchor))
        if not served and joint.state["mapping"]:
            self._admit(NONE)
        _list_nearby(joint.array, store_)

    def _admit(self, anchor: int) -> None:
        joint = self._joint
        if (joint.nodes["anchor"][1:] != NONE).all():
            self._hanging = np.append(self._hanging, _evict(joint.array, self.store))
        _admit(joint.array, self.store, anchor)
        self._hanging = self._hanging[self._hanging != anchor]


@apart
def drift(joint: Joint, node: int, other: int) -> Mat:
    """Return the covariance of a node's pose relative to another's, along the map's axes."""
    arm = position_of(load(joint.nodes[node].pose)) - position_of(load(joint.nodes[other].pose))
    carry = carry_pose(arm)
    rows = node_row(joint.state, node), node_row(joint.state, other)
    return disagreement(joint.covariance, rows[0], identity(carry), rows[1], carry)


@inner
def _variance_at(covariance: Mat, point_like: Mat, distance: float) -> float:
    """Return the variance of a point at some distance from a pose with this covariance."""
    shift = top(top(covariance, point_like).T, point_like)
    return trace(shift) + distance**2 * trace(rest(rest(covariance, point_like).T, point_like))


@kernel
def _survey(joints: Records, store_: Store, hanging: Ints) -> bool:
    """Fill each anchor's pose, spread and gap. Say whether one can take new landmarks."""
    joint = joints[0]
    anchors, reach, served = store_.anchors, joint.state.reach, False
    here = position_of(load(joint.nodes[0].pose))
    for node in range(1, len(joint.nodes)):
        if joint.nodes[node].anchor != NONE:
            anchor, pose = anchors[joint.nodes[node].anchor], load(joint.nodes[node].pose)
            store(anchor.pose, pose)
            anchor.spread = _variance_at(drift(joint, VEHICLE, node), here, reach)
            arm = position_of(pose) - here
            near = dot(arm, arm) < (_ANCHOR_SPACING * reach) ** 2
            served |= near and anchor.spread < (_ANCHOR_SPREAD * reach) ** 2
    for k in range(len(hanging) - 1, -1, -1):
        anchor = anchors[hanging[k]]
        parent = anchors[anchor.parent]
        store(anchor.pose, compose(load(parent.pose), load(anchor.relative)))
        anchor.spread = parent.spread + _variance_at(load(anchor.slack), here, reach)
    for k in range(store_.used[0].anchors):
        anchor = anchors[k]
        pose, anchor.gap = load(anchor.pose), math.inf
        arm = position_of(pose) - here
        if dot(arm, arm) < (anchor.reach + (_HORIZON + _WIDEST_SEARCH) * reach) ** 2:
            margin = min(3.0 * math.sqrt(max(anchor.spread, 0.0)), _WIDEST_SEARCH * reach)
            row = anchor.first
            while row != NONE:
                arm = to_parent(pose, load(store_.landmarks[row].offset)) - here
                anchor.gap = min(anchor.gap, math.sqrt(dot(arm, arm)) - margin)
                row = store_.landmarks[row].next
    return served


@kernel
def _evict(joints: Records, store_: Store) -> int:
    """Hang the unwanted anchor that loses least by it on a neighbour, and return it."""
    joint = joints[0]
    nodes, anchors = joint.nodes, store_.anchors
    like = position_of(load(nodes[0].pose))
    child, parent, least = len(joint.nodes) - 1, 1, math.inf
    for node in range(2, len(joint.nodes)):  # the origin stays
        anchor = anchors[nodes[node].anchor]
        for other in range(1, len(joint.nodes)):
            if other != node and anchor.gap > 0.0:
                cost = anchor.burden + _variance_at(
                    drift(joint, node, other), like, joint.state.reach
                )
                if cost < least:
                    child, parent, least = node, other, cost
    evicted, holder = nodes[child].anchor, anchors[nodes[parent].anchor]
    anchor, pose = anchors[evicted], load(nodes[parent].pose)
    store(anchor.relative, between(pose, load(nodes[child].pose)))
    store(anchor.slack, sandwich(change_axes(pose).T, drift(joint, child, parent)))
    anchor.parent, anchor.node, nodes[child].anchor = nodes[parent].anchor, NONE, NONE
    holder.burden = max(holder.burden, least)
    return evicted


@kernel
def _admit(joints: Records, store_: Store, index: int) -> None:
    """Give a free node to an anchor or, for NONE, to a new one at the vehicle's pose."""
    joint = joints[0]
    anchors, node, source = store_.anchors, 1, 0
    while joint.nodes[node].anchor != NONE:
        node += 1
    slack = load(anchors[0].slack) * 0.0
    if index == NONE:
        index = store_.used[0].anchors
        store_.used[0].anchors += 1
        store(anchors[index].pose, load(joint.nodes[0].pose))
        anchors[index].first = NONE
    else:
        link = anchors[index]
        while link.node == NONE:
            arm = position_of(load(anchors[index].pose)) - position_of(load(link.pose))
            axes = change_axes(load(anchors[link.parent].pose))
            slack += sandwich(carry_pose(arm) @ axes, load(link.slack))
            link = anchors[link.parent]
        source = link.node
    pose = load(anchors[index].pose)
    carry = carry_pose(position_of(pose) - position_of(load(joint.nodes[source].pose)))
    derive(joint, node_row(joint.state, node), node_row(joint.state, source), carry, slack)
    store(joint.nodes[node].pose, pose)
    joint.nodes[node].anchor, anchors[index].node = index, node


@kernel
def _list_nearby(joints: Records, store_: Store) -> None:
    joint = joints[0]
    for k in range(store_.used[0].nearby):
        store_.landmarks[store_.nearby[k]].listed = False
    store_.used[0].nearby = 0
    for node in range(1, len(joint.nodes)):
        anchor = joint.nodes[node].anchor
        if anchor != NONE and store_.anchors[anchor].gap <= 0.0:
            row = store_.anchors[anchor].first
            while row != NONE:
                list_nearby(store_, row)
                row = store_.landmarks[row].next
