"""What is measured, what is asked of it, and the tables that show both."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Target(NamedTuple):
    """The values that are good enough, with both ends."""

    least: float = -math.inf
    most: float = math.inf

    def holds(self, value: float) -> bool:
        """Say whether a value is inside. NaN never is."""
        return self.least <= value <= self.most

    def __str__(self) -> str:
        if self.least == -math.inf:
            return f"≤ {self.most:g}"
        return f"≥ {self.least:g}" if self.most == math.inf else f"{self.least:g} to {self.most:g}"


class Figure(NamedTuple):
    """One row of the table."""

    name: str
    value: float | None  # None if it could not be measured
    unit: str = ""
    required: Target | None = None
    aim: Target | None = None

    @property
    def missed(self) -> bool:
        """Whether it was measured and falls short of what is required."""
        return bool(self.value is not None and self.required) and not self._reaches(self.required)

    def cells(self) -> list[str]:
        """Return the name, value, required value, aim and verdict."""
        targets = [
            self._with_unit(target) if target else "" for target in (self.required, self.aim)
        ]
        if self.value is None:
            return [self.name, "not run", *targets, ""]
        verdict = "MISSED" if self.missed else "met" if self.required else ""
        if not self.missed and self._reaches(self.aim):
            verdict = "aim met"
        return [self.name, self._with_unit(_digits(self.value)), *targets, verdict]

    def _reaches(self, target: Target | None) -> bool:
        return self.value is not None and target is not None and target.holds(self.value)

    def _with_unit(self, amount: object) -> str:
        return f"{amount} {self.unit}".strip()


class Cost(NamedTuple):
    """One row of the wide table: a job's time on an input, and on one ten times the size."""

    name: str  # with the smaller input, as in "systematic resampling, 10,000 particles"
    seconds: Sequence[float]  # one alone if the job has no size
    beside: str = ""  # the peer or the floor
    theirs: Sequence[float] = ()  # its seconds on the same inputs; none if it could not be run
    required: Target | None = None  # of our time over theirs, at both sizes
    aim: Target | None = None

    @property
    def missed(self) -> bool:
        """Whether it falls short of what is required at either size."""
        return self._worst().missed

    def cells(self) -> list[str]:
        """Return the name, both times, their growth, the comparison and its verdict."""
        small, large = [*(f"{_digits(1e3 * each)} ms" for each in self.seconds), ""][:2]
        growth = f"{self.seconds[1] / self.seconds[0]:.1f} ×" if large else ""
        ratios = ", ".join(f"{_digits(ratio)} ×" for ratio in self._ratios())
        against = ratios or ("not run" if self.beside else "")
        return [self.name, small, large, growth, self.beside, against, *self._worst().cells()[2:]]

    def _ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.seconds, self.theirs, strict=False)]

    def _worst(self) -> Figure:
        return Figure(self.name, max(self._ratios(), default=None), "×", self.required, self.aim)


Row = Figure | Cost
_HEADINGS = {
    Figure: ["figure", "measured"],
    Cost: ["job", "time", "at ten times the size", "growth", "peer or floor", "against it"],
}


def tables(rows: Iterable[Row]) -> list[list[list[str]]]:
    """Return a table, with its heading, for each kind of row that there is."""
    found: dict[type, list[list[str]]] = {}
    for row in rows:
        heading = [*_HEADINGS[type(row)], "required", "aim", "verdict"]
        found.setdefault(type(row), [heading]).append(row.cells())
    return list(found.values())


def _digits(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def markdown(rows: list[list[str]]) -> str:
    """Return a heading and rows as a Markdown table."""
    heading, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *body])
