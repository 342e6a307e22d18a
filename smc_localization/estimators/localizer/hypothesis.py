"""One place where the robot may be: a Gaussian over its pose and odometry's biases.

Poses are in the likelihood field's frame.
"""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Record, Records, record
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import (
    Mat,
    above,
    dot,
    inverse,
    load,
    matrix,
    read,
    sandwich,
    store,
)
from smc_localization.geometry.rigid import (
    carry_pose,
    change_axes,
    change_from,
    changed,
    compose,
    position_of,
    rotation_of,
    turn_of,
)
from smc_localization.maps.likelihood_field import LikelihoodField
from smc_localization.models.motion import BIASES, integrate, motion_type
from smc_localization.models.scan import beam_weight
from smc_localization.models.scan_audit import audit_scan
from smc_localization.models.scan_change import changed_share
from smc_localization.models.scan_matching import match_scan

HYPOTHESIS = record(
    pose=(2, 3),
    covariance=(3, 3),
    with_bias=(3, BIASES[2]),  # the covariance of the two
    bias_covariance=(BIASES[2], BIASES[2]),
    motion=motion_type(2),  # the last one, and the bias
    noise=(3, 3),  # of that motion, along the field's axes
    noise_scale=(3, 3),  # learnt
    lessons=float,
    guess=(2, 3),  # where to look if odometry has slipped
    guessed_slip=float,  # and the share of each step by which it goes on doing so
    slip=float,  # that share, once a scan has borne it out
    guided=bool,  # the guess is the particles'
    misguided=bool,  # and it was worse than odometry's
    trusted=bool,  # it is being tracked
    hits=float,  # the last scan's audit
    through=float,
    change=float,  # against the scan before
    depth=float,  # learnt; see `match_scan`
    clutter=float,  # the share of beams that have lately missed the map
    lead=float,  # the evidence for it over the first hypothesis
    proof=float,  # and the evidence for it alone
)

STRAY_THROUGH = 0.05  # the share of beams that pass through walls even at the true pose
_LEAST_NOISE = 1e-8  # a variance, so that a covariance can always be inverted
# What a slip may add: metres and radians, outright and for each one that odometry reports.
_SLIP_SHIFT, _SLIP_TURN, _SLIP_PER_METRE, _SLIP_PER_RADIAN = 0.03, 0.02, 1.5, 0.5
_SLIP_COST = 4.0  # nats
_LASTING_SLIP, _SLIP_DOUBT = 0.7, 0.5  # shares of a step, and of that slip
_THROUGH_COST = 250.0  # nats, for a scan that passes through walls altogether
_LEAP_COST, _MISMATCH_COST = 60.0, 500.0  # nats a metre: always, and where the place has changed
_CLUTTER_MEMORY = 0.1
_ASTRAY = 0.6  # metres
_CHANGE_COST = 250.0
_SAME = 0.8  # sigmas of the field within which two poses climb to the same peak
_TYPICAL_RANGE = 4.0  # metres; weighs a turn against a shift
_SHARP, _WIDE_BLUR = 0.7, 3.0
_DEPTH_LEARNING, _DEEPEST, _TOO_CLUTTERED = 0.03, 1.0, 0.27
_SLOWEST_LEARNING, _LARGEST_LESSON = 0.02, 6.0
_NARROWEST, _WIDEST = 0.5, 5.0  # bounds on the learnt scale


def hypotheses_at(poses: Floats, covariance: Floats) -> Records:
    """Return hypotheses at (N, 3) x, y and yaw, which know nothing of odometry yet."""
    rows = np.zeros(len(poses), HYPOTHESIS)
    x, y, yaw = poses.T
    cos, sin = np.cos(yaw), np.sin(yaw)
    rows["pose"] = np.array(((cos, -sin, x), (sin, cos, y))).transpose(2, 0, 1)
    rows["covariance"], rows["noise_scale"] = covariance, np.eye(3)
    return rows


def inherit(rows: Records, leader: Record) -> None:
    """Give new hypotheses what the leader has learnt of odometry and the map."""
    for learnt in ("motion", "bias_covariance", "noise_scale", "lessons", "depth", "clutter"):
        rows[learnt] = leader[learnt]


def changes_from(start: Floats, poses: Floats) -> Floats:
    """Return the (N, 3) shifts and turns from one pose to each of (N, 2, 3) others."""
    turns = np.angle((poses[:, 0, 0] + 1j * poses[:, 1, 0]) * complex(*start[0, :2]))
    return np.column_stack([poses[:, :, 2] - start[:, 2], turns])


@inner
def diagonal(shift: float, turn: float) -> Mat:
    """Return the diagonal matrix of a pose with one entry for both shifts."""
    return matrix(((shift, 0.0, 0.0), (0.0, shift, 0.0), (0.0, 0.0, turn)))


@inner
def _squared_gap(first: Mat, second: Mat) -> float:
    gap = change_from(first, second)
    return dot(gap, diagonal(1.0, _TYPICAL_RANGE**2) @ gap)


@kernel
def predict(rows: Records, models: Records, path: Floats, seconds: float) -> None:
    """Move hypotheses along an array of odometry's poses."""
    for index in range(len(rows)):
        row = rows[index]
        motion, pose = row.motion, load(row.pose)
        integrate(models[0], path, seconds, motion)
        step, axes = load(motion.step), change_axes(pose)
        noise = sandwich(axes @ load(row.noise_scale), load(motion.covariance))
        by_pose = carry_pose(rotation_of(pose) @ position_of(step))
        by_bias, biases = axes @ load(motion.by_bias), load(row.bias_covariance)
        carried = by_pose @ load(row.with_bias)
        mixed = (carried + by_bias @ biases * 0.5) @ by_bias.T
        covariance = sandwich(by_pose, load(row.covariance)) + mixed + mixed.T + noise
        store(row.covariance, covariance + diagonal(_LEAST_NOISE, _LEAST_NOISE))
        store(row.with_bias, carried + by_bias @ biases)
        store(row.bias_covariance, biases + load(models[0].bias_drift_per_metre) * motion.distance)
        store(row.noise, noise)
        missed = above(rotation_of(pose) @ position_of(step) * row.slip, matrix(((0.0,),)))
        store(row.covariance, load(row.covariance) + missed @ missed.T * _SLIP_DOUBT**2)
        store(row.pose, changed(compose(pose, step), missed))
        store(row.guess, load(row.pose))
        row.guided = False


@inner
def slip_of(motion: Record) -> tuple[float, float]:
    """Return the standard deviations of the shift and the turn that a slip adds to a motion."""
    angle = abs(turn_of(rotation_of(load(motion.step)))[0, 0])
    shift = _SLIP_SHIFT + _SLIP_PER_METRE * motion.distance
    return shift, _SLIP_TURN + _SLIP_PER_RADIAN * (angle + 0.5 * motion.distance)


@kernel
def correct(
    rows: Records,
    field: LikelihoodField,
    points: Floats,
    apart: int,
    worth: float,
    lidar: tuple[float, float],
    outlines: Records,
    learn: bool,
) -> None:
    """Take in a scan, under whichever explains it better: odometry's usual noise, or a slip.

    points, apart: as `choose_beams` leaves them. Each hypothesis ends up audited.
    worth: a factor on the scan's weight.
    outlines: the lidar's last scan, as the leader saw it.
    """
    weight, view = worth * beam_weight(len(points), apart), points[:apart]
    for index in range(len(rows)):
        row = rows[index]
        prior, guess = load(row.pose), load(row.guess)
        usual = information = inverse(load(row.covariance))
        pose, covariance, gain, deeper = match_scan(
            field, points, weight, _SHARP, row.depth, prior, prior, usual
        )
        revealed = usual - sandwich(usual, covariance)
        lenient = row.trusted and row.through < STRAY_THROUGH
        row.hits, row.through = audit_scan(field, view, lidar, pose, lenient)
        row.change = changed_share(outlines[0], view, pose) if row.guided else 0.0
        row.misguided, is_slipping = False, row.slip != 0.0
        if not row.guided or _squared_gap(pose, guess) > (_SAME * field.sigma) ** 2:
            (shift, turn), gap = slip_of(row.motion), change_from(prior, guess)
            slipped = load(row.covariance) + diagonal(shift**2, turn**2)
            wide = inverse(slipped + gap @ gap.T)
            if not row.guided:
                guess = match_scan(
                    field, points, weight, _WIDE_BLUR, row.depth, guess, prior, wide
                )[0]
            other, spread, other_gain, _ = match_scan(
                field, points, weight, _SHARP, row.depth, guess, prior, wide
            )
            hits, through, change = row.hits, row.through, row.change
            if _squared_gap(pose, other) > (_SAME * field.sigma) ** 2:
                hits, through = audit_scan(field, view, lidar, other, lenient)
                change = changed_share(outlines[0], view, other) if row.guided else 0.0
            # People can be made to fit a wall, but only by pushing other beams through one.
            better = other_gain - gain + _THROUGH_COST * (row.through - through)
            # And a true slip shows against the last scan too, which a moved shelf does not.
            steadiness = max(1.0 - 4.0 * min(row.change, change), 0.0)  # none in a crowd
            better += _CHANGE_COST * steadiness * (row.change - change)
            near, far = change_from(prior, pose), change_from(prior, other)
            cost = 0.5 * (dot(far, wide @ far) - dot(near, usual @ near)) + _SLIP_COST
            leap = math.hypot(far[0, 0] - near[0, 0], far[1, 0] - near[1, 0])
            unsure = 2.0 * math.sqrt(row.covariance[0, 0] + row.covariance[1, 1])
            moved = _MISMATCH_COST * steadiness * row.clutter**2
            cost += max(leap - unsure, 0.0) * (_LEAP_COST + moved)
            astray = math.hypot(gap[0, 0], gap[1, 0]) - (leap if better > cost else 0.0)
            row.misguided = better < -_SLIP_COST or astray > unsure + _ASTRAY
            if better > cost:
                # The guess may have been far along a corridor. Only the step taken widens the pose.
                pose, information = other, inverse(slipped + far @ far.T)
                covariance = inverse(inverse(spread) - wide + information)
                row.hits, row.through, row.change, is_slipping = hits, through, change, True
        lasts = is_slipping and row.guided and abs(row.guessed_slip) > _LASTING_SLIP
        row.slip = row.guessed_slip if lasts else 0.0
        row.clutter += _CLUTTER_MEMORY * (1.0 - row.hits - row.clutter)
        clear = min(max(2.0 - 2.0 * row.clutter / _TOO_CLUTTERED, 0.0), 1.0)
        row.depth = min(max(row.depth + _DEPTH_LEARNING * deeper * clear, -_DEEPEST), _DEEPEST)
        if learn:
            _learn_noise(row, usual @ change_from(prior, pose), revealed, clear)
        _condition(row, pose, covariance, information)


@inner
def _condition(row: Record, pose: Mat, covariance: Mat, prior_information: Mat) -> None:
    """Adopt a corrected pose, and correct the biases as far as they vary with it."""
    by_pose = load(row.with_bias).T @ prior_information
    narrowed = sandwich(by_pose, covariance) - by_pose @ load(row.with_bias)
    store(row.motion.bias, load(row.motion.bias) + by_pose @ change_from(load(row.pose), pose))
    store(row.bias_covariance, load(row.bias_covariance) + (narrowed + narrowed.T) * 0.5)
    store(row.with_bias, covariance @ by_pose.T)
    store(row.covariance, (covariance + covariance.T) * 0.5)
    store(row.pose, pose)


@inner
def _learn_noise(row: Record, pull: Mat, revealed: Mat, clear: float) -> None:
    """Climb the scan's evidence by the scales of odometry's shift and turn noise.

    clear: from 0 to 1. Clutter looks like noise, and a wider noise would let it pull harder.
    """
    noise, rate = load(row.noise), max(1.0 / (row.lessons + 3.0), _SLOWEST_LEARNING)
    for first, end in ((0, 2), (2, 3)):
        part = diagonal(0.0, 1.0) if first else diagonal(1.0, 0.0)
        own = sandwich(part, noise)
        expected = dot(own, revealed)
        slope = clear * (min(dot(pull, own @ pull), _LARGEST_LESSON * expected) - expected)
        row.lessons += 0.5 * expected * clear
        for axis in range(first, end):
            scale = row.noise_scale[axis, axis] * math.exp(rate * slope)
            row.noise_scale[axis, axis] = min(max(scale, _NARROWEST), _WIDEST)


@kernel
def audit(
    rows: Records, field: LikelihoodField, points: Floats, lidar: tuple[float, float]
) -> None:
    """Note how well a scan fits each hypothesis."""
    for index in range(len(rows)):
        row = rows[index]
        row.hits, row.through = audit_scan(field, points, lidar, load(row.pose), False)


@kernel
def change_at_rest(rows: Records, outlines: Records, points: Floats) -> float:
    """Return how much a scan differs from the last weighed one, if the leader has not moved."""
    return changed_share(outlines[0], points, load(rows[0].pose))


@kernel
def settle(rows: Records, field: LikelihoodField, points: Floats, weight: float) -> None:
    """Move rough guesses to the nearest pose at which a scan fits."""
    for index in range(len(rows)):
        start = pose = load(rows[index].pose)
        information = inverse(load(rows[index].covariance))
        for blur in (2.0 * _WIDE_BLUR, 0.5 * _WIDE_BLUR):
            pose = match_scan(field, points, weight * blur, blur, 0.0, pose, start, information)[0]
        store(rows[index].pose, pose)


@kernel
def mark_distinct(poses: Floats, within: float, distinct: Records) -> None:
    """Mark the (N, 2, 3) poses that are not `within` [m] of an earlier marked one."""
    like = diagonal(0.0, 0.0)
    two = matrix(((0.0,), (0.0,)))
    for index in range(len(poses)):
        distinct[index] = True
        for earlier in range(index):
            near = abs(poses[index, 0, 2] - poses[earlier, 0, 2]) < within
            if near and distinct[earlier]:
                own = read(poses[index], 0, 0, two, like)
                if _squared_gap(own, read(poses[earlier], 0, 0, two, like)) < within**2:
                    distinct[index] = False
                    break
