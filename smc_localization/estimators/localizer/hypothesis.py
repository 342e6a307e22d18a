"""One place where the robot may be: a Gaussian over its pose and odometry's biases.

Poses are in the likelihood field's frame.
"""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Record, Records, record
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import (
    Mat,
    dot,
    inverse,
    load,
    matrix,
    read,
    sandwich,
    store,
)
from smc_localization.estimators.localizer.slips import (
    SHARP,
    WIDE_BLUR,
    missed_by,
    slipped_or_not,
    squared_gap,
)
from smc_localization.geometry.planar import spread_of
from smc_localization.geometry.rigid import (
    carry_pose,
    change_axes,
    change_from,
    changed,
    compose,
    position_of,
    rotation_of,
)
from smc_localization.maps.likelihood_field import HIT_GAIN, LikelihoodField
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
    slip_signs=int,  # scans in a row that have spoken for it
    guided=bool,  # the guess is the particles'
    misguided=bool,  # and it was worse than odometry's
    trusted=bool,  # it is being tracked
    hits=float,  # the last scan's audit
    through=float,
    closeness=float,  # from 0 to 1: how near to the walls its beams ended
    change=float,  # against the scan before
    depth=float,  # learnt; see `match_scan`
    clutter=float,  # the share of beams that have lately missed the map
    lead=float,  # the evidence for it over the first hypothesis
    proof=float,  # and the evidence for it alone
)

STRAY_THROUGH = 0.05  # the share of beams that pass through walls even at the true pose
_LEAST_NOISE = 1e-4  # so that a covariance can always be inverted
_SLIP_DOUBT = 0.5  # the share of a lasting slip that may be wrong
_CLUTTER_MEMORY = 0.1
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
        store(row.covariance, covariance + spread_of(_LEAST_NOISE, _LEAST_NOISE))
        store(row.with_bias, carried + by_bias @ biases)
        store(row.bias_covariance, biases + load(models[0].bias_drift_per_metre) * motion.distance)
        store(row.noise, noise)
        missed = missed_by(pose, motion, row.slip)
        store(row.covariance, load(row.covariance) + missed @ missed.T * _SLIP_DOUBT**2)
        store(row.pose, changed(compose(pose, step), missed))
        store(row.guess, load(row.pose))
        row.guided = False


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

    points, apart: from `choose_beams` and `with_runs`. Each hypothesis ends up audited.
    worth: a factor on the scan's weight.
    outlines: the lidar's last scan, as the leader saw it.
    """
    weight, view = worth * beam_weight(len(points), apart), points[:apart]
    for index in range(len(rows)):
        row = rows[index]
        prior, usual = load(row.pose), inverse(load(row.covariance))
        pose, covariance, gain, deeper = match_scan(
            field, points, weight, SHARP, row.depth, prior, prior, usual
        )
        row.closeness = gain / (HIT_GAIN * weight * len(points))
        revealed = usual - sandwich(usual, covariance)
        lenient = row.trusted and row.through < STRAY_THROUGH
        row.hits, row.through = audit_scan(field, view, lidar, pose, lenient)
        row.change = changed_share(outlines[0], view, pose) if row.guided else 0.0
        scan, match = (points, view, lidar, weight, lenient), (pose, covariance, usual)
        pose, covariance, information = slipped_or_not(row, field, scan, outlines[0], match, gain)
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
        part = spread_of(0.0, 1.0) if first else spread_of(1.0, 0.0)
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
def settle(rows: Records, field: LikelihoodField, points: Floats, weight: float) -> None:
    """Move rough guesses to the nearest pose at which a scan fits."""
    for index in range(len(rows)):
        start = pose = load(rows[index].pose)
        information = inverse(load(rows[index].covariance))
        for blur in (2.0 * WIDE_BLUR, 0.5 * WIDE_BLUR):
            pose = match_scan(field, points, weight * blur, blur, 0.0, pose, start, information)[0]
        store(rows[index].pose, pose)


@kernel
def mark_distinct(poses: Floats, within: float, distinct: Records) -> None:
    """Mark the (N, 2, 3) poses that are not `within` [m] of an earlier marked one."""
    like = spread_of(0.0, 0.0)
    two = matrix(((0.0,), (0.0,)))
    for index in range(len(poses)):
        distinct[index] = True
        for earlier in range(index):
            near = abs(poses[index, 0, 2] - poses[earlier, 0, 2]) < within
            if near and distinct[earlier]:
                own = read(poses[index], 0, 0, two, like)
                if squared_gap(own, read(poses[earlier], 0, 0, two, like)) < within**2:
                    distinct[index] = False
                    break
