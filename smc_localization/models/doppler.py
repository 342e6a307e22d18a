"""What Doppler says: its own sign, the radar's velocity, and which targets stand still.

A still target on the unit ray u, seen from a radar with velocity v, closes in at u · v.
"""

import math
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Mask
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import Mat, dot, identity, inverse, matrix, write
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
_CLOSING, _DOUBT, _SIGMA = 3, 4, 5  # the columns that follow a ray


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
        size, table = len(odometry), np.zeros((len(rays), 6))
        table[:, :size], table[:, _CLOSING], table[:, _DOUBT] = rays, closing, doubts
        still, found = np.empty(len(rays), bool), np.zeros((4, 3))
        found[0, :size] = odometry
        misfit, telling = _fit(table, size, scale, self._noise, self._picks, still, found)
        if math.isnan(misfit):
            return Motion(still, None)
        self._learn(misfit / math.sqrt(2.0 / math.pi), 0.05 * telling)
        return Motion(still, (found[0, :size].copy(), found[1 : size + 1, :size].copy()))

    def _learn(self, misfit: float, rate: float) -> None:
        # At rest, rounded Doppler is exactly zero, so there is a floor.
        self._noise = min(max(self._noise * (1.0 + rate * (misfit - 1.0)), 0.3), 4.0)


@kernel
def _fit(
    table: Floats, size: int, scale: float, noise: float, picks: Floats, still: Mask, found: Floats
) -> tuple[float, float]:
    """Mark the still returns, and return their misfit and how much it tells; NaN without a fit.

    table: a row for each return, which is divided by its noise. In the plane, each z is zero.
    found: odometry's velocity in the first row; becomes the fitted one, above its covariance.
    """
    odometry = _row(found, 0)
    speed, expected = math.sqrt(dot(odometry, odometry)), odometry * scale
    for k in range(len(table)):
        sideways = max(dot(expected, expected) - dot(_row(table, k), expected) ** 2, 0.0)
        variance = noise**2 * (_DOPPLER_SIGMA**2 + _ANGLE_SIGMA**2 * sideways)
        table[k, _SIGMA] = math.sqrt(variance + table[k, _DOUBT] ** 2)
        for column in range(_SIGMA):
            table[k, column] /= table[k, _SIGMA]
    if len(table) >= _FEWEST:
        velocity, unit = _likeliest(table, size, picks, odometry, expected), identity(odometry)
        covariance = unit
        for _ in range(3):
            normal, pull = unit * _UNMEASURED**-2, expected * 0.0
            for k in range(len(table)):
                still[k], ray = abs(_miss(table, k, velocity)) < _GATE, _row(table, k)
                if still[k]:
                    normal, pull = normal + ray @ ray.T, pull + ray * _miss(table, k, expected)
            covariance = inverse(normal)
            velocity = expected + covariance @ pull
        count, stray, misfit, doubt, pull = 0, 0.0, 0.0, 0.0, expected * 0.0
        for k in range(len(table)):
            if still[k]:
                count, misfit = count + 1, misfit + abs(_miss(table, k, velocity))
                stray = max(stray, abs(dot(_row(table, k), velocity - odometry)) * table[k, _SIGMA])
                doubt, pull = max(doubt, table[k, _DOUBT]), pull + _row(table, k) * table[k, _DOUBT]
        enough = count >= max(_FEWEST, _LEAST_SHARE * len(table))
        if enough and stray < _GATE * _error(_WIDE_ERROR, speed):
            bias, square = covariance @ pull, dot(velocity, velocity)
            across = unit * square - velocity @ velocity.T
            common = unit * _error(_COMMON_ERROR, math.sqrt(square)) ** 2 + across * _MOUNT_SIGMA**2
            write(found, 0, 0, velocity.T)
            # The returns of one object err together, which about doubles the variance.
            write(found, 1, 0, covariance * 2.0 + common + bias @ bias.T)
            return misfit / (count - size), 1.0 - doubt**2
    for k in range(len(table)):
        allowed = _GATE * math.hypot(1.0, _error(_USUAL_ERROR, speed) / table[k, _SIGMA])
        still[k] = abs(_miss(table, k, expected)) < allowed
    return math.nan, 0.0


@inner
def _likeliest(table: Floats, size: int, picks: Floats, odometry: Mat, expected: Mat) -> Mat:
    """Return the velocity, of those that a few returns give, with the most support."""
    speed, best, most = math.sqrt(dot(odometry, odometry)), expected, -1.0
    usual, wide = _error(_USUAL_ERROR, speed), _error(_WIDE_ERROR, speed)
    for guess in range(len(picks)):
        normal, pull = identity(expected) * wide**-2, expected * 0.0
        for pick in range(size):
            k = int(picks[guess, pick] * len(table))
            ray = _row(table, k)
            normal, pull = normal + ray @ ray.T, pull + ray * _miss(table, k, expected)
        is_near = guess < len(_NEAR_ODOMETRY)
        change = expected * _NEAR_ODOMETRY[guess] if is_near else inverse(normal) @ pull
        velocity, support = expected + change, 0.0
        for k in range(0, len(table), 1 + len(table) // _MOST_JUDGES):
            support += max(1.0 - (_miss(table, k, velocity) / _GATE) ** 2, 0.0)
        # A lorry that fills the view has more returns than the street, but odometry disagrees.
        slip = velocity - odometry
        slipping = _WIDE_ODDS * math.exp(-0.5 * dot(slip, slip) / wide**2)
        support *= max(math.exp(-0.5 * dot(change, change) / usual**2), slipping)
        if support > most:
            best, most = velocity, support
    return best


@inner
def _row(table: Floats, k: int) -> Mat:
    return matrix(((table[k, 0],), (table[k, 1],), (table[k, 2],)))


@inner
def _miss(table: Floats, k: int, velocity: Mat) -> float:
    return float(table[k, _CLOSING] - dot(_row(table, k), velocity))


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


@inner
def _error(parts: tuple[float, float], speed: float) -> float:
    return parts[0] + parts[1] * speed
