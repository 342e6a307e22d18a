import json

import numpy as np
import pytest

from smc_localization.base.errors import InputError
from smc_localization.maps.landmark_file import (
    LandmarkMap,
    read_landmarks,
    write_landmarks,
)

MAP = LandmarkMap.of(
    np.array([3, 7]),
    np.array([(0.1, -2.0), (500_000.123456789, 5_400_000.987654321)]),
    np.array([np.eye(2) * 0.01, [(0.02, 0.001), (0.001, 0.03)]]),
)._replace(distortions=np.array([0.0, 0.25]))


@pytest.fixture
def path(tmp_path):
    write_landmarks(tmp_path / "landmarks.json", MAP)
    return tmp_path / "landmarks.json"


@pytest.mark.parametrize("landmarks", [MAP, LandmarkMap.empty(2)])
def test_a_map_comes_back_exactly(path, landmarks):
    write_landmarks(path, landmarks)
    assert all(map(np.array_equal, read_landmarks(path), landmarks))


def test_a_file_saved_by_a_windows_editor_reads_the_same(path):
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), "utf-8-sig", newline="\r\n")
    assert all(map(np.array_equal, read_landmarks(path), MAP))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("]}\n", "", "damaged"),
        ('"version": 1', '"version": 2', "version is 2"),
        ("smc_localization/landmarks", "other", "format"),
        ('"id": 7', '"id": 3', "id of its own"),
        ('"id": 7', '"id": "7"', "id of its own"),
        ("0.1, -2.0", "NaN, -2.0", "position of landmark 3"),
        ("0.1, -2.0", "0.1", "position of landmark 3"),
        ("0.03", "true", "covariance of landmark 7 must be 2 by 2"),
        ("0.03", "9" * 400, "covariance of landmark 7 must be 2 by 2"),
        ("0.25", "-0.25", "distortion of landmark 7"),
        ('"id": 7', '"id": 7, "tag": 7', "class of landmark 7 must be text"),
        ("0.03", "-0.03", "covariance of landmark 7"),
        ('"landmarks": [', '"landmarks": [1, ', "list of objects"),
    ],
)
def test_a_damaged_file_gets_a_message_that_names_the_cause(path, old, new, cause):
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_landmarks(path)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="cannot read the landmark map"):
        read_landmarks(tmp_path / "none.json")
