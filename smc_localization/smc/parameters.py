"""The parameters that every particle filter has."""

from dataclasses import dataclass

from smc_localization.base.errors import InputError
from smc_localization.base.parameters import Parameters, parameter
from smc_localization.smc.resampling import SCHEMES

MOST_PARTICLES = 100_000


@dataclass(frozen=True)
class DrawingParameters(Parameters):
    """How particles are drawn."""

    resampling: str = parameter("systematic", "Resampling scheme.", choices=SCHEMES)
    seed: int = parameter(0, "Seed of the random streams.", limits=(0, 2**31 - 1))
    threads: int = parameter(0, "Most cores to use; 0 allows all.", limits=(0, 1024))


@dataclass(frozen=True)
class SamplingParameters(DrawingParameters):
    """That, and how many there are."""

    particles: int = parameter(
        0, "Fixed particle count; 0 lets it adapt.", limits=(0, MOST_PARTICLES)
    )
    min_particles: int = parameter(100, "Least adaptive count.", limits=(1, MOST_PARTICLES))
    max_particles: int = parameter(1000, "Greatest adaptive count.", limits=(1, MOST_PARTICLES))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_particles > self.max_particles:
            raise InputError(
                f"parameter min_particles ({self.min_particles}) is above "
                f"max_particles ({self.max_particles})"
            )

    @property
    def count_limits(self) -> tuple[int, int]:
        """The least and the greatest particle count."""
        return self.particles or self.min_particles, self.particles or self.max_particles
