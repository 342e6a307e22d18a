"""Publishing and saving the mapper's map, off the thread that takes the scans."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node

from smc_localization.base.errors import InputError
from smc_localization.estimators.mapper.filter import Mapper
from smc_localization.estimators.mapper.hindsight import refined
from smc_localization.estimators.mapper.keys import KeyScans
from smc_localization.estimators.mapper.rendering import rendered
from smc_localization.maps.grid_file import write_grid
from smc_localization.pipeline.mapper import MapperSettings
from smc_localization.ros import cdr, qos
from smc_localization.ros.saving import WORKER, MapFiles, cause_of, wanted_file

_MAP_PERIOD = 1.0  # seconds
_REST = 5.0  # times as long as a chore took, before it is done again


class _Chore:
    """Work that is repeated when the map has changed, and less often the longer it takes."""

    def __init__(self, began: float) -> None:
        self.revision = 0  # of the map, when it was last done
        self._began, self._took = began, 0.0
        self._job: Future[None] | None = None

    def is_due(self, revision: int, period: float) -> bool:
        is_idle = self._job is None or self._job.done()
        rest = max(period, _REST * self._took)
        return is_idle and revision != self.revision and time.monotonic() - self._began >= rest

    def start(self, work: Callable[[], None]) -> None:
        def timed() -> None:
            self._began = time.monotonic()
            work()
            self._took = time.monotonic() - self._began

        self._job = WORKER.submit(timed)


class MapKeeper:
    """Keeps the latched map and the files up with a mapper."""

    def __init__(self, node: Node, settings: Callable[[], MapperSettings]) -> None:
        self._node, self._settings, self._fixed = node, settings, settings()
        self._publisher = node.create_publisher(OccupancyGrid, self._fixed.map_topic, qos.LATCHED)
        self._mapper: Mapper | None = None
        self._told = ""

    def follow(self, mapper: Mapper) -> None:
        """Save what is left of the last mapper's map, and go on with another, in other files."""
        self._save_the_rest()
        self._mapper, self._files = mapper, MapFiles(companion=".png")
        self._drawing, self._saving = _Chore(-math.inf), _Chore(time.monotonic())

    def keep_up(self) -> None:
        """Start whatever is due."""
        assert self._mapper
        revision = self._mapper.revision
        if self._drawing.is_due(revision, _MAP_PERIOD):
            self._drawing.revision, stamp = revision, self._node.get_clock().now().nanoseconds
            self._drawing.start(partial(self._publish, stamp, self._mapper.history().scans))
        if self._saving.is_due(revision, 0.0) and self._saving.is_due(revision, self._period()):
            self._saving.start(partial(self._save_unasked, self.saving()))

    def saving(self) -> Callable[[], Path]:
        """Return the work of saving the map as it is now."""
        assert self._mapper
        settings, files, chore = self._settings(), self._files, self._saving
        history, revision = self._mapper.history(), self._mapper.revision

        def save() -> Path:
            if not revision:
                raise InputError("there is no map to save yet")
            wanted = wanted_file(settings.save_path)
            if wanted.suffix.lower() not in (".yaml", ".yml"):  # a bare name, as map_saver takes
                wanted = wanted.with_name(f"{wanted.name}.yaml")
            grid = rendered(refined(history), settings.resolution)
            path = files.save(wanted, settings.replace_map, lambda to: write_grid(to, grid))
            chore.revision = revision
            return path

        return save

    def close(self) -> None:
        """Save what is left, and wait for all work."""
        self._save_the_rest()
        WORKER.submit(int).result()

    def _period(self) -> float:
        return self._settings().save_period or math.inf

    def _save_the_rest(self) -> None:
        is_unsaved = self._mapper and self._mapper.revision != self._saving.revision
        if is_unsaved and self._period() < math.inf:
            self._saving.start(partial(self._save_unasked, self.saving()))

    def _save_unasked(self, save: Callable[[], Path]) -> None:
        log = self._node.get_logger()
        try:
            news = f"saved the map to {save()}, as it will be from now on"
        except Exception as error:  # whatever went wrong, the map in memory must live on
            log.error(news := f"the map was not saved: {cause_of(error)}")
        else:
            if news != self._told:
                log.info(news)
        self._told = news

    def _publish(self, stamp: int, scans: KeyScans) -> None:
        try:
            grid = rendered(scans, self._fixed.resolution)
            self._publisher.publish(cdr.occupancy_grid(stamp, self._fixed.map_frame, grid))
        except Exception as error:  # the worker would swallow it
            self._node.get_logger().error(f"the map was not published: {cause_of(error)}")
