"""A prior for the chains. A call of scipy.stats takes longer than the filter's whole run."""

from dataclasses import dataclass

from numpy.random import Generator

from smc_localization.base.arrays import Floats


@dataclass(frozen=True)
class Normal:
    """The two methods of `scipy.stats.norm` that a chain calls."""

    mean: float
    deviation: float

    def rvs(self, size: int, random_state: Generator) -> Floats:
        """Return draws."""
        return random_state.normal(self.mean, self.deviation, size)

    def logpdf(self, points: Floats) -> Floats:
        """Return the log density, up to a constant."""
        return -0.5 * ((points - self.mean) / self.deviation) ** 2
