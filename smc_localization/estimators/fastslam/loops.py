"""Closing loops: recognising the open landmarks as closed ones that have drifted from them."""

import math

import numpy as np

from smc_localization.base.arrays import Ints, Record, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import Mat, dot, load, rest, store, trace
from smc_localization.estimators.fastslam.anchors import drift
from smc_localization.estimators.fastslam.constellation import find_fits, query_type, star_type
from smc_localization.estimators.fastslam.joint import commit
from smc_localization.estimators.fastslam.slots import against_node, is_tight, merge, reopen, stored
from smc_localization.estimators.fastslam.state import SLOTS, VEHICLE, Frame, Joint
from smc_localization.geometry.rigid import change_from, position_of, rotation_by, to_child
from smc_localization.maps.landmark_store import NONE, Store
from smc_localization.maps.pages import Pages

_LEAST_STARS, _MOST_STARS, _SEEDS = 3, 32, 10
_COVERAGE = 0.4  # a loop closes at the edge of what is mapped
_CONVINCING, _MARGIN = 8.0, 6.0  # log odds
# A rival with these odds vetoes: in a regular pattern, the most overlap is not the truest pose.
_RIVAL = 4.0


def close_loop(joint: Joint, store_: Store, pages: Pages, frame: Frame) -> None:
    """Close a loop, if the open landmarks fit the loose ones in one way only."""
    dimension, reach = int(joint.state["dimension"]), joint.state["reach"]
    query = np.zeros(1, query_type(dimension))
    mapped = np.zeros(store_.used["nearby"][0], star_type(dimension))
    mapped = mapped[: _loose_stars(joint.array, store_, query, mapped)]
    local = local_stars(joint, fixed_too=False)
    if min(len(local), len(mapped)) < _LEAST_STARS:
        return
    query["coverage"], query["seeds"] = _COVERAGE, _SEEDS
    fits, rows = find_fits(query, reach, local, mapped)
    if not len(fits) or fits[0]["score"] < _CONVINCING or fits[0]["matched"] < _LEAST_STARS:
        return
    if (fits["score"][1:] > min(_RIVAL, fits[0]["score"] - _MARGIN)).any():
        return
    paired = rows != NONE
    if not _repeats(query, reach, local[paired], local):
        _tie(joint.array, store_, pages, frame.array, fits, local["label"][paired], rows[paired])


def _repeats(query: Records, reach: float, matched: Records, local: Records) -> bool:
    """Say whether the matched stars also fit elsewhere among their own neighbours.

    Then the place is regular, and the true partners may simply not be in view yet.
    """
    around, pose = local.copy(), query["pose"][0]
    around["position"] = local["position"] @ pose[:, :-1].T + pose[:, -1]
    return bool((find_fits(query, reach, matched, around)[0]["score"][1:] > _RIVAL).any())


@inner
def _set_star(star: Record, position: Mat, covariance: Mat, extra: float, label: int) -> None:
    store(star.position, position)
    star.variance, star.label = trace(covariance) / len(position) + extra, label


def local_stars(joint: Joint, fixed_too: bool) -> Records:
    """Return the confirmed open landmarks in the vehicle's frame, the best known first."""
    stars = np.zeros(SLOTS, star_type(int(joint.state["dimension"])))
    count = _open_stars(joint.array, fixed_too, stars)
    return stars[np.argsort(stars["variance"][:count], kind="stable")[:_MOST_STARS]]


@kernel
def _open_stars(joints: Records, fixed_too: bool, stars: Records) -> int:
    joint = joints[0]
    state, pose, count = joint.state, load(joint.nodes[0].pose), 0
    for index in range(state.slots):
        slot = joint.slots[index]
        # A fixed landmark may have been opened without ever being seen.
        seen = not slot.traits.fixed or (fixed_too and slot.traits.seen >= state.time - 1.0)
        if slot.used and slot.confirmed and seen:
            point, doubt = to_child(pose, load(slot.position)), against_node(joint, index, VEHICLE)
            _set_star(stars[count], point, doubt, state.landmark_variance, index)
            count += 1
    return count


@kernel
def _loose_stars(joints: Records, store_: Store, queries: Records, mapped: Records) -> int:
    """Fill the prior and the stars of the loose landmarks, and return how many there are."""
    joint = joints[0]
    pose, count = load(joint.nodes[0].pose), 0
    # The anchor of the nearest loose landmark stands for the old map.
    reference, least = VEHICLE, math.inf
    for k in range(store_.used[0].nearby):
        row = store_.nearby[k]
        landmark = store_.landmarks[row]
        if landmark.anchor != NONE and not landmark.open:
            position, _, doubt = stored(joint, store_, row, VEHICLE)
            arm = position - position_of(pose)
            if not is_tight(joint.state, doubt):
                mapped[count].label = row
                count += 1
                if dot(arm, arm) < least:
                    reference, least = store_.anchors[landmark.anchor].node, dot(arm, arm)
    for k in range(count):
        position, _, doubt = stored(joint, store_, mapped[k].label, reference)
        _set_star(mapped[k], position, doubt, 0.0, mapped[k].label)
    store(queries[0].pose, pose)
    # Wider than the filter believes: it is when it errs that a loop most needs closing.
    store(queries[0].covariance, drift(joint, VEHICLE, reference) * 4.0)
    return count


@kernel
def _tie(
    joints: Records,
    store_: Store,
    pages: Pages,
    frames: Records,
    fits: Records,
    slots: Ints,
    rows: Ints,
) -> None:
    """Absorb that each of `slots` is the landmark in `rows`, which is overwritten."""
    joint, frame = joints[0], frames[0]
    pose = load(joint.nodes[0].pose)
    # `commit` will bend each shift by half the turn.
    unbend = rotation_by(rest(change_from(pose, load(fits[0].pose)), pose) * -0.5)
    for k in range(len(slots)):  # all first: no slot can be opened between `absorb` and `commit`
        rows[k] = reopen(joint, store_, pages, rows[k])
    for k in range(len(slots)):
        if rows[k] != NONE:
            gap = load(joint.slots[rows[k]].position) - load(joint.slots[slots[k]].position)
            merge(joint, store_, pages, frame, slots[k], rows[k], unbend @ gap, math.inf)
    commit(joint)
