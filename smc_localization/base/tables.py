"""The cells and numbers of a table that a person typed, or saved from a spreadsheet."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from smc_localization.base.arrays import Floats

_COMMENT = re.compile(r"""(?:^[\s"]*|\s)(?:#(?!N/A|[A-Z/0]+[!?]|#+(?:[,;\t]|$))|//).*""")
_QUOTED = re.compile(r'"[^"]*"')
_QUANTITY = re.compile(r"([-+]?(?:\d*[.,]\d+|\d+\.?)(?:e[-+]?\d+)?)\s*([a-z°]*)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_LINE = re.compile(r'((?:(?<![^,;\t\n])"(?:[^"]|"")*"(?![^,;\t\n])|[^\n"]+|")*)\n')
_NOT_PLAIN = re.compile(r"[^-+.\deE]")


class LineError(Exception):
    """What is wrong with a line. The reader of the file adds its name."""

    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line and its number. A quoted cell may hold line breaks."""
    number = 1
    for line in _LINE.findall(text + "\n"):
        yield number, line.replace("\n", " ")
        number += 1 + line.count("\n")


def without_comment(line: str) -> str:
    """Return what precedes a # or //. A spreadsheet's #REF! is no comment."""
    return _COMMENT.sub("", line) if "#" in line or "//" in line else line


def cells(line: str, width: int = 0) -> list[str]:
    """Split a line at its semicolons, bars, tabs, commas or spaces, without trailing blanks.

    Two tabs enclose an empty cell if that gives `width` cells; otherwise they only align.
    """
    unquoted = _QUOTED.sub("", line) if '"' in line else line
    if "\t" in unquoted and re.search(r",[ \t]*\t", unquoted):  # commas, with tabs to align
        unquoted = unquoted.replace("\t", "")
    splits = [_split(line, mark, width) for mark in ";|\t, " if mark in unquoted]
    if len(splits) > 1:  # a remark may hold another separator; the right one sets the numbers free
        splits = [max(splits, key=lambda split: sum(bool(quantity(part)) for part in split[:4]))]
    parts = splits[0] if splits else _split(line, " ", width)
    while parts and not parts[-1]:
        parts.pop()
    return parts


@lru_cache(256)  # a cell is asked about several times
def quantity(cell: str) -> tuple[float, str] | None:
    """Return a finite number, with a point or a comma, and the unit after it; None for text."""
    found = _QUANTITY.fullmatch(cell.lstrip("'").replace("\N{MINUS SIGN}", "-"))
    if not found or not math.isfinite(number := float(found[1].replace(",", "."))):
        return None
    return number, found[2].lower()


def floats(texts: Sequence[str]) -> Floats:
    """Return texts as numbers, with NaN for each that is none."""
    try:
        return np.fromiter(map(float, texts), float, len(texts))
    except ValueError:
        numbers = np.full(len(texts), np.nan)
        for index, text in enumerate(texts):
            with suppress(ValueError):
                numbers[index] = float(text)
        return numbers


def quantities(column: Sequence[str]) -> tuple[Floats, list[str]]:
    """Return the `quantity` of each cell, with NaN for text."""
    if not _NOT_PLAIN.search("".join(column)):
        return floats(column), [""] * len(column)
    numbers, units = zip(*(quantity(cell) or (math.nan, "") for cell in column), strict=True)
    return np.array(numbers), list(units)


def doubtful_number(numbers: Sequence[str]) -> str:
    """Return a number whose mark may separate thousands, or "" if the table settles that."""
    if "," not in "".join(numbers):
        return ""
    texts = [found[1] for number in numbers if (found := _QUANTITY.search(number))]
    grouped = [text for text in texts if _GROUPED.fullmatch(text)]
    commas, points = ([text for text in texts if mark in text] for mark in ",.")
    settled = not commas or (not points and len(grouped) < len(commas))
    rarer = min(commas, points, key=len)
    return "" if settled else min(grouped, key=lambda text: text not in rarer, default="")


def _split(line: str, separator: str, width: int) -> list[str]:
    if separator == "|":
        line = line.strip().strip("|")
    elif separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        row = (
            next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if '"' in line
            else line.split(separator)
        )
    except csv.Error as error:
        raise ValueError(f"this is not a line of a table ({error})") from error
    aligned = separator == " " or (separator == "\t" and len(row) != width)
    return list(filter(None, map(str.strip, row)) if aligned else map(str.strip, row))


def refuse(wrong: ArrayLike, lines: Sequence[int], cause: Callable[[int], str]) -> None:
    """Raise for the first row that is `wrong`. `cause` puts it in words, given the row's index."""
    if len(rows := np.flatnonzero(wrong)):
        raise LineError(lines[rows[0]], cause(rows[0]))


def refuse_non_rotations(lengths: Floats, lines: Sequence[int]) -> None:
    """Raise for the first quaternion that is further from unit length than rounding explains."""
    cause = "qx qy qz qw is no rotation: its length is {:.3g}, not 1"
    refuse(np.abs(lengths - 1.0) >= 0.1, lines, lambda k: cause.format(lengths[k]))
