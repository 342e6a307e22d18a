"""What one lidar usually sees."""

from typing import TypeAlias

import numpy as np

from smc_localization.models.scan_change import OUTLINE

Place: TypeAlias = tuple[float, float, float]  # x, y and yaw

_MEMORY = 0.1  # the weight of the newest scan
_LEAST_JUMP, _DEVIATIONS = 0.12, 4.0
_SLIGHT_JUMP, _CLEAN, _SOILED = 0.04, 0.015, 0.04  # the last two are shares of beams through walls
_FALL = 0.2  # in closeness
_CALM, _RESTLESS = 0.15, 0.45  # usual changes
_WORTH_IN_A_CROWD = 0.3


class Habit:
    """Its last weighed scan, and by how much one scan tends to differ from the next.

    In a crowd they always differ, and a change means less.
    """

    def __init__(self) -> None:
        self.outline = np.zeros(1, OUTLINE)
        self.weighed_at: Place | None = None  # odometry's pose
        self._change = self._deviation = self._through = self._closeness = 0.0
        self._was_broken = False
        self.has_fallen = False  # the last scan ended much further from the walls than those before
        self.is_calm = True  # its view is as steady as a building's
        self.worth = 1.0  # of a scan: the many beams that end on one passer-by are a single chance

    def is_broken_by(self, change: float, is_worse: bool = False) -> bool:
        """Say whether a change of view is far beyond the usual."""
        if is_worse:  # people change the view, and moved racks spoil the fit; a kidnap does both
            return change - self._change > max(_SLIGHT_JUMP, 2.0 * self._deviation)
        return change - self._change > max(_LEAST_JUMP, _DEVIATIONS * self._deviation)

    def note(self, change: float, through: float, closeness: float) -> bool:
        """Take in one more scan, and say whether a break begins with it."""
        is_soiled = self._through < _CLEAN and through > _SOILED
        self.has_fallen = closeness < self._closeness - _FALL
        is_worse = self.is_calm and (is_soiled or self.has_fallen)
        was_broken, self._was_broken = self._was_broken, self.is_broken_by(change, is_worse)
        self._closeness += 0.5 * (closeness - self._closeness)
        self._through += _MEMORY * (through - self._through)
        self._deviation += _MEMORY * (abs(change - self._change) - self._deviation)
        self._change += _MEMORY * (change - self._change)
        self.is_calm, self.worth = self._change < _CALM, 1.0
        if not self.is_calm:
            unrest = min((self._change - _CALM) / (_RESTLESS - _CALM), 1.0)
            self.worth -= (1.0 - _WORTH_IN_A_CROWD) * unrest
        return self._was_broken and not was_broken
