"""TUM trajectory files: a line `stamp x y z qx qy qz qw` for each pose."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Ints
from smc_localization.base.errors import InputError
from smc_localization.base.files import read_text, write_atomically
from smc_localization.geometry.buffer import SECOND
from smc_localization.offline.trajectory import Trajectory

_COLUMNS = ["stamp", "x", "y", "z", "qx", "qy", "qz", "qw"]
_SYNONYMS = {"t": "stamp", "time": "stamp", "timestamp": "stamp"} | {
    prefix + axis: axis for prefix in "tp" for axis in "xyz"
}
_FIELD = re.compile(r"""[^\s,;"']+""")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?][,;\t]).*")  # not a spreadsheet's #REF!
_NUMBER = re.compile(r"[-+]?\.?\d")
_LATEST = 4.6e9  # seconds whose differences still fit 64 bits as nanoseconds
_FARTHEST = 1e12
_LARGEST_FILE = 1_000_000_000  # bytes
_ROWS_AT_ONCE = 4096
_ROW = " %.6f %.6f %.6f %.9f %.9f %.9f %.9f\n"


def write_tum(path: Path, trajectory: Trajectory) -> None:
    """Write a trajectory, atomically."""
    write_atomically(path, stamped_lines(_ROW, trajectory.stamps, list(trajectory.poses.T)))


def stamped_lines(form: str, stamps: Ints, columns: Sequence[NDArray[Any]]) -> Iterator[str]:
    """Yield lines of a stamp, in seconds with every digit, and of `form` filled from the columns.

    They come piece by piece: as a whole, the text is many times its numbers' size.
    """
    for start in range(0, len(stamps), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        times = np.where(stamps[part] < 0, "-", ""), *np.divmod(np.abs(stamps[part]), SECOND)
        cells = np.array([*times, *(column[part] for column in columns)], object)
        yield f"%s%d.%09d{form}" * cells.shape[1] % tuple(cells.T.ravel().tolist())


def read_tum(path: Path) -> Trajectory:
    """Return a file's poses by stamp.

    Spaces, tabs, commas or semicolons separate the columns. Comments and lines of words above
    the first pose are skipped; one that names the eight columns sets their order.
    """
    columns = _COLUMNS
    stamps: list[int] = []
    poses = []
    for number, line in enumerate(read_text(path, "the trajectory", _LARGEST_FILE).split("\n"), 1):
        fields = _FIELD.findall(_COMMENT.sub("", line))
        try:
            if not stamps and _is_heading(fields):
                columns = _named_columns(line) or columns
                continue
            if not fields:
                continue
            stamp, pose = _parse_row(fields, columns)
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from error
        stamps.append(stamp)
        poses.append(pose)
    if not stamps:
        raise InputError(f"{path} has no poses: a line of a TUM file is `{' '.join(_COLUMNS)}`")
    return Trajectory(np.array(stamps, np.int64), np.array(poses)).in_order()


def _is_heading(fields: list[str]) -> bool:
    """Say whether a line is at least half words: a pose with a slip in it is not."""
    return 2 * sum(bool(_NUMBER.match(field)) for field in fields) <= len(fields)


def _named_columns(line: str) -> list[str] | None:
    bare = re.sub(r"\[.*?\]|\(.*?\)|[#%_]", "", line.lower())  # without units and marks
    names = [_SYNONYMS.get(name, name) for name in _FIELD.findall(bare)]
    if sorted(names) == sorted(_COLUMNS):
        return names
    if len(names) == len(_COLUMNS) and re.fullmatch(r"[qo].*w", names[4]):
        raise ValueError(f"a TUM file has qw last; or name the columns from {' '.join(_COLUMNS)}")
    return None


def _parse_row(fields: list[str], columns: list[str]) -> tuple[int, list[float]]:
    if len(fields) != len(columns):
        hint = (
            " (a comma separates columns; decimals take a point)"
            if len(fields) > len(columns)
            else ""
        )
        raise ValueError(f"{len(fields)} values, where `{' '.join(columns)}` are 8{hint}")
    texts = dict(zip(columns, fields, strict=True))
    seconds, x, y, z, *rotation = (_number(name, texts[name]) for name in _COLUMNS)
    if abs(seconds) > _LATEST:
        raise ValueError(f"the stamp {texts['stamp']} is too large; stamps are in seconds")
    if math.hypot(x, y, z) > _FARTHEST:
        raise ValueError(f"the position is over {_FARTHEST:g} m from the origin")
    norm = math.hypot(*rotation)
    if not 0.9 < norm < 1.1:
        raise ValueError(f"qx qy qz qw is no rotation: its length is {norm:.3g}, not 1")
    # Not through a float, which has no room for the nanoseconds of a Unix time.
    return round(Decimal(texts["stamp"]).scaleb(9)), [x, y, z, *(q / norm for q in rotation)]


def _number(name: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{name} must be a number, not {text[:40]!r}")
    return number
