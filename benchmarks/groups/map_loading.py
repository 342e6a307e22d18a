"""A 4000 × 4000 map from its file to a localizer that is ready, beside Beluga's field."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import beluga
from benchmarks.figure import Figure, Target
from benchmarks.lidar_logs import load_log, started
from smc_localization.estimators.localizer.filter import warm_up
from smc_localization.geometry.transform import IDENTITY
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.grid_file import read_grid, write_grid

_SIDE, _REPEATS = 4000, 3
_NAV2_SECONDS = 1.6  # nav2_amcl's, on a like machine


def measure(seeds: int | None) -> Iterator[Figure]:
    """Tile intel's map to that size, and take the quickest of a few loads."""
    warm_up()
    grid, times = (
        OccupancyGrid(np.tile(load_log("intel").grid.cells, (6, 7))[:_SIDE, :_SIDE], 0.05),
        [],
    )
    with tempfile.TemporaryDirectory() as folder:
        write_grid(path := Path(folder, "map.yaml"), grid)
        for _ in range(_REPEATS):
            begun = time.process_time()
            started(read_grid(path), None)
            times.append(time.process_time() - begun)
    name, targets = f"{_SIDE} × {_SIDE} map", (Target(most=_NAV2_SECONDS), Target(most=0.53))
    yield Figure(f"{name}, from file to ready", min(times), "s", *targets)
    peers = beluga.seconds(grid, IDENTITY, [], 1, 1)[0] if beluga.driver() else None
    yield Figure(f"{name}, Beluga's field alone", peers, "s")
