"""What the kernels of point clouds share.

They go through a cloud block by block. Arithmetic has loops of its own, without branches, which
the compiler turns into vector instructions; sorting the results into cells comes after.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import inner, multiply_add
from smc_localization.geometry.transform import Transform

BLOCK = 512  # points, which stay in the processor's first cache

Vector = tuple[float, float, float]
Turn = tuple[Vector, Vector, Vector]  # the rows of a rotation matrix
Block = tuple[Floats, NDArray[np.int32]]


class Cloud(NamedTuple):
    """One sweep, in the lidar's frame."""

    points: NDArray[np.float32]  # (3, N)
    shares: NDArray[np.float32]  # (N,) of the moment's step when each was taken; empty if unknown


def new_block() -> Block:
    """Return scratch space: rows of numbers, and a row of cells."""
    return np.empty((5, BLOCK)), np.empty(BLOCK, np.int32)


def turn_of(pose: Transform) -> Any:
    """Return the `Turn` of a pose."""
    return tuple(map(tuple, pose.matrix(3)[:, :3].tolist()))


@inner
def along(row: Vector, x: float, y: float, z: float) -> float:
    """Return the product of a row and a vector."""
    return float(multiply_add(row[0], x, multiply_add(row[1], y, row[2] * z)))


@inner
def turned(turn: Turn, x: float, y: float, z: float) -> Vector:
    """Return a vector times a rotation matrix."""
    return along(turn[0], x, y, z), along(turn[1], x, y, z), along(turn[2], x, y, z)


@inner
def sector_of(x: float, y: float, count: int) -> np.int32:
    """Return which of `count` sectors from -π to π holds a direction, to 0.0001 rad, or -1."""
    ratio = (abs(y) - abs(x)) / (abs(y) + abs(x))  # the tangent of the angle from the diagonal
    square = ratio * ratio
    fit = 0.999214 + square * (-0.321175 + square * (0.146264 - 0.038986 * square))
    angle = 0.25 * math.pi + ratio * fit
    angle = math.copysign(math.pi - angle if x < 0.0 else angle, y)
    place = min((angle + math.pi) * (count / math.tau), count - 0.5)
    return np.int32(place if square <= 1.0 else -1.0)
