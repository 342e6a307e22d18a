"""The `mapper` job without ROS."""

from array import array
from pathlib import Path

import numpy as np

from smc_localization.base.errors import InputError
from smc_localization.estimators.corrections import Corrections
from smc_localization.estimators.estimate import Estimate
from smc_localization.estimators.mapper.filter import Tie
from smc_localization.estimators.mapper.hindsight import refined
from smc_localization.estimators.mapper.keys import KeyScans
from smc_localization.estimators.mapper.rendering import rendered
from smc_localization.geometry import planar, poses
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.grid_file import write_grid
from smc_localization.maps.walls import on_walls
from smc_localization.models.scan import Scan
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
        self._travel, self._searches, self._ties = array("d"), array("q"), list[Tie]()
        pipeline = MapperPipeline(settings)
        pipeline.onlooker = self._note
        return pipeline

    def _note(self, estimate: Estimate, scan: Scan) -> None:
        mapper = self._pipeline.estimator
        self._travel.fromlist(mapper.travel)
        if not mapper.is_mapping:
            self._searches.append(len(self._travel) // 3)
        elif mapper.tie and mapper.has_just_drawn:
            self._ties.append(mapper.tie)

    def _conclude(self, results: Results, out: Path, map_file: Path) -> None:
        if not self._ties:
            raise InputError("no scan had enough returns to make a map of")
        online = results.paths[ONLINE]
        history, breaks = self._pipeline.estimator.history(), self._pipeline.estimator.breaks
        del self._pipeline.estimator  # the last pass can use the memory of the particles' grids
        scans, settings = refined(history, self._pipeline.settings.threads), self._pipeline.settings
        grid, smoothed = rendered(scans, settings.resolution), self._in_hindsight(scans, online)
        write_grid(map_file, grid)
        self._add_smoothed(results, out, smoothed)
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

    def _in_hindsight(self, scans: KeyScans, online: Trajectory) -> Trajectory:
        """Hang the tracked steps between the key scans' final poses."""
        travel = poses.from_planar(np.array(self._travel).reshape(-1, 3))
        updates, legs, keys, offsets = map(np.array, zip(*self._ties, strict=True))
        tied = poses.from_planar(planar.chained(scans.keys["pose"][keys], offsets))
        frames = poses.compose(tied, poses.inverse(travel[updates - 1]))
        so_far = self._journal.updates_so_far()
        at_update = online.poses[np.searchsorted(so_far, so_far)]
        since = poses.compose(poses.inverse(at_update), online.poses)
        tracked = poses.compose(travel[so_far - 1], since)
        smoothed = Corrections(updates, legs, frames).poses_at(so_far, tracked)
        searching = np.isin(so_far, self._searches)
        smoothed[searching] = online.poses[searching]
        return Trajectory(online.stamps, smoothed)


def _overlay(scans: KeyScans, grid: OccupancyGrid) -> Overlay:
    shown = np.arange(0, len(scans.points), len(scans.points) // _SHOWN_POINTS + 1)
    where = scans.keys["pose"][np.searchsorted(scans.keys["stop"], shown, "right")]
    ends = np.column_stack([scans.points["x"][shown], scans.points["y"][shown]])
    points = where[:, :2] + planar.rotated(ends, where[:, 2])
    return Overlay(grid, points, on_walls(grid, points))
