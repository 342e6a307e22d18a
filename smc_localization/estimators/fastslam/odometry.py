"""Odometry in the joint Gaussian: prediction, Doppler's check on it, and learning its noise."""

import math

from smc_localization.base.arrays import Floats, Record, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import (
    Mat,
    beside,
    dot,
    identity,
    load,
    matrix,
    read,
    read_vector,
    sandwich,
    store,
    write,
)
from smc_localization.estimators.fastslam.joint import CAUTION, absorb, depends, derive, slot_row
from smc_localization.estimators.fastslam.state import Joint
from smc_localization.geometry.rigid import (
    carry_point,
    carry_pose,
    change_axes,
    compose,
    lever,
    position_of,
    rotation_by,
    rotation_of,
    to_parent,
    turn_of,
)
from smc_localization.models.motion import hide_an_unclear_turn, integrate

_SLIP_VARIANCE = 25.0  # times the ordinary
_LONGEST_SLIP = 0.5  # seconds
_DOPPLER_GATE = 16.0
_DOPPLER_WEIGHT = 0.25  # successive sweeps share odometry's samples
_TILT_MEMORY = 10.0  # seconds for which an error of odometry's roll or pitch lasts
_LEAST_TILT, _MOST_TILT = 0.003, 0.015  # bounds on its standard deviation, in radians
_LEVEL_GATE = 16.0
_LESSON_TIME = 0.5  # seconds over which odometry's noise is summed
_SLOWEST_LEARNING, _LARGEST_LESSON = 0.03, 6.0
# Bounds on the learnt scale. Wheels can slip at any time, so distance by them is trusted less.
_WIDEST, _NARROWEST_ON_WHEELS, _NARROWEST = 10.0, 0.4, 0.03


@inner
def _reckon(state: Record, model: Record, path: Floats, seconds: float, motion: Record) -> None:
    """Fill `motion` with the travel along `path`, less the biases learnt so far."""
    store(motion.bias, load(state.bias))
    integrate(model, path, seconds, motion)


@inner
def _noise_in_map(state: Record, pose: Mat, motion: Record) -> Mat:
    return sandwich(load(state.noise_scale) @ change_axes(pose), load(motion.covariance))


@inner
def _transition(pose: Mat, motion: Record) -> Mat:
    """Return the new pose's derivative by the bias and the old pose."""
    arm = rotation_of(pose) @ position_of(load(motion.step))
    return beside(change_axes(pose) @ load(motion.by_bias), carry_pose(arm))


@kernel
def predict(
    joints: Records, models: Records, path: Floats, seconds: float, frames: Records
) -> None:
    """Move the vehicle along odometry's `path`, and leave that travel in the frame."""
    joint, frame = joints[0], frames[0]
    state, covariance, model, motion = joint.state, joint.covariance, models[0], frame.motion
    if state.time - state.noise_since >= _LESSON_TIME:
        _learn_noise(joint)
    bias, pose, vehicle = load(state.bias), load(joint.nodes[0].pose), state.vehicle
    _reckon(state, model, path, seconds, motion)
    step, noise = load(motion.step), _noise_in_map(state, pose, motion)
    store(motion.covariance, sandwich(change_axes(pose).T, noise))
    hide_an_unclear_turn(motion, step, noise)
    derive(joint, vehicle, state.first_bias, _transition(pose, motion), noise)
    for row, column in ((0, 0), (0, vehicle), (vehicle, 0)):
        write(covariance, row, column, read(covariance, row, column, noise, noise) + noise)
    store(state.noise_prior, load(state.noise_prior) + noise)
    # A heading that is quieter than wheels give is a gyro's, whose bias is steadier too.
    quiet = state.noise_scale[state.freedom - 1, state.freedom - 1] / _NARROWEST_ON_WHEELS
    state.wander = min(quiet, 1.0) ** 2
    row, drift = state.first_bias, load(model.bias_drift_per_metre) * motion.distance * state.wander
    write(covariance, row, row, read(covariance, row, row, bias, bias) + drift)

    store(joint.nodes[0].pose, compose(pose, step))
    turn = turn_of(rotation_of(step))
    state.travel += motion.distance / state.reach + 0.5 * math.sqrt(dot(turn, turn))
    state.time += seconds
    unreported = load(model.slip_per_second) * min(seconds, _LONGEST_SLIP) ** 2
    store(state.slip, noise * _SLIP_VARIANCE + unreported)


@inner
def _learn_noise(joint: Joint) -> None:
    """Scale odometry's noise by what became known of its recent sum, and start a new sum.

    Shift, tilt and heading each have a scale along the map's axes. So a level map shows that
    gravity-aligned odometry hardly drifts in tilt.
    """
    state, covariance = joint.state, joint.covariance
    informed = 0.0
    rate = max(1.0 / (state.noise_lessons + 3.0), _SLOWEST_LEARNING) * state.learn_odometry
    heading = state.freedom - 1
    for first, end in ((0, state.dimension), (state.dimension, heading), (heading, heading + 1)):
        slope, on_wheels = 0.0, state.dimension == 2 and first == 0
        narrowest = _NARROWEST_ON_WHEELS if on_wheels else _NARROWEST
        for i in range(first, end):
            prior = state.noise_prior[i, i] + 1e-30
            revealed = (state.noise_prior[i, i] - covariance[i, i]) / prior
            slope += min(CAUTION * state.noise[i] ** 2 / prior - revealed, _LARGEST_LESSON)
            informed = max(informed, revealed)
        for i in range(first, end):
            scale = state.noise_scale[i, i] * math.exp(rate * slope / (end - first))
            state.noise_scale[i, i] = min(max(scale, narrowest), _WIDEST)
    state.noise_lessons += informed**2
    state.noise_since = state.time
    state.noise.fill(0.0)
    state.noise_prior.fill(0.0)
    for i in range(state.freedom):
        for j in range(slot_row(state, state.slots)):
            covariance[i, j] = covariance[j, i] = 0.0


@inner
def round_spread(point_like: Mat, shift_variance: float, turn_variance: float) -> Mat:
    """Return the covariance of a pose that is alike in every direction."""
    shifts = carry_point(point_like * 0.0).T @ carry_point(point_like * 0.0)
    return shifts * shift_variance + (identity(shifts) - shifts) * turn_variance


@inner
def widen_motion(joint: Joint, motion: Record, extra: Mat) -> None:
    """Add a covariance, along the map's axes, to the motion that has just been predicted."""
    covariance, vehicle = joint.covariance, joint.state.vehicle
    write(covariance, vehicle, vehicle, read(covariance, vehicle, vehicle, extra, extra) + extra)
    axes = change_axes(load(motion.step)) @ change_axes(load(joint.nodes[0].pose)).T
    store(motion.covariance, load(motion.covariance) + sandwich(axes, extra))
    joint.state.slipped = True


@kernel
def absorb_velocity(
    joints: Records,
    models: Records,
    path: Floats,
    seconds: float,
    frames: Records,
    velocity: Floats,
    covariance: Floats,
) -> None:
    """Correct odometry's biases by the velocity that a sensor measured along `path`."""
    joint, frame = joints[0], frames[0]
    state, motion = joint.state, frame.spare_motion
    _reckon(state, models[0], path, seconds, motion)
    step, mount = load(motion.step), load(state.mount)
    place = position_of(mount)
    # A chord points the way that the sensor moved half way along its arc.
    halfway = rotation_by(turn_of(rotation_of(step)) * 0.5)
    to_sensor = (halfway @ rotation_of(mount)).T * (1.0 / seconds)
    by_step = to_sensor @ carry_point(rotation_of(step) @ place)
    along = read_vector(velocity, 0, place)
    innovation = along - to_sensor @ (to_parent(step, place) - place)
    noise = read(covariance, 0, 0, place, place) + sandwich(by_step, load(motion.covariance))
    # Its direction is only as good as the mount's, and would bend the heading.
    noise += identity(place) * dot(along, along) - along @ along.T
    depends(joint, state.first_bias, by_step @ load(motion.by_bias))
    absorb(joint, innovation, noise, _DOPPLER_WEIGHT, _DOPPLER_GATE)


@kernel
def absorb_level(joints: Records, odometry: Floats) -> None:
    """In space, take in that gravity brings odometry's roll and pitch back to the truth.

    Its steps alone would let the map's tilt wander. Odometry that once strays further than such
    an error does knows no gravity, and is not asked again.
    """
    joint = joints[0]
    state, pose = joint.state, load(joint.nodes[0].pose)
    seconds = state.time - state.noise_since
    if seconds < _LESSON_TIME or state.unlevel:
        return
    up = matrix(((0.0,), (0.0,), (1.0,)))
    seen = rotation_of(pose) @ rotation_of(read(odometry, 0, 0, pose, pose.T)).T @ up
    variance = 0.5 * _TILT_MEMORY * state.noise_prior[3, 3] / seconds + _LEAST_TILT**2
    depends(joint, state.vehicle + 3, lever(up))
    weight = min(seconds / (2.0 * _TILT_MEMORY), 1.0)
    noise = identity(up) * min(variance, _MOST_TILT**2)
    state.unlevel = absorb(joint, up - seen, noise, weight, _LEVEL_GATE) > _LEVEL_GATE


@kernel
def carry_forward(
    joints: Records, models: Records, path: Floats, seconds: float, frames: Records, out: Floats
) -> None:
    """Fill `out` with the pose's covariance after a further `path`, changing nothing."""
    joint, frame = joints[0], frames[0]
    state, pose, motion = joint.state, load(joint.nodes[0].pose), frame.spare_motion
    _reckon(state, models[0], path, seconds, motion)
    by, row = _transition(pose, motion), state.first_bias
    before = read(joint.covariance, row, row, by.T, by.T)
    write(out, 0, 0, sandwich(by, before) + _noise_in_map(state, pose, motion))
