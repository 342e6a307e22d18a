"""Whether what is seen agrees with the loaded map, and with odometry."""

import math

from smc_localization.base.arrays import Record
from smc_localization.estimators.estimate import Status

_MEMORY = 1.0  # seconds
_PROOF = 3  # mapped landmarks matched in one frame; one is enough if its id fits too
_LEAST_MISSED = 1.5  # a frame; one landmark may simply be gone
_LONGEST_UNMATCHED = 2.0  # reaches
# Log odds, and seconds, at which it is alarming that observations have stopped matching.
_ALARM, _ALARM_TIME = 15.0, 0.25
_USUAL_MEMORY, _CHANCE = 2.0, 0.2  # seconds; and the share of the usual matches that luck gives
_LONGEST_FROZEN, _CROWDED = 5.0, 5  # seconds, and observations a frame


class Health:
    """The status of one tracker."""

    def __init__(self, status: Status, reason: str) -> None:
        self.status, self.reason = status, reason
        self.has_tracked = status is Status.TRACKING
        self.trusted = 0  # landmarks below this id were made while all was well
        self._matched = self._missed = self._unmatched = self._outside = self._frozen = 0.0
        # In a regular pattern a wrong pose fits again and again, so only a search undoes this.
        self._refuted = False
        self._usual: dict[str, tuple[float, float]] = {}  # by sensor: matches a frame, and when
        self._alarm = self._alarm_time = 0.0

    def note(
        self, state: Record, seconds: float, distance: float, sensor: str, misplaced: bool
    ) -> None:
        """Take in a frame of a tracker in a loaded map, and whether an id is out of place."""
        matched, missed = int(state["fixed_matched"]), float(state["fixed_missed"])
        share = -math.expm1(-max(seconds, 0.01) / _MEMORY)
        self._matched += share * (matched - self._matched)
        self._missed += share * (missed - self._missed)
        beyond_the_map = state["mapping"] and not state["fixed_expected"]
        self._outside = self._outside + distance if beyond_the_map else 0.0
        self._unmatched = 0.0 if matched else self._unmatched + distance * (not beyond_the_map)

        self._watch(state, seconds, sensor)
        absent = self._missed > max(2.0 * self._matched, _LEAST_MISSED)
        if absent or (misplaced and self._alarm_time > _ALARM_TIME):
            self._refuted = True
            self._lose("the map's landmarks are not where they should be")
        elif self._alarm > _ALARM and self._alarm_time > _ALARM_TIME:
            self._lose("what is seen has stopped matching the map")
        elif self._unmatched > _LONGEST_UNMATCHED * state["reach"]:
            self._lose(f"no landmark of the map has been seen for {self._unmatched:.0f} m")
        elif self.status is not Status.TRACKING and not self._refuted:
            proof = matched >= _PROOF or state["fixed_named"]
            # A given pose outside the map cannot be checked; mapping goes on from it.
            unopposed = self.status is Status.SEARCHING and self._outside > state["reach"]
            if (proof and self._missed < 0.5 * self._matched) or unopposed:
                self.status, self.reason, self.has_tracked = Status.TRACKING, "", True
        if (
            self.status is Status.TRACKING
            and missed <= matched
            and not (self._unmatched or self._alarm)
        ):
            self.trusted = int(state["next_id"])

    def _watch(self, state: Record, seconds: float, sensor: str) -> None:
        """Sum the evidence that a sensor matches far fewer landmarks than it lately did."""
        matched, now = int(state["fixed_matched"]), float(state["time"])
        usual, then = self._usual.get(sensor, (0.0, now))
        # A sensor that sees nothing says nothing, and nor does one that maps new ground.
        nearby = 2 * int(state["fixed_expected"]) + (not state["mapping"])
        expected = min(usual, int(state["observations"]), nearby)
        evidence = (1.0 - _CHANCE) * expected + matched * math.log(_CHANCE)
        self._alarm = min(max(self._alarm + evidence, 0.0), 2.0 * _ALARM)
        self._alarm_time = self._alarm_time + seconds if self._alarm or not matched else 0.0
        share = -math.expm1((then - now) / _USUAL_MEMORY)
        self._usual[sensor] = usual + share * (matched - usual), now

    def note_unmapped(self, state: Record, seconds: float, distance: float) -> None:
        """Take in a frame of a tracker that makes a new map."""
        if distance or state["matched"]:
            self.status, self.reason, self._frozen = Status.TRACKING, "", 0.0
        elif state["observations"] >= _CROWDED:
            self._frozen += seconds
            if self._frozen > _LONGEST_FROZEN:
                self._lose("odometry stands still, but nothing in view does")

    def _lose(self, reason: str) -> None:
        if self.status is Status.TRACKING:
            self.status, self.reason = Status.LOST, reason
