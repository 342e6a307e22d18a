"""Which hypothesis leads, how far it can be trusted, and when to look for others.

Evidence is counted in fits (`search.fits`), and each scan counts as far as its view is new. A pose
that has been tracked or given is the incumbent, and others are its challengers. They need a wide
margin, because people and moved furniture spoil the fit of the true pose too; less of one after a
break in the view, and hardly any while the incumbent has never been told from its twins. Without an
incumbent all hypotheses are rivals alike, until one is left.
"""

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.estimators.estimate import Status
from smc_localization.estimators.localizer.challenge import (
    EVIDENT,
    MERIT_TIE,
    OVERTHROWN,
    excess,
    has_twin,
    is_evident,
    is_near,
)
from smc_localization.estimators.localizer.hypothesis import STRAY_THROUGH
from smc_localization.estimators.localizer.leader import position_spread
from smc_localization.estimators.localizer.search import distinct, merits
from smc_localization.estimators.localizer.standing import Standing

_MOST_RIVALS, _MOST_CHALLENGERS = 63, 6
_OUT, _BEATEN = 0.6, 0.1  # the lag at which a rival is dropped, and a challenger
_FIRST_LOOK = 2.0  # views that the first sight of a rival counts for
_LEAST_FIT, _LEAST_CALM_FIT, _POOR_FIT, _GOOD_FIT, _PERFECT_FIT = 0.15, 0.25, 0.55, 0.7, 0.85
_THROUGH_COST = 2.5
_ADRIFT = 0.3  # a closeness that any pose has
_PROVED, _GIVEN_PROVED = 1.5, 0.4
_ALARM = 2.0  # seconds after a break in which searches hurry and every scan counts
_SCAN_PERIOD, _LEAST_IN_ALARM = 0.1, 0.25  # scans that come quicker count for less, down to this
_VIEW_IN_A_CROWD = 0.7
_PROBATION = 10.0  # views over which a pose is fresh, once found or after a break
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 8.0  # seconds between searches
_BETWEEN_TWIN_SEARCHES = 3.0  # views
# Views. Twins are found anew, and after a long way few of them would have fitted all of it.
_LONGEST_TWINSHIP = 60.0
_SURE, _UNSURE = 0.3, 2.0  # metres of standard deviation, to start and to stop tracking


class Jury:
    """Holds the hypotheses, the leader first."""

    def __init__(self, rows: Records, given: bool) -> None:
        """Start from a pose that was `given`, or from a placeholder for the first search."""
        self.rows, self.is_placed, self.has_incumbent = rows, given, given
        self.status = Status.SEARCHING
        self.reason = "checking the pose against the map" if given else "looking for the pose"
        self._time = self._heard_at = self._next_search = self._alarm_ends = 0.0
        self._standing = Standing(given)
        self._pause, self._probation = _SHORTEST_PAUSE, _PROBATION
        self._has_searched = self._has_unlisted = self._is_suspicious = self._was_broken = False
        self._has_twins = self._owes_search = False
        self._views_unsearched = self._views_as_twin = 0.0

    @property
    def is_urgent(self) -> bool:
        """Whether the pose is in question now, and not just checked as a routine."""
        is_adrift = self._is_after_break and self.rows[0]["closeness"] < _ADRIFT
        return self.status is not Status.TRACKING or self._time < self._alarm_ends or is_adrift

    @property
    def wants_search(self) -> bool:
        """Whether a search of the whole map should start."""
        is_due = self._is_suspicious or not self._has_searched or self._owes_search
        return is_due and self._time >= self._next_search

    @property
    def room(self) -> int:
        """How many of a search's best results are worth a look."""
        if not self.has_incumbent:
            return 2 * _MOST_RIVALS
        return _MOST_CHALLENGERS * (4 if self._is_after_break else 1)

    def pass_time(self, seconds: float) -> None:
        """Move the clock on. A pose that nothing confirms is lost once it is too vague."""
        self._time += seconds
        if self.status is Status.TRACKING and position_spread(self.rows) > _UNSURE:
            self._open_contest("the scans have not fixed the position for too long")

    def note_break(self, fits_worse: bool) -> None:
        """Take note that the view has jumped, as it does in a kidnap."""
        self._owes_search |= fits_worse
        self._alarm_ends, self._next_search = self._time + _ALARM, self._time
        self._pause, self._probation, self._was_broken = _SHORTEST_PAUSE, _PROBATION, True

    def hear(self, hits: float, through: float, novelty: float, is_calm: bool) -> bool:
        """Weigh the audits of a scan, given the leader's. Say whether another now leads."""
        if self.has_incumbent:
            return self._try_incumbent(hits - through, through, novelty, is_calm)
        on_walls = np.maximum(self.rows["hits"], self.rows["closeness"])
        support = on_walls - _THROUGH_COST * self.rows["through"] - self._standing.chance
        self.rows["proof"] = (self.rows["proof"] + novelty * support).clip(0.0, 2.0 * _PROVED)
        self.rows["lead"] -= novelty * _lags(self.rows)
        self._is_suspicious = on_walls[0] - through < _GOOD_FIT or self._has_unlisted
        changed = self._rank()
        is_alone = len(self.rows) == 1 and self._has_searched and not self._has_unlisted
        if is_alone and self.rows[0]["proof"] >= _PROVED and position_spread(self.rows) < _SURE:
            self._trust()
        elif len(self.rows) > 1 and self.status is Status.SEARCHING:
            self.reason = f"{len(self.rows)} places fit the scans"
        return changed

    def admit(self, found: Records) -> bool:
        """Take in what a search has found, best first. Say whether another has taken the lead."""
        if self._is_after_break or not self._has_searched:
            self._has_twins, self._views_as_twin = True, 0.0
        is_open = self._has_twins and self._views_as_twin < _LONGEST_TWINSHIP
        self._has_twins = self.has_incumbent and is_open and has_twin(self.rows[:1], found)
        self._has_searched, self._next_search = True, self._time + self._pause
        self._owes_search = False
        self._views_unsearched, is_settled = 0.0, self.has_incumbent and not self._has_twins
        self._pause = min(self._pause * (2.0 if is_settled else 1.15), _LONGEST_PAUSE)
        if self.has_incumbent:
            return self.challenge(found)
        if not len(found):
            return False
        was_placed, self.is_placed = self.is_placed, True
        known = self.rows if was_placed else self.rows[:0]
        rows = np.concatenate([known, found])
        lags = _FIRST_LOOK * _lags(rows)
        rows["lead"][len(known) :] = (lags[0] if was_placed else 0.0) - lags[len(known) :]
        self.rows = distinct(rows)
        self._has_unlisted = int((self.rows["lead"] > -_OUT / 2).sum()) > 1 + _MOST_RIVALS
        return self._rank() or not was_placed

    def challenge(self, found: Records) -> bool:
        """Set hypotheses against the incumbent. Say whether one has taken the lead."""
        found["lead"] = self._excess(found)
        self.rows = np.concatenate([self.rows, found[found["lead"] > 0.0]])
        return self._review_challengers()

    def _try_incumbent(self, fit: float, through: float, novelty: float, is_calm: bool) -> bool:
        self._is_suspicious = fit < _POOR_FIT or through > 2.0 * STRAY_THROUGH
        if self._has_twins:  # to find them anew is cheaper than to follow them all
            self._views_unsearched += novelty
            self._views_as_twin += novelty
            self._is_suspicious |= self._views_unsearched > _BETWEEN_TWIN_SEARCHES
        if self.status is Status.SEARCHING:
            self.rows[0]["proof"] += novelty * (fit - (_LEAST_CALM_FIT if is_calm else _LEAST_FIT))
            is_proved = self._has_searched and self.rows[0]["proof"] >= _GIVEN_PROVED
            is_sharp = len(self.rows) == 1 and position_spread(self.rows) < _UNSURE
            if is_sharp and (is_proved or fit >= _PERFECT_FIT):
                self._trust()
        if self._has_searched and len(self.rows) == 1:
            self._probation -= novelty
        seconds, self._heard_at = self._time - self._heard_at, self._time
        scans, is_alarmed = min(seconds / _SCAN_PERIOD, 1.0), self._time < self._alarm_ends
        haste = max(scans, _LEAST_IN_ALARM) * is_alarmed
        if through > STRAY_THROUGH:
            novelty = max(novelty, haste)
        if not is_calm and through > 2.0 * STRAY_THROUGH:  # the crowd opens other gaps each time
            novelty = max(novelty, scans * _VIEW_IN_A_CROWD)
        if self._standing.is_disproved_by(fit, novelty, is_calm, self._probation > 0.0):
            if not self._is_after_break:
                self._standing.note_false_claim()
            self._open_contest("the scans pass through the map's walls")
        elif len(self.rows) > 1:
            gains = novelty * self._excess(self.rows[1:])
            if is_alarmed and is_calm:
                evident = is_evident(self.rows[:1], self.rows[1:])
                gains[evident] = np.maximum(gains[evident], haste * EVIDENT)
            self.rows["lead"][1:] += gains
            return self._review_challengers()
        return False

    @property
    def _is_after_break(self) -> bool:
        return self._was_broken and self._probation > 0.0

    def _excess(self, challengers: Records) -> Floats:
        is_fresh = self._probation > 0.0
        return excess(self.rows[:1], challengers, is_fresh, self._is_after_break, self._has_twins)

    def _review_challengers(self) -> bool:
        self.rows = distinct(self.rows[self.rows["lead"] > -_BEATEN])[: 1 + 2 * _MOST_CHALLENGERS]
        best = int(self.rows["lead"].argmax())
        if self.rows[best]["lead"] <= OVERTHROWN:
            return False
        if is_near(self.rows[:1], self.rows)[best]:
            self.rows = self.rows[[best]]
            self.rows["lead"] = self._standing.doubt = 0.0
            self.rows["trusted"] = self.status is Status.TRACKING
            return True
        self._open_contest("the scans fit another place far better")
        return self._rank()

    def _open_contest(self, reason: str) -> None:
        self.status = Status.LOST if self.status is Status.TRACKING else self.status
        self.reason, self.has_incumbent, self._has_searched = reason, False, False
        self._next_search, self._pause = self._time, _SHORTEST_PAUSE
        self._has_twins = False
        self._standing.start_over()
        self.rows["proof"], self.rows["trusted"] = 0.0, False

    def _trust(self) -> None:
        self.status, self.reason, self.has_incumbent = Status.TRACKING, "", True
        self.rows["trusted"], self._standing.doubt, self._was_broken = True, 0.0, False
        self._alarm_ends, self._probation = self._time, _PROBATION

    def _rank(self) -> bool:
        leads = self.rows["lead"] - self.rows["lead"].max()
        order = np.argsort(-leads, kind="stable")[: 1 + _MOST_RIVALS]
        self.rows["lead"] = leads
        self.rows = distinct(self.rows[order[leads[order] > -_OUT]])
        return bool(order[0])


def _lags(rows: Records) -> Floats:
    """Return how far each is behind the best, beyond chance."""
    own = merits(rows)
    return np.maximum(own.max() - MERIT_TIE - own, 0.0)
