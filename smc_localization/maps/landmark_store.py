"""The landmarks that all particles share, indexed by the anchors that they hang on.

An anchor is a pose. A landmark is stored in its anchor's frame, so that a loop closure moves a
whole map by moving a few anchors, and a search in space opens only the anchors that reach it.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Records, grown, record
from smc_localization.base.kernels import inner
from smc_localization.base.matrices import Mat, dot
from smc_localization.geometry import poses
from smc_localization.geometry.rigid import Shapes
from smc_localization.maps.labels import label_code
from smc_localization.maps.landmark_file import LandmarkMap

NONE = -1
_LANDMARKS_PER_CELL = 32

_MAPPED_TURN_VARIANCE = 0.02**2  # of an orientation that comes from a file
EVERY_SENSOR = -1


@cache
def traits_type(dimension: int) -> np.dtype[np.void]:
    """Return the record of all that is known of a landmark but its position."""
    return record(
        id=int,
        evidence=float,
        judged=float,  # when the evidence last changed
        seen=float,  # when it was last matched
        sightings=int,
        visits=int,  # how often it was found again in its place, after a gap
        returns=int,  # how often it was opened again, after a gap
        sight_range=float,  # the mean distance from which it was seen
        seen_by=int,  # a bit for each sensor
        tag=int,
        tag_votes=int,  # its lead over other ids
        kind=int,
        kind_votes=int,
        rotation=Shapes.of(dimension).square,
        turn_weight=float,  # the inverse variance of `rotation`; 0 if that is unknown
        turn_votes=int,  # the sightings that agree with it, less the flips
        fixed=bool,  # part of a loaded map: never moved or dropped
    )


@cache
def _landmark_type(dimension: int) -> np.dtype[np.void]:
    shapes = Shapes.of(dimension)
    return record(
        offset=shapes.point,  # in the anchor's frame, as are the covariance and the rotation
        covariance=shapes.square,
        traits=traits_type(dimension),
        anchor=int,  # NONE in a free row
        next=int,  # the anchor's next landmark, or the next free row
        open=bool,  # the particles hold newer copies
        listed=bool,  # in Store.nearby
    )


@cache
def _anchor_type(dimension: int) -> np.dtype[np.void]:
    shapes = Shapes.of(dimension)
    return record(
        pose=shapes.pose,  # in the map, as of the last survey
        first=int,  # its first landmark
        reach=float,  # the distance of its furthest landmark
        node=int,  # its place in the estimator's joint Gaussian, or NONE if it hangs on `parent`
        parent=int,
        relative=shapes.pose,  # in the parent's frame
        slack=shapes.spread,  # of `relative`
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
    used: Records  # one record: how many rows of each are in use, and the first free landmark row

    @classmethod
    def holding(cls, known: LandmarkMap) -> "Store":
        """Return a store of fixed landmarks, in cells that hang rigidly on the origin."""
        count, dimension = known.positions.shape
        cells = _cells(known.positions, np.arange(count)) if count else []
        landmarks = np.zeros(count, _landmark_type(dimension))
        anchors = np.zeros(len(cells) + 1, _anchor_type(dimension))
        landmarks["covariance"] = known.covariances
        _fix(landmarks["traits"], known)
        anchors["pose"][:, :, :dimension] = np.eye(dimension)
        anchors["first"] = anchors["node"] = NONE
        for anchor, rows in enumerate(cells, 1):
            centre = known.positions[rows].mean(axis=0)
            offsets = landmarks["offset"][rows] = known.positions[rows] - centre
            landmarks["anchor"][rows], landmarks["next"][rows] = anchor, [*rows[1:], NONE]
            anchors["pose"][anchor, :, dimension], anchors["first"][anchor] = centre, rows[0]
            anchors["reach"][anchor] = np.linalg.norm(offsets, axis=1).max()
        anchors["relative"] = anchors["pose"]
        used = np.array([(count, len(anchors), 0, NONE)], _COUNTS)
        return cls(landmarks, anchors, np.zeros(count, np.int64), used)

    def with_room(self, more: int) -> "Store":
        """Return this store, or a larger copy, with room for `more` landmarks and an anchor."""
        landmarks, anchors, nearby, used = self
        rows, anchored, *_ = used.item()
        if rows + more <= len(landmarks) and anchored < len(anchors):
            return self
        if rows + more > len(landmarks):
            landmarks = grown(landmarks, 2 * (len(landmarks) + more))
            nearby = grown(nearby, len(landmarks))
        if anchored == len(anchors):
            anchors = grown(anchors, 2 * len(anchors))
        return Store(landmarks, anchors, nearby, used)


def _fix(traits: Records, known: LandmarkMap) -> None:
    traits["id"], traits["fixed"], traits["seen_by"] = known.ids, True, EVERY_SENSOR
    traits["evidence"], traits["seen"], traits["visits"] = math.inf, -math.inf, 10
    for name, labels in (("tag", known.tags), ("kind", known.classes)):
        traits[name], traits[f"{name}_votes"] = [label_code(text) for text in labels], 2**62
    oriented, dimension = known.orientations.any(axis=1), known.positions.shape[1]
    traits["rotation"] = poses.rotation_matrices(known.orientations)[:, :dimension, :dimension]
    traits["turn_weight"] = oriented / _MAPPED_TURN_VARIANCE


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
        store.nearby[store.used[0].nearby] = row
        store.used[0].nearby += 1


@inner
def add_landmark(store: Store, anchor: int, offset: Mat) -> int:
    """Hang a row on an anchor and return it. The caller fills it."""
    row = store.used[0].free
    if row == NONE:
        row = store.used[0].landmarks
        store.used[0].landmarks += 1
    else:
        store.used[0].free = store.landmarks[row].next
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
    landmark.anchor, landmark.next, store.used[0].free = NONE, store.used[0].free, row
