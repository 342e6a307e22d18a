"""Closing loops: recognising the open landmarks as closed ones that have drifted from them."""

import math

import numpy as np

from smc_localization.base.arrays import Ints, Record, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import Mat, dot, identity, load, rest, store, trace
from smc_localization.estimators.fastslam.anchors import drift
from smc_localization.estimators.fastslam.constellation import QUERY, STAR, find_fits
from smc_localization.estimators.fastslam.joint import absorb, commit, disagreement, node_row
from smc_localization.estimators.fastslam.slots import adopt, against_node, is_tight, stored
from smc_localization.estimators.fastslam.state import SLOTS, VEHICLE, Joint
from smc_localization.geometry.rigid import (
    DIMENSION,
    carry_point,
    change_from,
    position_of,
    rotation_by,
    to_child,
)
from smc_localization.maps.landmark_store import NONE, Store, remove_landmark
from smc_localization.maps.pages import Pages, entry_of, make_writable

_LEAST_STARS, _MOST_STARS, _SEEDS = 3, 32, 10
_COVERAGE = 0.4  # a loop closes at the edge of what is mapped
_CONVINCING, _MARGIN = 8.0, 6.0  # log odds
# A rival with these odds vetoes: in a regular pattern, the most overlap is not the truest pose.
_RIVAL = 4.0


def close_loop(joint: Joint, store_: Store, pages: Pages) -> list[tuple[int, int]]:
    """Try to close a loop. Return the new and the old id of each landmark that was merged."""
    query = np.zeros(1, QUERY)[0]
    mapped = np.zeros(store_.used["nearby"], STAR)
    mapped, local = mapped[: _loose_stars(joint, store_, query, mapped)], local_stars(joint, False)
    if min(len(local), len(mapped)) < _LEAST_STARS:
        return []
    query["coverage"], query["seeds"] = _COVERAGE, _SEEDS
    fits, rows = find_fits(query, joint.state["reach"], local, mapped)
    if not len(fits) or fits[0]["score"] < _CONVINCING or fits[0]["matched"] < _LEAST_STARS:
        return []
    best = fits[0]
    if (fits["score"][1:] > min(_RIVAL, best["score"] - _MARGIN)).any():
        return []
    if _repeats(query, joint.state["reach"], local[rows != NONE], local):
        return []
    slots, rows = local["label"][rows != NONE], rows[rows != NONE]
    merged = zip(
        joint.slots["id"][slots].tolist(), store_.landmarks["id"][rows].tolist(), strict=True
    )
    _tie(joint, store_, pages, best, slots, rows)
    commit(joint)
    return list(merged)


def _repeats(query: Record, reach: float, matched: Records, local: Records) -> bool:
    """Say whether the matched stars also fit elsewhere among their own neighbours.

    Then the place is regular, and the true partners may simply not be in view yet.
    """
    around, pose = local.copy(), query["pose"]
    around["position"] = local["position"] @ pose[:, :-1].T + pose[:, -1]
    return bool((find_fits(query, reach, matched, around)[0]["score"][1:] > _RIVAL).any())


@inner
def _set_star(star: Record, position: Mat, covariance: Mat, extra: float, label: int) -> None:
    store(star.position, position)
    star.variance, star.label = trace(covariance) / DIMENSION + extra, label


def local_stars(joint: Joint, fixed_too: bool) -> Records:
    """Return the confirmed open landmarks in the vehicle's frame, the best known first."""
    stars = np.zeros(SLOTS, STAR)
    count = _open_stars(joint, fixed_too, stars)
    return stars[np.argsort(stars["variance"][:count], kind="stable")[:_MOST_STARS]]


@kernel
def _open_stars(joint: Joint, fixed_too: bool, stars: Records) -> int:
    pose, count = load(joint.nodes[0].pose), 0
    for index in range(joint.state.slots):
        slot = joint.slots[index]
        if slot.used and slot.confirmed and (fixed_too or not slot.fixed):
            point, doubt = to_child(pose, load(slot.position)), against_node(joint, index, 0)
            _set_star(stars[count], point, doubt, joint.state.landmark_variance, index)
            count += 1
    return count


@kernel
def _loose_stars(joint: Joint, store_: Store, query: Record, mapped: Records) -> int:
    """Fill the prior and the stars of the loose landmarks, and return how many there are."""
    state, pose, mapped_count = joint.state, load(joint.nodes[0].pose), 0
    # The anchor of the nearest loose landmark stands for the old map.
    reference, least = 0, math.inf
    for k in range(store_.used.nearby):
        row = store_.nearby[k]
        if store_.landmarks[row].anchor != NONE and not store_.landmarks[row].open:
            node, position, by_node, own = stored(joint, store_, row)
            arm = position - position_of(pose)
            doubt = disagreement(
                joint.covariance, node_row(node), by_node, VEHICLE, carry_point(arm)
            )
            if not is_tight(state, doubt + own):
                mapped[mapped_count].label = row
                mapped_count += 1
                if dot(arm, arm) < least:
                    reference, least = node, dot(arm, arm)
    origin = position_of(load(joint.nodes[reference].pose))
    for k in range(mapped_count):
        node, position, by_node, own = stored(joint, store_, mapped[k].label)
        by_reference = carry_point(position - origin)
        doubt = disagreement(
            joint.covariance, node_row(node), by_node, node_row(reference), by_reference
        )
        _set_star(mapped[k], position, doubt + own, 0.0, mapped[k].label)
    store(query.pose, pose)
    # Wider than the filter believes: it is when it errs that a loop most needs closing.
    store(query.covariance, drift(joint, 0, reference) * 4.0)
    return mapped_count


@kernel
def _tie(joint: Joint, store_: Store, pages: Pages, fit: Record, slots: Ints, rows: Ints) -> None:
    """Absorb that each of `slots` is the landmark in `rows`, and give it that identity."""
    pose = load(joint.nodes[0].pose)
    # `commit` will bend each shift by half the turn.
    unbend = rotation_by(rest(change_from(pose, load(fit.pose)), pose) * -0.5)
    for k in range(len(slots)):
        slot, landmark = joint.slots[slots[k]], store_.landmarks[rows[k]]
        node, position, by_node, own = stored(joint, store_, rows[k])
        gap = unbend @ (position - load(slot.position))
        noise = own + identity(own) * (0.5 * joint.state.landmark_variance)
        absorb(joint, node, -by_node, slots[k], identity(own), gap, noise, math.inf)
        if slot.row != NONE:
            remove_landmark(store_, slot.row)
        adopt(slot, landmark, rows[k])
        slot.evidence = max(slot.evidence, landmark.evidence)
        make_writable(pages, slots[k], joint.state.particles)
        for i in range(joint.state.particles):
            entry_of(pages, slots[k], i).evidence = slot.evidence
