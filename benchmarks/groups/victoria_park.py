"""Accuracy and speed of the whole `smc fastslam` command on the Victoria Park bag."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.figure import Figure, Target
from benchmarks.harness import PRESET
from benchmarks.recordings import recordings_folder, victoria_park_bag, victoria_park_error
from smc_localization.geometry.buffer import SECOND
from smc_localization.offline import out_folder
from smc_localization.offline.tum import read_tum

_SEEDS = 5


def measure(seeds: int | None) -> Iterator[Figure]:
    """Replay the bag once a seed, one run at a time."""
    seeds = seeds or _SEEDS
    with tempfile.TemporaryDirectory() as folder:
        bag = victoria_park_bag(recordings_folder(), Path(folder, "bag"))
        runs = [_replay(bag, seed, Path(folder, f"seed{seed}")) for seed in range(seeds)]
    online, smoothed, speeds = zip(*runs, strict=True)
    name, of = "Victoria Park", f"of {seeds} seeds"
    yield Figure(f"{name}, online, median {of}", median(online), "m", Target(most=1.4))
    yield Figure(
        f"{name}, online, worst {of}", max(online), "m", Target(most=1.8), Target(most=1.2)
    )
    yield Figure(f"{name}, smoothed, worst {of}", max(smoothed), "m", Target(most=1.2))
    yield Figure(
        f"{name}, whole command against real time", median(speeds), "×", Target(100), Target(300)
    )


def _replay(bag: Path, seed: int, out: Path) -> tuple[float, float, float]:
    command = [sys.executable, "-m", "smc_localization", "fastslam", bag, "--params", PRESET]
    command += ["--seed", str(seed), "--out", out, "--no-report"]
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    seconds = time.perf_counter() - started
    online, smoothed = read_tum(out / out_folder.TRAJECTORY), read_tum(out / out_folder.SMOOTHED)
    return (
        victoria_park_error(online, recordings_folder()),
        victoria_park_error(smoothed, recordings_folder()),
        float(online.stamps[-1] - online.stamps[0]) / SECOND / seconds,
    )
