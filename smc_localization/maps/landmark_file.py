"""Landmark maps as plain arrays, and their file, `landmarks.json`."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.base.errors import InputError
from smc_localization.base.files import read_text, write_atomically
from smc_localization.geometry.rigid import POINT, POINT_COVARIANCE

FORMAT, VERSION = "smc_localization/landmarks", 1
_LARGEST_ID, _LARGEST_NUMBER = 2**53, 1e9


class LandmarkMap(NamedTuple):
    """Points in the map frame."""

    ids: Ints  # (N,)
    positions: Floats  # (N, 2) metres
    covariances: Floats  # (N, 2, 2)

    def select(self, which: Any) -> "LandmarkMap":
        """Return the landmarks that an index array or a mask picks."""
        return LandmarkMap(self.ids[which], self.positions[which], self.covariances[which])


NO_LANDMARKS = LandmarkMap(
    np.zeros(0, np.int64), np.zeros((0, *POINT)), np.zeros((0, *POINT_COVARIANCE))
)


def write_landmarks(path: Path, landmarks: LandmarkMap) -> None:
    """Write a map, one landmark a line."""
    rows = ",\n".join(
        json.dumps({"id": number, "position": position, "covariance": covariance}, allow_nan=False)
        for number, position, covariance in zip(*(a.tolist() for a in landmarks), strict=True)
    )
    write_atomically(
        path, f'{{"format": "{FORMAT}", "version": {VERSION}, "landmarks": [\n{rows}\n]}}\n'
    )


def read_landmarks(path: Path) -> LandmarkMap:
    """Read a map, or say what is wrong with the file."""
    try:
        return _checked(json.loads(read_text(path, "the landmark map")))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is damaged, or is not a landmark map: {error}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a usable landmark map: {error}") from error


def _checked(document: Any) -> LandmarkMap:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it lacks "format": "{FORMAT}"')
    if document.get("version") != VERSION:
        raise ValueError(
            f"its format version is {document.get('version')}, and this release reads {VERSION}"
        )
    rows = document.get("landmarks")
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise ValueError('"landmarks" must be a list of objects')
    seen: set[int] = set()
    for place, row in enumerate(rows, 1):
        number = row.get("id")
        if type(number) is not int or not 0 <= number < _LARGEST_ID or number in seen:
            raise ValueError(f"landmark number {place} needs a whole id of its own, from 0 up")
        seen.add(number)
        for name, shape in (("position", POINT), ("covariance", POINT_COVARIANCE)):
            if not _is_array(row.get(name), shape):
                size = " by ".join(map(str, shape))
                raise ValueError(f"the {name} of landmark {number} must be {size} finite numbers")
    landmarks = LandmarkMap(
        np.array([row["id"] for row in rows], np.int64),
        np.array([row["position"] for row in rows], float).reshape(-1, *POINT),
        np.array([row["covariance"] for row in rows], float).reshape(-1, *POINT_COVARIANCE),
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
