"""The `fastslam` job without ROS."""

from pathlib import Path

import numpy as np

from smc_localization.estimators.fastslam.smoother import smooth
from smc_localization.maps.landmark_file import write_landmarks
from smc_localization.offline import out_folder
from smc_localization.offline.job import Job
from smc_localization.offline.results import ODOMETRY, Results
from smc_localization.offline.trajectory import Trajectory
from smc_localization.pipeline.fastslam import FastSlamPipeline, FastSlamSettings, warm_up


class FastSlamReplay(Job[FastSlamPipeline]):
    """Adds the map, and the path in hindsight."""

    label = "FastSLAM"
    settings, map_parameter = FastSlamSettings, "landmarks"
    files = (*Job.files, out_folder.SMOOTHED, out_folder.LANDMARKS)

    def warm_up(self) -> None:
        """Load or compile the kernels."""
        warm_up(self._pipeline.dimension)

    def _new_pipeline(self, settings: FastSlamSettings) -> FastSlamPipeline:
        return FastSlamPipeline(settings)

    def _conclude(self, results: Results, out: Path, map_file: Path) -> None:
        odometry = results.paths[ODOMETRY]
        hindsight = smooth(self._pipeline.estimator.history(is_last=True))
        poses = hindsight.poses_at(self._journal.updates_so_far(), odometry.poses)
        write_landmarks(map_file, hindsight.landmarks)
        self._add_smoothed(results, out, Trajectory(odometry.stamps, poses))
        results.landmarks = hindsight.landmarks
        results.placed = bool(self._values["landmarks"] or self._values["initial_pose"])
        if len(hindsight.landmarks.ids):
            results.warnings += self._doubts()
        else:
            still = np.ptp(odometry.poses, axis=0).max() < 1e-3
            sequel = "and odometry never moved" if still else "so the trajectory is only odometry's"
            results.warnings.append(f"no landmarks were found, {sequel}")
