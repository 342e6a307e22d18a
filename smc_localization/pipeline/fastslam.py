"""The pipeline of the `fastslam` job."""

from dataclasses import dataclass, replace

from smc_localization.base.errors import InputError
from smc_localization.base.parameters import parameter
from smc_localization.base.paths import user_path
from smc_localization.estimators.fastslam import filter as fastslam
from smc_localization.estimators.fastslam.parameters import FastSlamParameters
from smc_localization.maps.survey_file import read_map
from smc_localization.pipeline import kinds
from smc_localization.pipeline.parameters import NodeParameters, PipelineParameters
from smc_localization.pipeline.pipeline import Pipeline
from smc_localization.pipeline.saving import SavingParameters


@dataclass(frozen=True)
class FastSlamSettings(
    SavingParameters, FastSlamParameters, kinds.SensorParameters, NodeParameters, PipelineParameters
):
    """Every parameter of the job."""

    landmarks: str = parameter(
        "", "Saved map to start from, or a survey, which is fixed; empty starts a new map."
    )


class FastSlamPipeline(Pipeline[fastslam.FastSlam]):
    """Sensors' messages become landmark sightings, and those go to FastSLAM."""

    def __init__(self, settings: FastSlamSettings) -> None:
        if not settings.mapping and not settings.landmarks:
            raise InputError("parameter mapping is false, so landmarks must name a map to load")
        known, surveyed = (
            read_map(user_path(settings.landmarks)) if settings.landmarks else (None, False)
        )
        if surveyed:
            settings = replace(settings, mapping=False)
        self.settings = settings
        super().__init__(
            settings,
            lambda: fastslam.FastSlam(settings, known),
            lambda kind: kind.front_end(settings, settings.dimension),
            settings.dimension,
            set(known.tags) - {""} if known else (),
        )


def warm_up(dimension: int) -> None:
    """Load or compile every kernel of the job."""
    kinds.warm_up()
    fastslam.warm_up(dimension)
