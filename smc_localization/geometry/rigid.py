"""Poses inside kernels.

A pose is the matrix [rotation | position]. A change or an error of a pose is the vector
(shift, turn), both along the parent's axes. Only the first four functions know the dimension;
the rest, and all that is built on them, take it from their arguments.
"""

import math

from smc_localization.base.kernels import inner
from smc_localization.base.matrices import (
    Mat,
    above,
    beside,
    identity,
    matrix,
    rest,
    top,
    zeros,
)

DIMENSION, FREEDOM = 2, 3
POINT, POINT_COVARIANCE = (DIMENSION,), (DIMENSION, DIMENSION)
POSE, POSE_CHANGE, POSE_COVARIANCE = (DIMENSION, DIMENSION + 1), (FREEDOM,), (FREEDOM, FREEDOM)


@inner
def lever(arm: Mat) -> Mat:
    """Return how the end of `arm` moves for a small turn about its start."""
    return matrix(((-arm[1, 0],), (arm[0, 0],)))


@inner
def turn_axes(rotation: Mat) -> Mat:
    """Return the matrix that takes a turn from a child's axes to its parent's."""
    return matrix(((1.0,),))


@inner
def rotation_by(turn: Mat) -> Mat:
    """Return the rotation matrix of a turn."""
    cos, sin = math.cos(turn[0, 0]), math.sin(turn[0, 0])
    return matrix(((cos, -sin), (sin, cos)))


@inner
def turn_of(rotation: Mat) -> Mat:
    """Return the turn of a rotation matrix."""
    return matrix(((math.atan2(rotation[1, 0], rotation[0, 0]),),))


@inner
def rotation_of(pose: Mat) -> Mat:
    """Return the rotation part of a pose."""
    return top(pose.T, pose).T


@inner
def position_of(pose: Mat) -> Mat:
    """Return the position part of a pose."""
    return rest(pose.T, pose).T


@inner
def to_parent(pose: Mat, point: Mat) -> Mat:
    """Return a point of the pose's own frame in its parent's."""
    return rotation_of(pose) @ point + position_of(pose)


@inner
def to_child(pose: Mat, point: Mat) -> Mat:
    """Return a point of the parent's frame in the pose's own."""
    return rotation_of(pose).T @ (point - position_of(pose))


@inner
def compose(first: Mat, second: Mat) -> Mat:
    """Return `second`, given in the frame of `first`, in the parent of `first`."""
    return beside(rotation_of(first) @ rotation_of(second), to_parent(first, position_of(second)))


@inner
def between(first: Mat, second: Mat) -> Mat:
    """Return `second` in the frame of `first`."""
    return beside(rotation_of(first).T @ rotation_of(second), to_child(first, position_of(second)))


@inner
def changed(pose: Mat, change: Mat) -> Mat:
    """Return the pose after a change."""
    rotation = rotation_by(rest(change, pose)) @ rotation_of(pose)
    # One Newton step, or rounding errors would pile up into a scale over a long drive.
    rotation = rotation @ (identity(pose) * 1.5 - rotation.T @ rotation * 0.5)
    return beside(rotation, position_of(pose) + top(change, pose))


@inner
def change_from(start: Mat, end: Mat) -> Mat:
    """Return the change that takes `start` to `end`."""
    turn = turn_of(rotation_of(end) @ rotation_of(start).T)
    return above(position_of(end) - position_of(start), turn)


@inner
def carry_point(arm: Mat) -> Mat:
    """Return how a point at `arm` from a pose, and fixed to it, moves as the pose changes."""
    return beside(identity(arm), lever(arm))


@inner
def carry_pose(arm: Mat) -> Mat:
    """Return how a pose at `arm` from another, and fixed to it, changes with that one."""
    turn = lever(arm).T
    return above(carry_point(arm), beside(zeros(turn, arm), identity(turn)))


@inner
def change_axes(pose: Mat) -> Mat:
    """Return the matrix that takes a change from the pose's own axes to its parent's."""
    rotation = rotation_of(pose)
    turn = turn_axes(rotation)
    return above(beside(rotation, zeros(pose, turn)), beside(zeros(turn, pose), turn))
