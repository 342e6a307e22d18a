"""An automotive radar's detections, with Doppler, ghosts and clutter."""

import math
from dataclasses import dataclass

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import Transform
from smc_localization.sim import messages
from smc_localization.sim.messages import Message
from smc_localization.sim.sensor import Instant, Sensor, heavy_tailed, quantised, seen_from

_MOMENT = 0.01  # seconds over which its own velocity is taken
_NEAREST = 1.0
_THRESHOLD = 10.0  # dB over the noise, which a pole of the radius below just reaches at `reach`
_POLE_RADIUS = 0.1
_BEST_CHANCE = 0.9
_RANGE_CELL, _AZIMUTH_CELL = 0.5, math.radians(4.0)  # two targets in one cell give one return
_RANGE_STEP, _AZIMUTH_STEP, _DOPPLER_STEP = 0.05, math.radians(0.1), 0.05
_RANGE_BIAS, _AZIMUTH_SCALE_ERROR = 0.03, 0.003
_ELEVATION_NOISE = math.radians(1.5)
_RETURNS_PER_CAR, _CAR_RADIUS = 3, 0.5  # a mover wider than that is a car
_STILL_CLUTTER = 0.7  # the share that comes from the ground, and has the Doppler of a landmark
_FASTEST_CLUTTER = 20.0
_FEWEST_FOR_CLUTTER = 3
_POINT = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity", "velocity")])


@dataclass(frozen=True, kw_only=True)
class Radar(Sensor):
    """It looks along its x axis."""

    name: str = "radar"
    topic: str = "radar"
    frame: str = "radar"
    reach: float = 70.0
    field_of_view: float = math.radians(120.0)
    range_noise: float = 0.12
    azimuth_noise: float = math.radians(0.6)  # straight ahead; it grows towards the edges
    doppler_noise: float = 0.08
    clutter: float = 0.3  # the share of all returns
    ghosts: float = 0.1  # the chance that a return has one
    receding: float = 1.0  # the sign of a receding target's Doppler
    as_cloud: bool = False  # a PointCloud2 with the fields of TI's driver, not a RadarScan

    @property
    def types(self) -> dict[str, str]:
        """The message type on its topic."""
        return {self.topic: messages.CLOUD if self.as_cloud else messages.RADAR}

    def sense(self, instant: Instant, random: np.random.Generator) -> list[Message]:
        """Return one scan, nearest return first."""
        returns = np.vstack(self.returns(instant, random))
        returns = returns[np.argsort(returns[:, 0])]
        if not self.as_cloud:
            return [messages.radar_message(instant.stamp, returns, self.topic, self.frame)]
        ranges, azimuths, elevations, dopplers, amplitudes = returns.T
        x, y, z = (_directions(azimuths, elevations) * ranges[:, None]).T
        points = np.rec.fromarrays([x, y, z, amplitudes, dopplers], dtype=_POINT)
        return [messages.cloud_message(instant.stamp, points, self.topic, self.frame)]

    def returns(self, instant: Instant, random: np.random.Generator) -> list[Floats]:
        """Return the echoes, their ghosts and the clutter, each with a RadarReturn's columns."""
        pose = instant.base @ self.mount
        moved = self.mount.inverse() @ instant.ahead(_MOMENT) @ self.mount
        velocity = np.array(moved[:3]) / _MOMENT
        echoes = self._echoes(instant, pose, velocity, random)
        ghosts = self._ghosts(echoes, random)
        clutter = self._clutter(len(echoes) + len(ghosts), velocity, random)
        return [self._measured(part, random) for part in (echoes, ghosts, clutter)]

    def _echoes(
        self, instant: Instant, pose: Transform, velocity: Floats, random: np.random.Generator
    ) -> Floats:
        places, radii, motion = _targets(instant, random)
        places = np.column_stack([places, np.full(len(places), pose.z)])
        x, y, z = seen_from(pose, places).T
        distances, azimuths = np.sqrt(x * x + y * y + z * z), np.arctan2(y, x)
        ranges = distances - radii  # it is the surface that reflects
        (near,) = np.nonzero(self._covers(ranges, azimuths))
        near = near[instant.world.in_sight(pose, places[near], radii[near], instant.movers.circles)]
        ranges, azimuths = ranges[near], azimuths[near]
        elevations = np.arcsin(z[near] / distances[near])
        motion = np.column_stack([motion[near], np.zeros(len(near))]) @ pose.matrix(3)[:, :3]
        dopplers = ((motion - velocity) * _directions(azimuths, elevations)).sum(axis=1)
        # The radar equation, for a cross-section that fluctuates from frame to frame.
        power = np.maximum(radii[near], _POLE_RADIUS) / _POLE_RADIUS * (self.reach / ranges) ** 4
        power *= np.cos(azimuths) ** 2 * random.exponential(size=len(near))
        amplitudes = _THRESHOLD + 10 * np.log10(power)
        echoes = np.column_stack([ranges, azimuths, elevations, dopplers, amplitudes])
        echoes = echoes[(amplitudes > _THRESHOLD) & (random.random(len(near)) < _BEST_CHANCE)]
        echoes = echoes[np.argsort(-echoes[:, 4])]
        cells = np.floor(echoes[:, :2] / (_RANGE_CELL, _AZIMUTH_CELL)) @ (1, 1j)
        return echoes[np.unique(cells, return_index=True)[1]]

    def _ghosts(self, echoes: Floats, random: np.random.Generator) -> Floats:
        """Return echoes that went to and fro twice, and ones that came in by a side lobe."""
        ghosts = echoes[random.random(len(echoes)) < self.ghosts]
        twice = random.random(len(ghosts)) < 0.5
        ghosts[twice] *= (2, 1, 1, 2, 1)
        sines = np.sin(ghosts[~twice, 1])
        ghosts[~twice, 1] = np.arcsin(sines - np.copysign(0.5, sines))
        ghosts[:, 4] = np.maximum(ghosts[:, 4] - 12.0, _THRESHOLD)
        return ghosts[self._covers(ghosts[:, 0], ghosts[:, 1])]

    def _clutter(self, others: int, velocity: Floats, random: np.random.Generator) -> Floats:
        count = random.poisson(max(others, _FEWEST_FOR_CLUTTER) * self.clutter / (1 - self.clutter))
        ranges, elevations = random.uniform(_NEAREST, self.reach, count), np.zeros(count)
        azimuths = self.field_of_view * random.uniform(-0.5, 0.5, count)
        dopplers = np.where(
            random.random(count) < _STILL_CLUTTER,
            -_directions(azimuths, elevations) @ velocity,
            random.uniform(-_FASTEST_CLUTTER, _FASTEST_CLUTTER, count),
        )
        amplitudes = _THRESHOLD + random.exponential(8.0, count)
        return np.column_stack([ranges, azimuths, elevations, dopplers, amplitudes])

    def _covers(self, ranges: Floats, azimuths: Floats) -> np.ndarray:
        within = (ranges > _NEAREST) & (ranges < self.reach)
        return within & (np.abs(azimuths) < self.field_of_view / 2)

    def _measured(self, returns: Floats, random: np.random.Generator) -> Floats:
        ranges, azimuths, elevations, dopplers, amplitudes = returns.T
        noise, (range_bias, azimuth_bias) = heavy_tailed(random, 4, len(returns)), self.biases
        ranges = np.abs(ranges + _RANGE_BIAS * range_bias + self.range_noise * noise[0])
        scattered = self.azimuth_noise / np.cos(azimuths) * noise[1]
        azimuths = azimuths * (1 + _AZIMUTH_SCALE_ERROR * azimuth_bias) + scattered
        return np.column_stack(
            [
                quantised(ranges, _RANGE_STEP),
                quantised(azimuths, _AZIMUTH_STEP),
                elevations + _ELEVATION_NOISE * noise[2],
                self.receding * quantised(dopplers + self.doppler_noise * noise[3], _DOPPLER_STEP),
                quantised(amplitudes, 0.5),
            ]
        )


def _targets(instant: Instant, random: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Return the places, radii and velocities of trunks, the corners of walls, and movers."""
    circles, corners, movers = instant.world.circles, instant.world.segments[:, :2], instant.movers
    cars = movers.circles[:, 2] > _CAR_RADIUS
    owner = np.repeat(np.arange(len(cars)), np.where(cars, _RETURNS_PER_CAR, 1))
    parts = movers.circles[owner]
    scatter = parts[:, 2:3] * random.uniform(-0.5, 0.5, (len(owner), 2))
    return (
        np.vstack([circles[:, :2], corners, parts[:, :2] + scatter]),
        np.concatenate([circles[:, 2], np.zeros(len(corners)), 1.5 * parts[:, 2]]),
        np.vstack([np.zeros((len(circles) + len(corners), 2)), movers.velocities[owner]]),
    )


def _directions(azimuths: Floats, elevations: Floats) -> Floats:
    level = np.cos(elevations)
    return np.column_stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)])
