"""The `mapper` node."""

from collections.abc import Mapping
from typing import Any

from rclpy.validate_topic_name import validate_topic_name

from smc_localization.pipeline.mapper import MapperPipeline, MapperSettings, own_values, warm_up
from smc_localization.ros import process
from smc_localization.ros.estimator_node import EstimatorNode
from smc_localization.ros.map_keeper import MapKeeper
from smc_localization.ros.saving import add_save_service

_TICK = 0.25  # seconds


class MapperNode(EstimatorNode[MapperSettings, MapperPipeline]):
    """Occupancy-grid SLAM."""

    changeable = ("save_path", "replace_map", "save_period")

    def __init__(self) -> None:
        super().__init__("mapper", MapperSettings)
        add_save_service(self, lambda: self._keeper.saving() if self.configured else None)
        process.wall_timer(self, _TICK, self._keep_up)

    def own_parameters(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Take the presets too."""
        return own_values(given)

    def add_interfaces(self) -> None:
        """Add the map."""
        validate_topic_name(self.settings.map_topic)
        self._keeper = MapKeeper(self, self.parameters.current)
        self._resources.callback(self._keeper.close)

    def new_pipeline(self) -> MapperPipeline:
        """Load the kernels."""
        warm_up()
        pipeline = MapperPipeline(self.settings)
        self._keeper.follow(pipeline.estimator)
        return pipeline

    def reset(self) -> None:
        """Save the map so far, and start a new one, which must not replace it."""
        super().reset()
        self._keeper.follow(self.pipeline.estimator)

    def _keep_up(self) -> None:
        if self.configured:
            self._keeper.keep_up()


def main(argv: list[str]) -> int:
    """Run the node with these ROS arguments, and return the exit status."""
    return process.run(MapperNode, argv)
