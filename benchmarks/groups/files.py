"""Loading and saving maps and trajectories, each beside the plainest way to do it."""

import io
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.figure import Cost
from benchmarks.harness import quickest
from benchmarks.lidar_logs import load_log
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.grid_file import read_grid, write_grid
from smc_localization.maps.landmark_file import LandmarkMap, read_landmarks, write_landmarks
from smc_localization.maps.survey_file import read_map, write_survey
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import read_tum, write_tum

_SIDES, _LANDMARKS, _POSES = (1265, 4000), (1000, 10_000), (3000, 30_000)

_Jobs = dict[tuple[str, str], tuple[Callable[[], object], Callable[[], object]]]


def measure(seeds: int | None) -> Iterator[Cost]:
    """Tile the Freiburg map, and draw landmarks and poses at random."""
    with tempfile.TemporaryDirectory() as scratch:
        for jobs_of, sizes in (_grid, _SIDES), (_landmarks, _LANDMARKS), (_poses, _POSES):
            small, large = (jobs_of(Path(scratch, str(size)), size) for size in sizes)
            for (name, floor), *pairs in zip(small, small.values(), large.values(), strict=True):
                times = quickest(*pairs[0], *pairs[1], repeats=2)
                yield Cost(name, times[::2], floor, times[1::2])


def _grid(folder: Path, side: int) -> _Jobs:
    cells = load_log("fr079").grid.cells
    grid = OccupancyGrid(np.tile(cells, side // np.array(cells.shape) + 1)[:side, :side], 0.05)
    write_grid(path := folder / "map.yaml", grid)
    (image := Image.open(folder / "map.png")).load()
    name = f"a map of {side:,} × {side:,} cells"
    return {
        (f"saving {name}", "Pillow"): (
            partial(write_grid, path, grid),
            lambda: image.save(io.BytesIO(), "PNG"),
        ),
        (f"loading {name}", "Pillow"): (
            partial(read_grid, path),
            lambda: np.asarray(Image.open(folder / "map.png")),
        ),
    }


def _landmarks(folder: Path, count: int) -> _Jobs:
    random, path, survey = np.random.default_rng(0), folder / "landmarks.json", folder / "tags.csv"
    roots = random.normal(0, 0.1, (count, 3, 3))
    places, names = random.uniform(-500, 500, (count, 3)), np.arange(count).astype(str)
    landmarks = LandmarkMap.of(np.arange(count), places, roots @ roots.swapaxes(1, 2))
    write_landmarks(path, landmarks)
    write_survey(survey, landmarks._replace(tags=names.astype(object)))
    document = json.loads(path.read_text())
    return {
        (f"saving {count:,} landmarks", "`json.dumps`"): (
            partial(write_landmarks, path, landmarks),
            partial(json.dumps, document),
        ),
        (f"loading {count:,} landmarks", "`json.loads`"): (
            partial(read_landmarks, path),
            lambda: json.loads(path.read_text()),
        ),
        (f"loading a survey of {count:,}", "splitting it into cells"): (
            partial(read_map, survey),
            lambda: [line.split(",") for line in survey.read_text().splitlines()],
        ),
    }


def _poses(folder: Path, count: int) -> _Jobs:
    stamps = 1_700_000_000 * 10**9 + 10**8 * np.arange(count)
    poses = Trajectory.from_planar(stamps, np.random.default_rng(0).normal(0, 50, (count, 3)))
    write_tum(path := folder / "poses.tum", poses)
    table = np.loadtxt(path)
    return {
        (f"saving {count:,} poses", "`np.savetxt`"): (
            partial(write_tum, path, poses),
            lambda: np.savetxt(io.StringIO(), table, "%.9f"),
        ),
        (f"loading {count:,} poses", "`np.loadtxt`"): (
            partial(read_tum, path),
            partial(np.loadtxt, path),
        ),
    }
