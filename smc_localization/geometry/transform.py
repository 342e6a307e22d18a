"""One rigid transform, as plain floats: the pose type everywhere outside the kernels."""

import math
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats

# Makes a named tuple of a plain one, in a third of the time of its own constructor.
packed = tuple.__new__
_PARALLEL = 1.0 - 1e-12  # a cosine between quaternions


class Transform(NamedTuple):
    """The pose of a child frame in its parent: a translation [m] and a unit quaternion."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    qx: float = 0.0
    qy: float = 0.0
    qz: float = 0.0
    qw: float = 1.0

    @classmethod
    def planar(cls, x: float, y: float, yaw: float) -> "Transform":
        """Return the pose at x, y [m] with heading yaw [rad]."""
        return packed(cls, (x, y, 0.0, 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)))

    @classmethod
    def from_angles(
        cls, x: float, y: float, z: float, roll: float, pitch: float, yaw: float
    ) -> "Transform":
        """Return the pose of a position and ROS's turns [rad] about the fixed x, y and z axes."""
        rolled = cls(qx=math.sin(roll / 2), qw=math.cos(roll / 2))
        pitched = cls(z=z, qy=math.sin(pitch / 2), qw=math.cos(pitch / 2))
        return cls.planar(x, y, yaw) @ pitched @ rolled

    @classmethod
    def from_matrix(cls, pose: Floats) -> "Transform":
        """Return the pose of a [rotation | position] matrix, planar or spatial."""
        if len(pose) == 2:
            (cos, _, x), (sin, _, y) = pose.tolist()
            return cls.planar(x, y, math.atan2(sin, cos))
        (a, b, c, x), (d, e, f, y), (g, h, i, z) = pose.tolist()
        # Each row is the quaternion times one of its own parts; the largest is the best kept.
        rows = (
            (1 + a - e - i, b + d, c + g, h - f),
            (b + d, 1 - a + e - i, f + h, c - g),
            (c + g, f + h, 1 - a - e + i, d - b),
            (h - f, c - g, d - b, 1 + a + e + i),
        )
        best = rows[max(range(4), key=lambda k: rows[k][k])]
        scale = math.copysign(1.0 / math.hypot(*best), best[3])
        return cls(x, y, z, *(scale * part for part in best))

    @property
    def yaw(self) -> float:
        """The heading of the child's x axis, seen from above."""
        _, _, _, x, y, z, w = self
        return math.atan2(2.0 * (w * z + x * y), 1.0 - 2.0 * (y * y + z * z))

    def flattened(self) -> "Transform":
        """Return this pose without height, roll and pitch."""
        x, y, z, qx, qy, _, qw = self
        return Transform.planar(x, y, self.yaw) if z or qx or qy or qw <= 0.0 else self

    def matrix(self, dimension: int = 2) -> Floats:
        """Return the [rotation | position] matrix that kernels use; in the plane, flattened."""
        return np.array(self.entries(dimension), float).reshape(dimension, -1)

    def entries(self, dimension: int) -> tuple[float, ...]:
        """Return that matrix's entries, row after row."""
        u, v, w, x, y, z, s = self
        if dimension == 3:
            return (
                *(1 - 2 * (y * y + z * z), 2 * (x * y - s * z), 2 * (x * z + s * y), u),
                *(2 * (x * y + s * z), 1 - 2 * (x * x + z * z), 2 * (y * z - s * x), v),
                *(2 * (x * z - s * y), 2 * (y * z + s * x), 1 - 2 * (x * x + y * y), w),
            )
        yaw = self.yaw
        cos, sin = math.cos(yaw), math.sin(yaw)
        return cos, -sin, u, sin, cos, v

    def rotate(self, x: float, y: float, z: float) -> tuple[float, float, float]:
        """Return a direction of the child frame in the parent frame."""
        _, _, _, qx, qy, qz, qw = self
        return _rotated(qx, qy, qz, qw, x, y, z)

    def moved(self, points: Floats) -> Floats:
        """Return (N, 2) points of the child frame in the parent frame, seen from above."""
        matrix = self.matrix()
        return points @ matrix[:, :2].T + matrix[:, 2]

    def __matmul__(self, other: "Transform") -> "Transform":
        x, y, z, ax, ay, az, aw = self
        u, v, w, bx, by, bz, bw = other
        u, v, w = _rotated(ax, ay, az, aw, u, v, w)
        return packed(Transform, (x + u, y + v, z + w) + _product(ax, ay, az, aw, bx, by, bz, bw))  # noqa: RUF005

    def inverse(self) -> "Transform":
        """Return the pose of the parent in the child."""
        x, y, z, qx, qy, qz, qw = self
        x, y, z = _rotated(-qx, -qy, -qz, qw, -x, -y, -z)
        return packed(Transform, (x, y, z, -qx, -qy, -qz, qw))

    def step_to(self, other: "Transform") -> "Transform":
        """Return another pose of the same parent in this one: `inverse() @ other`."""
        x, y, z, ax, ay, az, aw = self
        u, v, w, bx, by, bz, bw = other
        x, y, z = u - x, v - y, w - z
        if ax or ay or bx or by:
            position = _rotated(-ax, -ay, -az, aw, x, y, z)
            return packed(Transform, position + _product(-ax, -ay, -az, aw, bx, by, bz, bw))
        u, v = 2.0 * az * y, -2.0 * az * x  # the same without the zeros of level poses
        x, y = x + aw * u + az * v, y + aw * v - az * u
        return packed(Transform, (x, y, z, 0.0, 0.0, aw * bz - az * bw, aw * bw + az * bz))

    def towards(self, other: "Transform", share: float) -> "Transform":
        """Interpolate: along the straight line, and along the shorter arc."""
        x, y, z, ax, ay, az, aw = self
        u, v, w, bx, by, bz, bw = other
        cos = ax * bx + ay * by + az * bz + aw * bw
        a, b = 1.0 - share, share
        if -_PARALLEL < cos < _PARALLEL:
            angle = math.acos(abs(cos))
            sine = math.sin(angle)
            a, b = math.sin(a * angle) / sine, math.sin(b * angle) / sine
        if cos < 0.0:
            b = -b
        return packed(
            Transform,
            (
                x + share * (u - x),
                y + share * (v - y),
                z + share * (w - z),
                a * ax + b * bx,
                a * ay + b * by,
                a * az + b * bz,
                a * aw + b * bw,
            ),
        )


IDENTITY = Transform()


def _rotated(
    qx: float, qy: float, qz: float, qw: float, x: float, y: float, z: float
) -> tuple[float, float, float]:
    u, v, w = 2.0 * (qy * z - qz * y), 2.0 * (qz * x - qx * z), 2.0 * (qx * y - qy * x)
    return x + qw * u + qy * w - qz * v, y + qw * v + qz * u - qx * w, z + qw * w + qx * v - qy * u


def _product(
    ax: float, ay: float, az: float, aw: float, bx: float, by: float, bz: float, bw: float
) -> tuple[float, float, float, float]:
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )
