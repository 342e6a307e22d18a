"""The radar front end: returns become point landmarks and the radar's own velocity."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Mask
from smc_localization.base.parameters import Parameters, parameter
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.coverage import Coverage
from smc_localization.models.doppler import Agreement, EgoMotion, sharpened
from smc_localization.models.moment import Moment
from smc_localization.models.outlook import (
    ALONG_X,
    FARTHEST,
    lengths,
    outlook,
    ranged_observations,
)
from smc_localization.models.radar_targets import point_targets
from smc_localization.models.sighting import Sighting, Velocity
from smc_localization.models.warp import RADAR_WARP

_SIGNS = {"auto": 0, "receding": 1, "approaching": -1}
_MEANINGS = {sign: meaning for meaning, sign in _SIGNS.items()}
_CERTAINTY = 0.5  # a radar's targets fade in and out
_LEAKAGE = 0.3  # m; nearer returns come from the antenna and its cover
_LANDMARK_RANGE = 70.0  # m; beyond it a beam is as wide as landmarks are apart
_FASTEST = 1e3  # m/s
_TRACKING_LAG = 0.1  # s
_AZIMUTH_SIGMA = 0.01  # rad, straight ahead
_ELEVATION_SIGMA, _BEAM_SIGMA = 0.05, 0.15  # rad: if elevation is measured, and if not


@dataclass(frozen=True)
class RadarParameters(Parameters):
    """What a radar's messages do not say."""

    doppler_sign: str = parameter(
        "auto",
        "What positive Doppler means; auto works it out for each radar once the vehicle moves.",
        choices=tuple(_SIGNS),
    )


class Returns(NamedTuple):
    """One frame of a radar, in its own frame."""

    points: Floats  # (N, 3); z is 0 if it measures no elevation
    dopplers: Floats  # (N,) m/s, with the driver's sign; NaN if not measured
    strengths: Floats  # (N,) dB
    tracked: bool = False  # Doppler is taken from velocities along the radar's own, turning axes


class RadarFrontEnd:
    """Observes the still point targets of one radar."""

    def __init__(self, parameters: RadarParameters, dimension: int) -> None:
        self._given_sign, self._dimension = _SIGNS[parameters.doppler_sign], dimension
        self._agreement, self._ego, self._coverage = Agreement(), EgoMotion(), Coverage(_CERTAINTY)
        self._has_doppler = False
        self._returns = self._moving = self._targets = 0

    def sighting(self, returns: Returns, moment: Moment) -> Sighting:
        """Return the returns that can be landmarks and, if Doppler gives it, the velocity."""
        size = self._dimension
        mount, turn = outlook(moment.mount, ALONG_X, size)
        ranges = lengths(returns.points)
        valid = (ranges > _LEAKAGE) & (ranges < FARTHEST)
        points, ranges = returns.points[valid] @ turn.T, ranges[valid]
        rays = points[:, :size] / ranges[:, None]
        # Still targets sweep across turning axes, and a tracker's lag turns some of that outward.
        doubts = returns.tracked * _TRACKING_LAG * _turn_rate(moment) ** 2 * ranges
        still, velocity = self._motion(rays, returns.dopplers[valid], doubts, mount, moment)
        strengths = np.fmax(returns.strengths[valid][still], -FARTHEST)
        kept = np.flatnonzero(still)[point_targets(points[still], strengths)]
        kept = kept[ranges[kept] < _LANDMARK_RANGE]
        self._returns += len(points)
        self._moving += len(points) - len(strengths)
        self._targets += len(kept)

        points, ranges, sigmas = points[kept], ranges[kept], np.empty((len(kept), 3))
        # An antenna array looks narrower from the side.
        angles = _AZIMUTH_SIGMA / np.maximum(points[:, 0] / ranges, 0.5)
        if velocity:
            closing = -self._sign * returns.dopplers[valid][kept]
            noise = np.hypot(self._ego.sigma, doubts[kept])
            points, angles = sharpened(points, angles, closing, noise, velocity.value)
        sigmas[:, 0], sigmas[:, 1] = 0.12 + 0.003 * ranges, np.hypot(angles, 0.15 / ranges)
        sigmas[:, 2] = _ELEVATION_SIGMA if returns.points[valid, 2].any() else _BEAM_SIGMA
        observations = ranged_observations(points, sigmas, size)
        view = self._coverage.view_with(observations["point"])
        return Sighting(
            mount,
            observations,
            view,
            moment.sensor,
            guessed_noise=True,
            velocity=velocity,
            warp=RADAR_WARP,
        )

    def notes(self) -> dict[str, str]:
        """Return what is known of Doppler, and what has become of the returns."""
        given, found = self._given_sign, self._agreement.sign
        if not self._has_doppler:
            doppler = "none in the messages"
        elif given or found:
            doppler = f"positive is {_MEANINGS[given or found]}, noise {self._ego.sigma:.2f} m/s"
            if given * found < 0:
                doppler += "; the data say that doppler_sign is wrong"
        else:
            doppler = "unused until motion shows its sign"
        moving, targets = (count / max(self._returns, 1) for count in (self._moving, self._targets))
        return {"Doppler": doppler, "returns": f"{moving:.0%} moving, {targets:.0%} point targets"}

    @property
    def _sign(self) -> int:
        return self._given_sign or self._agreement.sign

    def _motion(
        self, rays: Floats, dopplers: Floats, doubts: Floats, mount: Transform, moment: Moment
    ) -> tuple[Mask, Velocity | None]:
        """Return which returns may stand still, and the radar's velocity."""
        still, measured = np.ones(len(rays), bool), np.abs(dopplers) < _FASTEST
        rays, dopplers = rays[measured], dopplers[measured]
        self._has_doppler |= bool(dopplers.any())
        if not (moment.seconds > 0.0 and self._has_doppler):
            return still, None
        step = moment.step if self._dimension == 3 else moment.step.flattened()
        odometry = _velocity(mount.inverse() @ step @ mount, moment.seconds)[: self._dimension]
        self._agreement.add(rays, dopplers, odometry)
        if not self._sign:
            return still, None
        still[measured], fit = self._ego.fit(
            rays, -self._sign * dopplers, doubts[measured], odometry, self._agreement.scale
        )
        return still, Velocity(*fit, moment.step, moment.seconds) if fit else None


def _turn_rate(moment: Moment) -> float:
    return moment.step.yaw / moment.seconds if moment.seconds else 0.0


def _velocity(step: Transform, seconds: float) -> Floats:
    """Return a frame's velocity along its own axes: a chord points the way of the arc's middle."""
    return np.array(IDENTITY.towards(step, 0.5).inverse().rotate(*step[:3])) / seconds


def warm_up() -> None:
    """Load or compile the kernels."""
    returns = Returns(np.ones((2, 3)), np.ones(2), np.zeros(2))
    RadarFrontEnd(RadarParameters("receding"), 2).sighting(returns, Moment(seconds=0.1))
