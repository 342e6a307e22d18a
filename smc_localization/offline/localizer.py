"""The `localizer` job without ROS. It neither reads nor writes the saved pose."""

from pathlib import Path

from smc_localization.base.paths import user_path
from smc_localization.maps.grid_file import read_grid
from smc_localization.offline.job import Job
from smc_localization.offline.overlay import POOR_FIT, ScanSample
from smc_localization.offline.results import Results
from smc_localization.pipeline.localizer import LocalizerPipeline, LocalizerSettings, warm_up


class LocalizerReplay(Job[LocalizerPipeline]):
    """Adds how well the scans lie on the map."""

    label = "The localizer"
    settings, map_parameter = LocalizerSettings, "map"

    def warm_up(self) -> None:
        """Load or compile the kernels."""
        warm_up()

    def _new_pipeline(self, settings: LocalizerSettings) -> LocalizerPipeline:
        self._grid, self._sample = read_grid(user_path(settings.map)), ScanSample()
        pipeline = LocalizerPipeline(settings, self._grid)
        pipeline.onlooker = self._sample.add
        return pipeline

    def _conclude(self, results: Results, out: Path, map_file: Path) -> None:
        results.overlay = overlay = self._sample.on(self._grid)
        results.placed = True
        results.warnings += self._doubts()
        if not len(overlay.points):
            results.warnings.append("no scan had a usable return, so the path is only odometry's")
        elif overlay.share < POOR_FIT:
            results.warnings.append(
                "most of the scans miss the walls: check the map, its resolution and the "
                "lidar's mount"
            )
