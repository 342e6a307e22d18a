"""A finished replay, as the terminal and the report present it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.geometry.buffer import SECOND
from smc_localization.offline.evaluation import Statistics, absolute_errors, align, pair_up
from smc_localization.offline.journal import Journal
from smc_localization.offline.trajectory import Trajectory

ONLINE, SMOOTHED, ODOMETRY = "online", "smoothed", "odometry"


class Errors(NamedTuple):
    """The distance from the truth over time, after rigid alignment."""

    stamps: Ints
    distances: Floats


@dataclass
class Results:
    """All that is known of a replay."""

    title: str
    parameters: dict[str, Any]
    journal: Journal
    paths: dict[str, Trajectory]  # ONLINE, SMOOTHED and ODOMETRY, at the same stamps
    landmarks: Floats  # (N, 2)
    wall_seconds: float
    warnings: list[str]
    counters: dict[str, int]
    errors: dict[str, Errors] = field(default_factory=dict)  # of each path
    truth: Floats | None = None  # (N, 3) positions, moved into the map's frame

    def compare_with(self, truth: Trajectory) -> None:
        """Fill in `errors` and `truth`."""
        pairs = {name: pair_up(path, truth, interpolate=True) for name, path in self.paths.items()}
        for name, pair in pairs.items():
            self.errors[name] = Errors(pair.truth.stamps, absolute_errors(pair))
        mapped, true = (trajectory.positions for trajectory in pairs[SMOOTHED])
        self.truth = align(true, mapped)(true)

    @property
    def seconds(self) -> float:
        """The time that was replayed, without any jumps back."""
        return float(np.maximum(np.diff(self.paths[ONLINE].stamps), 0).sum() / SECOND)

    @property
    def distance(self) -> float:
        """The length of the drive [m]."""
        return float(np.linalg.norm(np.diff(self.paths[SMOOTHED].positions, axis=0), axis=1).sum())

    def error_table(self) -> list[list[str]]:
        """Return a heading, and a row for each path."""
        return [["position error [m]", *Statistics._fields]] + [
            [name, *(f"{value:.3f}" for value in Statistics.of(errors.distances))]
            for name, errors in self.errors.items()
        ]
