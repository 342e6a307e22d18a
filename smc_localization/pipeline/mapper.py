"""The pipeline of the `mapper` job."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from smc_localization.base.parameters import parameter
from smc_localization.estimators.mapper import rehearsal
from smc_localization.estimators.mapper.filter import Mapper
from smc_localization.estimators.mapper.parameters import MapperParameters
from smc_localization.models import lidar_hits, standstill
from smc_localization.models.sweep_order import Walls
from smc_localization.pipeline.lidars import LidarPipeline
from smc_localization.pipeline.parameters import NodeParameters, redefaulted
from smc_localization.pipeline.saving import SavingParameters


@dataclass(frozen=True)
class MapperSettings(SavingParameters, MapperParameters, lidar_hits.HitParameters, NodeParameters):
    """Every parameter of the job."""

    # As the localizer, so that the map shows what that will see.
    cloud_topics: str = redefaulted("cloud_topics", "")
    map_topic: str = parameter("map", "Where the node publishes the map.")
    save_path: str = parameter("map.yaml", "Where the node saves the map; its image goes beside.")


def own_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return values without FastSLAM's alone, as a preset or a file for both nodes has them."""
    foreign = values.keys() - MapperSettings.declarations().keys()
    if foreign:
        from smc_localization.pipeline.fastslam import FastSlamSettings  # slow to import

        foreign &= FastSlamSettings.declarations().keys()
    return {name: value for name, value in values.items() if name not in foreign}


class MapperPipeline(LidarPipeline[Mapper]):
    """Lidars' end points go to the mapper."""

    def __init__(self, settings: MapperSettings) -> None:
        self.settings = settings
        super().__init__(settings, lambda: Mapper(settings), self._front_end_for)

    def details(self) -> dict[str, str]:
        """Also return the size of the map."""
        return super().details() | {"map": self.estimator.summary()}

    def _walls(self) -> Walls | None:
        # A scan that has just been drawn would only be compared with itself.
        return None if self.estimator.has_just_drawn else self.estimator.on_walls


def warm_up() -> None:
    """Load or compile every kernel of the job."""
    lidar_hits.warm_up()
    standstill.warm_up()
    rehearsal.warm_up()
