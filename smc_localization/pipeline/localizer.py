"""The pipeline of the `localizer` job."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from smc_localization.base.parameters import parameter
from smc_localization.estimators.localizer import filter as localizer
from smc_localization.estimators.localizer.parameters import LocalizerParameters
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.walls import on_walls
from smc_localization.models import lidar_hits, standstill
from smc_localization.models.sweep_order import Walls
from smc_localization.pipeline.lidars import LidarPipeline
from smc_localization.pipeline.messages import Message
from smc_localization.pipeline.parameters import NodeParameters, redefaulted


@dataclass(frozen=True)
class LocalizerSettings(LocalizerParameters, lidar_hits.HitParameters, NodeParameters):
    """Every parameter of the job."""

    # These three as in AMCL, which reads no clouds and waits for its lifecycle manager.
    cloud_topics: str = redefaulted("cloud_topics", "")
    autostart: bool = redefaulted("autostart", False)
    transform_tolerance: float = redefaulted("transform_tolerance", 1.0)
    map: str = parameter("", "The map's YAML file; empty takes the map from map_topic.")
    map_topic: str = parameter("map", "Where the node hears the map, or publishes the file's.")
    first_map_only: bool = parameter(False, "Ignore later maps on map_topic.")
    save_pose_rate: float = parameter(
        0.5, "How often the node saves its pose; 0 or less neither saves nor restores it.", "Hz"
    )
    saved_pose_filepath: str = parameter("", "Where; empty for a file in ROS's home folder.")
    always_reset_initial_pose: bool = parameter(False, "Do not start from the saved pose.")

    def __post_init__(self) -> None:
        declared = self.declarations()
        counts = [
            declared[n].checked(n, getattr(self, n)) for n in ("min_particles", "max_particles")
        ]
        object.__setattr__(self, "max_particles", max(counts))  # as AMCL does
        super().__post_init__()


class LocalizerPipeline(LidarPipeline[localizer.Localizer]):
    """Lidars' messages become end points, and those go to the localizer."""

    def __init__(self, settings: LocalizerSettings, grid: OccupancyGrid | None) -> None:
        """Without a map it follows odometry and holds initial poses, until `set_map`."""
        self.settings, self.grid = settings, grid
        super().__init__(settings, self._new_localizer, self._front_end_for)

    def set_map(self, grid: OccupancyGrid) -> None:
        """Go on in another map. If it is refused, the old one stays."""
        if self.grid:
            self.estimator.set_map(grid)
        else:
            self._start(localizer.Localizer(self.settings, grid))
        self.grid = grid

    def add_message(self, topic: str, message: Message) -> None:
        """Take a lidar's message, if there is a map."""
        if self.grid:
            super().add_message(topic, message)

    def waiting_for(self) -> str:
        """Return what holds up the localizer."""
        if self.grid:
            return super().waiting_for()
        return f"no map has arrived on {self.settings.map_topic}, and the parameter map is empty"

    def _new_localizer(self) -> localizer.Localizer:
        return localizer.Localizer(self.settings, self.grid or _NO_MAP)

    def _walls(self) -> Walls | None:
        return partial(on_walls, self.grid) if self.grid else None


_NO_MAP = OccupancyGrid(np.pad(np.zeros((8, 8), np.int8), 1, constant_values=100), 0.05)


def warm_up() -> None:
    """Load or compile every kernel of the job."""
    lidar_hits.warm_up()
    standstill.warm_up()
    localizer.warm_up()
