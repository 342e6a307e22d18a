"""Saving the localizer's pose as it goes, and finding it again after a restart."""

import math
import os
import time
from concurrent.futures import Future, wait

from rclpy.node import Node

from smc_localization.base.errors import InputError
from smc_localization.base.paths import user_path
from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.pose_file import read_pose, write_pose
from smc_localization.pipeline.localizer import LocalizerSettings
from smc_localization.ros.background import WORKER

_STILL = 0.01  # in position and quaternion; a parked robot should not wear out its flash


class PoseKeeper:
    """Only a pose that was `tracking` is saved, and never on the filter's thread."""

    def __init__(self, node: Node, settings: LocalizerSettings) -> None:
        self._log, self._settings = node.get_logger(), settings
        name = node.get_fully_qualified_name().strip("/")
        usual = f"{os.environ.get('ROS_HOME') or '~/.ros'}/smc_localization/{name}.json"
        self._path = user_path(settings.saved_pose_filepath or usual).absolute()
        self._latest: tuple[Transform, OccupancyGrid] | None = None
        self._saved: tuple[Transform, OccupancyGrid] | None = None
        self._saving: Future[None] | None = None
        self._due, self.failure = 0.0, ""

    def restored(self, grid: OccupancyGrid) -> Transform | None:
        """Return the saved pose, if it is wanted and is in this map."""
        settings = self._settings
        wanted = settings.save_pose_rate > 0 and not settings.always_reset_initial_pose
        if not wanted or not os.path.exists(self._path):  # noqa: PTH110  Path's own may raise
            return None
        try:
            pose = read_pose(self._path, grid)
        except InputError as error:
            self._log.warning(f"not starting from the saved pose: {error}")
            return None
        self._log.info(f"starting from the pose in {self._path}")
        return pose

    def note(self, estimate: Estimate, grid: OccupancyGrid) -> None:
        """Take an estimate, and save it if that is due."""
        rate, now = self._settings.save_pose_rate, time.monotonic()
        if estimate.status is Status.TRACKING and rate > 0:
            self._latest = estimate.pose, grid
            if now >= self._due and (self._saving is None or self._saving.done()):
                self._due = now + 1.0 / rate
                self._saving = WORKER.submit(self._save, *self._latest)

    def flush(self) -> None:
        """Save the latest pose now."""
        if self._latest:
            wait([WORKER.submit(self._save, *self._latest)])

    def _save(self, pose: Transform, grid: OccupancyGrid) -> None:
        if self._saved and self._saved[1] is grid and math.dist(self._saved[0], pose) < _STILL:
            return
        try:
            write_pose(self._path, pose, grid)
        except InputError as error:
            failure = f"the pose is not being saved: {error}; set saved_pose_filepath"
            if not self.failure:
                self._log.error(failure)
            self.failure = failure
        else:
            self._saved, self.failure = (pose, grid), ""
