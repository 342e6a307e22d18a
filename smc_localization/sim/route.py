"""A smooth closed route, and how a vehicle moves along it."""

import math
from collections.abc import Sequence

import numpy as np

from smc_localization.base.arrays import Floats

_SAMPLES = 8192
_PAUSE, _RUN_UP = 1.0, 2.0  # seconds at rest, and time constant of gathering speed
_SURGE, _SURGE_PERIOD = 0.2, 23.0  # share of the speed that comes and goes, and how often [s]


class Route:
    """A polygon with its corners rounded, driven round and round."""

    def __init__(
        self, corners: Sequence[tuple[float, float]], rounding: float, speed: float
    ) -> None:
        """`rounding` [m] is about the radius of a right-angled turn; `speed` is in m/s."""
        self.speed = speed
        polygon = _evenly(np.array([complex(*corner) for corner in corners]))
        waves = 2 * np.pi * np.fft.fftfreq(_SAMPLES, abs(polygon[1] - polygon[0]))
        # A Gaussian blur keeps the curvature continuous, as steering does.
        curve = _evenly(np.fft.ifft(np.fft.fft(polygon) * np.exp(-0.5 * (waves * rounding) ** 2)))
        heading = np.angle(np.roll(curve, -1) - np.roll(curve, 1))
        curve = (curve - curve[0]) * np.exp(-1j * heading[0])
        self.length = float(np.abs(curve - np.roll(curve, 1)).sum())
        self.poses: Floats = np.column_stack([curve.real, curve.imag, heading - heading[0]])
        lap = np.vstack([self.poses, self.poses[:1]])
        lap[:, 2] = np.unwrap(lap[:, 2])
        self._lap: list[list[float]] = lap.tolist()

    def pose_at(self, distance: float) -> tuple[float, float, float]:
        """Return x, y and heading after `distance` [m]. The route starts at the origin."""
        whole, share = divmod(distance / self.length * _SAMPLES, 1.0)
        index = int(whole) % _SAMPLES
        (x, y, yaw), (u, v, next_yaw) = self._lap[index], self._lap[index + 1]
        return x + share * (u - x), y + share * (v - y), yaw + share * (next_yaw - yaw)

    def distance_at(self, seconds: float) -> float:
        """Return how far the vehicle has come."""
        moving = max(seconds - _PAUSE, 0.0)
        cruising = moving + _RUN_UP * math.expm1(-moving / _RUN_UP)
        rate = 2 * math.pi / _SURGE_PERIOD
        return self.speed * (cruising + _SURGE / rate * math.sin(rate * cruising))

    def nearest(self, x: float, y: float) -> float:
        """Return the distance along the route at which it passes closest to a point."""
        index = np.hypot(self.poses[:, 0] - x, self.poses[:, 1] - y).argmin()
        return int(index) / _SAMPLES * self.length

    def clearance(self, points: Floats) -> Floats:
        """Return the distance of each of the (N, 2) points from the route."""
        offsets = points[:, None, :] - self.poses[None, ::16, :2]
        return np.sqrt((offsets**2).sum(axis=2).min(axis=1))


def _evenly(loop: np.ndarray) -> np.ndarray:
    """Resample a closed line, given as complex numbers, at even distances."""
    closed = np.append(loop, loop[0])
    along = np.append(0.0, np.cumsum(np.abs(np.diff(closed))))
    return np.interp(np.linspace(0.0, along[-1], _SAMPLES, endpoint=False), along, closed)
