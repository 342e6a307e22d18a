"""The cells and numbers of a table that a person typed, or saved from a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

_COMMENT = re.compile(r"""(?:^[\s"]*|\s)(?:#(?!N/A|[A-Z/0]+[!?]|#+(?:[,;\t]|$))|//).*""")
_QUOTED = re.compile(r'"[^"]*"')
_QUANTITY = re.compile(r"([-+]?(?:\d*[.,]\d+|\d+\.?)(?:e[-+]?\d+)?)\s*([a-z°]*)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_LINE = re.compile(r'((?:(?<![^,;\t\n])"(?:[^"]|"")*"(?![^,;\t\n])|[^\n])*)\n')


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line and its number. A quoted cell may hold line breaks."""
    number = 1
    for line in _LINE.findall(text + "\n"):
        yield number, line.replace("\n", " ")
        number += 1 + line.count("\n")


def without_comment(line: str) -> str:
    """Return what precedes a # or //. A spreadsheet's #REF! is no comment."""
    return _COMMENT.sub("", line)


def cells(line: str, width: int = 0) -> list[str]:
    """Split a line at its semicolons, bars, tabs, commas or spaces, without trailing blanks.

    Two tabs enclose an empty cell if that gives `width` cells; otherwise they only align.
    """
    unquoted = _QUOTED.sub("", line)
    if re.search(r",[ \t]*\t", unquoted):  # commas, with tabs to align
        unquoted = unquoted.replace("\t", "")
    splits = [_split(line, mark, width) for mark in ";|\t, " if mark in unquoted + " "]
    # A remark may hold another separator; the right one sets the numbers free.
    parts = max(splits, key=lambda split: sum(bool(quantity(part)) for part in split[:4]))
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


def doubtful_number(numbers: Iterable[str]) -> str:
    """Return a number whose mark may separate thousands, or "" if the table settles that."""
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
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise ValueError(f"this is not a line of a table ({error})") from error
    aligned = separator == " " or (separator == "\t" and len(row) != width)
    return [cell.strip() for cell in row if cell.strip() or not aligned]
