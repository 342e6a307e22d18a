"""Whether what is seen agrees with the loaded map."""

import math

from smc_localization.base.arrays import Record
from smc_localization.estimators.estimate import Status

_MEMORY = 1.0  # seconds
_PROOF = 3  # mapped landmarks matched in one frame
_LEAST_MISSED = 1.5  # a frame; one landmark may simply be gone
_LONGEST_UNMATCHED = 2.0  # reaches


class Health:
    """The status of one tracker."""

    def __init__(self, status: Status, reason: str) -> None:
        self.status, self.reason = status, reason
        self.has_tracked = status is Status.TRACKING
        self.trusted = 0  # landmarks below this id were made while all was well
        self._matched = self._missed = self._unmatched = self._outside = 0.0

    def note(self, state: Record, seconds: float, distance: float) -> None:
        """Take in a frame."""
        matched, missed = int(state["fixed_matched"]), int(state["fixed_missed"])
        share = -math.expm1(-max(seconds, 0.01) / _MEMORY)
        self._matched += share * (matched - self._matched)
        self._missed += share * (missed - self._missed)
        beyond_the_map = state["mapping"] and not state["fixed_expected"]
        self._outside = self._outside + distance if beyond_the_map else 0.0
        self._unmatched = 0.0 if matched else self._unmatched + distance * (not beyond_the_map)

        if self.status is not Status.TRACKING:
            proven = matched >= _PROOF and self._missed < 0.5 * self._matched
            # A given pose outside the map cannot be checked; mapping goes on from it.
            unopposed = self.status is Status.SEARCHING and self._outside > state["reach"]
            if proven or unopposed:
                self.status, self.reason, self.has_tracked = Status.TRACKING, "", True
        elif self._missed > max(2.0 * self._matched, _LEAST_MISSED):
            self.status, self.reason = (
                Status.LOST,
                "the map's landmarks are not where they should be",
            )
        elif self._unmatched > _LONGEST_UNMATCHED * state["reach"]:
            self.status = Status.LOST
            self.reason = f"no landmark of the map has been seen for {self._unmatched:.0f} m"
        if self.status is Status.TRACKING and missed <= matched and not self._unmatched:
            self.trusted = int(state["next_id"])
