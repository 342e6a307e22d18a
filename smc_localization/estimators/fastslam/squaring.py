"""Who is askew when the vehicle seems to crab: the first sensor, or odometry."""

import numpy as np

from smc_localization.base.arrays import Records
from smc_localization.estimators.fastslam.state import Joint
from smc_localization.models.motion import SLANT_INDEX
from smc_localization.models.warp import TURN


class Squaring:
    """Learns either the first sensor's yaw or odometry's slant, since they look the same.

    With the yaw, a new map is square to the vehicle's start, but turns a little while that is
    learnt. A radar alone drifts by more than that. Beside a sharper sensor it would show.
    """

    def __init__(self, joint: Joint, model: Records) -> None:
        self._state, self._covariance, self._learns_yaw = joint.state, joint.covariance, False
        self._priors = model["bias_covariance"][0], model["bias_drift_per_metre"][0]
        self._usual = np.array(self._priors)

    def follow(self, has_only_radars: bool) -> bool:
        """Change over if the sensors call for it, and say whether they did."""
        state, covariance = self._state, self._covariance
        if has_only_radars == self._learns_yaw or state["dimension"] != 2:
            return False
        self._learns_yaw = has_only_radars
        yaw, slant, own = state["freedom"], state["first_bias"] + SLANT_INDEX, (SLANT_INDEX,) * 2
        held, freed, unit = (slant, yaw, TURN) if has_only_radars else (yaw, slant, 1.0)
        with_held = covariance[held].copy()
        if with_held[held] > 0.0:
            covariance -= np.outer(with_held, with_held) / with_held[held]
        covariance[freed, freed] = self._usual[0][own] / unit**2
        for prior, usual in zip(self._priors, self._usual, strict=True):
            prior[own] = 0.0 if has_only_radars else usual[own]
        return True
