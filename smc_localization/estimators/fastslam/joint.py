"""The extended Kalman filter over the joint Gaussian: the uncertainty that resampling cannot lose.

A measurement is some `depends` calls and one `absorb`. After a series of them, `commit` passes
over the covariance once.
"""

from smc_localization.base.arrays import Floats, Record
from smc_localization.base.kernels import apart, inner, kernel, multiply_add
from smc_localization.base.matrices import (
    Mat,
    dot,
    identity,
    inverse,
    load,
    matrix,
    read,
    read_vector,
    rest,
    sandwich,
    store,
    top,
    whitener,
    write,
    write_vector,
    zeros,
)
from smc_localization.estimators.fastslam.state import WARPS, Joint
from smc_localization.geometry.rigid import changed, lever, rotation_by
from smc_localization.models.observation import surprise, trust

# Learnt noise is this much wider than the likeliest, since real errors are not independent.
CAUTION = 1.5
_SENSOR_CAUTION = 1.3  # less, since wide noise brings wrong matches


@inner
def node_row(state: Record, node: int) -> int:
    """Return the first row of a node's pose."""
    return state.vehicle + state.freedom * node


@inner
def slot_row(state: Record, slot: int) -> int:
    """Return the first row of a slot's position."""
    return state.first_slot + state.dimension * slot


@inner
def derive(joint: Joint, target: int, source: int, by: Mat, noise: Mat) -> None:
    """Make the rows at `target` those of `by` @ (the rows at `source`) + noise."""
    covariance, state = joint.covariance, joint.state
    own = sandwich(by, read(covariance, source, source, by.T, by.T)) + noise
    for column in range(slot_row(state, state.slots)):
        cross = by @ read(covariance, source, column, by.T, matrix(((0.0,),)))
        write(covariance, target, column, cross)
        write(covariance, column, target, cross.T)
    write(covariance, target, target, own)


@inner
def shear(joint: Joint, target: int, source: int, by: Mat) -> None:
    """Add `by` @ (the rows at `source`) to the rows at `target`."""
    covariance, state, one = joint.covariance, joint.state, matrix(((0.0,),))
    own = disagreement(covariance, target, identity(by), source, -by)
    for column in range(slot_row(state, state.slots)):
        cross = read(covariance, target, column, by, one)
        cross += by @ read(covariance, source, column, by.T, one)
        write(covariance, target, column, cross)
        write(covariance, column, target, cross.T)
    write(covariance, target, target, own)


@inner
def disagreement(covariance: Floats, first: int, by_first: Mat, second: int, by_second: Mat) -> Mat:
    """Return the covariance of by_first @ (rows at `first`) - by_second @ (rows at `second`)."""
    a, b = by_first.T, by_second.T
    cross = by_first @ read(covariance, first, second, a, b) @ b
    return (
        sandwich(by_first, read(covariance, first, first, a, a))
        + sandwich(by_second, read(covariance, second, second, b, b))
        - (cross + cross.T)
    )


@kernel
def add_stretch(covariance: Floats, pose: Floats, origin: Floats, stretch: float) -> None:
    """Add to a pose's covariance that of a map whose scale about `origin` is off by `stretch`."""
    for i in range(len(origin)):
        for j in range(len(origin)):
            covariance[i, j] += stretch**2 * (pose[i, -1] - origin[i]) * (pose[j, -1] - origin[j])


@inner
def depends(joint: Joint, row: int, by: Mat) -> None:
    """Say how the measurement to come changes with the rows from `row` on."""
    state = joint.state
    for column in range(len(by.T)):
        term = joint.terms[state.terms + column]
        term.row = row + column
        for axis in range(len(by)):
            term.by[axis] = by[axis, column]
    state.terms += len(by.T)


@apart
def absorb(joint: Joint, innovation: Mat, noise: Mat, weight: float, gate: float) -> float:
    """Take in a measurement that counts for `weight` of an independent one; return its surprise.

    It has as many rows as a point. One that is more surprising than `gate` changes nothing.
    """
    state, factors, correction = joint.state, joint.factors, joint.correction
    size, new, one = slot_row(state, state.slots), state.factors, matrix(((0.0,),))
    terms, state.terms = joint.terms[: state.terms], 0

    # The new factors begin as the measurement's covariance with each row, as if after a commit.
    for i in range(size):
        write(factors, new, i, zeros(innovation, one))
    for term in terms:
        by, row = load(term.by), term.row
        for i in range(size):
            more = by @ read(joint.covariance, row, i, one, one)
            write(factors, new, i, read(factors, new, i, innovation, one) + more)
    for old in range(0, new, len(innovation)):
        overlap = zeros(innovation, innovation)
        for term in terms:
            overlap += load(term.by) @ read(factors, old, term.row, innovation, one).T
        for i in range(size):
            less = overlap @ read(factors, old, i, innovation, one)
            write(factors, new, i, read(factors, new, i, innovation, one) - less)
    spread = noise
    for term in terms:
        spread += read(factors, new, term.row, innovation, one) @ load(term.by).T
        innovation -= load(term.by) * correction[term.row]

    squared = surprise(innovation, spread)
    if not 0.0 <= squared <= gate:
        return abs(squared)
    information = inverse(spread)
    pull = information @ innovation
    for axis in range(len(innovation)):
        # The slope of the log-likelihood by the log of this variance, doubled.
        slope = _SENSOR_CAUTION * pull[axis, 0] ** 2 - information[axis, axis]
        state.lesson[axis] = noise[axis, axis] * slope
    whiten = whitener((spread + noise * (1.0 / weight - 1.0)) * (1.0 / trust(squared)))
    for i in range(size):
        factor = whiten @ read(factors, new, i, innovation, one)
        write(factors, new, i, factor)
        correction[i] += dot(factor, whiten @ innovation)
    state.factors += len(innovation)
    return squared


@apart
def commit(joint: Joint) -> None:
    """Apply all that was absorbed."""
    state, covariance, factors = joint.state, joint.covariance, joint.factors
    size, count = slot_row(state, state.slots), state.factors
    if count == 0:
        return
    for k in range(count, count + 3):
        for i in range(size):
            factors[k, i] = 0.0
    for i in range(size):
        row, width = covariance[i], _past_the_diagonal(i, size)
        for k in range(0, count, 4):  # four at a time, or the stores would set the pace
            a, b, c, d = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
            ai, bi, ci, di = -a[i], -b[i], -c[i], -d[i]
            for j in range(width if ai or bi or ci or di else 0):  # many rows are not in use
                first = multiply_add(bi, b[j], multiply_add(ai, a[j], row[j]))
                row[j] = multiply_add(di, d[j], multiply_add(ci, c[j], first))
    state.factors = 0
    _move_mean(joint, size)
    _follow_mean(joint, size)
    for i in range(size):  # so far only the lower triangle was kept
        for j in range(i if covariance[i, i] else 0):
            covariance[j, i] = covariance[i, j]


@inner
def _past_the_diagonal(row: int, size: int) -> int:
    """Return how much of a row to work on: whole vectors are quicker than the exact length."""
    return min((row | 15) + 1, size)


@inner
def _move_mean(joint: Joint, size: int) -> None:
    """Apply the correction, and leave the lever of each shift in the first rows of `factors`.

    Shifts bend by half the turn, so that a large turn moves a neighbourhood rigidly.
    """
    state, correction, levers = joint.state, joint.correction, joint.factors
    for axis in range(state.freedom - state.dimension):
        for i in range(size):
            levers[axis, i] = 0.0
    like, bias, point = load(state.noise), load(state.bias), load(state.lesson)
    store(state.noise, like + read_vector(correction, 0, like))
    store(state.bias, bias + read_vector(correction, state.first_bias, bias))
    for k in range(WARPS):
        state.warps[k] += correction[state.freedom + k]
    for node in range(len(joint.nodes)):
        row = node_row(state, node)
        change = read_vector(correction, row, like)
        shift = rotation_by(rest(change, point) * 0.5) @ top(change, point)
        write_vector(correction, row, shift)
        pose = changed(load(joint.nodes[node].pose), read_vector(correction, row, like))
        store(joint.nodes[node].pose, pose)
        write(levers, 0, row, lever(shift).T)
    bend = rotation_by(rest(read_vector(correction, state.vehicle, like), point) * 0.5)
    for slot in range(state.slots):
        shift = bend @ read_vector(correction, slot_row(state, slot), point)
        store(joint.slots[slot].position, load(joint.slots[slot].position) + shift)
        write(levers, 0, slot_row(state, slot), lever(shift).T)
    for i in range(size):
        correction[i] = 0.0


@inner
def _follow_mean(joint: Joint, size: int) -> None:
    """Carry the covariance to the new mean, as an invariant EKF does.

    A turn of the whole map cannot be observed. What that turn does to a point depends on where
    the point is, so without this each correction would seem to reveal a little of it.
    """
    state, covariance = joint.state, joint.covariance
    turns = state.freedom - state.dimension
    for axis in range(turns):
        turn = state.vehicle + state.dimension + axis
        arm, half = joint.factors[axis], joint.factors[turns]
        for i in range(size):
            half[i] = covariance[max(i, turn), min(i, turn)] + 0.5 * covariance[turn, turn] * arm[i]
        for i in range(size):
            row, arm_i, half_i = covariance[i], arm[i], half[i]
            for j in range(_past_the_diagonal(i, size) if arm_i or half_i else 0):
                row[j] = multiply_add(arm_i, half[j], multiply_add(half_i, arm[j], row[j]))
