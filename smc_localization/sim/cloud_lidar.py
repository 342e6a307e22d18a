"""A spinning lidar with several rings."""

import math
from dataclasses import dataclass

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.sim import messages
from smc_localization.sim.messages import Message
from smc_localization.sim.sensor import Instant, Sensor, heavy_tailed, quantised
from smc_localization.sim.world import Rays

_GROUND_BRIGHTNESS, _GROUND_ROUGHNESS = 15.0, 0.015
_RANGE_STEP, _RANGE_BIAS, _RING_BIAS = 0.002, 0.01, 0.01
_DROPOUTS, _DUST = 0.01, 0.0005
# As Velodyne's driver packs it.
_POINT = np.dtype(
    [*((name, "<f4") for name in ("x", "y", "z", "intensity")), ("ring", "<u2"), ("time", "<f4")]
)


@dataclass(frozen=True, kw_only=True)
class CloudLidar(Sensor):
    """It turns once a period, from behind, and each point is in its frame of that moment."""

    name: str = "lidar"
    topic: str = "points"
    frame: str = "lidar"
    rings: int = 16
    columns: int = 900
    field_of_view: float = math.radians(30.0)  # from the lowest ring to the highest
    reach: float = 50.0
    range_noise: float = 0.015

    @property
    def types(self) -> dict[str, str]:
        """The message type on its topic."""
        return {self.topic: messages.CLOUD}

    def sense(self, instant: Instant, random: np.random.Generator) -> list[Message]:
        """Return the points of one turn, without the beams that hit nothing."""
        shares, seconds = np.arange(self.columns) / self.columns, self.period_ns / 1e9
        rings = np.arange(self.rings)[:, None]
        azimuths = math.tau * (shares - 0.5)
        elevations = self.field_of_view * (rings / (self.rings - 1) - 0.5)
        level = np.cos(elevations)
        beams = np.array(
            np.broadcast_arrays(
                level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)
            )
        )
        ranges, brightness = self._cast(instant, beams, shares, random)
        dust = random.random(ranges.shape) < _DUST
        ranges[dust] = np.minimum(ranges[dust], random.uniform(1.0, 15.0, dust.sum()))
        kept = (ranges < self.reach) & (random.random(ranges.shape) > _DROPOUTS)
        ranges += _RANGE_BIAS * self.biases[0] + _RING_BIAS * np.sin(2.4 * rings + self.biases[1])
        noise = self.range_noise * heavy_tailed(random, int(kept.sum()))
        x, y, z = beams[:, kept] * quantised(ranges[kept] + noise, _RANGE_STEP)
        ring, column = np.nonzero(kept)
        fields = [x, y, z, np.rint(brightness[kept]), ring, seconds * shares[column]]
        points = np.rec.fromarrays(fields, dtype=_POINT)[np.argsort(column, kind="stable")]
        return [messages.cloud_message(instant.stamp, points, self.topic, self.frame)]

    def _cast(
        self, instant: Instant, beams: Floats, shares: Floats, random: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return the range and brightness of (3, rings, columns) beams."""
        first, last = (
            (instant.base @ instant.ahead(seconds) @ self.mount).matrix(3)[..., None]
            for seconds in (0.0, self.period_ns / 1e9)
        )
        poses = first + shares * (last - first)
        x, y, z = poses[:, 3]
        east, north, up = np.einsum("ijc,jrc->irc", poses[:, :3], beams)
        level, angles = np.hypot(east, north), np.unwrap(np.arctan2(north, east))
        distances, brightness, incidence = np.stack(
            [
                instant.world.cast(Rays(x, y, fan, self.reach, z, slopes), instant.movers.circles)
                for fan, slopes in zip(angles, up / level, strict=True)
            ],
            axis=1,
        )
        height = z + _GROUND_ROUGHNESS * random.standard_normal(up.shape)
        ground = np.divide(height, -up, out=np.full(up.shape, np.inf), where=up < 0)
        shade = np.where(
            ground < distances / level, _GROUND_BRIGHTNESS, brightness * (0.3 + 0.7 * incidence)
        )
        return np.minimum(ground, distances / level), shade
