"""Whether a replay went well, and where it did not."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Mask
from smc_localization.estimators.estimate import Status
from smc_localization.offline.evaluation import LONGEST_GAP
from smc_localization.offline.journal import STATUSES
from smc_localization.offline.overlay import POOR_FIT
from smc_localization.offline.results import ODOMETRY, ONLINE, Results

MOST_LISTED = 10
_LASTED = re.compile(r" for ([\d,.]+) s$")  # to a hundredth
_PAUSE = 2.0  # seconds; spells of one kind that are closer than this are one
# Finding the pose is no trouble if it takes no more seconds, or no greater share of the way.
_FIRST_SEARCH = 10.0, 0.5
_LEAST_TOLERANCE, _TOLERANCE_OF_EXTENT = 0.5, 0.01
_BLIND_TOLERANCES = 10  # odometry is taken to drift by a tenth of the way, at worst
_MOST_DROPPED, _MOST_TROUBLE = 0.05, 0.25  # shares of the readings, and of the time


class Spell(NamedTuple):
    """A stretch of the trajectory with one kind of trouble."""

    first: int  # rows
    last: int
    what: str


@dataclass(frozen=True)
class Verdict:
    """What the report leads with."""

    grade: Literal["good", "mixed", "bad"]
    summary: str
    remarks: list[str]  # on the run as a whole
    spells: list[Spell]  # the longest, in order of time
    unlisted: int

    @property
    def heading(self) -> str:
        """The grade, in words."""
        return {
            "good": "The run went well",
            "mixed": "The run had some trouble",
            "bad": "The run did not go well",
        }[self.grade]


def judge(results: Results) -> Verdict:
    """Weigh the status, the sensors, the stated uncertainty and, given truth, the error."""
    run = _Run(results)
    # Odometry may well bridge the way from one tag to the next. If not, the error is large.
    grave = [*run.doubts(), *run.faults(), *run.large_errors()]
    spells = [*grave, *run.blind_stretches()]
    remarks = [*results.warnings, *_dropped_readings(results)]
    failed = (
        run.seconds_of(grave) > _MOST_TROUBLE * run.time[-1]
        or not run.tracking[-1]
        or (results.landmarks is not None and not len(results.landmarks.ids))
        or (results.overlay is not None and results.overlay.share < POOR_FIT)
    )
    spells.sort(key=lambda spell: run.time[spell.first] - run.time[spell.last])
    return Verdict(
        "bad" if failed else "mixed" if spells or remarks else "good",
        run.summary(run.seconds_of(spells) if spells else None),
        remarks,
        sorted(spells[:MOST_LISTED]),
        len(spells[MOST_LISTED:]),
    )


def _dropped_readings(results: Results) -> Iterator[str]:
    dropped = sum(count for name, count in results.counters.items() if name.endswith("_scans"))
    readings = dropped + int(results.journal.updates_so_far()[-1])
    if dropped > _MOST_DROPPED * readings:
        yield f"{dropped:,} of {readings:,} readings were dropped: the counters say why"


class _Run:
    """A replay's figures, with one value for each row of the trajectory."""

    def __init__(self, results: Results) -> None:
        self._results, self._journal = results, results.journal
        self._stamps, self.time = results.stamps, results.times
        steps = np.diff(results.paths[ODOMETRY].positions, axis=0)
        self._way = np.append(0.0, np.linalg.norm(steps, axis=1).cumsum())
        self._update_of_row = self._journal.updates_so_far() - 1
        self._figures = self._journal.updates()[1][self._update_of_row]
        self.tracking = self._journal.tracking()
        self._off = np.where(self.tracking, self._error_or_spread(), 0.0)
        # Half a metre matters in a room, and not on a ring road.
        tracked = results.paths[results.best].positions[self.tracking]
        extent = float(np.linalg.norm(np.ptp(tracked, axis=0))) if len(tracked) else 0.0
        self._tolerance = max(_LEAST_TOLERANCE, _TOLERANCE_OF_EXTENT * extent)

    def doubts(self) -> Iterator[Spell]:
        """Yield the spells of any other status than `tracking`, but for the first search."""
        for first, last in self._stretches(~self.tracking):
            statuses = self._figures["status"][first : last + 1]
            lost = statuses == STATUSES.index(Status.LOST)
            seconds, share = _FIRST_SEARCH
            is_long = self.time[last] > seconds and self._way[last] > share * self._way[-1]
            if first or lost.any() or is_long or not self.tracking[last]:
                row = first + int(lost.argmax())
                status = STATUSES[int(self._figures["status"][row])].value
                reason = self._journal.reason_at(self._update_of_row[row])
                yield Spell(first, last, f"{status}: {reason}" if reason else status)

    def faults(self) -> Iterator[Spell]:
        """Yield the spells in which a sensor was not in use."""
        by_kind: defaultdict[str, dict[int, str]] = defaultdict(dict)
        for row, fault in self._journal.passing_faults():
            by_kind[re.sub(r"[\d,.]+ s\b", "", fault)][row] = fault
        for texts in by_kind.values():
            noted = np.zeros(len(self.time), bool)
            for row, fault in texts.items():  # a silence began well before it could be noted
                lasted = float(found[1].replace(",", "")) if (found := _LASTED.search(fault)) else 0
                start = np.searchsorted(self.time, self.time[row] - lasted - 0.005)
                noted[start : row + 1] = True
            for first, last in self._stretches(noted):
                if self.time[last] - self.time[first] >= _PAUSE:
                    yield Spell(first, last, texts[last if noted[last] else last - 1])

    def blind_stretches(self) -> Iterator[Spell]:
        """Yield the long ways on which nothing was observed."""
        seeing = np.flatnonzero(self._journal.updated() & (self._figures["observations"] > 0))
        rows = np.concatenate([[0], seeing, [len(self.time) - 1]])
        ways = np.diff(self._way[rows])
        long = (ways > _BLIND_TOLERANCES * self._tolerance) & (np.diff(self.time[rows]) > _PAUSE)
        for index in np.flatnonzero(long):
            what = f"nothing was observed: {ways[index]:,.0f} m on odometry alone"
            yield Spell(int(rows[index]), int(rows[index + 1]), what)

    def large_errors(self) -> Iterator[Spell]:
        """Yield the spells of `tracking` far from the truth or, without one, with a wide spread."""
        what = "{:,.1f} m from the truth" if self._results.errors else "{:,.1f} m uncertain (1 σ)"
        for first, last in self._stretches(self._off > self._tolerance):
            worst = what.format(self._off[first : last + 1].max())
            yield Spell(first, last, f"tracking, but up to {worst}")

    def seconds_of(self, spells: list[Spell]) -> float:
        """Return the time that spells take. Where they overlap, it counts once."""
        troubled = np.zeros(len(self.time), bool)
        for first, last, _ in spells:
            troubled[first:last] = True
        return float(np.diff(self.time)[troubled[:-1]].sum())

    def summary(self, troubled_seconds: float | None) -> str:
        """Return how it went, and what the verdict cannot know."""
        results, found = self._results, self.time[self.tracking.argmax()]
        if not self.tracking.any():
            return "The status was never tracking, so no pose is reliable."
        sentences = [f"It found its pose after {found:,.1f} s."] if found else []
        if troubled_seconds is not None:
            sentences.append(f"Trouble took {troubled_seconds:,.1f} s of {self.time[-1]:,.1f} s.")
        else:
            bound = "of the truth" if results.errors else "by its own estimate (1 σ)"
            sentences.append(f"It tracked to the end, within {self._off.max():,.2f} m {bound}.")
        sentences.append(results.finding())
        if not results.errors and not results.placed:
            sentences.append("A new map can be wrong without the filter knowing: look at it below.")
        return " ".join(sentences)

    def _error_or_spread(self) -> Floats:
        errors = self._results.unaligned.get(ONLINE, self._results.errors.get(ONLINE))
        if not errors:
            return np.sqrt(sum(self._figures[f"var_{axis}"] for axis in "xyz"))
        after = np.minimum(np.searchsorted(errors.stamps, self._stamps), len(errors.stamps) - 1)
        known = np.abs(errors.stamps[after] - self._stamps) <= LONGEST_GAP
        return np.where(known, errors.distances[after], 0.0)

    def _stretches(self, rows: Mask) -> list[tuple[int, int]]:
        """Return the first row of each run of true rows, and the row at which it has ended."""
        edges = np.flatnonzero(np.diff(rows, prepend=False, append=False))
        firsts, lasts = edges[::2], np.minimum(edges[1::2], len(rows) - 1)
        apart = np.flatnonzero(self.time[firsts[1:]] - self.time[lasts[:-1]] >= _PAUSE)
        firsts, lasts = (
            np.append(firsts[:1], firsts[apart + 1]),
            np.append(lasts[apart], lasts[-1:]),
        )
        return list(zip(firsts.tolist(), lasts.tolist(), strict=True))
