"""Landmark maps as plain arrays, and their file, `landmarks.json`."""

import json
import re
from itertools import chain, islice, repeat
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
    encode = json.JSONEncoder(allow_nan=False).encode
    rows = ",\n".join(
        encode(
            {key: part for key, part in zip(_KEYS, row, strict=True) if part != _ABSENT.get(key)}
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
    if not isinstance(rows, list) or not _are(rows, dict):
        raise ValueError('"landmarks" must be a list of objects')
    ids, positions, covariances, tags, classes, orientations, distortions = (
        list(map(dict.get, rows, repeat(key), repeat(_ABSENT.get(key)))) for key in _KEYS
    )
    seen: set[int] = set()
    for place, number in enumerate(ids, 1):
        if type(number) is not int or not 0 <= number < _LARGEST_ID or number in seen:
            raise ValueError(f"landmark number {place} needs a whole id of its own, from 0 up")
        seen.add(number)
    if not _are(tags + classes, str):
        number = next(n for n, *both in zip(ids, tags, classes, strict=True) if not _are(both, str))
        raise ValueError(f"the tag and the class of landmark {number} must be text")

    def array(name: str, values: list[Any], *shape: int, least: float = -_LARGEST_NUMBER) -> Floats:
        if (whole := _numbers(values, shape, least)) is not None:
            return whole
        index = next(k for k, one in enumerate(values) if _numbers([one], shape, least) is None)
        wanted = f"{' by '.join(map(str, shape))} finite numbers" if shape else "a number from 0 up"
        raise ValueError(f"the {name} of landmark {ids[index]} must be {wanted}")

    size = 3 if rows and isinstance(positions[0], list) and len(positions[0]) == 3 else 2
    landmarks = LandmarkMap(
        np.array(ids, np.int64),
        array("position", positions, size),
        array("covariance", covariances, size, size),
        np.array(tags, object),
        np.array(classes, object),
        _unit(array("orientation", orientations, 4)),
        array("distortion", distortions, least=0.0),
    )
    _check_covariances(landmarks)
    return landmarks


def _check_covariances(landmarks: LandmarkMap) -> None:
    covariances = landmarks.covariances
    symmetric = np.isclose(covariances, covariances.swapaxes(1, 2)).all(axis=(1, 2))
    valid = symmetric & (np.linalg.eigvalsh(covariances) > -1e-9).all(axis=1)
    if not valid.all():
        number = landmarks.ids[valid.argmin()]
        raise ValueError(f"the covariance of landmark {number} is not symmetric and positive")


def _unit(quaternions: Floats) -> Floats:
    """Return them at unit length. Zeros stay, and so do the last bits of what was saved."""
    lengths = np.linalg.norm(quaternions, axis=1, keepdims=True)
    return quaternions / np.where((lengths == 0.0) | (abs(lengths - 1.0) < 1e-12), 1.0, lengths)


def _numbers(values: list[Any], shape: tuple[int, ...], least: float) -> Floats | None:
    """Return values as an array, if each has this shape and holds only usable numbers."""
    for length in shape:
        if not _are(values, list) or set(map(len, values)) - {length}:
            return None
        values = list(chain.from_iterable(values))
    if not _are(values, int, float):
        return None
    try:
        numbers = np.fromiter(values, float).reshape(-1, *shape)
    except OverflowError:
        return None
    return numbers if ((numbers >= least) & (numbers < _LARGEST_NUMBER)).all() else None


def _are(values: list[Any], *kinds: type) -> bool:
    return set(map(type, values)) <= set(kinds)
