"""The landmarks that all particles share, indexed by the anchors that they hang on.

An anchor is a pose. A landmark is stored in its anchor's frame, so that a loop closure moves a
whole map by moving a few anchors, and a search in space opens only the anchors that reach it.
"""

import math
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Record, Records, grown, record
from smc_localization.base.kernels import inner
from smc_localization.base.matrices import Mat, dot
from smc_localization.geometry.rigid import (
    DIMENSION,
    POINT,
    POINT_COVARIANCE,
    POSE,
    POSE_COVARIANCE,
)
from smc_localization.maps.landmark_file import LandmarkMap

NONE = -1
_LANDMARKS_PER_CELL = 32

LANDMARK = record(
    offset=POINT,  # in the anchor's frame
    covariance=POINT_COVARIANCE,  # relative to the anchor, along its axes
    anchor=int,  # NONE in a free row
    next=int,  # the anchor's next landmark, or the next free row
    id=int,
    evidence=float,
    judged=float,  # when the evidence last changed
    sight_range=float,  # the mean distance from which it was seen; 0 if unknown
    fixed=bool,  # part of a loaded map: never moved or dropped
    open=bool,  # the particles hold newer copies
    listed=bool,  # in Store.nearby
)
ANCHOR = record(
    pose=POSE,  # in the map, as of the last survey
    first=int,  # its first landmark
    reach=float,  # the distance of its furthest landmark
    node=int,  # its place in the estimator's joint Gaussian, or NONE if it hangs on `parent`
    parent=int,
    relative=POSE,  # in the parent's frame
    slack=POSE_COVARIANCE,  # of `relative`
    burden=float,  # the greatest variance between it and what hangs on it
    spread=float,  # roughly its variance against the vehicle, as of the last survey
    gap=float,  # how near the vehicle its landmarks may be, as of the last survey
)
_COUNTS = record(landmarks=int, anchors=int, nearby=int, free=int)


class Store(NamedTuple):
    """Rows of landmarks and anchors. Anchor 0 is the map's origin."""

    landmarks: Records
    anchors: Records
    nearby: Ints  # the rows of the landmarks that may come into view
    used: Record  # how many rows of each are in use, and the first free landmark row

    @classmethod
    def holding(cls, known: LandmarkMap) -> "Store":
        """Return a store of fixed landmarks, in cells that hang rigidly on the origin."""
        count = len(known.ids)
        cells = _cells(known.positions, np.arange(count)) if count else []
        landmarks, anchors = np.zeros(count, LANDMARK), np.zeros(len(cells) + 1, ANCHOR)
        landmarks["id"], landmarks["covariance"] = known.ids, known.covariances
        landmarks["fixed"], landmarks["evidence"] = True, math.inf
        anchors["pose"][:, :, :DIMENSION] = np.eye(DIMENSION)
        anchors["first"] = anchors["node"] = NONE
        for anchor, rows in enumerate(cells, 1):
            centre = known.positions[rows].mean(axis=0)
            offsets = landmarks["offset"][rows] = known.positions[rows] - centre
            landmarks["anchor"][rows], landmarks["next"][rows] = anchor, [*rows[1:], NONE]
            anchors["pose"][anchor, :, DIMENSION], anchors["first"][anchor] = centre, rows[0]
            anchors["reach"][anchor] = np.linalg.norm(offsets, axis=1).max()
        anchors["relative"] = anchors["pose"]
        used = np.array([(count, len(anchors), 0, NONE)], _COUNTS)[0]
        return cls(landmarks, anchors, np.zeros(count, np.int64), used)

    def with_room(self, more: int) -> "Store":
        """Return this store, or a larger copy, with room for `more` landmarks and an anchor."""
        landmarks, anchors, nearby, used = self
        if used["landmarks"] + more > len(landmarks):
            landmarks = grown(landmarks, 2 * (len(landmarks) + more))
            nearby = grown(nearby, len(landmarks))
        if used["anchors"] == len(anchors):
            anchors = grown(anchors, 2 * len(anchors))
        return Store(landmarks, anchors, nearby, used)


def _cells(positions: Floats, rows: Ints) -> list[Ints]:
    if len(rows) <= _LANDMARKS_PER_CELL:
        return [rows]
    widest = np.ptp(positions[rows], axis=0).argmax()
    halves = np.array_split(rows[np.argsort(positions[rows, widest], kind="stable")], 2)
    return [cell for half in halves for cell in _cells(positions, half)]


@inner
def list_nearby(store: Store, row: int) -> None:
    """Put a landmark on the nearby list, once."""
    if not store.landmarks[row].listed:
        store.landmarks[row].listed = True
        store.nearby[store.used.nearby] = row
        store.used.nearby += 1


@inner
def add_landmark(store: Store, anchor: int, offset: Mat) -> int:
    """Hang a row on an anchor and return it. The caller fills it."""
    row = store.used.free
    if row == NONE:
        row = store.used.landmarks
        store.used.landmarks += 1
    else:
        store.used.free = store.landmarks[row].next
    landmark, holder = store.landmarks[row], store.anchors[anchor]
    landmark.anchor, landmark.next, holder.first = anchor, holder.first, row
    holder.reach = max(holder.reach, math.sqrt(dot(offset, offset)))
    list_nearby(store, row)
    return row


@inner
def remove_landmark(store: Store, row: int) -> None:
    """Take a landmark off its anchor and free its row."""
    landmark = store.landmarks[row]
    holder = store.anchors[landmark.anchor]
    if holder.first == row:
        holder.first = landmark.next
    else:
        before = holder.first
        while store.landmarks[before].next != row:
            before = store.landmarks[before].next
        store.landmarks[before].next = landmark.next
    landmark.anchor, landmark.next, store.used.free = NONE, store.used.free, row
