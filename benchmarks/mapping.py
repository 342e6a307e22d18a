"""Runs of `smc map`, their errors, and GMapping. docs/mapper.md describes its driver."""

import bz2
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.peer import two_numbers
from benchmarks.recordings import recordings_folder
from smc_localization.geometry import planar
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import read_tum

GMAPPING = "SMC_PEER_GMAPPING"
# A child's ru_maxrss would start from this process's size.
_MEASURED = """
import sys, time
from smc_localization.cli.main import main
status = main()
print(time.process_time(), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
sys.exit(status)
"""


class Cost(NamedTuple):
    """What a whole process took."""

    seconds: float
    cpu_seconds: float
    peak_mb: float


def log_file(name: str) -> Path:
    """Return one of the CARMEN logs."""
    return recordings_folder() / name / f"{name}.clf.bz2"


def smc(*words: object) -> Cost:
    """Run a command without its report, as a process of its own."""
    command = [sys.executable, "-c", _MEASURED, *map(str, words), "--no-report"]
    started = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    cpu_seconds, peak_kib = map(float, output.split()[-2:])
    return Cost(time.perf_counter() - started, cpu_seconds, peak_kib * 1024 / 1e6)


def relation_error(name: str, path: Trajectory) -> float:
    """Return the mean error of the relative positions that a log's authors have measured."""
    relations, path = np.loadtxt(recordings_folder() / name / f"{name}.relations"), path.in_order()
    rows = np.searchsorted(path.stamps / 1e9, relations[:, :2] - 5e-7)
    assert np.abs(path.stamps[rows] / 1e9 - relations[:, :2]).max() < 1e-5, "a scan has no pose"
    first, second = path.planar()[rows.T]
    return float(np.hypot(*(planar.relative(first, second)[:, :2] - relations[:, 2:4]).T).mean())


def smoothed(out: Path) -> Trajectory:
    """Return a run's path in hindsight."""
    return read_tum(out / "smoothed.tum")


def statuses(out: Path) -> list[str]:
    """Return a run's status at each scan."""
    return [row.split(",")[1] for row in (out / "diagnostics.csv").read_text().splitlines()[1:]]


def gmapping_update_ms(name: str, particles: int) -> float:
    """Return the CPU time of one of its updates on a log, or NaN if no driver is named."""
    if not os.environ.get(GMAPPING):
        return math.nan
    with bz2.open(log_file(name), "rt") as log:
        lines = [line.split() for line in log if line.startswith("FLASER")]
    scans = np.array([[words[-3], *words[-6:-3], *words[2:-9]] for words in lines], float)
    with tempfile.TemporaryDirectory() as folder:
        np.append(scans.shape[1] - 4, scans).tofile(path := Path(folder, "input"))
        seconds, updates = two_numbers(GMAPPING, path, particles)
    return 1e3 * seconds / updates
