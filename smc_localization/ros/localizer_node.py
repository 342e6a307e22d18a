"""The `localizer` node, which stands in for nav2_amcl."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from nav_msgs import msg
from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn
from std_srvs.srv import Empty

from smc_localization.base.errors import InputError
from smc_localization.base.paths import user_path
from smc_localization.estimators.estimate import Estimate
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.grid_file import read_grid
from smc_localization.pipeline import amcl
from smc_localization.pipeline.localizer import LocalizerPipeline, LocalizerSettings, warm_up
from smc_localization.pipeline.messages import Message, bare
from smc_localization.ros import qos
from smc_localization.ros.conversion import grid_of, service_class
from smc_localization.ros.estimator_node import EstimatorNode
from smc_localization.ros.map_server import MapServer
from smc_localization.ros.outputs import Contract
from smc_localization.ros.pose_keeper import PoseKeeper


class LocalizerNode(EstimatorNode[LocalizerSettings, LocalizerPipeline]):
    """Lidar localization in an occupancy map, under AMCL's names."""

    contract = Contract("amcl_pose", qos.LATCHED, qos.SENSOR)

    def __init__(self) -> None:
        self._told: list[str] = []
        super().__init__("amcl", LocalizerSettings)

    def own_parameters(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Take AMCL's parameters too, and tell once which are not needed."""
        own, unneeded = amcl.translate(given)
        if unneeded != self._told:
            self._told = unneeded
            self.get_logger().info(amcl.not_needed(unneeded))
        return own

    def add_interfaces(self) -> None:
        """Add the map and AMCL's services."""
        settings = self.settings
        if settings.map:
            names = settings.map_topic, settings.map_frame
            self._server = MapServer(self, *names, self._adopt, self._broadcaster.kept_alive)
        else:
            self.listen(msg.OccupancyGrid, settings.map_topic, self._on_map, qos.LATCHED)
        self.create_service(Empty, "reinitialize_global_localization", self._on_global_search)
        self.create_service(Empty, "request_nomotion_update", self._on_update_request)
        if kind := service_class(self, "nav2_msgs/SetInitialPose"):
            self.create_service(kind, "set_initial_pose", self._on_set_initial_pose)
        self._keeper = PoseKeeper(self, settings)
        self.resources.callback(self._keeper.flush)

    def new_pipeline(self, settings: LocalizerSettings) -> LocalizerPipeline:
        """Load the map, if there is a file, and then the kernels."""
        grid = read_grid(user_path(settings.map)) if settings.map else None
        pipeline = LocalizerPipeline(settings, grid)
        warm_up()
        if grid:
            self._server.publish(grid)
            self._announce(grid)
            self._restore(pipeline, grid)
        return pipeline

    def note(self, estimate: Estimate) -> None:
        """Keep the pose."""
        assert self.pipeline.grid
        self._keeper.note(estimate, self.pipeline.grid)

    def unsaved(self) -> str:
        """Return why the pose was not saved."""
        return self._keeper.failure

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Also save the pose."""
        if self.configured:
            self._keeper.flush()
        return super().on_deactivate(state)

    def _restore(self, pipeline: LocalizerPipeline, grid: OccupancyGrid) -> None:
        """Put the saved pose over the parameters'. A click comes later, and goes over both."""
        if pose := self._keeper.restored(grid):
            pipeline.estimator.set_pose(pose, np.zeros((3, 3)))

    def _adopt(self, grid: OccupancyGrid) -> None:
        old = self.pipeline.grid
        if old and _is_same(old, grid):  # a volatile publisher sends it again and again
            return
        self.pipeline.set_map(grid)
        self._announce(grid)
        if old is None:
            self._restore(self.pipeline, grid)

    def _announce(self, grid: OccupancyGrid) -> None:
        rows, cols = grid.cells.shape
        self.get_logger().info(f"using a map of {cols} × {rows} cells of {grid.resolution:g} m")

    def _on_map(self, message: Message) -> None:
        if self.settings.first_map_only and self.pipeline.grid:
            return
        frame, ours = bare(message.header.frame_id), self.settings.map_frame
        if frame not in ("", ours):
            self.health.warn(f"the map is in the frame {frame}, and is taken to be in {ours}")
        try:
            with self._broadcaster.kept_alive:
                self._adopt(grid_of(message))
        except InputError as error:
            self.health.warn(f"ignored a map on {self.pipeline.settings.map_topic}: {error}")

    def _on_global_search(self, request: Message, response: Message) -> Message:
        self.pipeline.forget_pose()
        return response

    def _on_update_request(self, request: Message, response: Message) -> Message:
        self.pipeline.estimator.request_update()
        return response

    def _on_set_initial_pose(self, request: Message, response: Message) -> Message:
        self._on_initial_pose(request.pose)
        return response


def _is_same(first: OccupancyGrid, second: OccupancyGrid) -> bool:
    is_placed_alike = (first.resolution, first.origin) == (second.resolution, second.origin)
    return is_placed_alike and np.array_equal(first.cells, second.cells)
