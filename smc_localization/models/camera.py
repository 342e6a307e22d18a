"""From pixels to rays."""

import math
from typing import NamedTuple

_MOST_STEPS, _CLOSE = 100, 1e-6


class Pinhole(NamedTuple):
    """Focal lengths and principal point, in the pixels of the image as it is published."""

    fx: float
    fy: float
    cx: float
    cy: float


class Camera(NamedTuple):
    """A calibrated camera. Its frame is optical: x right, y down, z forward."""

    width: float
    height: float
    raw: Pinhole
    rectified: Pinhole
    distortion: tuple[float, ...]  # k1 k2 p1 p2 k3 k4 k5 k6, or a fisheye's k1 k2 k3 k4 and zeros
    fisheye: bool = False

    def ray(self, u: float, v: float, rectified: bool) -> tuple[float, float, float]:
        """Return the unit ray of a pixel; NaN where the lens model cannot be inverted."""
        fx, fy, cx, cy = self.rectified if rectified else self.raw
        point = complex((u - cx) / fx, (v - cy) / fy)
        if not rectified and any(self.distortion):
            point = self._undistorted(point)
        radius = abs(point)
        angle = radius if self.fisheye and not rectified else math.atan(radius)
        point *= math.sin(angle) / radius if radius else 0.0
        return point.real, point.imag, math.cos(angle)

    def _undistorted(self, seen: complex) -> complex:
        point = seen
        for _ in range(_MOST_STEPS):
            gain, shift = self._distortion_at(point)
            miss = seen - gain * point - shift
            if abs(miss) < _CLOSE:
                return point
            if not (gain > 0.0 and abs(point) < 100.0):
                break
            # Less than the whole step, which overshoots where the lens magnifies.
            point += 0.7 * miss / gain
        return complex(math.nan, math.nan)

    def _distortion_at(self, point: complex) -> tuple[float, complex]:
        """Return the radial gain and the tangential shift."""
        x, y = point.real, point.imag
        s = x * x + y * y
        if self.fisheye:
            k1, k2, k3, k4 = self.distortion[:4]
            return 1.0 + s * (k1 + s * (k2 + s * (k3 + s * k4))), 0j
        k1, k2, p1, p2, k3, k4, k5, k6 = self.distortion
        below = 1.0 + s * (k4 + s * (k5 + s * k6))
        gain = (1.0 + s * (k1 + s * (k2 + s * k3))) / below if below else math.nan
        return gain, 2.0 * (p2 * x + p1 * y) * point + s * complex(p2, p1)
