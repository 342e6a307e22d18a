"""The `mapper` job without ROS."""

from pathlib import Path

import numpy as np

from smc_localization.base.errors import InputError
from smc_localization.estimators.mapper.hindsight import refined
from smc_localization.estimators.mapper.keys import KeyScans
from smc_localization.estimators.mapper.rendering import rendered
from smc_localization.estimators.mapper.trace import Trace
from smc_localization.geometry import planar
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.grid_file import write_grid
from smc_localization.maps.walls import on_walls
from smc_localization.offline import out_folder
from smc_localization.offline.job import Job
from smc_localization.offline.overlay import POOR_FIT, Overlay
from smc_localization.offline.results import ONLINE, Results
from smc_localization.offline.trajectory import Trajectory
from smc_localization.pipeline.mapper import MapperPipeline, MapperSettings, warm_up

_SHOWN_POINTS = 20_000


class MapperReplay(Job[MapperPipeline]):
    """Adds the map, and the path in hindsight."""

    label = "The mapper"
    settings = MapperSettings
    files = (*Job.files, out_folder.SMOOTHED, out_folder.MAP, out_folder.MAP_IMAGE)

    def warm_up(self) -> None:
        """Load or compile the kernels."""
        warm_up()

    def _new_pipeline(self, settings: MapperSettings) -> MapperPipeline:
        pipeline = MapperPipeline(settings)
        self._trace = pipeline.estimator.trace = Trace()
        return pipeline

    def _conclude(self, results: Results, out: Path, map_file: Path) -> None:
        if not self._trace.ties:
            raise InputError("no scan had enough returns to make a map of")
        online = results.paths[ONLINE]
        history, breaks = self._pipeline.estimator.history(), self._pipeline.estimator.breaks
        del self._pipeline.estimator  # the last pass can use the memory of the particles' grids
        scans, settings = refined(history, self._pipeline.settings.threads), self._pipeline.settings
        write_grid(map_file, grid := rendered(scans, settings.resolution))
        poses = self._trace.poses_at(scans, self._journal.updates_so_far(), online.poses)
        self._add_smoothed(results, out, Trajectory(online.stamps, poses))
        results.overlay, results.placed = _overlay(scans, grid), bool(settings.initial_pose)
        results.warnings += self._doubts()
        if grid.resolution != settings.resolution:
            results.warnings.append(f"the map is so large that its cells are {grid.resolution:g} m")
        if breaks:
            results.warnings.append(
                "mapping went on by odometry where the scans contradicted the map: "
                "look for rooms that are out of place"
            )
        if results.overlay.share < POOR_FIT:
            results.warnings.append(
                "most of the scans miss the walls: check the lidar's mount and its stamps"
            )


def _overlay(scans: KeyScans, grid: OccupancyGrid) -> Overlay:
    shown = np.arange(0, len(scans.points), len(scans.points) // _SHOWN_POINTS + 1)
    where = scans.keys["pose"][np.searchsorted(scans.keys["stop"], shown, "right")]
    ends = np.column_stack([scans.points["x"][shown], scans.points["y"][shown]])
    points = where[:, :2] + planar.rotated(ends, where[:, 2])
    return Overlay(grid, points, on_walls(grid, points))
