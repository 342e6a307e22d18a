"""What Nav2 needs of a map server."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from nav_msgs import msg
from nav_msgs.srv import GetMap
from rclpy.node import Node

from smc_localization.base.errors import InputError
from smc_localization.base.paths import user_path
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.grid_file import ImageError, read_grid
from smc_localization.pipeline.messages import Message
from smc_localization.ros import cdr, qos
from smc_localization.ros.conversion import service_class, set_grid


class MapServer:
    """Publishes a map from a file, and loads another on request."""

    def __init__(
        self,
        node: Node,
        topic: str,
        frame: str,
        adopt: Callable[[OccupancyGrid], None],
        busy: AbstractContextManager[None],
    ) -> None:
        """`adopt` takes each map that is loaded on request, or raises InputError.

        `busy` is entered for as long as a request takes.
        """
        self._node, self._frame, self._adopt, self._busy = node, frame, adopt, busy
        self._publisher = node.create_publisher(msg.OccupancyGrid, topic, qos.LATCHED)
        node.create_service(GetMap, "map_server/map", self._on_get_map)
        if kind := service_class(node, "nav2_msgs/LoadMap"):
            for name in "load_map", "map_server/load_map":  # Nav2's clients call the second
                node.create_service(kind, name, self._on_load_map)

    def publish(self, grid: OccupancyGrid) -> None:
        """Make this the latched map."""
        self._grid, self._stamp = grid, self._node.get_clock().now()
        self._publisher.publish(cdr.occupancy_grid(self._stamp.nanoseconds, self._frame, grid))

    def _on_get_map(self, request: Message, response: Message) -> Message:
        self._fill(response.map)
        return response

    def _on_load_map(self, request: Message, response: Message) -> Message:
        with self._busy:
            return self._load(user_path(request.map_url.removeprefix("file://")), response)

    def _load(self, path: Path, response: Message) -> Message:
        response.result = response.RESULT_INVALID_MAP_METADATA
        try:
            grid = read_grid(path)
            response.result = response.RESULT_INVALID_MAP_DATA
            self._adopt(grid)
        except InputError as error:
            self._node.get_logger().error(f"the map stays as it is: {error}")
            if isinstance(error, ImageError):
                response.result = response.RESULT_INVALID_MAP_DATA
            elif not os.path.isfile(path):  # noqa: PTH113  Path's own may raise
                response.result = response.RESULT_MAP_DOES_NOT_EXIST
            return response
        self.publish(grid)
        self._fill(response.map)
        response.result = response.RESULT_SUCCESS
        return response

    def _fill(self, message: Message) -> None:
        message.header.frame_id = self._frame
        message.header.stamp = message.info.map_load_time = self._stamp.to_msg()
        set_grid(message, self._grid)
