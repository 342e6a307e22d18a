"""What Doppler says: its own sign, the radar's velocity, and which targets stand still.

A still target on the unit ray u, seen from a radar with velocity v, closes in at u · v.
"""

import math
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Mask
from smc_localization.models.outlook import lengths

# Of Doppler to what odometry expects. The middle bin is 1.
_RATIOS = 2.0 ** np.linspace(-1.0, 1.0, 29)
_PLAUSIBLE = np.exp(-0.5 * (np.log(_RATIOS[1:-1]) / 0.25) ** 2)
_SLOWEST = 0.15  # m/s along a ray, for its Doppler to tell the sign
_MEMORY = 0.995  # a frame
_LEAST_VOTES, _MAJORITY = 3.0, 3.0

_DOPPLER_SIGMA, _ANGLE_SIGMA = 0.1, 0.015  # m/s, rad; both are scaled by what is learnt
_GATE = 3.0
_GUESSES, _MOST_JUDGES = 48, 256
_NEAR_ODOMETRY = np.linspace(-0.06, 0.06, 7)  # these shares of its speed are always tried
_FEWEST, _LEAST_SHARE = 5, 0.2  # of the returns must agree on a velocity
# Each is m/s and a share of the speed. Odometry's error: as a rule, and when wheels slip.
_USUAL_ERROR, _WIDE_ERROR, _WIDE_ODDS = (0.15, 0.05), (0.15, 0.3), 0.3
# What all returns share: rounding, a stamp that is a little off, and the mount's angle [rad].
_COMMON_ERROR, _MOUNT_SIGMA = (0.04, 0.005), 0.02
_UNMEASURED = 100.0  # m/s


class Agreement:
    """Compares Doppler with odometry, to find its sign and odometry's rough scale."""

    def __init__(self) -> None:
        self.sign = 0  # 1 if positive means receding, -1 if approaching, 0 until it is known
        self.scale = 1.0
        self._votes = np.zeros((2, len(_RATIOS)))

    def add(self, rays: Floats, dopplers: Floats, odometry: Floats) -> None:
        """Take in a frame: (N, D) rays, their Doppler as sent, and odometry's (D,) velocity."""
        expected = -(rays @ odometry)
        telling = (np.abs(expected) > max(_SLOWEST, 0.3 * math.hypot(*odometry))) & (dopplers != 0)
        if not telling.any():
            return
        ratios, count = dopplers[telling] / expected[telling], len(_RATIOS)
        bins = np.rint((np.log2(np.abs(ratios)) + 1.0) * (count - 1) / 2).astype(int)
        cells = (bins + count * (ratios < 0.0))[(bins >= 0) & (bins < count)]
        votes = np.bincount(cells, minlength=2 * count).reshape(2, count)
        self._votes = _MEMORY * self._votes + votes / max(len(ratios), _FEWEST)
        # Still targets share one ratio. Traffic and clutter are spread over many.
        peaks = self._votes[:, :-2] + self._votes[:, 1:-1] + self._votes[:, 2:]
        heights = peaks.max(axis=1)
        side = int(heights.argmax())
        if heights[side] > max(_LEAST_VOTES, _MAJORITY * heights[1 - side]):
            self.sign = 1 - 2 * side
            best = int(np.argmax(peaks[side] * _PLAUSIBLE))
            around = slice(best, best + 3)
            self.scale = float(self._votes[side, around] @ _RATIOS[around] / peaks[side, best])


class Motion(NamedTuple):
    """What one frame's Doppler shows."""

    still: Mask  # (N,)
    velocity: tuple[Floats, Floats] | None  # and its covariance, if enough returns agree


class EgoMotion:
    """Fits one radar's velocity to its still targets, and learns the noise of their Doppler."""

    def __init__(self) -> None:
        self._noise = 1.0
        self._picks = np.random.default_rng(0).random((_GUESSES, 3))

    @property
    def sigma(self) -> float:
        """The noise of one Doppler [m/s]."""
        return self._noise * _DOPPLER_SIGMA

    def fit(
        self, rays: Floats, closing: Floats, doubts: Floats, odometry: Floats, scale: float
    ) -> Motion:
        """Return the motion of (N, D) rays that close in at these speeds, near odometry's.

        doubts: (N,) errors [m/s] beyond the noise, which may all have the same sign.
        """
        speed, expected = math.hypot(*odometry), scale * odometry
        sideways = np.maximum(expected @ expected - (rays @ expected) ** 2, 0.0)
        sigmas = self._noise * np.sqrt(_DOPPLER_SIGMA**2 + _ANGLE_SIGMA**2 * sideways)
        sigmas = np.hypot(sigmas, doubts)
        if len(rays) >= _FEWEST:
            A, b = rays / sigmas[:, None], closing / sigmas
            velocity = self._likeliest(A, b, odometry, expected)
            for _ in range(3):
                still = np.abs(b - A @ velocity) < _GATE
                kept = A[still]
                covariance = np.linalg.inv(kept.T @ kept + np.eye(len(odometry)) / _UNMEASURED**2)
                velocity = expected + covariance @ (kept.T @ (b[still] - kept @ expected))
            count = len(kept)
            strays = np.abs(kept @ (velocity - odometry) * sigmas[still])
            enough = count >= max(_FEWEST, _LEAST_SHARE * len(rays))
            if enough and strays.max() < _GATE * _error(_WIDE_ERROR, speed):
                misfit = np.abs(b[still] - kept @ velocity).sum() / (count - len(odometry))
                telling = 1.0 - (doubts / sigmas)[still].max() ** 2
                self._learn(float(misfit) / math.sqrt(2.0 / math.pi), 0.05 * float(telling))
                bias = covariance @ (kept.T @ (doubts / sigmas)[still])
                common = _common_error(velocity) + np.outer(bias, bias)
                # The returns of one object err together, which about doubles the variance.
                return Motion(still, (velocity, 2.0 * covariance + common))
        allowed = _GATE * np.hypot(sigmas, _error(_USUAL_ERROR, speed))
        return Motion(np.abs(closing - rays @ expected) < allowed, None)

    def _likeliest(self, A: Floats, b: Floats, odometry: Floats, expected: Floats) -> Floats:
        """Return the velocity, of those that a few returns give, with the most support."""
        size, speed = len(odometry), math.hypot(*odometry)
        wide, misses = _error(_WIDE_ERROR, speed), b - A @ expected
        picks = (self._picks[:, :size] * len(A)).astype(int)
        few = A[picks].transpose(0, 2, 1)
        normal = few @ A[picks] + np.eye(size) / wide**2
        changes = np.linalg.solve(normal, few @ misses[picks, None])[:, :, 0]
        changes[: len(_NEAR_ODOMETRY)] = np.outer(_NEAR_ODOMETRY, expected)
        judges = slice(None, None, 1 + len(A) // _MOST_JUDGES)
        errors = (misses[judges] - changes @ A[judges].T) / _GATE
        support = np.maximum(1.0 - errors**2, 0.0).sum(axis=1)
        # A lorry that fills the view has more returns than the street, but odometry disagrees.
        usual = np.exp(-0.5 * (lengths(changes) / _error(_USUAL_ERROR, speed)) ** 2)
        slipping = np.exp(-0.5 * (lengths(changes + expected - odometry) / wide) ** 2)
        return expected + changes[np.argmax(support * np.maximum(usual, _WIDE_ODDS * slipping))]

    def _learn(self, misfit: float, rate: float) -> None:
        # At rest, rounded Doppler is exactly zero, so there is a floor.
        self._noise = min(max(self._noise * (1.0 + rate * (misfit - 1.0)), 0.3), 4.0)


def sharpened(
    points: Floats, sigmas: Floats, closing: Floats, noise: Floats, velocity: Floats
) -> tuple[Floats, Floats]:
    """Return still (N, 3) points and the noise of their azimuths, both corrected by Doppler.

    Beside a moving radar, the speed at which a target closes in tells its angle.
    """
    rays = points[:, : len(velocity)] / lengths(points)[:, None]
    slopes = rays[:, 0] * velocity[1] - rays[:, 1] * velocity[0]
    misses = closing - rays @ velocity
    measured = np.abs(misses) < _UNMEASURED
    spreads = (sigmas * slopes * measured) ** 2 + noise**2
    turns = sigmas**2 * slopes * np.where(measured, misses, 0.0) / spreads
    flat = (points[:, 0] + 1j * points[:, 1]) * np.exp(1j * turns)
    return np.column_stack([flat.real, flat.imag, points[:, 2]]), sigmas * noise / np.sqrt(spreads)


def _common_error(velocity: Floats) -> Floats:
    speed, unit = math.hypot(*velocity), np.eye(len(velocity))
    across = speed**2 * unit - np.outer(velocity, velocity)
    return _error(_COMMON_ERROR, speed) ** 2 * unit + _MOUNT_SIGMA**2 * across


def _error(parts: tuple[float, float], speed: float) -> float:
    return parts[0] + parts[1] * speed
