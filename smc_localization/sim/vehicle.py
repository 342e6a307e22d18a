"""How a vehicle can move, and what its odometry makes of that."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.sim.sensor import turned

Drive: TypeAlias = Literal["differential", "omnidirectional", "car"]
Twist: TypeAlias = tuple[float, float, float]  # forward and left [m/s], yaw rate [rad/s]

_TURNING_RADIUS = 4.0
_CRAB_LENGTH = 4.0  # metres over which an omnidirectional vehicle turns to look aside


@dataclass(frozen=True)
class Vehicle:
    """A drive, and the typical size of each error of its odometry."""

    drive: Drive
    period_ns: int  # between odometry messages
    scale_error: float
    turn_scale_error: float
    steering_error: float  # rad/m
    distance_noise: float  # m after one metre
    heading_noise: float  # rad after one metre
    turn_noise: float  # rad after turning one radian
    crab: float = 0.9  # rad that it looks aside from the route, if omnidirectional
    sway: float = 0.0  # rad of roll and of pitch, which wheels do not measure
    mavros: bool = False  # odometry comes in a frame called map, and not through TF

    def feasible(self, command: Twist) -> Twist:
        """Return the part of a command that this drive can carry out."""
        forward, left, turn = command
        if self.drive == "car":
            sharpest = abs(forward) / _TURNING_RADIUS
            turn = min(max(turn, -sharpest), sharpest)
        return forward, left if self.drive == "omnidirectional" else 0.0, turn

    def crab_angle(self, distance: float) -> float:
        """Return the angle from the route to the vehicle's heading, `distance` [m] along it."""
        sway = math.sin(distance / _CRAB_LENGTH)
        return self.crab * sway if self.drive == "omnidirectional" else 0.0

    def posture(self, distance: float, seconds: float) -> Transform:
        """Return the base above its place on level ground, after so far and so long."""
        if not self.sway:
            return IDENTITY
        roll = 0.7 * math.sin(distance / 2.9) + 0.3 * math.sin(distance / 0.83)
        pitch = 0.7 * math.sin(distance / 1.9) + 0.3 * math.sin(distance / 0.61)
        return turned(self.sway * roll, self.sway * pitch, 0.0)

    def odometer(self, random: np.random.Generator) -> "Odometer":
        """Return its odometry."""
        return Odometer(self, random)


def travel(twist: Twist, seconds: float) -> Transform:
    """Return the arc that a steady twist describes."""
    forward, left, rate = twist
    half = rate * seconds / 2
    chord = seconds * (math.sin(half) / half if half else 1.0)
    cos, sin = chord * math.cos(half), chord * math.sin(half)
    return Transform.planar(cos * forward - sin * left, sin * forward + cos * left, 2 * half)


def twist_of(step: Transform, seconds: float) -> Twist:
    """Return the steady twist that travels `step`."""
    half = step.yaw / 2
    chord = seconds * (math.sin(half) / half if half else 1.0)
    cos, sin = math.cos(half) / chord, math.sin(half) / chord
    return cos * step.x + sin * step.y, cos * step.y - sin * step.x, 2 * half / seconds


class Odometer:
    """Dead reckoning with steady biases, drawn once, and a random walk."""

    def __init__(self, vehicle: Vehicle, random: np.random.Generator) -> None:
        self._vehicle, self._random = vehicle, random
        typical = vehicle.scale_error, vehicle.turn_scale_error, vehicle.steering_error
        # Never near zero, so that every seed drifts.
        self.biases = (typical * random.uniform(0.5, 1.5, 3) * random.choice([-1, 1], 3)).tolist()
        self.pose = self._level = IDENTITY
        self.twist: tuple[float, ...] = (0.0, 0.0, 0.0)

    def advance(self, twist: Twist, seconds: float, posture: Transform) -> None:
        """Measure a true twist that lasted this long, and ended in this posture."""
        vehicle, (scale, turn_scale, steering) = self._vehicle, self.biases
        forward, left, rate = twist
        speed = math.hypot(forward, left)
        along, across, about = self._random.standard_normal(3).tolist()
        speed_noise = vehicle.distance_noise * math.sqrt(speed / seconds)
        rate_variance = vehicle.heading_noise**2 * speed + vehicle.turn_noise**2 * abs(rate)
        # Wheels that cannot roll sideways do slide a little, which is an error all the same.
        slide = 1.0 if vehicle.drive == "omnidirectional" else 0.25
        self.twist = measured = (
            forward * (1 + scale) + speed_noise * along,
            left * (1 + scale) + slide * speed_noise * across,
            rate * (1 + turn_scale)
            + steering * forward
            + math.sqrt(rate_variance / seconds) * about,
        )
        self.pose = self._level = self._level @ travel(measured, seconds)

    def reset(self) -> None:
        """Start again from the origin, with no yaw."""
        self.pose = self._level = IDENTITY
