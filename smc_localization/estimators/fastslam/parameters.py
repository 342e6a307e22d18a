"""The parameters of the FastSLAM estimator."""

from dataclasses import dataclass

from smc_localization.base.parameters import parameter
from smc_localization.models.motion import MotionParameters
from smc_localization.smc.parameters import SamplingParameters


@dataclass(frozen=True)
class FastSlamParameters(SamplingParameters, MotionParameters):
    """Sampling, motion, and what makes a landmark."""

    mapping: bool = parameter(True, "Add to the map; false only localizes in a loaded one.")
    landmark_sigma: float = parameter(
        0.02, "How far a landmark seems to move as the view of it changes.", "m", (0.0, 5.0)
    )
    confirm_time: float = parameter(
        0.6, "How long a new landmark must stay put before it counts.", "s", (0.0, 10.0)
    )
