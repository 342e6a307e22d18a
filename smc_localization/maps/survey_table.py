"""The layout of a survey: which lines are landmarks, and which column is which."""

import math
import re
from functools import lru_cache, partial
from itertools import chain, compress
from typing import NamedTuple

from smc_localization.base.arrays import Mask
from smc_localization.base.tables import (
    LineError,
    cells,
    numbered_lines,
    quantity,
    refuse,
    without_comment,
)

AXES, QUATERNION, ANGLES = ("x", "y", "z"), ("qx", "qy", "qz", "qw"), ("roll", "pitch", "yaw")
NUMERIC = (*AXES, *QUATERNION, *ANGLES, "sigma")
_SPELLINGS = {
    "id": r"(tag|marker|landmark|april ?tag|aruco|barcode)? ?(id|number|no)?",
    "x": r"(pos|position|p|t)? ?x|east(ing)?",
    "y": r"(pos|position|p|t)? ?y|north(ing)?",
    "z": r"(pos|position|p|t)? ?z|height|up",
    **{name: rf"(q|quat|orientation) ?{name[1]}" for name in QUATERNION},
    "roll": "roll",
    "pitch": "pitch",
    "yaw": "yaw|theta",
    "class": "class",
    "sigma": "sigma",
    "note": r"(notes?|comments?|remarks?|description|name|(tag )?size|date|index|row)( .*)?",
}
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
METRES |= dict.fromkeys(("metres", "meters"), 1.0)
RADIANS = dict.fromkeys(("rad", "radians"), 1.0)
RADIANS |= dict.fromkeys(("deg", "degrees", "°"), math.pi / 180)
_UNIT = re.compile(rf"(.+?) ?(?:[\[(](.*)[\])]|(?: in | |(?=°))({'|'.join(METRES | RADIANS)}))")
_UNHEADED = {3: "id x y", 4: "id x y z", 8: "id x y z qx qy qz qw"}
_LONGEST_LINE = 5000
_WORD = re.compile(r"\w")


class Column(NamedTuple):
    """What a heading says of one column."""

    title: str  # as the user wrote it
    name: str  # a key of _SPELLINGS, or "" for none
    unit: str


class Table(NamedTuple):
    """A row for each landmark."""

    lines: list[int]
    cells: dict[str, list[str]]  # by the name of the column
    units: dict[str, str]  # likewise

    def select(self, rows: Mask) -> "Table":
        """Return the rows that a mask picks."""
        picks = rows.tolist()
        picked = {name: list(compress(own, picks)) for name, own in self.cells.items()}
        return Table(list(compress(self.lines, picks)), picked, self.units)


def read_table(text: str) -> Table:
    """Return a survey's cells, or raise a LineError."""
    columns, rows = _rows(text)
    lines, width = list(rows), len(columns)
    blanks = [""] * width
    flat = list(chain.from_iterable((row + blanks)[:width] for row in rows.values()))
    named = [(column, flat[k::width]) for k, column in enumerate(columns)]
    for column, own in named:
        if not column.name:
            refuse([bool(quantity(cell)) for cell in own], lines, partial(_unknown, column))
    return Table(lines, {c.name: own for c, own in named}, {c.name: c.unit for c in columns})


def _unknown(column: Column, _: int) -> str:
    return (
        f"the column {column.title} is unknown: name it one of {', '.join(NUMERIC)}, "
        "or note to have it skipped"
    )


def _rows(text: str) -> tuple[list[Column], dict[int, list[str]]]:
    """Return the columns, and the cells of each landmark by its line."""
    columns: list[Column] = []
    rows: dict[int, list[str]] = {}
    width, headed, title = 0, False, [""]
    for number, line in numbered_lines(text):
        try:
            if len(line) > _LONGEST_LINE:
                raise ValueError(f"it has over {_LONGEST_LINE:,} characters")
            content = without_comment(line)
            if not rows and not (headed and not content) and (heading := _heading(line)):
                columns, width, headed = heading, line.count("\t") + 1, True
                continue
            row = cells(content, width)
            if not _WORD.search(content) or (headed and _heading(line) == columns):
                continue
            if row and row[0].lower() in ("total", "sum"):
                continue
            if not rows and headed and all(not cell or cell[0] in "[(" for cell in row):
                columns = _with_units(columns, row)
            elif not rows and not headed and _is_title(row):
                title = row
            else:
                if not headed and (len(row) != len(columns) or len(row) == len(title)):
                    columns = max(columns, _usual_columns(row, columns, title), key=len)
                if len(row) > len(columns):
                    _check_surplus(row, columns)
                rows[number] = row
        except ValueError as error:
            raise LineError(number, error) from error
    return columns, rows


def _is_title(row: list[str]) -> bool:
    figures = [bool(quantity(cell)) for cell in row]
    return sum(figures) < 2 and not (figures[0] and len(row) > 2)


def _with_units(columns: list[Column], row: list[str]) -> list[Column]:
    units = [cell.strip("[]()").lower() for cell in row] + [""] * len(columns)
    return [c._replace(unit=unit or c.unit) for c, unit in zip(columns, units, strict=False)]


def _heading(line: str) -> list[Column]:
    """Return the columns that a line names, even as a comment; none if it is no heading."""
    if "y" not in (lower := line.lower()) and "north" not in lower:  # as most rows, and quickly
        return []
    content = without_comment(line)
    for text in (content, re.sub(r"#|^\s*(//|%)|\bcolumns:", "", line, flags=re.IGNORECASE)):
        # Hold `tag id` and `x [m]` together, in case spaces separate the columns.
        joined = re.sub(r"(?<=\w) +(?=[\[(]|id\b)", "_", text, flags=re.IGNORECASE)
        columns = [_column(title) for title in cells(joined, text.count("\t") + 1)]
        names = [column.name for column in columns]
        if "x" in names and "y" in names and (content or 2 * names.count("") < len(names)):
            return _checked(columns)
    return []


@lru_cache(256)
def _column(title: str) -> Column:
    words = re.sub(r"[\s_.:/-]+", " ", title.lower()).strip()
    split = _UNIT.fullmatch(words)
    words, unit = (split[1], (split[2] or split[3] or "").strip()) if split else (words, "")
    names = (name for name, pattern in _SPELLINGS.items() if re.fullmatch(pattern, words))
    return Column(title, next(names, "") if words else "note", unit)


def _checked(columns: list[Column]) -> list[Column]:
    if all(column.name != "id" for column in columns):
        first = next(k for k, column in enumerate(columns) if column.title)
        if columns[first].name not in ("", "note"):
            raise ValueError(
                "the heading has no id column: each landmark needs the id it is seen by"
            )
        columns[first] = columns[first]._replace(name="id")
    names = [column.name for column in columns]
    for name in ("id", "class", *NUMERIC):
        if names.count(name) > 1:
            both = " and ".join(column.title for column in columns if column.name == name)
            raise ValueError(f"the columns {both} are both the {name}: keep one")
    parts = set(names) & set(QUATERNION)
    if parts and (len(parts) < 4 or set(names) & set(ANGLES)):
        raise ValueError("an orientation is either qx qy qz qw, or roll pitch yaw")
    return columns


def _usual_columns(row: list[str], so_far: list[Column], title: list[str]) -> list[Column]:
    """Return the columns of a table without a heading."""
    if len(title) == len(row) > 2:
        raise ValueError(
            f"the heading `{' '.join(title)[:80]}` does not name the columns x and y; "
            "if it is a title, put # before it"
        )
    columns = [_column(name) for name in _UNHEADED.get(len(row), "").split()]
    if not columns:
        raise ValueError(
            f"{len(row)} values need a heading, such as `id x y z roll_deg pitch_deg yaw_deg`; "
            f"without one, a line is `{'` or `'.join(_UNHEADED.values())}`"
        )
    if so_far and (len(so_far) == 3) != (len(row) == 3):
        raise ValueError("either every landmark has a z, or none")
    return columns


def _check_surplus(row: list[str], columns: list[Column]) -> None:
    wordy = columns[-1].name in ("", "note")  # the last column may be a sentence
    if not wordy or quantity(row[len(columns) - 1]):
        raise ValueError(
            f"{len(row)} values, where the heading has {len(columns)} "
            "(where commas separate the columns, decimals take a point)"
        )
