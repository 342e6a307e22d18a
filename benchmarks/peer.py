"""The C++ FastSLAM 2.0 that ours is compared with. docs/performance.md describes its driver."""

import math
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.fields import Frame
from smc_localization.base.arrays import Ints
from smc_localization.base.errors import InputError

VARIABLE = "SMC_PEER_FASTSLAM"
RANGE_SIGMA, BEARING_SIGMA = 0.1, math.radians(1.0)  # fixed in the driver


def driver() -> str:
    """Return the driver's path, or "" if the user has named none."""
    return os.environ.get(VARIABLE, "")


def frames_text(frames: Sequence[Frame], ids: Ints, period: float) -> str:
    """Return the driver's input. `ids` has a row for each frame: the landmarks that it observes."""
    lines = []
    for frame, seen in zip(frames, ids, strict=True):
        step, observations = frame.path[0].inverse() @ frame.path[-1], frame.sighting.observations
        words = [period, math.hypot(step.x, step.y) / period, step.yaw / period, len(seen)]
        bearings = np.arctan2(*observations["point"].T[::-1])
        for observation in zip(seen, observations["range"], bearings, strict=True):
            words += observation
        lines.append(" ".join(map(str, words)) + "\n")
    return "".join(lines)


def seconds_without_resampling(text: str, particles: int) -> float:
    """Run the driver on that input, and return the time that it reports."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames.txt")
        path.write_text(text)
        total, resampling = two_numbers(VARIABLE, path, particles)
    return total - resampling


def two_numbers(variable: str, path: Path, particles: int) -> tuple[float, float]:
    """Run the driver that an environment variable names on a file, and return what it prints."""
    try:
        command = [os.environ[variable], path, str(particles)]
        first, second = subprocess.run(command, capture_output=True, check=True).stdout.split()
        return float(first), float(second)
    except (OSError, subprocess.CalledProcessError, ValueError) as error:
        raise InputError(f"{variable} does not name a working driver: {error}") from error
