"""A measured figure, what is asked of it, and the table that shows both."""

import math
from collections.abc import Iterable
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
        digits = f"{self.value:,.0f}" if abs(self.value) >= 99.95 else f"{self.value:#.3g}"
        return [self.name, self._with_unit(digits), *targets, verdict]

    def _reaches(self, target: Target | None) -> bool:
        return self.value is not None and target is not None and target.holds(self.value)

    def _with_unit(self, amount: object) -> str:
        return f"{amount} {self.unit}".strip()


def table(figures: Iterable[Figure]) -> list[list[str]]:
    """Return a heading, and a row for each figure."""
    return [["figure", "measured", "required", "aim", "verdict"], *map(Figure.cells, figures)]


def markdown(rows: list[list[str]]) -> str:
    """Return a heading and rows as a Markdown table."""
    heading, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *body])
