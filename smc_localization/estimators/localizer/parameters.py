"""The parameters of the localizer."""

from dataclasses import dataclass

from smc_localization.base.errors import InputError
from smc_localization.base.parameters import parameter
from smc_localization.models.motion import MotionParameters
from smc_localization.smc.parameters import SamplingParameters

MOST_PARTICLES = 1_000_000  # these carry no map, so there can be more than FastSLAM has
MOST_BEAMS = 4096


@dataclass(frozen=True)
class LocalizerParameters(SamplingParameters, MotionParameters):
    """Sampling, motion, and how much of a scan is weighed."""

    particles: int = parameter(
        0, "Fixed particle count; 0 lets it adapt.", limits=(0, MOST_PARTICLES)
    )
    min_particles: int = parameter(500, "Least adaptive count.", limits=(1, MOST_PARTICLES))
    max_particles: int = parameter(2000, "Greatest adaptive count.", limits=(1, MOST_PARTICLES))
    pf_err: float = parameter(
        0.05, "Sampling error that the adaptive count allows.", "nats", (1e-4, 1.0)
    )
    pf_z: float = parameter(2.33, "Normal quantile of the confidence in that.", limits=(0.0, 10.0))
    beams: int = parameter(120, "How many beams of a scan are weighed.", limits=(10, MOST_BEAMS))
    update_min_d: float = parameter(
        0.25, "Travel after which a scan is weighed at the latest.", "m", (0.0, 100.0)
    )
    update_min_a: float = parameter(
        0.2, "Turn after which a scan is weighed at the latest.", "rad", (0.0, 100.0)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dimension != 2:
            raise InputError("the localizer works in the plane, so motion_model cannot be flying")
