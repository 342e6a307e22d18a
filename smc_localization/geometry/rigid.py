"""Poses inside kernels, in the plane or in space.

A pose is the matrix [rotation | position]. A change or an error of a pose is the vector
(shift, turn), both along the parent's axes. Only `lever`, `turn_axes`, `rotation_by` and `turn_of`
know the dimension; the rest, and all that is built on them, take it from their arguments.
"""

import math
from typing import NamedTuple

from smc_localization.base.kernels import by_rows, inner
from smc_localization.base.matrices import (
    Mat,
    above,
    beside,
    dot,
    identity,
    matrix,
    rest,
    top,
    trace,
    zeros,
)


class Shapes(NamedTuple):
    """The shapes of records' fields."""

    point: tuple[int]
    square: tuple[int, int]  # a rotation, or the covariance of a point
    pose: tuple[int, int]
    change: tuple[int]
    spread: tuple[int, int]  # the covariance of a pose

    @classmethod
    def of(cls, dimension: int) -> "Shapes":
        """Return those of the plane (2) or of space (3)."""
        d, f = dimension, dimension * (dimension + 1) // 2
        return cls((d,), (d, d), (d, d + 1), (f,), (f, f))


def _planar_lever(arm: Mat) -> Mat:
    return matrix(((-arm[1, 0],), (arm[0, 0],)))


def _spatial_lever(arm: Mat) -> Mat:
    x, y, z = arm[0, 0], arm[1, 0], arm[2, 0]
    return matrix(((0.0, z, -y), (-z, 0.0, x), (y, -x, 0.0)))


def _planar_rotation(turn: Mat) -> Mat:
    cos, sin = math.cos(turn[0, 0]), math.sin(turn[0, 0])
    return matrix(((cos, -sin), (sin, cos)))


def _spatial_rotation(turn: Mat) -> Mat:
    half = 0.5 * math.sqrt(dot(turn, turn)) + 1e-100
    cross = lever(turn * (-0.5 * math.sin(half) / half))
    return identity(turn) + (cross * math.cos(half) + cross @ cross) * 2.0


def _planar_turn(rotation: Mat) -> Mat:
    return matrix(((math.atan2(rotation[1, 0], rotation[0, 0]),),))


def _spatial_turn(rotation: Mat) -> Mat:
    skew, cos = (rotation - rotation.T) * 0.5, 0.5 * (trace(rotation) - 1.0)
    axis = matrix(((skew[2, 1],), (skew[0, 2],), (skew[1, 0],)))
    angle = math.atan2(math.sqrt(dot(axis, axis)), cos)
    if cos < -0.99:  # the skew part vanishes at a half turn, and only tells the sign
        outer = (rotation + rotation.T) * 0.5 - identity(rotation) * cos
        k = 0 if outer[0, 0] > 0.6 else 1 if outer[1, 1] > 0.6 else 2
        column = matrix(((outer[0, k],), (outer[1, k],), (outer[2, k],)))
        axis = column * math.copysign(1.0, dot(column, axis))
    return axis * (angle / (math.sqrt(dot(axis, axis)) + 1e-100))


# How the end of an arm moves for a small turn about its start.
lever = by_rows({2: _planar_lever, 3: _spatial_lever})
# The matrix that takes a turn from a child's axes to its parent's.
turn_axes = by_rows({2: lambda rotation: matrix(((1.0,),)), 3: lambda rotation: rotation})
rotation_by = by_rows({1: _planar_rotation, 3: _spatial_rotation})
turn_of = by_rows({2: _planar_turn, 3: _spatial_turn})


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
