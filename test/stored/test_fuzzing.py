"""However a file is spoilt, its reader returns sound values or raises one line of InputError."""

import os
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from drives import bag_of, converted, drive

from smc_localization.base.errors import InputError
from smc_localization.base.parameter_files import read_parameters
from smc_localization.maps.grid_file import read_grid
from smc_localization.maps.pose_file import read_pose
from smc_localization.maps.survey_file import read_map
from smc_localization.offline.recording import open_recording
from smc_localization.offline.tum import read_tum
from smc_localization.pipeline.amcl import translate
from smc_localization.pipeline.localizer import LocalizerSettings

FILES = Path(__file__).with_name("files")
ROUNDS = int(os.environ.get("SMC_FUZZ_ROUNDS", "200"))
WORDS = [
    *(bytes([mark]) for mark in b"\0\t\n\r \"'#%&*,-.:;?[]{|}~\xff"),
    *b"nan .inf 1e999 1e308 -1 0 0x1 1_0 null true 2026-13-1".split(),
    *b"[] {} &a *a <<: !!set !!binary".split(),
    *(text.encode() for text in ("\ufeff", "\u2028", "²", "٣", "9" * 400, "9" * 5000, '"\\0"')),
]
TEXTS = {
    "nav2.yaml": "amcl:\n  ros__parameters:\n    alpha1: 0.2\n    max_particles: 900\n"
    "    set_initial_pose: true\n    initial_pose: {x: 1.0, yaw: 0.5}\n    base_frame_id: base\n",
    "tags.txt": "Hall B\nid x [cm] y yaw_deg sigma note\n7 1,5 -2 90 0,1 door\n12 3 4 # new\n",
    "drive.clf": "FLASER 3 1.5 2.5 3.5 1 3.2 1.57 1 3 1.57 976052857.1 host 0.2\n"
    "ROBOTLASER2 0 -1 2 1 80 0.1 0 2 1.5 2.5 1 7 1 2 3 1 2 3 0 0 0 0 0 976052858 host 0.3\n" * 2,
}


def spoilt(data, rng, is_text):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        start, stop = at, at + rng.choice([0, 1, 1, 4, 30, len(data)])
        if is_text and rng.random() < 0.6:
            start, stop = rng.choice([w.span() for w in re.finditer(rb"[\w.]+|$", data)])
        new = rng.choice([rng.choice(WORDS), rng.choice(WORDS), b"", data[at // 2 : at]])
        if not is_text and rng.random() < 0.8:
            new = rng.randbytes(len(data[start:stop]))
        data = data[:start] + new + data[stop:]
    return data


def parameters(path):
    settings = LocalizerSettings.from_values(translate(read_parameters(str(path), "amcl"))[0])
    return [value for value in settings.values().values() if isinstance(value, float)]


def grid(path):
    found = read_grid(path.with_name("map.yaml"))
    assert -1 <= found.cells.min() <= found.cells.max() <= 100
    return found.resolution, found.origin


def landmarks(path):
    found, _ = read_map(path)
    return found.positions, found.covariances, found.orientations, found.distortions


def recording(path):
    with open_recording(path.parent if path.name == "metadata.yaml" else path) as opened:
        bodies = [body for _, body in opened.messages(opened.topics)]
    if path.suffix != ".clf":  # a bag's numbers are the pipeline's to check
        return []
    places = [body.pose.pose.position for body in bodies if hasattr(body, "pose")]
    return [(place.x, place.y) for place in places]


READERS = {
    "nav2.yaml": parameters,
    "map.yaml": grid,
    "map.png": grid,
    "pose.json": lambda path: read_pose(path, read_grid(FILES / "map.yaml")),
    "trajectory.tum": lambda path: read_tum(path).poses,
    **dict.fromkeys(["landmarks.json", "survey.csv", "tags.txt"], landmarks),
    **dict.fromkeys(["drive.clf", "bag/metadata.yaml", "bag/bag.mcap"], recording),
    **dict.fromkeys(["no_chunks.mcap", "lz4_no_index.mcap", "a.bag", "a/a.db3"], recording),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = shutil.copytree(FILES, tmp_path_factory.mktemp("fuzzing") / "files")
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    converted(folder / "bag", "a.bag")
    converted(bag_of(folder / "scratch", drive(1)), "a").rename(folder / "a")
    return folder


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", READERS)
def test_a_spoilt_file_is_read_or_refused(folder, name):
    path, rng, refusals = folder / name, random.Random(0), []
    clean = path.read_bytes()
    READERS[name](path)
    for _ in range(ROUNDS):
        path.unlink()  # which is quicker than writing over it
        path.write_bytes(spoilt(clean, rng, clean.isascii()))  # which stays there on a failure
        try:
            assert all(np.isfinite(part).all() for part in READERS[name](path))
        except InputError as error:
            refusals.append(str(error))
    path.write_bytes(clean)
    assert refusals or name == "bag/metadata.yaml"
    assert [text for text in refusals if "\n" in text] == []
