"""The parameters of the mapper."""

from dataclasses import dataclass

from smc_localization.base.errors import InputError
from smc_localization.base.parameters import parameter
from smc_localization.estimators.localizer.parameters import MOST_BEAMS
from smc_localization.models.motion import MotionParameters
from smc_localization.smc.parameters import DrawingParameters

MOST_PARTICLES = 2000  # each has a grid


@dataclass(frozen=True)
class MapperParameters(DrawingParameters, MotionParameters):
    """Sampling, motion, and the map."""

    particles: int = parameter(30, "Particle count.", limits=(1, MOST_PARTICLES))
    beams: int = parameter(
        120, "How many points of a scan each particle weighs, at most.", limits=(10, MOST_BEAMS)
    )
    resolution: float = parameter(0.05, "Side of a cell of the map.", "m", (0.01, 1.0))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dimension != 2:
            raise InputError("the mapper works in the plane, so motion_model cannot be flying")
