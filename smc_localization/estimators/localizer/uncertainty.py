"""The covariance that is published: the leader's, the map's rounding, and that of any rivals."""

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.estimators.given import usable_spread
from smc_localization.estimators.localizer.hypothesis import changes_from
from smc_localization.geometry.transform import Transform
from smc_localization.maps.likelihood_field import LikelihoodField
from smc_localization.models.scan_rounding import LINES, rounding_variances

# No number of scans reveals where in its cell a wall is. In cells, and in cells for each metre:
_MAP_SHIFT, _MAP_TURN = 0.12, 0.05
_LEAST_MAP_SHIFT = 0.1  # once a scan has shown which walls are in view
_ROUNDING_PERIOD = 8  # weighed scans between two looks at which walls are in view
_ELSEWHERE = 0.5  # the chance that no hypothesis is right, unless one is tracked
_LEAD_NATS = 5.0  # turns a rival's lag into its weight


class Uncertainty:
    """Hypotheses have their covariances along the field's axes, and users along the map's."""

    def __init__(
        self, field: LikelihoodField, frame: Transform, anywhere: tuple[Floats, Floats]
    ) -> None:
        """frame: the field's in the map. anywhere: the mean and covariance of all open poses."""
        self._field, self._anywhere = field, anywhere
        self._axes, self._is_turned = frame.matrix(3)[:, :3], bool(frame.qz)
        self._map_error = np.diag([_MAP_SHIFT, _MAP_SHIFT, _MAP_TURN]) ** 2 * field.cell**2
        self._lines, self._until_rounding = np.zeros((2, LINES)), 0

    def of_given(self, covariance: Floats) -> Floats:
        """Return the covariance of a hypothesis for a pose that a user has given."""
        return self._axes.T @ usable_spread(covariance, 2) @ self._axes + self._map_error

    def note_view(self, points: Floats, rows: Records) -> None:
        """Take in a scan that the tracked leader has seen."""
        self._until_rounding -= 1
        if self._until_rounding < 0:
            self._until_rounding, field = _ROUNDING_PERIOD - 1, self._field
            shared = rounding_variances(field, points, rows[0]["pose"], self._lines)
            for axis, variance in enumerate(shared):
                self._map_error[axis, axis] = max(variance, _LEAST_MAP_SHIFT**2) * field.cell**2

    def of(self, rows: Records, is_contested: bool) -> Floats:
        """Return the first hypothesis's; if it `is_contested`, one that spans the whole map."""
        covariance = rows["covariance"][0] + self._map_error
        if is_contested:
            pose, (middle, spread) = rows[0]["pose"], self._anywhere
            gaps, gap = changes_from(pose, rows["pose"]), np.append(middle[:2] - pose[:, 2], 0.0)
            covariance += gaps.T * shares(rows) @ gaps + _ELSEWHERE * (spread + np.outer(gap, gap))
        return self._axes @ covariance @ self._axes.T if self._is_turned else covariance


def shares(rows: Records) -> Floats:
    """Return the weights of rival hypotheses."""
    weights = np.exp(_LEAD_NATS * (rows["lead"] - rows["lead"].max()))
    return weights / weights.sum()
