"""The smoother's residuals and derivatives, whitened, from the filter's own models."""

import math

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import (
    beside,
    dot,
    identity,
    load,
    read_vector,
    store,
    whitener,
    write,
)
from smc_localization.estimators.fastslam.history import Log
from smc_localization.geometry.rigid import (
    carry_point,
    carry_pose,
    change_axes,
    change_from,
    changed,
    compose,
    position_of,
)
from smc_localization.models.observation import linearise, trust

_LEAST_VARIANCE = 1e-9  # of a standstill


@kernel
def motion_factors(log: Log, biases: Floats, robust: bool, blocks: Floats) -> None:
    """Fill blocks[k] with [by pose k | by pose k + 1 | by bias | residual] of each motion."""
    for k in range(len(blocks)):
        motion = log.motions[k + 1]
        start, end = load(log.frames[k].pose), load(log.frames[k + 1].pose)
        by_bias, noise, used = load(motion.by_bias), load(motion.covariance), load(motion.bias)
        step = changed(load(motion.step), by_bias @ (read_vector(biases[k], 0, used) - used))
        expected = compose(start, step)
        own = whitener(noise + identity(noise) * _LEAST_VARIANCE)
        if robust:
            error = own @ change_axes(start).T @ change_from(expected, end)
            own *= math.sqrt(trust(dot(error, error) / len(error)))
        whiten = own @ change_axes(start).T
        by_start = whiten @ carry_pose(position_of(expected) - position_of(start))
        residual = whiten @ change_from(expected, end)
        write(blocks[k], 0, 0, beside(beside(by_start, -whiten), beside(own @ by_bias, residual)))


@kernel
def match_factors(log: Log, landmarks: Floats, which: Ints, robust: bool, blocks: Floats) -> None:
    """Fill blocks[k] with [by pose | by landmark | residual] of each match."""
    for k in range(len(blocks)):
        match, observation = log.matches[k], log.observations[k]
        pose = load(log.frames[match.frame].pose)
        position = read_vector(landmarks[which[k]], 0, pose)
        innovation, by_landmark = linearise(observation, compose(pose, load(match.mount)), position)
        whiten = whitener(load(observation.noise))
        if robust:
            whiten *= math.sqrt(trust(dot(whiten @ innovation, whiten @ innovation)))
        by_pose = -(by_landmark @ carry_point(position - position_of(pose)))
        write(blocks[k], 0, 0, whiten @ beside(beside(by_pose, by_landmark), innovation))


@kernel
def move_frames(frames: Records, changes: Floats) -> None:
    """Apply a change to the pose of each key frame."""
    for k in range(len(frames)):
        pose = load(frames[k].pose)
        change = read_vector(changes[k], 0, carry_pose(position_of(pose)))
        store(frames[k].pose, changed(pose, change))
