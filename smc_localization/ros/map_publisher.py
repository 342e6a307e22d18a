"""Drawing and publishing the mapper's map, off the thread that takes the scans."""

import math
from functools import partial

from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node

from smc_localization.estimators.mapper.filter import Mapper
from smc_localization.estimators.mapper.keys import KeyScans
from smc_localization.estimators.mapper.rendering import rendered
from smc_localization.pipeline.mapper import MapperSettings
from smc_localization.ros import cdr, qos
from smc_localization.ros.background import Chore, cause_of

_MAP_PERIOD = 1.0  # seconds


class MapPublisher:
    """Keeps the latched map up with a mapper."""

    def __init__(self, node: Node, settings: MapperSettings) -> None:
        self._node, self._settings = node, settings
        self._publisher = node.create_publisher(OccupancyGrid, settings.map_topic, qos.LATCHED)
        self._mapper: Mapper | None = None

    def keep_up(self, mapper: Mapper) -> None:
        """Start drawing, if that is due."""
        if mapper is not self._mapper:
            self._mapper, self._drawing = mapper, Chore(-math.inf)
        if self._drawing.is_due(mapper.revision, _MAP_PERIOD):
            self._drawing.revision = mapper.revision
            stamp = self._node.get_clock().now().nanoseconds
            self._drawing.start(partial(self._publish, stamp, mapper.history().scans))

    def _publish(self, stamp: int, scans: KeyScans) -> None:
        try:
            grid = rendered(scans, self._settings.resolution)
            self._publisher.publish(cdr.occupancy_grid(stamp, self._settings.map_frame, grid))
        except Exception as error:  # the worker would swallow it
            self._node.get_logger().error(f"the map was not published: {cause_of(error)}")
