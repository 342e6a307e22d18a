"""TUM trajectory files: a line `stamp x y z qx qy qz qw` for each pose."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Ints
from smc_localization.base.errors import InputError
from smc_localization.base.files import read_text, write_atomically
from smc_localization.base.tables import LineError, floats, refuse, refuse_non_rotations
from smc_localization.geometry.buffer import SECOND
from smc_localization.offline.trajectory import Trajectory

_COLUMNS = ["stamp", "x", "y", "z", "qx", "qy", "qz", "qw"]
_SYNONYMS = {"t": "stamp", "time": "stamp", "timestamp": "stamp"} | {
    prefix + axis: axis for prefix in "tp" for axis in "xyz"
}
_SEPARATORS = str.maketrans(",;\"'", "    ")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?][,;\t]).*")  # not a spreadsheet's #REF!
_NUMBER = re.compile(r"[-+]?\.?\d")
_LATEST = 4.6e9  # seconds whose differences still fit 64 bits as nanoseconds
_FARTHEST = 1e12
_LARGEST_FILE = 1_000_000_000  # bytes
_ROWS_AT_ONCE = 4096
_FORMS = (" %.6f",) * 3 + (" %.9f",) * 4


def write_tum(path: Path, trajectory: Trajectory) -> None:
    """Write a trajectory, atomically."""
    write_atomically(path, stamped_lines(trajectory.stamps, _FORMS, list(trajectory.poses.T)))


def stamped_lines(
    stamps: Ints, forms: Sequence[str], columns: Sequence[NDArray[Any]]
) -> Iterator[str]:
    """Yield lines of a stamp, in seconds with every digit, and of each column in its form.

    They come piece by piece: as a whole, the text is many times its numbers' size.
    """
    for start in range(0, len(stamps), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        times = np.where(stamps[part] < 0, "-", ""), *np.divmod(np.abs(stamps[part]), SECOND)
        line, varying = "", []
        for form, column in zip(
            ("%s", "%d", ".%09d", *forms), (*times, *(each[part] for each in columns)), strict=True
        ):
            if (column == column[0]).all():  # as are three of a planar pose's seven
                line += form % column[0]
            else:
                line += form
                varying.append(column.tolist())
        values = [None] * (len(times[0]) * len(varying))
        for place, own in enumerate(varying):
            values[place :: len(varying)] = own
        yield f"{line}\n" * len(times[0]) % tuple(values)


def read_tum(path: Path) -> Trajectory:
    """Return a file's poses by stamp.

    Spaces, tabs, commas or semicolons separate the columns. Comments and lines of words above
    the first pose are skipped; one that names the eight columns sets their order.
    """
    lines = read_text(path, "the trajectory", _LARGEST_FILE).split("\n")
    try:
        start, columns = _heading(lines)
        parts = [
            _poses(lines[first : first + _ROWS_AT_ONCE], first + 1, columns)
            for first in range(start, len(lines), _ROWS_AT_ONCE)
        ]
    except LineError as error:
        raise InputError(f"{path}, {error}") from error
    if not parts:
        raise InputError(f"{path} has no poses: a line of a TUM file is `{' '.join(_COLUMNS)}`")
    return Trajectory.joined(parts).in_order()


def _fields(lines: list[str]) -> list[list[str]]:
    text = _COMMENT.sub("", "\n".join(lines)).translate(_SEPARATORS)
    return list(map(str.split, text.split("\n")))


def _heading(lines: list[str]) -> tuple[int, list[str]]:
    """Return how many lines are above the first pose, and the order of the columns."""
    columns = _COLUMNS
    for index, line in enumerate(lines):
        if not _is_heading(*_fields([line])):
            return index, columns
        columns = _named_columns(line, index + 1) or columns
    return len(lines), columns


def _is_heading(fields: list[str]) -> bool:
    """Say whether a line is at least half words: a pose with a slip in it is not."""
    return 2 * sum(bool(_NUMBER.match(field)) for field in fields) <= len(fields)


def _named_columns(line: str, number: int) -> list[str] | None:
    bare = re.sub(r"\[.*?\]|\(.*?\)|[#%_]", "", line.lower())  # without units and marks
    names = [_SYNONYMS.get(name, name) for name in _fields([bare])[0]]
    if sorted(names) == sorted(_COLUMNS):
        return names
    if len(names) == len(_COLUMNS) and re.fullmatch(r"[qo].*w", names[4]):
        order = " ".join(_COLUMNS)
        raise LineError(number, f"a TUM file has qw last; or name the columns from {order}")
    return None


def _poses(lines: list[str], first: int, columns: list[str]) -> Trajectory:
    """Return the poses in some lines, of which the first has the number `first`."""
    rows, width = _fields(lines), len(columns)
    counts = np.fromiter(map(len, rows), int)
    numbers, counts = (first + np.flatnonzero(counts)).tolist(), counts[counts > 0]
    refuse(counts != width, numbers, lambda k: _miscounted(counts[k], columns))
    cells = list(chain.from_iterable(rows))
    table = floats(cells).reshape(-1, width)
    for index in np.flatnonzero(~np.isfinite(table))[:1]:
        cause = f"{columns[index % width]} must be a number, not {cells[index][:40]!r}"
        raise LineError(numbers[index // width], cause)
    table = table[:, [columns.index(name) for name in _COLUMNS]]
    stamps, poses = cells[columns.index("stamp") :: width], table[:, 1:]
    with np.errstate(over="ignore"):
        distances, norms = (np.linalg.norm(part, axis=1) for part in (poses[:, :3], poses[:, 3:]))
    late = np.abs(table[:, 0]) > _LATEST
    refuse(late, numbers, lambda k: f"the stamp {stamps[k]} is too large; stamps are in seconds")
    far = f"the position is over {_FARTHEST:g} m from the origin"
    refuse(distances > _FARTHEST, numbers, lambda _: far)
    refuse_non_rotations(norms, numbers)
    poses[:, 3:] /= norms[:, None]
    # Not through a float, which has no room for the nanoseconds of a Unix time.
    exact = map(round, map(Decimal(SECOND).__mul__, map(Decimal, stamps)))
    return Trajectory(np.fromiter(exact, np.int64), poses)


def _miscounted(count: int, columns: list[str]) -> str:
    hint = " (a comma separates columns; decimals take a point)" if count > len(columns) else ""
    return f"{count} values, where `{' '.join(columns)}` are 8{hint}"
