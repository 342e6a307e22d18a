"""The people and cars that go along a route."""

import math
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.sim.route import Route
from smc_localization.sim.world import VISITOR_HEIGHT, Objects

_MOMENT = 0.05  # seconds over which a velocity is taken


class Kind(NamedTuple):
    """What one sort of mover looks like from above, and how fast it goes."""

    label: str
    radius: float
    brightness: float
    slowest: float
    fastest: float


PERSON = Kind("person", 0.18, 45.0, 0.9, 1.6)
CAR = Kind("car", 0.95, 70.0, 5.0, 13.0)


class Movers(NamedTuple):
    """All of them at one moment."""

    circles: Floats  # (K, 4) as in a world
    velocities: Floats  # (K, 2)
    classes: list[str]

    def objects(self) -> Objects:
        """Return them as a camera or a radar finds them."""
        return Objects.standing(self.circles, VISITOR_HEIGHT, self.classes)


class Crowd:
    """Each keeps its speed and its side of the route."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._members: list[tuple[Kind, float, float, float]] = []

    def add(self, kind: Kind, count: int, aside: float, random: np.random.Generator) -> None:
        """Add movers that keep `aside` [m] from the route, to its left or right."""
        starts = random.uniform(0.0, self._route.length, count)
        speeds = random.uniform(kind.slowest, kind.fastest, count) * random.choice([-1, 1], count)
        sides = aside * random.choice([-1, 1], count)
        rows = np.column_stack([starts, speeds, sides]).tolist()
        self._members += [(kind, start, speed, side) for start, speed, side in rows]

    def at(self, seconds: float) -> Movers:
        """Return where they are."""
        circles = self._circles(seconds)
        velocities = (self._circles(seconds + _MOMENT) - circles)[:, :2] / _MOMENT
        return Movers(circles, velocities, [kind.label for kind, *_ in self._members])

    def _circles(self, seconds: float) -> Floats:
        circles = []
        for kind, start, speed, aside in self._members:
            x, y, heading = self._route.pose_at(start + speed * seconds)
            x, y = x - aside * math.sin(heading), y + aside * math.cos(heading)
            circles.append((x, y, kind.radius, kind.brightness))
        return np.array(circles).reshape(-1, 4)
