"""Stamped poses in bulk."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from smc_localization.base.arrays import Floats, Ints
from smc_localization.geometry.poses import from_planar
from smc_localization.geometry.transform import Transform


class Trajectory(NamedTuple):
    """The poses of one frame over time."""

    stamps: Ints  # (N,) nanoseconds
    poses: Floats  # (N, 7) x y z qx qy qz qw, with unit quaternions

    @classmethod
    def of(cls, stamps: ArrayLike, poses: Sequence[Transform]) -> "Trajectory":
        """Return the trajectory of single poses."""
        return cls(np.asarray(stamps, np.int64), np.array(poses, np.float64).reshape(-1, 7))

    @classmethod
    def from_planar(cls, stamps: ArrayLike, planar: Floats) -> "Trajectory":
        """Return the trajectory of (N, 3) x, y and yaw."""
        return cls(np.asarray(stamps, np.int64), from_planar(planar))

    @classmethod
    def joined(cls, parts: Sequence["Trajectory"]) -> "Trajectory":
        """Return several as one, each after the other."""
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    @property
    def positions(self) -> Floats:
        """The (N, 3) x, y and z."""
        return self.poses[:, :3]

    def planar(self) -> Floats:
        """Return the (N, 3) x, y and yaw."""
        x, y, z, w = self.poses[:, 3:].T
        yaw = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        return np.column_stack([self.poses[:, :2], yaw])

    def rows(self, which: ArrayLike) -> "Trajectory":
        """Return the poses that an array of indices or a mask picks."""
        picked = np.asarray(which)
        return Trajectory(self.stamps[picked], self.poses[picked])

    def in_order(self) -> "Trajectory":
        """Return the poses by stamp."""
        return self.rows(np.argsort(self.stamps, kind="stable"))

    def at(self, stamps: Ints) -> "Trajectory":
        """Interpolate a trajectory that is in order. Its ends hold outside its span."""
        after = np.minimum(np.searchsorted(self.stamps, stamps), len(self.stamps) - 1)
        before = np.maximum(after - 1, 0)
        interval = np.maximum(self.stamps[after] - self.stamps[before], 1)
        share = np.clip((stamps - self.stamps[before]) / interval, 0.0, 1.0)
        first, second = self.poses[before], self.poses[after]
        second[(first[:, 3:] * second[:, 3:]).sum(axis=1) < 0, 3:] *= -1  # the shorter arc
        poses = first + share[:, None] * (second - first)
        poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
        return Trajectory(stamps, poses)
