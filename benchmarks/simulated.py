"""Simulated drives through the whole pipeline, beside their truth."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.parameter_files import read_parameters
from smc_localization.estimators.estimate import Status
from smc_localization.estimators.fastslam.smoother import smooth
from smc_localization.maps.landmark_file import write_landmarks
from smc_localization.offline.evaluation import Alignment, align
from smc_localization.offline.journal import Journal
from smc_localization.offline.replay import replay
from smc_localization.offline.simulated import SimulatedDrive
from smc_localization.pipeline.fastslam import FastSlamPipeline, FastSlamSettings
from smc_localization.pipeline.interruption import Interruption
from smc_localization.pipeline.pipeline import Pipeline
from smc_localization.pipeline.trail import Output
from smc_localization.sim.simulation import Simulation


class Track(NamedTuple):
    """A row for each pose of the online trajectory."""

    seconds: Floats  # from the start
    positions: Floats  # (N, D)
    odometry: Floats  # (N, D)
    truth: Floats  # (N, D)
    statuses: np.ndarray  # as text; that of the last update
    updated: np.ndarray  # whether a sensor's frame made this row
    covariances: Floats  # (N, D, D) of the position at the last update

    @property
    def tracking(self) -> np.ndarray:
        """Which rows claim to know the pose."""
        return self.statuses == Status.TRACKING.value

    def errors(self, placed: Alignment | None = None) -> Floats:
        """Return the distances from the truth, as they are or with the map `placed` on it."""
        return np.linalg.norm((placed or np.asarray)(self.positions) - self.truth, axis=1)

    def aligned_errors(self) -> Floats:
        """Return the distances from the truth after the best rigid fit."""
        return self.errors(align(self.positions, self.truth))

    def rms_once_found(self, placed: Alignment | None = None) -> float:
        """Return the RMS error of all rows from the first that is tracking; inf if none is."""
        found = np.logical_or.accumulate(self.tracking)
        return rms(self.errors(placed)[found]) if found.any() else np.inf


class Run(Journal):
    """A pipeline with the scene's preset, and a journal that keeps whole estimates."""

    def __init__(self, simulation: Simulation, seed: int, **changes: object) -> None:
        super().__init__()
        self._simulation, self._drive = simulation, SimulatedDrive(simulation)
        self._topics, self._estimates = self._drive.topics(), []
        self.pipeline = self._new_pipeline({"seed": seed, "threads": 1} | changes)

    def _new_pipeline(self, changes: dict[str, object]) -> Pipeline:
        preset = read_parameters(self._simulation.scene.preset, "fastslam")
        values = preset | self._topics.parameters() | changes
        return FastSlamPipeline(FastSlamSettings.from_values(values))

    def extend(self, rows: Iterable[Output]) -> None:
        """Take what the pipeline has released."""
        rows = list(rows)
        super().extend(rows)
        self._estimates += [row.estimate for row in rows]

    def drive(self, seconds: float = np.inf) -> Track:
        """Drive the route, or its first seconds."""
        replay(self._drive.measurements(seconds), self._topics, self.pipeline, self, Interruption())
        assert self._estimates, self.pipeline.waiting_for()
        trajectory, axes = self.trajectory(), slice(self.pipeline.dimension)
        updates = [estimate for estimate in self._estimates if estimate]
        last = self.updates_so_far() - 1
        return Track(
            (trajectory.stamps - self._simulation.start_ns) / 1e9,
            trajectory.positions[:, axes],
            self.odometry().positions[:, axes],
            self._drive.truth().at(trajectory.stamps).positions[:, axes],
            np.array([estimate.status.value for estimate in updates])[last],
            np.array([estimate is not None for estimate in self._estimates]),
            np.array([estimate.covariance[axes, axes] for estimate in updates])[last],
        )

    def save_map(self, path: Path, track: Track) -> Alignment:
        """Save the smoothed map. Return where it lies in the world, by this drive's truth."""
        smoothed = smooth(self.pipeline.estimator.history())
        write_landmarks(path, smoothed.landmarks)
        poses = smoothed.poses_at(self.updates_so_far(), self.odometry().poses)
        return align(poses[:, : self.pipeline.dimension], track.truth)


def rms(errors: Floats) -> float:
    """Return the root of the mean square."""
    return float(np.sqrt(np.mean(np.square(errors))))
