"""What all simulated sensors share: a mount, a clock, and flaws that are drawn once."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import Transform
from smc_localization.sim.crowd import Movers
from smc_localization.sim.messages import Message
from smc_localization.sim.world import World

_TAIL_FREEDOM = 5
_LEVER = 4.0  # metres of error in a mount's position for each radian of error in its direction


class Instant(NamedTuple):
    """The truth at the moment of one frame."""

    stamp: int  # as the sensor's clock has it
    world: World
    movers: Movers
    base: Transform
    ahead: Callable[[float], Transform]  # the base's motion over the next seconds


@dataclass(frozen=True, kw_only=True)
class Sensor(ABC):
    """A sensor as its data sheet and its published mount describe it."""

    name: str
    topic: str
    frame: str
    mount: Transform
    period_ns: int
    phase_ns: int = 0  # of the first frame
    latency_ns: int = 0  # the least; most frames take a little longer
    lost_frames: float = 0.0  # their share
    mount_error: float = 0.0  # rad, typical
    clock_error_ns: int = 0  # typical
    # Standard normal numbers, by which each kind of sensor scales its own steady errors.
    biases: tuple[float, float] = (0.0, 0.0)

    @property
    @abstractmethod
    def types(self) -> dict[str, str]:
        """The message type on each of its topics."""

    @abstractmethod
    def sense(self, instant: Instant, random: np.random.Generator) -> list[Message]:
        """Return the messages of one frame."""

    def as_built(self, random: np.random.Generator) -> "Sensor":
        """Return one real specimen: its true mount, its clock's offset and its biases."""
        shift, turn = random.normal(0.0, self.mount_error, (2, 3))
        clock, first, second = random.standard_normal(3).tolist()
        return replace(
            self,
            mount=self.mount @ Transform(*(_LEVER * shift).tolist()) @ turned(*turn.tolist()),
            clock_error_ns=round(self.clock_error_ns * clock),
            biases=(first, second),
        )


def turned(x: float, y: float, z: float) -> Transform:
    """Return the rotation about a vector, by its length in radians."""
    angle = math.hypot(x, y, z)
    scale = math.sin(angle / 2) / angle if angle else 0.0
    return Transform(0.0, 0.0, 0.0, scale * x, scale * y, scale * z, math.cos(angle / 2))


def seen_from(pose: Transform, points: Floats) -> Floats:
    """Return (N, 3) points of the map in the frame that has this pose."""
    matrix = pose.matrix(3)
    return (points - matrix[:, 3]) @ matrix[:, :3]


def heavy_tailed(random: np.random.Generator, *shape: int) -> Floats:
    """Return noise of unit variance that passes 4 fifty times as often as a Gaussian does."""
    return random.standard_t(_TAIL_FREEDOM, shape) * math.sqrt(1 - 2 / _TAIL_FREEDOM)


def quantised(values: Floats, step: float) -> Floats:
    """Round to multiples of a step."""
    return np.rint(values / step) * step
