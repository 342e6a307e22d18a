"""Which hypothesis leads, how far it can be trusted, and when to look for others.

Evidence is counted in fits (`search.fits`), and each scan counts as far as its view is new. A pose
that has been tracked or given is the incumbent: a rival has to be good, and better by a wide
margin, because people and moved furniture spoil the fit of the true pose too. Without an
incumbent all hypotheses compete alike, until one is left.
"""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Mask, Records
from smc_localization.estimators.estimate import Status
from smc_localization.estimators.localizer.habit import Habit
from smc_localization.estimators.localizer.hypothesis import changes_from
from smc_localization.estimators.localizer.search import distinct, fits

_MOST_RIVALS, _MOST_CHALLENGERS = 63, 6
_TIE = 0.06  # a difference in fit that chance explains
_OUT = 0.6  # the lag at which a rival is dropped
_FIRST_LOOK = 2.0  # views that the first sight of a rival counts for
_POOR_FIT, _GOOD_FIT, _PERFECT_FIT = 0.55, 0.7, 0.85
_THROUGH_COST, _CHANCE_HITS, _PROVED = 2.0, 0.2, 1.5
_MARGIN, _MARGIN_IN_ALARM, _OVERTHROWN = (
    0.45,
    0.3,
    0.4,
)  # by which a challenger must fit better; the sum of the excess
_LEAST_CHALLENGER, _STRICTNESS = 0.6, 3.0
_NEAR_SHIFT, _NEAR_TURN, _NEAR_MARGIN = 1.2, 0.6, 0.15
_UNCONTRADICTED, _BY_THROUGH, _STRAY_THROUGH, _CROWDED = 0.04, 6.0, 0.02, 0.3
_LEAST_FIT, _GIVEN_PROVED = 0.15, 0.4
_CONTRADICTED, _DISPROVED = -0.25, 1.0  # a fit; the sum of what it falls below that
_ALARM = 2.0  # seconds after a sudden drop in which every scan counts as a new view
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 8.0  # seconds between searches
_SURE, _UNSURE = 0.3, 1.0  # metres of standard deviation, to start and to stop tracking


class Jury:
    """Holds the hypotheses, the leader first."""

    def __init__(self, rows: Records, given: bool) -> None:
        """Start from a pose that was `given`, or from a placeholder for the first search."""
        self.rows, self.is_placed, self._has_incumbent = rows, given, given
        self.status = Status.SEARCHING
        self.reason = "checking the pose against the map" if given else "looking for the pose"
        self.alarms = 0  # sudden drops in fit; a search that began before one is out of date
        self._habits: dict[str, Habit] = {}
        self._time = self._next_search = self._doubt = 0.0
        self._alarm_ends, self._pause = _ALARM, _SHORTEST_PAUSE
        self._has_searched = self._has_unlisted = self._is_suspicious = False

    @property
    def is_urgent(self) -> bool:
        """Whether the pose is in question now, and not just checked as a routine."""
        return self.status is not Status.TRACKING or self._is_alarmed

    @property
    def room(self) -> int:
        """How many of a search's best results are worth a look."""
        return _MOST_CHALLENGERS if self._has_incumbent else 2 * _MOST_RIVALS

    @property
    def _is_alarmed(self) -> bool:
        return self._time < self._alarm_ends

    @property
    def wants_search(self) -> bool:
        """Whether a search of the whole map should start."""
        return (self._is_suspicious or not self._has_searched) and self._time >= self._next_search

    def is_surprised(self, sensor: str, fit: float) -> bool:
        """Say whether a scan fits the leader much worse than that lidar's scans have of late."""
        return sensor in self._habits and self._habits[sensor].is_broken_by(fit)

    def pass_time(self, seconds: float) -> None:
        """Move the clock on. A pose that nothing confirms is lost once it is too vague."""
        self._time += seconds
        if self.status is Status.TRACKING and self._spread() > _UNSURE:
            self._open_contest("the scans have not fixed the position for too long")

    def hear(self, sensor: str, novelty: float) -> bool:
        """Weigh the hypotheses' audits of a scan. Say whether another has taken the lead."""
        leader = self.rows[0]
        fit = float(leader["hits"] - leader["through"])
        if self._has_incumbent:
            return self._try_incumbent(sensor, fit, novelty)
        support = self.rows["hits"] - _THROUGH_COST * self.rows["through"] - _CHANCE_HITS
        self.rows["proof"] = (self.rows["proof"] + novelty * support).clip(0.0, 2.0 * _PROVED)
        self.rows["lead"] -= novelty * _lags(fits(self.rows))
        self._is_suspicious = fit < _GOOD_FIT or self._has_unlisted
        changed = self._rank()
        is_alone = len(self.rows) == 1 and self._has_searched and not self._has_unlisted
        if is_alone and self.rows[0]["proof"] >= _PROVED and self._spread() < _SURE:
            self._trust()
        elif len(self.rows) > 1 and self.status is Status.SEARCHING:
            self.reason = f"{len(self.rows)} places fit the scans"
        return changed

    def admit(self, found: Records) -> bool:
        """Take in what a search has found, best first. Say whether another has taken the lead."""
        self._has_searched, self._next_search = True, self._time + self._pause
        if self._has_incumbent:
            self._pause = min(2.0 * self._pause, _LONGEST_PAUSE)
            found["lead"] = self._excess(found)
            found = found[found["lead"] > 0.0]
            self.rows = np.concatenate([self.rows, found])
            return self._review_challengers()
        if not len(found):
            return False
        was_placed, self.is_placed = self.is_placed, True
        known = self.rows if was_placed else self.rows[:0]
        rows = np.concatenate([known, found])
        lags = _FIRST_LOOK * _lags(fits(rows))
        rows["lead"][len(known) :] = lags[: len(known)][:1].sum() - lags[len(known) :]
        self.rows = distinct(rows)
        self._has_unlisted = (self.rows["lead"] > -_OUT / 2).sum() > 1 + _MOST_RIVALS
        return self._rank() or not was_placed

    def _try_incumbent(self, sensor: str, fit: float, novelty: float) -> bool:
        habit = self._habits.get(sensor) or self._habits.setdefault(sensor, Habit(fit))
        if habit.is_broken_by(fit) and not habit.was_broken:
            self._alarm_ends, self._next_search = self._time + _ALARM, self._time
            self._pause, self.alarms = _SHORTEST_PAUSE, self.alarms + 1
        habit.note(fit)
        self._is_suspicious = (fit if self._is_alarmed else habit.fit) < _POOR_FIT
        if self.status is Status.SEARCHING:
            self.rows[0]["proof"] += novelty * (fit - _LEAST_FIT)
            is_proved = self._has_searched and self.rows[0]["proof"] >= _GIVEN_PROVED
            is_sharp = len(self.rows) == 1 and self._spread() < _UNSURE
            if is_sharp and (is_proved or fit >= _PERFECT_FIT):
                self._trust()
        if self._is_alarmed and self.rows[0]["through"] > _STRAY_THROUGH:
            novelty = 1.0
        self._doubt = max(self._doubt + novelty * (_CONTRADICTED - fit), 0.0)
        if self._doubt > _DISPROVED:
            self._open_contest("the scans pass through the map's walls")
        elif len(self.rows) > 1:
            self.rows["lead"][1:] += novelty * self._excess(self.rows[1:])
            return self._review_challengers()
        return False

    def _excess(self, challengers: Records) -> Floats:
        """Return by how much each fits the last scan better than it has to."""
        incumbent, own = self.rows[:1], fits(challengers)
        better = own - fits(incumbent)
        good = own - _LEAST_CHALLENGER + incumbent["through"] - challengers["through"]
        margin = _MARGIN_IN_ALARM if self._is_alarmed else _MARGIN
        far = np.minimum(better - margin, _STRICTNESS * good)
        excess = np.where(self._is_near(challengers), better - _NEAR_MARGIN, far)
        return np.minimum(excess, self._most_excess())

    def _most_excess(self) -> float:
        """Return what one scan may count against the incumbent.

        Where people hide the walls it fits badly, but nothing contradicts it. And in a crowd no
        single scan decides.
        """
        incumbent = self.rows[0]
        most = _UNCONTRADICTED + _BY_THROUGH * max(incumbent["through"] - _STRAY_THROUGH, 0.0)
        return min(most, _OVERTHROWN / 2) if incumbent["clutter"] > _CROWDED else most

    def _is_near(self, rows: Records) -> Mask:
        gaps = changes_from(self.rows[0]["pose"], rows["pose"])
        return (np.hypot(gaps[:, 0], gaps[:, 1]) < _NEAR_SHIFT) & (abs(gaps[:, 2]) < _NEAR_TURN)

    def _review_challengers(self) -> bool:
        self.rows = distinct(self.rows[self.rows["lead"] >= 0.0])
        best = int(self.rows["lead"].argmax())
        if self.rows[best]["lead"] <= _OVERTHROWN:
            return False
        if self._is_near(self.rows)[best]:  # a correction, and no other place
            self.rows = self.rows[[best]]
            self.rows["lead"] = self._doubt = 0.0
            self.rows["trusted"] = self.status is Status.TRACKING
            return True
        self._open_contest("the scans fit another place far better")
        return self._rank()

    def _open_contest(self, reason: str) -> None:
        self.status = Status.LOST if self.status is Status.TRACKING else self.status
        self.reason, self._has_incumbent, self._has_searched = reason, False, False
        self._next_search, self._pause, self._habits = self._time, _SHORTEST_PAUSE, {}
        self.rows["proof"], self.rows["trusted"] = 0.0, False

    def _trust(self) -> None:
        self.status, self.reason, self._has_incumbent = Status.TRACKING, "", True
        self.rows["trusted"], self._doubt, self._alarm_ends = True, 0.0, self._time

    def _rank(self) -> bool:
        leads = self.rows["lead"] - self.rows["lead"].max()
        order = np.argsort(-leads, kind="stable")[: 1 + _MOST_RIVALS]
        self.rows["lead"] = leads
        self.rows = distinct(self.rows[order[leads[order] > -_OUT]])
        return bool(order[0])

    def _spread(self) -> float:
        covariance = self.rows[0]["covariance"]
        return math.sqrt(covariance[0, 0] + covariance[1, 1])


def _lags(own: Floats) -> Floats:
    """Return how far each fit is behind the best, beyond chance."""
    return np.maximum(own.max() - _TIE - own, 0.0)
