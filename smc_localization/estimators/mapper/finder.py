"""Finding the robot again in the map so far, with the localizer."""

from collections.abc import Sequence

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.estimators.localizer.filter import Localizer
from smc_localization.estimators.localizer.parameters import LocalizerParameters
from smc_localization.estimators.mapper.keys import KeyScans
from smc_localization.estimators.mapper.parameters import MapperParameters
from smc_localization.estimators.mapper.rendering import rendered
from smc_localization.geometry import planar
from smc_localization.geometry.transform import Transform
from smc_localization.models.motion import MotionParameters
from smc_localization.models.scan import Scan

_RESOLUTION = 0.05  # metres
_SEARCHED_SCANS = 50
_OUT_OF_REACH = 25.0  # squared standard deviations


class Finder:
    """`is_adrift` if the robot has only gone far without scans, so odometry still counts."""

    def __init__(self, parameters: MapperParameters, scans: KeyScans, is_adrift: bool) -> None:
        values = {name: getattr(parameters, name) for name in MotionParameters.declarations()}
        own = LocalizerParameters(**values, seed=parameters.seed, threads=parameters.threads)
        self.localizer = Localizer(own, rendered(scans, _RESOLUTION))
        self.is_adrift, self._searched = is_adrift, 0

    @property
    def gives_up(self) -> bool:
        """Whether the robot must have left the map."""
        return self._searched >= _SEARCHED_SCANS

    def update(
        self, stamp: int, path: Sequence[Transform], scan: Scan, reckoned: Floats, spread: Floats
    ) -> Estimate:
        """Search on, given odometry's x, y and yaw and their covariance. `tracking` is a find."""
        estimate = self.localizer.update(stamp, path, scan)
        if not self.is_adrift:
            return estimate
        if estimate.status is Status.TRACKING:
            found = estimate.pose
            gap = planar.difference(reckoned, np.array([found.x, found.y, found.yaw]))
            if gap @ np.linalg.solve(spread, gap) <= _OUT_OF_REACH:
                return estimate
            reason = "the scans fit only a place that odometry cannot have reached"
            estimate = estimate._replace(status=Status.SEARCHING, reason=reason)
        self._searched += 1
        # Off the map, the best fit is a look-alike, and odometry is the better guess.
        return estimate._replace(
            pose=Transform.planar(*reckoned.tolist()), covariance=spread.copy()
        )
