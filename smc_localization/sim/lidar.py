"""A spinning planar lidar."""

from dataclasses import dataclass

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import Transform
from smc_localization.sim import messages
from smc_localization.sim.messages import Message
from smc_localization.sim.sensor import Instant, Sensor
from smc_localization.sim.world import Rays, World

# Brightness from which a surface is retroreflective: it throws light back at any incidence.
REFLECTOR = 240.0
_BRIGHTEST = 255.0
_INTENSITY_NOISE = 0.05
_DROPOUTS = 0.003


@dataclass(frozen=True, kw_only=True)
class Lidar(Sensor):
    """A level lidar whose beams lie evenly on both sides of its x axis."""

    name: str = "lidar"
    topic: str = "scan"
    frame: str = messages.LASER_FRAME
    beams: int
    angle_increment: float
    sweep_seconds: float  # from the first beam to the last
    range_min: float
    range_max: float
    range_noise: float  # m, close by; twice that at `range_max`

    @property
    def angle_min(self) -> float:
        """The direction of the first beam."""
        return -self.angle_increment * (self.beams - 1) / 2

    @property
    def types(self) -> dict[str, str]:
        """The message type on its topic."""
        return {self.topic: messages.SCAN}

    def sense(self, instant: Instant, random: np.random.Generator) -> list[Message]:
        """Return one scan."""
        sweep = instant.ahead(self.sweep_seconds)
        scan = self.scan(instant.world, instant.movers.circles, instant.base, sweep, random)
        return [self.message(instant.stamp, *scan)]

    def message(self, stamp: int, ranges: Floats, intensities: Floats) -> Message:
        """Return a scan as its driver would send it."""
        return messages.scan_message(
            stamp,
            ranges,
            intensities,
            angle_min=self.angle_min,
            angle_increment=self.angle_increment,
            range_min=self.range_min,
            range_max=self.range_max,
            scan_time=self.period_ns / 1e9,
            time_increment=self.sweep_seconds / (self.beams - 1),
            topic=self.topic,
            frame=self.frame,
        )

    def scan(
        self,
        world: World,
        visitors: Floats,
        base: Transform,
        sweep: Transform,
        random: np.random.Generator,
    ) -> tuple[Floats, Floats]:
        """Return ranges and intensities, while the base moves on from `base` by `sweep`."""
        first, last = base @ self.mount, base @ sweep @ self.mount
        share = np.arange(self.beams) / (self.beams - 1)
        rays = Rays(
            first.x + share * (last.x - first.x),
            first.y + share * (last.y - first.y),
            first.yaw + self.angle_min + share * (sweep.yaw - 2 * self.angle_min),
            self.range_max,
        )
        ranges, brightness, incidence = world.cast(rays, visitors)
        far = np.minimum(ranges / self.range_max, 1.0)
        range_noise, intensity_noise = random.standard_normal((2, self.beams))
        ranges += self.range_noise * (1 + far) * range_noise
        diffuse = brightness * (0.3 + 0.7 * incidence) * (1 - 0.5 * far)
        intensities = np.where(brightness >= REFLECTOR, brightness, diffuse)
        intensities = np.minimum(intensities * (1 + _INTENSITY_NOISE * intensity_noise), _BRIGHTEST)
        ranges[(ranges > self.range_max) | (random.random(self.beams) < _DROPOUTS)] = np.inf
        ranges[ranges < self.range_min] = -np.inf
        return ranges, np.where(np.isfinite(ranges), np.rint(intensities), 0.0)
