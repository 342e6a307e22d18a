"""The scenes: a place, a vehicle with a lidar, and a route that closes a loop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import Transform
from smc_localization.sim.lidar import REFLECTOR, Lidar
from smc_localization.sim.route import Route
from smc_localization.sim.vehicle import Drive, Vehicle
from smc_localization.sim.world import World

_LAPS = 1.3

_CAR = Vehicle(
    drive="car",
    period_ns=25_000_000,
    scale_error=0.02,
    turn_scale_error=0.03,
    steering_error=0.0015,
    distance_noise=0.02,
    heading_noise=0.003,
    turn_noise=0.01,
)
_CAR_LIDAR = Lidar(
    mount=Transform(3.5, 0.2, 0.6),
    beams=811,
    angle_increment=math.radians(1 / 3),
    period_ns=100_000_000,
    sweep_seconds=0.025,
    range_min=0.3,
    range_max=50.0,
    range_noise=0.015,
)
_ROBOT = Vehicle(
    drive="differential",
    period_ns=50_000_000,
    scale_error=0.02,
    turn_scale_error=0.03,
    steering_error=0.008,
    distance_noise=0.015,
    heading_noise=0.008,
    turn_noise=0.02,
)
_ROBOT_LIDAR = Lidar(
    mount=Transform(0.15, 0.0, 0.25),
    beams=720,
    angle_increment=math.radians(0.5),
    period_ns=100_000_000,
    sweep_seconds=0.1 * 719 / 720,
    range_min=0.12,
    range_max=12.0,
    range_noise=0.008,
)


@dataclass(frozen=True, eq=False)
class Scene:
    """All that stays the same from one simulated drive to the next."""

    preset: str  # the parameters that suit the vehicle
    world: World
    landmarks: Floats  # (N, 2) true centres of the trunks, poles and reflectors
    route: Route
    vehicle: Vehicle
    lidar: Lidar
    passers_by: int
    footpath: float  # how far beside the route they walk [m]

    @property
    def duration(self) -> float:
        """The length of a drive [s]: once round the loop, and a good way further."""
        return float(round(_LAPS * self.route.length / self.route.speed))

    def with_drive(self, drive: Drive) -> "Scene":
        """Return this scene with another kind of vehicle."""
        return replace(self, vehicle=replace(self.vehicle, drive=drive))


def _park(random: np.random.Generator) -> Scene:
    corners = [(0, 0), (65, 0), (90, 35), (70, 80), (25, 65), (-15, 90), (-55, 60), (-45, 0)]
    route = Route(corners, rounding=8.0, speed=4.5)
    centres = _scatter(random, route, (-95, -40, 130, 130), 330, gap=3.5, clearance=4.5)
    radii = np.clip(random.lognormal(math.log(0.2), 0.4, len(centres)), 0.08, 0.5)
    trees = np.column_stack([centres, radii, random.uniform(40, 80, len(centres))])
    world = World(trees, np.zeros((0, 5)))
    return Scene("car", world, centres, route, _CAR, _CAR_LIDAR, passers_by=6, footpath=3.0)


def _car_park(random: np.random.Generator) -> Scene:
    route = Route([(0, 0), (50, 0), (50, 40), (-40, 40), (-40, 0)], rounding=6.0, speed=3.0)
    centres = np.array([(x, y) for x in range(-45, 56, 10) for y in range(-5, 46, 10)], float)
    poles = np.column_stack([centres, np.tile([0.05, REFLECTOR], (len(centres), 1))])
    segments = _box(5.0, 20.0, 112.0, 64.0, 0.0, 70.0)
    for y in (-7.7, 7.7, 12.3, 27.7, 32.3, 47.7):
        for x in np.arange(-33.75, 45.0, 2.5):
            if random.random() < 0.6:
                dx, dy, turn = random.normal(0.0, (0.08, 0.06, 0.02))
                width, length, paint = random.uniform((1.65, 3.8, 20.0), (1.9, 4.4, 100.0))
                segments += _box(x + dx, y + dy, width, length, turn, paint)
    world = World(poles, np.array(segments))
    return Scene("car", world, centres, route, _CAR, _CAR_LIDAR, passers_by=4, footpath=2.5)


def _hall(random: np.random.Generator) -> Scene:
    corners = [(0, 0), (14, 0), (14, 12), (3, 12), (-2, 9), (-10, 9), (-10, 0)]
    route = Route(corners, rounding=1.0, speed=0.8)
    outer, store = _box(2.0, 6.0, 32.0, 20.0, 0.0, 80.0), _box(7.0, 6.0, 6.0, 4.0, 0.0, 60.0)
    centres = _scatter(random, route, (-13, -3, 17, 15), 26, gap=2.5, clearance=1.4)
    centres = centres[(np.abs(centres - (7.0, 6.0)) > (4.0, 3.0)).any(axis=1)]
    pillars = np.column_stack([centres, random.uniform((0.08, 50), (0.2, 90), (len(centres), 2))])
    strips = np.array(_strips(random, outer, side=1.0) + _strips(random, store, side=-1.0))
    world = World(pillars, np.vstack([outer, store, strips]))
    landmarks = np.vstack([centres, (strips[:, :2] + strips[:, 2:4]) / 2])
    return Scene(
        "indoor", world, landmarks, route, _ROBOT, _ROBOT_LIDAR, passers_by=3, footpath=0.8
    )


SCENES: dict[str, Callable[[np.random.Generator], Scene]] = {
    "park": _park,
    "car_park": _car_park,
    "hall": _hall,
}


def scene_named(name: str, layout_seed: int = 0) -> Scene:
    """Return a scene. The seed places its trees, parked cars, pillars and reflectors."""
    if name not in SCENES:
        raise InputError(f"there is no scene {name}; choose one of {', '.join(SCENES)}")
    return SCENES[name](np.random.default_rng(layout_seed))


def _scatter(
    random: np.random.Generator,
    route: Route,
    area: tuple[float, float, float, float],
    count: int,
    gap: float,
    clearance: float,
) -> Floats:
    """Return up to `count` points, `gap` from each other and `clearance` from the route."""
    points = random.uniform(area[:2], area[2:], (3 * count, 2))
    points = points[route.clearance(points) > clearance]
    kept = points[:1]
    for point in points[1:]:
        if len(kept) < count and np.hypot(*(kept - point).T).min() > gap:
            kept = np.vstack([kept, point])
    return kept


def _box(
    x: float, y: float, width: float, depth: float, turn: float, brightness: float
) -> list[Sequence[float]]:
    """Return the sides of a rectangle about x, y, anticlockwise."""
    signs = np.array([-1, 1, 1, -1, -1]) * width + 1j * np.array([-1, -1, 1, 1, -1]) * depth
    corners = complex(x, y) + signs / 2 * np.exp(1j * turn)
    return [_segment(corners[k], corners[k + 1], brightness) for k in range(4)]


def _strips(
    random: np.random.Generator, walls: list[Sequence[float]], side: float
) -> list[Sequence[float]]:
    """Return strips of reflective tape at uneven distances, on the walls' left (1) or right."""
    strips = []
    for x, y, u, v, _ in walls:
        start, span = complex(x, y), complex(u - x, v - y)
        along, place = span / abs(span), random.uniform(0.8, 3.0)
        while place < abs(span) - 0.8:
            centre = start + along * (place + 0.001j * side)
            strips.append(_segment(centre - 0.05 * along, centre + 0.05 * along, REFLECTOR))
            place += random.uniform(2.5, 6.0)
    return strips


def _segment(start: complex, end: complex, brightness: float) -> Sequence[float]:
    return start.real, start.imag, end.real, end.imag, brightness
