"""The `mapper` node."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from smc_localization.estimators.mapper.hindsight import refined
from smc_localization.estimators.mapper.rendering import rendered
from smc_localization.maps.grid_file import write_grid
from smc_localization.pipeline.mapper import MapperPipeline, MapperSettings, own_values, warm_up
from smc_localization.ros.map_files import Writer
from smc_localization.ros.map_publisher import MapPublisher
from smc_localization.ros.saving import NoMapError
from smc_localization.ros.saving_node import SavingNode


class MapperNode(SavingNode[MapperSettings, MapperPipeline]):
    """Occupancy-grid SLAM."""

    companion = ".png"

    def __init__(self) -> None:
        super().__init__("mapper", MapperSettings)

    def own_parameters(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Take the presets too."""
        return own_values(given)

    def add_interfaces(self) -> None:
        """Add the map."""
        super().add_interfaces()
        self._map = MapPublisher(self, self.settings)

    def new_pipeline(self, settings: MapperSettings) -> MapperPipeline:
        """Load the kernels."""
        warm_up()
        return MapperPipeline(settings)

    def keep_up(self) -> None:
        """Publish the map too."""
        self._map.keep_up(self.pipeline.estimator)
        super().keep_up()

    def revision(self) -> int:
        """Return the mapper's own count."""
        return self.pipeline.estimator.revision

    def snapshot(self) -> Callable[[], Writer]:
        """Copy the key scans, to be refined and drawn."""
        history, revision = self.pipeline.estimator.history(), self.revision()
        resolution = self.settings.resolution

        def finish() -> Writer:
            if not revision:
                raise NoMapError("there is no map to save yet")
            return partial(write_grid, grid=rendered(refined(history), resolution))

        return finish
