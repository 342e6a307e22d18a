"""A drone: a vehicle that moves freely in the plane, and climbs, banks and tumbles as it goes."""

import math
from dataclasses import dataclass

import numpy as np

from smc_localization.geometry.transform import Transform
from smc_localization.sim.sensor import turned
from smc_localization.sim.vehicle import Odometer, Twist, Vehicle

_TAKE_OFF = 2.0  # metres along the route in which it gains most of its height
_SOMERSAULT = 3.5  # metres along the route
_TILT_MEMORY = 10.0  # seconds for which an error of roll or pitch lasts


@dataclass(frozen=True)
class Drone(Vehicle):
    """Its odometry knows which way is down, as VIO and autopilots do."""

    height: float = 1.5  # above where it takes off
    swoop: float = 0.5  # m above and below that
    somersault_every: float = math.inf  # metres
    tilt_error: float = 0.005  # rad; it does not grow
    yaw_drift: float = 0.001  # rad/s
    hover_noise: float = 0.004  # m after one second

    def posture(self, distance: float, seconds: float) -> Transform:
        """Return its height, roll and pitch."""
        aloft = -math.expm1(-distance / _TAKE_OFF)
        height = aloft * (self.height + self.swoop * math.sin(distance / 2.3))
        gusts = turned(
            0.03 * aloft * math.sin(4.1 * seconds), 0.03 * aloft * math.sin(2.9 * seconds), 0
        )
        share = max(1 - (self.somersault_every - distance % self.somersault_every) / _SOMERSAULT, 0)
        tumble = turned(0.0, math.sin(math.tau * share) - math.tau * share, 0.0)
        return Transform(z=height) @ super().posture(distance, seconds) @ gusts @ tumble

    def odometer(self, random: np.random.Generator) -> Odometer:
        """Return its odometry."""
        return _InertialOdometer(self, random)


class _InertialOdometer(Odometer):
    """Position, height and yaw drift. Roll and pitch are only a little off."""

    def __init__(self, drone: Drone, random: np.random.Generator) -> None:
        super().__init__(drone, random)
        self._drone = drone
        self._yaw_drift = drone.yaw_drift * random.uniform(0.5, 1.5) * random.choice([-1, 1])
        self._tilt = random.normal(0.0, drone.tilt_error, 2)
        self._shift = np.zeros(3)
        self._posture = Transform()

    def advance(self, twist: Twist, seconds: float, posture: Transform) -> None:
        """Measure a true twist that lasted this long, and ended in this posture."""
        drone, before = self._drone, self.pose
        super().advance((twist[0], twist[1], twist[2] + self._yaw_drift), seconds, posture)
        noise, memory = self._random.standard_normal(6), math.exp(-seconds / _TILT_MEMORY)
        self._tilt = memory * self._tilt + drone.tilt_error * math.sqrt(1 - memory**2) * noise[:2]
        self._shift += drone.hover_noise * math.sqrt(seconds) * noise[2:5]
        flown = math.hypot(*twist[:2]) * seconds
        self._shift[2] += self.biases[0] * (posture.z - self._posture.z)
        self._shift[2] += drone.distance_noise * math.sqrt(flown) * noise[5]
        self._posture = posture
        attitude = turned(*np.append(self._tilt, 0.0).tolist()) @ posture._replace(z=0.0)
        place = np.add(self._shift, (0.0, 0.0, posture.z))
        self.pose = Transform(*place.tolist()) @ self._level @ attitude
        step = before.inverse() @ self.pose
        rates = (2 * math.copysign(1.0, step.qw) * part for part in step[3:6])
        self.twist = tuple(part / seconds for part in (*step[:3], *rates))

    def reset(self) -> None:
        """Start again from the origin, with no yaw."""
        super().reset()
        self._shift = np.array((0.0, 0.0, -self._posture.z))
        self.pose = self._posture._replace(z=0.0)
