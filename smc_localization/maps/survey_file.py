"""Surveyed landmarks: a table that a user types by hand or saves from a spreadsheet."""

import csv
import io
import re
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from smc_localization.base.arrays import Floats, Mask
from smc_localization.base.errors import InputError
from smc_localization.base.files import write_atomically
from smc_localization.base.tables import (
    LineError,
    doubtful_number,
    quantities,
    refuse,
    refuse_non_rotations,
)
from smc_localization.geometry.transform import Transform
from smc_localization.maps.labels import label_code
from smc_localization.maps.landmark_file import (
    LandmarkMap,
    map_text,
    parse_landmarks,
    refuse_too_many,
)
from smc_localization.maps.survey_table import (
    ANGLES,
    AXES,
    METRES,
    NUMERIC,
    QUATERNION,
    RADIANS,
    Table,
    read_table,
)

_BLANK = ("", "-", "n/a", "na", "none", "null", "nan")
_FULL_TURN = 6.3  # radians, as people round it
_FARTHEST = 1e9


def read_map(path: Path) -> tuple[LandmarkMap, bool]:
    """Read either kind of landmark file, and say whether it is a survey."""
    text = map_text(path)
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        return parse_landmarks(path, text), False
    refuse_too_many(path, text, r"(?m)^[^#\n\d]*\d.*")
    try:
        if (table := read_table(text)).lines:
            return _landmarks(table), True
    except LineError as error:
        raise InputError(f"{path}, {error}") from error
    raise InputError(f"{path} has no landmarks: a line of a survey is `id x y` or `id x y z`")


def write_survey(path: Path, landmarks: LandmarkMap) -> None:
    """Write a map as a survey. A landmark without a tag goes by its number."""
    oriented, classed = landmarks.orientations.any(), any(landmarks.classes)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    axes = AXES[: landmarks.positions.shape[1]]
    writer.writerow(["id", *axes, *(QUATERNION if oriented else ()), *["class"] * classed])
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


def _landmarks(table: Table) -> LandmarkMap:
    lines, count = table.lines, len(table.lines)
    _check_marks(table)
    tags = _tags(table)
    positions = np.column_stack([_numbers(table, n, METRES, "m") for n in AXES if n in table.cells])
    given, sigmas = _having(table, "sigma"), np.zeros(count)
    sigmas[given] = _numbers(table.select(given), "sigma", METRES, "m")
    refuse(sigmas < 0, lines, lambda _: "sigma cannot be negative")
    given, orientations = _having(table, *QUATERNION, *ANGLES), np.zeros((count, 4))
    if given.any():
        read = _quaternions if "qw" in table.cells else _from_angles
        orientations[given] = read(table.select(given))
    classes = [cell.removeprefix("'") for cell in table.cells.get("class", [""] * count)]
    return LandmarkMap(
        np.arange(count),
        positions,
        np.square(sigmas)[:, None, None] * np.eye(positions.shape[1]),
        np.array(tags, object),
        np.array(classes, object),
        orientations,
        np.zeros(count),
    )


def _check_marks(table: Table) -> None:
    numeric = [table.cells[name] for name in NUMERIC if name in table.cells]
    if doubtful := doubtful_number(list(chain.from_iterable(zip(*numeric, strict=True)))):
        refuse(
            [any(doubtful in cell for cell in row) for row in zip(*numeric, strict=True)],
            table.lines,
            lambda _: f"{doubtful} may be a decimal or thousands: use decimal points only",
        )


def _tags(table: Table) -> list[str]:
    tags = list(map(_tag, table.lines, table.cells["id"]))
    first_lines: dict[int, int] = {}
    for line, tag in zip(table.lines, tags, strict=True):
        if (first := first_lines.setdefault(label_code(tag), line)) != line:
            raise LineError(line, f"the id {tag} is on line {first} already")
    return tags


def _tag(line: int, cell: str) -> str:
    if cell.isdecimal():
        return cell
    # Perhaps a spreadsheet's 7.00, or a typist's 7:
    tag = re.sub(r"^(\d+)[.,]0*$|:$", r"\1", cell.removeprefix("'"))
    if not tag or re.fullmatch(r"[-+]?\d*[.,]\d+(e.*)?", tag, re.IGNORECASE):
        raise LineError(line, f"the id must be a whole number or a name, not {tag!r}")
    return tag


def _having(table: Table, *names: str) -> Mask:
    """Say which rows have a value in any of these columns."""
    having = np.zeros(len(table.lines), bool)
    for name in table.cells.keys() & names:
        having |= [cell.lower() not in _BLANK for cell in table.cells[name]]
    return having


def _quaternions(table: Table) -> Floats:
    parts = np.column_stack([_numbers(table, name, {"": 1.0}, "") for name in QUATERNION])
    lengths = np.linalg.norm(parts, axis=1)
    refuse_non_rotations(lengths, table.lines)
    return parts / lengths[:, None]


def _from_angles(table: Table) -> list[tuple[float, ...]]:
    bare = {name: _without_unit(table, name) for name in ANGLES if name in table.cells}
    if not any((np.abs(numbers) > _FULL_TURN).any() for numbers in bare.values()):
        for name, numbers in bare.items():
            doubt = f"may be degrees or radians: head its column {name}_deg or {name}_rad"
            _refuse_cell(table, name, np.abs(numbers) > 0, doubt)
    angles = np.zeros((3, len(table.lines)))
    for name in bare:
        angles[ANGLES.index(name)] = own = _numbers(table, name, RADIANS, "deg")
        cause = f"is over a full turn; degrees are headed {name}_deg"
        _refuse_cell(table, name, np.abs(own) > _FULL_TURN, cause)
    return [Transform.from_angles(0.0, 0.0, 0.0, *each)[3:] for each in angles.T.tolist()]


def _without_unit(table: Table, name: str) -> Floats:
    """Return a column's numbers, with 0 for those whose cell or heading gives a unit."""
    numbers, units = quantities(table.cells[name])
    return np.where([bool(unit or table.units[name]) for unit in units], 0.0, numbers)


def _refuse_cell(table: Table, name: str, wrong: Mask, cause: str) -> None:
    refuse(wrong, table.lines, lambda k: f"{name} {table.cells[name][k]} {cause}")


def _numbers(table: Table, name: str, scales: dict[str, float], default: str) -> Floats:
    """Return a column in metres or radians. A cell's own unit goes before its heading's."""
    if not table.lines:
        return np.zeros(0)
    texts, unit = table.cells[name], table.units[name] or default
    numbers, units = quantities(texts)
    known = scales | {"": scales.get(unit, 0.0)}
    factors = np.fromiter(map(known.get, units, repeat(np.nan)), float)
    refuse(
        ~(np.abs(numbers) < _FARTHEST) | np.isnan(factors),
        table.lines,
        lambda k: f"{name} must be a number, not {texts[k][:40]!r}",
    )
    cause = f"{name} cannot be in {unit!r}; its units are {', '.join(scales) or 'none'}"
    refuse(factors == 0.0, table.lines, lambda _: cause)
    return numbers * factors
