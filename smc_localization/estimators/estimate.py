"""What every estimator answers with."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import Transform


class Status(str, Enum):
    """How far the pose can be trusted."""

    WAITING = "waiting"
    SEARCHING = "searching"
    TRACKING = "tracking"
    LOST = "lost"


class Estimate(NamedTuple):
    """The result of one filter update. Every number in it is finite."""

    stamp: int  # nanoseconds
    pose: Transform  # of the base in the map
    covariance: Floats  # of x, y and yaw, along the map's axes
    status: Status
    reason: str  # why the status is not `tracking`
    particles: int
    ess: float
    entropy: float
    kl: float
    resampled: bool
    observations: int
    reinitialisations: int  # how often the weights have been unusable since the start
    update_ms: float


def describe_scales(scales: Mapping[str, float]) -> str:
    """Return learnt factors on standard deviations, in words."""
    return ", ".join(f"{part} × {scale:.2f}" for part, scale in scales.items())
