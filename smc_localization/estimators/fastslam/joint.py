"""The extended Kalman filter over the joint Gaussian: the uncertainty that resampling cannot lose.

An update is a series of `absorb` calls and one `commit`, which passes over the covariance once.
"""

from smc_localization.base.arrays import Floats, Record
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import (
    Mat,
    beside,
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
)
from smc_localization.estimators.fastslam.state import FIRST_SLOT, NODES, VEHICLE, Joint
from smc_localization.geometry.rigid import (
    DIMENSION,
    FREEDOM,
    carry_pose,
    change_axes,
    changed,
    compose,
    lever,
    position_of,
    rotation_by,
    rotation_of,
)
from smc_localization.models.motion import integrate
from smc_localization.models.observation import surprise, trust

_SLIP_VARIANCE = 25.0  # times the ordinary
_LONGEST_SLIP = 0.5  # seconds


@inner
def node_row(node: int) -> int:
    """Return the first row of a node's pose."""
    return VEHICLE + FREEDOM * node


@inner
def slot_row(slot: int) -> int:
    """Return the first row of a slot's position."""
    return FIRST_SLOT + DIMENSION * slot


@inner
def derive(covariance: Floats, size: int, target: int, source: int, by: Mat, noise: Mat) -> None:
    """Make the rows at `target` those of `by` @ (the rows at `source`) + noise."""
    own = sandwich(by, read(covariance, source, source, by.T, by.T)) + noise
    for column in range(size):
        cross = by @ read(covariance, source, column, by.T, matrix(((0.0,),)))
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
def predict(joint: Joint, model: Record, path: Floats, seconds: float, motion: Record) -> None:
    """Move the vehicle along odometry's `path`, and leave that travel in `motion`."""
    state, covariance = joint.state, joint.covariance
    bias, pose = load(state.bias), load(joint.nodes[0].pose)
    integrate(model, path, bias, motion)
    by, noise = _transition(pose, motion)
    derive(covariance, slot_row(state.slots), VEHICLE, 0, by, noise)
    drift = load(model.bias_drift_per_metre) * motion.distance
    write(covariance, 0, 0, read(covariance, 0, 0, bias, bias) + drift)
    store(joint.nodes[0].pose, compose(pose, load(motion.step)))
    unreported = load(model.slip_per_second) * min(seconds, _LONGEST_SLIP) ** 2
    store(state.slip, noise * _SLIP_VARIANCE + unreported)


@inner
def absorb(
    joint: Joint,
    node: int,
    by_node: Mat,
    slot: int,
    by_slot: Mat,
    innovation: Mat,
    noise: Mat,
    gate: float,
) -> float:
    """Take in a measurement of a node and a slot, and return its surprise.

    One that is more surprising than `gate` changes nothing.
    """
    covariance, factors, correction = joint.covariance, joint.factors, joint.correction
    size, new, one = slot_row(joint.state.slots), joint.state.factors, matrix(((0.0,),))
    a, b, node_like, slot_like = node_row(node), slot_row(slot), by_node.T, by_slot.T

    for i in range(size):
        cross = by_node @ read(covariance, a, i, node_like, one)
        write(factors, new, i, cross + by_slot @ read(covariance, b, i, slot_like, one))
    for k in range(new):
        overlap = by_node @ read(factors, k, a, one, node_like).T
        overlap += by_slot @ read(factors, k, b, one, slot_like).T
        for i in range(size):
            write(factors, new, i, read(factors, new, i, innovation, one) - overlap * factors[k, i])

    spread = read(factors, new, a, innovation, node_like) @ node_like + noise
    spread += read(factors, new, b, innovation, slot_like) @ slot_like
    innovation -= by_node @ read_vector(correction, a, node_like)
    innovation -= by_slot @ read_vector(correction, b, slot_like)
    squared = surprise(innovation, spread)
    if 0.0 <= squared <= gate:
        whiten = whitener(spread * (1.0 / trust(squared)))
        for i in range(size):
            factor = whiten @ read(factors, new, i, innovation, one)
            write(factors, new, i, factor)
            correction[i] += (factor.T @ (whiten @ innovation))[0, 0]
        joint.state.factors += len(innovation)
    return squared


@kernel
def commit(joint: Joint) -> None:
    """Apply all that was absorbed."""
    state, covariance, factors = joint.state, joint.covariance, joint.factors
    size, count = slot_row(state.slots), state.factors
    if count == 0:
        return
    for k in range(count, count + 3):
        for i in range(size):
            factors[k, i] = 0.0
    for i in range(size):
        row = covariance[i]
        for k in range(0, count, 4):  # four at a time, or the stores would set the pace
            a, b, c, d = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
            ai, bi, ci, di = a[i], b[i], c[i], d[i]
            for j in range(size):
                row[j] -= ai * a[j] + bi * b[j] + ci * c[j] + di * d[j]
    state.factors = 0
    _move_mean(joint, size)
    _follow_mean(covariance, factors, size)


@inner
def _move_mean(joint: Joint, size: int) -> None:
    """Apply the correction, and leave the lever of each shift in the first rows of `factors`.

    Shifts bend by half the turn, so that a large turn moves a neighbourhood rigidly.
    """
    state, correction, levers = joint.state, joint.correction, joint.factors
    for axis in range(FREEDOM - DIMENSION):
        for i in range(size):
            levers[axis, i] = 0.0
    bias, point = load(state.bias), load(joint.slots[0].position)
    store(state.bias, bias + read_vector(correction, 0, bias))
    like = carry_pose(point)
    for node in range(NODES):
        change = read_vector(correction, node_row(node), like)
        shift = rotation_by(rest(change, point) * 0.5) @ top(change, point)
        write_vector(correction, node_row(node), shift)
        change = read_vector(correction, node_row(node), like)
        store(joint.nodes[node].pose, changed(load(joint.nodes[node].pose), change))
        write(levers, 0, node_row(node), lever(shift).T)
    bend = rotation_by(rest(read_vector(correction, VEHICLE, like), point) * 0.5)
    for slot in range(state.slots):
        shift = bend @ read_vector(correction, slot_row(slot), point)
        store(joint.slots[slot].position, load(joint.slots[slot].position) + shift)
        write(levers, 0, slot_row(slot), lever(shift).T)
    for i in range(size):
        correction[i] = 0.0


@inner
def _follow_mean(covariance: Floats, levers: Floats, size: int) -> None:
    """Carry the covariance to the new mean, as an invariant EKF does.

    A turn of the whole map cannot be observed. What that turn does to a point depends on where
    the point is, so without this each correction would seem to reveal a little of it.
    """
    half = levers[FREEDOM - DIMENSION]
    for axis in range(FREEDOM - DIMENSION):
        turn, arm = VEHICLE + DIMENSION + axis, levers[axis]
        for i in range(size):
            half[i] = covariance[turn, i] + 0.5 * covariance[turn, turn] * arm[i]
        for i in range(size):
            row, arm_i, half_i = covariance[i], arm[i], half[i]
            for j in range(size):
                row[j] += arm_i * half[j] + half_i * arm[j]


@kernel
def carry_forward(joint: Joint, model: Record, path: Floats, motion: Record, out: Floats) -> None:
    """Fill `out` with the pose's covariance after a further `path`, changing nothing."""
    bias, pose = load(joint.state.bias), load(joint.nodes[0].pose)
    integrate(model, path, bias, motion)
    by, noise = _transition(pose, motion)
    write(out, 0, 0, sandwich(by, read(joint.covariance, 0, 0, by.T, by.T)) + noise)


@inner
def _transition(pose: Mat, motion: Record) -> tuple[Mat, Mat]:
    """Return the new pose's derivative by the bias and the old pose, and the added noise."""
    axes, arm = change_axes(pose), rotation_of(pose) @ position_of(load(motion.step))
    by = beside(axes @ load(motion.by_bias), carry_pose(arm))
    return by, sandwich(axes, load(motion.covariance))
