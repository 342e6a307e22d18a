"""Surveyed landmarks: a table that a user types by hand or saves from a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smc_localization.base.errors import InputError
from smc_localization.base.files import write_atomically
from smc_localization.base.tables import (
    cells,
    doubtful_number,
    numbered_lines,
    quantity,
    without_comment,
)
from smc_localization.geometry.transform import Transform
from smc_localization.maps.labels import label_code
from smc_localization.maps.landmark_file import (
    LandmarkMap,
    map_text,
    parse_landmarks,
    refuse_too_many,
)

_AXES, _QUATERNION, _ANGLES = ("x", "y", "z"), ("qx", "qy", "qz", "qw"), ("roll", "pitch", "yaw")
_NUMERIC = (*_AXES, *_QUATERNION, *_ANGLES, "sigma")
_SPELLINGS = {
    "id": r"(tag|marker|landmark|april ?tag|aruco|barcode)? ?(id|number|no)?",
    "x": r"(pos|position|p|t)? ?x|east(ing)?",
    "y": r"(pos|position|p|t)? ?y|north(ing)?",
    "z": r"(pos|position|p|t)? ?z|height|up",
    **{name: rf"(q|quat|orientation) ?{name[1]}" for name in _QUATERNION},
    "roll": "roll",
    "pitch": "pitch",
    "yaw": "yaw|theta",
    "class": "class",
    "sigma": "sigma",
    "note": r"(notes?|comments?|remarks?|description|name|(tag )?size|date|index|row)( .*)?",
}
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
_METRES |= dict.fromkeys(("metres", "meters"), 1.0)
_RADIANS = dict.fromkeys(("rad", "radians"), 1.0)
_RADIANS |= dict.fromkeys(("deg", "degrees", "°"), math.pi / 180)
_UNIT = re.compile(rf"(.+?) ?(?:[\[(](.*)[\])]|(?: in | |(?=°))({'|'.join(_METRES | _RADIANS)}))")
_UNHEADED = {3: "id x y", 4: "id x y z", 8: "id x y z qx qy qz qw"}
_BLANK = ("", "-", "n/a", "na", "none", "null", "nan")
_FULL_TURN = 6.3  # radians, as people round it
_FARTHEST = 1e9
_LONGEST_LINE = 5000


class _Column(NamedTuple):
    title: str  # as the user wrote it
    name: str  # a key of _SPELLINGS, or "" for none
    unit: str


class _Landmark(NamedTuple):
    tag: str
    kind: str
    position: list[float]
    sigma: float
    orientation: list[float]


def read_map(path: Path) -> tuple[LandmarkMap, bool]:
    """Read either kind of landmark file, and say whether it is a survey."""
    text = map_text(path)
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        return parse_landmarks(path, text), False
    refuse_too_many(path, text, r"(?m)^[^#\n\d]*\d.*")
    return _parse(path, text), True


def write_survey(path: Path, landmarks: LandmarkMap) -> None:
    """Write a map as a survey. A landmark without a tag goes by its number."""
    oriented, classed = landmarks.orientations.any(), any(landmarks.classes)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    axes = _AXES[: landmarks.positions.shape[1]]
    writer.writerow(["id", *axes, *(_QUATERNION if oriented else ()), *["class"] * classed])
    for number, position, _, tag, kind, turn, _ in zip(*landmarks, strict=True):
        orientation = [f"{part:.9f}" if turn.any() else "" for part in turn] if oriented else []
        place = [f"{part:.6f}" for part in position]
        writer.writerow(
            [_as_text(tag) or number, *place, *orientation, *[_as_text(kind)] * classed]
        )
    write_atomically(path, text.getvalue())


def _as_text(label: str) -> str:
    """Keep a spreadsheet from taking a label for a formula, and the reader for a comment."""
    return f"'{label}" if label.startswith(tuple("=+-@#/'")) else label


@contextmanager
def _blaming(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{path}, line {line}: {error}") from error


def _parse(path: Path, text: str) -> LandmarkMap:
    rows = dict(_rows(path, text))
    if not rows:
        raise InputError(f"{path} has no landmarks: a line of a survey is `id x y` or `id x y z`")
    numbers = (text for row in rows.values() for name in _NUMERIC for text in row.get(name, ()))
    doubtful = doubtful_number(numbers)
    bare_angles = [
        quantity(text)
        for row in rows.values()
        for text, unit in (row[name] for name in _ANGLES if name in row)
        if not unit
    ]
    degrees = any(angle and not angle[1] and abs(angle[0]) > _FULL_TURN for angle in bare_angles)
    landmarks: list[_Landmark] = []
    first_lines: dict[int, int] = {}
    for line, row in rows.items():
        with _blaming(path, line):
            if doubtful and any(doubtful in row[name][0] for name in _NUMERIC if name in row):
                raise ValueError(
                    f"{doubtful} may be a decimal or thousands: use decimal points only"
                )
            landmark = _landmark(row, degrees)
            if (first := first_lines.setdefault(label_code(landmark.tag), line)) != line:
                raise ValueError(f"the id {landmark.tag} is on line {first} already")
            landmarks.append(landmark)
    tags, classes, positions, sigmas, orientations = zip(*landmarks, strict=True)
    return LandmarkMap(
        np.arange(len(tags)),
        np.array(positions),
        np.square(sigmas)[:, None, None] * np.eye(len(positions[0])),
        np.array(tags, object),
        np.array(classes, object),
        np.array(orientations),
        np.zeros(len(tags)),
    )


def _rows(path: Path, text: str) -> Iterator[tuple[int, dict[str, tuple[str, str]]]]:
    """Yield each landmark's line number, and the text and the heading's unit of its cells."""
    columns: list[_Column] = []
    width, headed, begun, title = 0, False, False, [""]
    for number, line in numbered_lines(text):
        with _blaming(path, number):
            if len(line) > _LONGEST_LINE:
                raise ValueError(f"it has over {_LONGEST_LINE:,} characters")
            content = without_comment(line)
            if not begun and not (headed and not content) and (heading := _heading(line)):
                columns, width, headed = heading, line.count("\t") + 1, True
                continue
            row = cells(content, width)
            if not re.search(r"\w", content) or (headed and _heading(line) == columns):
                continue
            if row and row[0].lower() in ("total", "sum"):
                continue
            figures = [bool(quantity(cell)) for cell in row]
            if not begun and headed and all(not cell or cell[0] in "[(" for cell in row):
                units = [cell.strip("[]()").lower() for cell in row] + [""] * len(columns)
                columns = [
                    c._replace(unit=u or c.unit) for c, u in zip(columns, units, strict=False)
                ]
                continue
            if not headed:
                if not begun and sum(figures) < 2 and not (figures[0] and len(row) > 2):
                    title = row
                    continue
                columns = _usual_columns(row, columns, title)
            begun = True
            yield number, _named(row, columns)


def _heading(line: str) -> list[_Column]:
    """Return the columns that a line names, even as a comment; none if it is no heading."""
    if not re.search("y|north", line, re.IGNORECASE):  # as most rows, and quickly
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
def _column(title: str) -> _Column:
    words = re.sub(r"[\s_.:/-]+", " ", title.lower()).strip()
    split = _UNIT.fullmatch(words)
    words, unit = (split[1], (split[2] or split[3] or "").strip()) if split else (words, "")
    names = (name for name, pattern in _SPELLINGS.items() if re.fullmatch(pattern, words))
    return _Column(title, next(names, "") if words else "note", unit)


def _checked(columns: list[_Column]) -> list[_Column]:
    if all(column.name != "id" for column in columns):
        first = next(k for k, column in enumerate(columns) if column.title)
        if columns[first].name not in ("", "note"):
            raise ValueError(
                "the heading has no id column: each landmark needs the id it is seen by"
            )
        columns[first] = columns[first]._replace(name="id")
    names = [column.name for column in columns]
    for name in ("id", "class", *_NUMERIC):
        if names.count(name) > 1:
            both = " and ".join(column.title for column in columns if column.name == name)
            raise ValueError(f"the columns {both} are both the {name}: keep one")
    parts = set(names) & set(_QUATERNION)
    if parts and (len(parts) < 4 or set(names) & set(_ANGLES)):
        raise ValueError("an orientation is either qx qy qz qw, or roll pitch yaw")
    return columns


def _usual_columns(row: list[str], so_far: list[_Column], title: list[str]) -> list[_Column]:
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


def _named(row: list[str], columns: list[_Column]) -> dict[str, tuple[str, str]]:
    wordy = columns[-1].name in ("", "note")  # the last column may be a sentence
    if len(row) > len(columns) and not (wordy and not quantity(row[len(columns) - 1])):
        raise ValueError(
            f"{len(row)} values, where the heading has {len(columns)} "
            "(where commas separate the columns, decimals take a point)"
        )
    filled = list(zip(columns, row + [""] * len(columns), strict=False))
    for column, cell in filled:
        if not column.name and quantity(cell):
            raise ValueError(
                f"the column {column.title} is unknown: name it one of "
                f"{', '.join(_NUMERIC)}, or note to have it skipped"
            )
    return {column.name: (cell, column.unit) for column, cell in filled}


def _landmark(row: dict[str, tuple[str, str]], degrees: bool) -> _Landmark:
    tag, kind = (row.get(name, ("", ""))[0].removeprefix("'") for name in ("id", "class"))
    tag = re.sub(r"^(\d+)[.,]0*$|:$", r"\1", tag)  # a spreadsheet's 7.00, or a typist's 7:
    if not tag or re.fullmatch(r"[-+]?\d*[.,]\d+(e.*)?", tag, re.IGNORECASE):
        raise ValueError(f"the id must be a whole number or a name, not {tag!r}")
    given = {name for name, (text, _) in row.items() if text.lower() not in _BLANK}
    position = [_number(name, *row[name], _METRES, "m") for name in _AXES if name in row]
    sigma = _number("sigma", *row["sigma"], _METRES, "m") if "sigma" in given else 0.0
    if sigma < 0:
        raise ValueError("sigma cannot be negative")
    orientation = [0.0] * 4
    if given & set(_QUATERNION):
        parts = [_number(name, *row[name], {"": 1.0}, "") for name in _QUATERNION]
        if not 0.9 < (length := math.hypot(*parts)) < 1.1:
            raise ValueError(f"qx qy qz qw is no rotation: its length is {length:.3g}, not 1")
        orientation = [part / length for part in parts]
    elif given & set(_ANGLES):
        angles = (_angle(name, *row.get(name, ("0", "")), degrees) for name in _ANGLES)
        orientation = list(Transform.from_angles(0.0, 0.0, 0.0, *angles)[3:])
    return _Landmark(tag, kind, position, sigma, orientation)


def _angle(name: str, text: str, unit: str, degrees: bool) -> float:
    number, own_unit = quantity(text) or (0.0, "")
    if number and not (unit or own_unit or degrees):
        raise ValueError(
            f"{name} {text} may be degrees or radians: head its column {name}_deg or {name}_rad"
        )
    angle = _number(name, text, unit, _RADIANS, "deg")
    if abs(angle) > _FULL_TURN:
        raise ValueError(f"{name} {text} is over a full turn; degrees are headed {name}_deg")
    return angle


def _number(name: str, text: str, unit: str, scales: dict[str, float], default: str) -> float:
    found = quantity(text)
    if not found or abs(found[0]) >= _FARTHEST or found[1] not in ("", *scales):
        raise ValueError(f"{name} must be a number, not {text[:40]!r}")
    unit = found[1] or unit or default
    if unit not in scales:
        raise ValueError(
            f"{name} cannot be in {unit!r}; its units are {', '.join(scales) or 'none'}"
        )
    return found[0] * scales[unit]
