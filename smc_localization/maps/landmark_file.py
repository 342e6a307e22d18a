"""Landmark maps as plain arrays, and their file, `landmarks.json`."""

import json
import re
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.base.errors import InputError
from smc_localization.base.files import read_text, write_atomically

FORMAT, VERSION = "smc_localization/landmarks", 1
MOST_LANDMARKS, _LARGEST_FILE = 250_000, 128_000_000  # the latter in bytes
_LARGEST_ID, _LARGEST_NUMBER = 2**53, 1e9


class LandmarkMap(NamedTuple):
    """Points in the map frame, in the plane or in space."""

    ids: Ints  # (N,) the map's own numbering
    positions: Floats  # (N, D) metres
    covariances: Floats  # (N, D, D)
    tags: Records  # (N,) the id that sensors report, as str objects; "" for none
    classes: Records  # (N,) likewise
    orientations: Floats  # (N, 4) unit quaternions x y z w; zeros for none
    distortions: Floats  # (N,) metres along each axis by which the map may be bent there

    @classmethod
    def of(cls, ids: Ints, positions: Floats, covariances: Floats) -> "LandmarkMap":
        """Return a map of bare points."""
        tags, classes = np.full((2, len(ids)), "", object)
        return cls(
            ids, positions, covariances, tags, classes, np.zeros((len(ids), 4)), np.zeros(len(ids))
        )

    @classmethod
    def empty(cls, dimension: int) -> "LandmarkMap":
        """Return a map without landmarks."""
        point = np.zeros((0, dimension))
        return cls.of(np.zeros(0, np.int64), point, np.zeros((0, dimension, dimension)))

    def select(self, which: Any) -> "LandmarkMap":
        """Return the landmarks that an index array or a mask picks."""
        return LandmarkMap._make(column[which] for column in self)


_KEYS = ("id", "position", "covariance", "tag", "class", "orientation", "distortion")
_ABSENT = {"tag": "", "class": "", "orientation": [0] * 4, "distortion": 0}


def write_landmarks(path: Path, landmarks: LandmarkMap) -> None:
    """Write a map, one landmark a line."""
    rows = ",\n".join(
        json.dumps(
            {key: part for key, part in zip(_KEYS, row, strict=True) if part != _ABSENT.get(key)},
            allow_nan=False,
        )
        for row in zip(*(column.tolist() for column in landmarks), strict=True)
    )
    write_atomically(
        path, f'{{"format": "{FORMAT}", "version": {VERSION}, "landmarks": [\n{rows}\n]}}\n'
    )


def map_text(path: Path) -> str:
    """Return the text of a landmark file of either kind."""
    return read_text(path, "the landmark map", _LARGEST_FILE)


def refuse_too_many(path: Path, text: str, landmark: str) -> None:
    """Count the matches of a pattern, which is far quicker than reading them."""
    if any(islice(re.finditer(landmark, text), MOST_LANDMARKS, None)):
        raise InputError(f"{path} has over {MOST_LANDMARKS:,} landmarks")


def read_landmarks(path: Path) -> LandmarkMap:
    """Read a map, or say what is wrong with the file."""
    return parse_landmarks(path, map_text(path))


def parse_landmarks(path: Path, text: str) -> LandmarkMap:
    """Return the map in a file's text."""
    refuse_too_many(path, text, '"position"')
    try:
        return _checked(json.loads(text))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is damaged, or is not a landmark map: {error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a usable landmark map: {error}") from error


def _checked(document: Any) -> LandmarkMap:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it lacks "format": "{FORMAT}"')
    if document.get("version") != VERSION:
        raise ValueError(
            f"its format version is {document.get('version')!r}, and this release reads {VERSION}"
        )
    rows = document.get("landmarks")
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise ValueError('"landmarks" must be a list of objects')
    seen: set[int] = set()
    first = rows[0].get("position") if rows else None
    point = (3,) if isinstance(first, list) and len(first) == 3 else (2,)
    for place, row in enumerate(rows, 1):
        number = row.get("id")
        if type(number) is not int or not 0 <= number < _LARGEST_ID or number in seen:
            raise ValueError(f"landmark number {place} needs a whole id of its own, from 0 up")
        seen.add(number)
        for name, shape in (("position", point), ("covariance", 2 * point), ("orientation", (4,))):
            if not _is_array(row.get(name, [0] * 4), shape):
                size = " by ".join(map(str, shape))
                raise ValueError(f"the {name} of landmark {number} must be {size} finite numbers")
        if not (_is_array(row.get("distortion", 0), ()) and row.get("distortion", 0) >= 0):
            raise ValueError(f"the distortion of landmark {number} must be a number from 0 up")
        if not all(isinstance(row.get(name, ""), str) for name in ("tag", "class")):
            raise ValueError(f"the tag and the class of landmark {number} must be text")
    orientations = np.array([row.get("orientation", [0] * 4) for row in rows], float).reshape(-1, 4)
    lengths = np.linalg.norm(orientations, axis=1, keepdims=True)
    landmarks = LandmarkMap(
        np.array([row["id"] for row in rows], np.int64),
        np.array([row["position"] for row in rows], float).reshape(-1, *point),
        np.array([row["covariance"] for row in rows], float).reshape(-1, *point, *point),
        np.array([row.get("tag", "") for row in rows], object),
        np.array([row.get("class", "") for row in rows], object),
        orientations / np.where((lengths == 0.0) | (abs(lengths - 1.0) < 1e-12), 1.0, lengths),
        np.array([row.get("distortion", 0) for row in rows], float),
    )
    covariances = landmarks.covariances
    symmetric = np.isclose(covariances, covariances.swapaxes(1, 2)).all(axis=(1, 2))
    valid = symmetric & (np.linalg.eigvalsh(covariances) > -1e-9).all(axis=1)
    if not valid.all():
        number = landmarks.ids[valid.argmin()]
        raise ValueError(f"the covariance of landmark {number} is not symmetric and positive")
    return landmarks


def _is_array(value: Any, shape: tuple[int, ...]) -> bool:
    if not shape:
        return type(value) in (int, float) and abs(value) < _LARGEST_NUMBER
    return (
        isinstance(value, list)
        and len(value) == shape[0]
        and all(_is_array(item, shape[1:]) for item in value)
    )
