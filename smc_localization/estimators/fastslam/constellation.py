"""Finding a pose from the pattern of some landmarks, for loop closure and for a blind start."""

import math
from functools import cache

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Record, Records, record
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import (
    Mat,
    beside,
    determinant,
    dot,
    identity,
    load,
    replaced,
    sandwich,
    store,
    trace,
)
from smc_localization.geometry.rigid import (
    Shapes,
    carry_point,
    change_from,
    changed,
    position_of,
    rotation_by,
    rotation_of,
    to_parent,
    turn_of,
)
from smc_localization.maps.landmark_store import NONE
from smc_localization.models.observation import density, kalman_update, surprise

_FITS = 8
_GATE, _PRIOR_GATE = 12.0, 20.0  # squared Mahalanobis distances
_HOPELESS = 6  # stars tried after the seed without a match


@cache
def star_type(dimension: int) -> np.dtype[np.void]:
    """Return the record of a landmark in a pattern."""
    return record(position=(dimension,), variance=float, label=int)


@cache
def query_type(dimension: int) -> np.dtype[np.void]:
    """Return the record of what is known before a search."""
    shapes = Shapes.of(dimension)
    return record(
        pose=shapes.pose,  # the prior's mean; in space, its tilt must be about right
        covariance=shapes.spread,
        density=float,  # of landmarks
        coverage=float,  # the chance that a local star is in the map
        seeds=int,  # how many of the first local stars may start a fit
        axis=int,
    )


@cache
def _fit_type(dimension: int) -> np.dtype[np.void]:
    """`score` is the log odds of a pose against the stars being of another place altogether."""
    shapes = Shapes.of(dimension)
    return record(pose=shapes.pose, covariance=shapes.spread, score=float, matched=int)


def find_fits(
    query: Records, reach: float, local: Records, mapped: Records
) -> tuple[Records, Ints]:
    """Return the distinct poses that put `local` stars on `mapped` ones, best first.

    local: in the vehicle's frame. Also returns, for the best pose, the label of each local star's
    partner, or NONE.
    """
    dimension = local["position"].shape[1]
    query["density"] = max(len(local), 10) / (math.pi * reach**dimension)
    positions = mapped["position"]
    axis = query["axis"] = np.ptp(positions, axis=0).argmax()
    mapped = mapped[np.argsort(positions[:, axis], kind="stable")]
    fits, partners = np.zeros(_FITS + 1, _fit_type(dimension)), np.zeros((2, len(local)), np.int64)
    fits["score"] = -math.inf
    _search(query, local, mapped, mapped["position"][:, axis].copy(), fits, partners)
    fits = fits[:_FITS][fits["score"][:_FITS] > -math.inf]
    labels = np.where(partners[0] == NONE, NONE, mapped["label"][partners[0]])
    return fits[np.argsort(-fits["score"], kind="stable")], labels


@inner
def _first_from(keys: Floats, least: float) -> int:
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < least else (low, middle)
    return low


@inner
def _distance(first: Record, second: Record) -> float:
    gap = load(first.position) - load(second.position)
    return math.sqrt(dot(gap, gap))


@kernel
def _search(
    queries: Records, local: Records, mapped: Records, keys: Floats, fits: Records, partners: Ints
) -> None:
    """Try every pair of mapped stars that lie as far apart as a pair of seeds."""
    query = queries[0]
    prior, seeds, best = load(query.pose), min(query.seeds, len(local)), -math.inf
    for i in range(seeds - 1):
        widest = 0.0
        for j in range(i + 1, seeds):
            widest = max(widest, 1.1 * _distance(local[i], local[j]))
        expected = to_parent(prior, load(local[i].position))
        doubt = sandwich(carry_point(expected - position_of(prior)), load(query.covariance))
        # A large turn takes a star along an arc, off the ellipse.
        doubt += identity(doubt) * (0.02 * trace(doubt))
        for a in range(len(mapped)):
            variance = local[i].variance + mapped[a].variance
            gap = load(mapped[a].position) - expected
            if surprise(gap, doubt + identity(doubt) * variance) > _PRIOR_GATE:
                continue
            for b in range(_first_from(keys, keys[a] - widest), len(mapped)):
                if keys[b] > keys[a] + widest:
                    break
                span = _distance(mapped[a], mapped[b])
                for j in range(i + 1, seeds if 0.0 < span < widest else 0):
                    both = variance + local[j].variance + mapped[b].variance
                    error = span - _distance(local[i], local[j])
                    if error * error < 9.0 * both < span * span:
                        fit = fits[_FITS]
                        _fit(query, local, mapped, keys, i, j, a, b, fit, partners[1])
                        if fit.score > best:
                            best = fit.score
                            for k in range(len(local)):
                                partners[0, k] = partners[1, k]
                        _keep(fits, fit)


@inner
def _aligning(axes: Mat, first: Mat, second: Mat, onto_first: Mat, onto_second: Mat) -> Mat:
    """Return the pose that lays two points on two others, by turning `axes` about the vertical."""
    u, v, turn = axes @ (second - first), onto_second - onto_first, turn_of(axes) * 0.0
    angle = math.atan2(u[0, 0] * v[1, 0] - u[1, 0] * v[0, 0], u[0, 0] * v[0, 0] + u[1, 0] * v[1, 0])
    rotation = rotation_by(replaced(turn, len(turn) - 1, angle)) @ axes
    return beside(rotation, (onto_first + onto_second - rotation @ (first + second)) * 0.5)


@inner
def _fit(
    query: Record,
    local: Records,
    mapped: Records,
    keys: Floats,
    i: int,
    j: int,
    a: int,
    b: int,
    fit: Record,
    partners: Ints,
) -> None:
    """Lay local stars i and j on mapped a and b, then match the rest one by one."""
    prior, prior_covariance = load(query.pose), load(query.covariance)
    pose = _aligning(
        rotation_of(prior),
        load(local[i].position),
        load(local[j].position),
        load(mapped[a].position),
        load(mapped[b].position),
    )
    fit.score, fit.matched = -math.inf, 0
    # Vague enough to leave the fit to the stars. The score is rid of it at the end.
    vague = 100.0 * (local[i].variance + mapped[a].variance)
    covariance = identity(prior_covariance) * vague
    score = 0.5 * math.log(determinant(covariance))
    for k in range(len(local)):
        partners[k] = NONE
    for turn in range(-2, len(local)):
        k = i if turn == -2 else j if turn == -1 else turn
        if partners[k] != NONE:
            continue
        point = to_parent(pose, load(local[k].position))
        by_pose = carry_point(point - position_of(pose))
        doubt = sandwich(by_pose, covariance) + identity(point) * local[k].variance
        partner = a if turn == -2 else b
        if turn >= 0:
            radius = math.sqrt(_GATE * (trace(doubt) + mapped[a].variance))
            partner = _nearest(query, mapped, keys, point, radius, partners)
        odds = 0.0
        if partner != NONE:
            gap = load(mapped[partner].position) - point
            spread = doubt + identity(point) * mapped[partner].variance
            squared = surprise(gap, spread)
            odds = query.coverage * density(squared, spread) / query.density
            if turn < 0 or (squared < _GATE and odds > 1.0):
                still = change_from(pose, pose)
                change, covariance = kalman_update(still, covariance, by_pose, gap, spread)
                pose, partners[k] = changed(pose, change), partner
                fit.matched += 1
        score += math.log(odds if partners[k] != NONE else 1.0 - query.coverage)
        if (
            turn == -1
            and surprise(change_from(prior, pose), prior_covariance + covariance) > _PRIOR_GATE
        ):
            return
        if turn >= query.seeds + _HOPELESS and fit.matched == 2:
            return
    spread_of_pose = prior_covariance + covariance
    offside = surprise(change_from(prior, pose), spread_of_pose)
    store(fit.pose, pose)
    store(fit.covariance, covariance)
    fit.score = score - 0.5 * (offside + math.log(determinant(spread_of_pose)))


@inner
def _nearest(
    query: Record, mapped: Records, keys: Floats, point: Mat, radius: float, taken: Ints
) -> int:
    key, nearest, least = point[query.axis, 0], NONE, radius * radius
    for m in range(_first_from(keys, key - radius), len(mapped)):
        if keys[m] > key + radius:
            break
        gap = load(mapped[m].position) - point
        if dot(gap, gap) < least:
            nearest, least = m, dot(gap, gap)
    for other in taken:
        if other == nearest:
            return NONE
    return nearest


@inner
def _keep(fits: Records, fit: Record) -> None:
    """Let a fit replace one of the same pose, or else the worst, if it is better."""
    place = 0
    for k in range(_FITS):
        if fits[k].score > -math.inf and fit.score > -math.inf:
            spread = load(fits[k].covariance) + load(fit.covariance)
            if surprise(change_from(load(fits[k].pose), load(fit.pose)), spread) < 4.0 * _GATE:
                place = k
                break
        if fits[k].score < fits[place].score:
            place = k
    if fit.score > fits[place].score:
        fits[place] = fit
