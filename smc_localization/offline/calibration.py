"""The replays that a calibration starts with."""

import numpy as np

from smc_localization.base.arrays import Records
from smc_localization.base.errors import InputError
from smc_localization.estimators.calibration.landmarks import landmark_fixes
from smc_localization.estimators.calibration.posterior import Drive
from smc_localization.estimators.calibration.scans import ScanFixes
from smc_localization.estimators.estimate import Estimate
from smc_localization.geometry.poses import rotation_matrices
from smc_localization.models.scan import Scan
from smc_localization.offline.fastslam import FastSlamReplay
from smc_localization.offline.journal import Journal
from smc_localization.offline.localizer import LocalizerReplay
from smc_localization.pipeline.fastslam import FastSlamPipeline, FastSlamSettings
from smc_localization.pipeline.localizer import LocalizerPipeline, LocalizerSettings


class GridCalibrationReplay(LocalizerReplay):
    """The localizer's replay, which also matches scans for a calibration."""

    def drive(self) -> Drive:
        """Return what the finished replay has to calibrate with."""
        return _drive(self._scans.fixes(), self._journal)

    def _new_pipeline(self, settings: LocalizerSettings) -> LocalizerPipeline:
        pipeline = super()._new_pipeline(settings)
        self._scans, other = ScanFixes(self._grid), pipeline.onlooker

        def both(estimate: Estimate, scan: Scan) -> None:
            assert other
            other(estimate, scan)
            self._scans.add(estimate, scan)

        pipeline.onlooker = both
        return pipeline


class LandmarkCalibrationReplay(FastSlamReplay):
    """FastSLAM's replay."""

    def drive(self) -> Drive:
        """Return what the finished replay has to calibrate with."""
        return _drive(landmark_fixes(self._pipeline.estimator.history()), self._journal)

    def _new_pipeline(self, settings: FastSlamSettings) -> FastSlamPipeline:
        if settings.dimension != 2:
            raise InputError(
                "calibration is for robots on wheels, so motion_model cannot be flying"
            )
        return super()._new_pipeline(settings)


def _drive(fixes: Records, journal: Journal) -> Drive:
    poses = journal.odometry().poses
    matrices = np.dstack([rotation_matrices(poses[:, 3:])[:, :2, :2], poses[:, :2, None]])
    return Drive(fixes, np.ascontiguousarray(matrices), journal.updates_so_far())
