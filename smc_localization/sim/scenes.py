"""The scenes: a place, a vehicle with its sensors, and a route that closes a loop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import Transform
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.sim import rigs
from smc_localization.sim.lidar import REFLECTOR
from smc_localization.sim.messages import tag_frame
from smc_localization.sim.offices import offices
from smc_localization.sim.route import Route
from smc_localization.sim.scene import Scene
from smc_localization.sim.sensor import turned
from smc_localization.sim.warehouse import warehouse
from smc_localization.sim.world import Objects, World, box, segment

_NO_CIRCLES, _NO_SEGMENTS = np.zeros((0, 4)), np.zeros((0, 5))
# The typical radius and height of each.
_ROADSIDE = {"tree": (0.22, 4.0), "lamp post": (0.1, 5.0), "sign": (0.06, 2.6), "bush": (0.6, 0.5)}
_PARKED_CAR_HEIGHT = 1.5
_TAG_SIZE, _TAG_SPACING = 0.16, 9.0
_FACING_BACK = Transform(0.0, 0.0, 0.0, 0.5, -0.5, -0.5, 0.5)  # y up, and z against the x axis
_SURVEY_ERROR, _SURVEY_TURN_ERROR = 0.01, math.radians(0.5)


def _park(random: np.random.Generator) -> Scene:
    corners = [(0, 0), (65, 0), (90, 35), (70, 80), (25, 65), (-15, 90), (-55, 60), (-45, 0)]
    route = Route(corners, rounding=8.0, speed=4.5)
    centres = _scatter(random, route, (-95, -40, 130, 130), 330, gap=3.5, clearance=4.5)
    radii = np.clip(random.lognormal(math.log(0.2), 0.4, len(centres)), 0.08, 0.5)
    trees = np.column_stack([centres, radii, random.uniform(40, 80, len(centres))])
    world = World(trees, _NO_SEGMENTS)
    return Scene(
        "car", world, centres, route, rigs.CAR, (rigs.CAR_LIDAR,), passers_by=6, footpath=3.0
    )


def _car_park(random: np.random.Generator) -> Scene:
    route = Route([(0, 0), (50, 0), (50, 40), (-40, 40), (-40, 0)], rounding=6.0, speed=3.0)
    centres = np.array([(x, y) for x in range(-45, 56, 10) for y in range(-5, 46, 10)], float)
    poles = np.column_stack([centres, np.tile([0.05, REFLECTOR], (len(centres), 1))])
    segments = box(5.0, 20.0, 112.0, 64.0, 0.0, 70.0)
    for y in (-7.7, 7.7, 12.3, 27.7, 32.3, 47.7):
        for x in np.arange(-33.75, 45.0, 2.5):
            if random.random() < 0.6:
                dx, dy, turn = random.normal(0.0, (0.08, 0.06, 0.02))
                width, length, paint = random.uniform((1.65, 3.8, 20.0), (1.9, 4.4, 100.0))
                segments += box(x + dx, y + dy, width, length, turn, paint)
    world = World(poles, np.array(segments))
    return Scene(
        "car", world, centres, route, rigs.CAR, (rigs.CAR_LIDAR,), passers_by=4, footpath=2.5
    )


def _hall(random: np.random.Generator) -> Scene:
    corners = [(0, 0), (14, 0), (14, 12), (3, 12), (-2, 9), (-10, 9), (-10, 0)]
    route = Route(corners, rounding=1.0, speed=0.8)
    outer, store = box(2.0, 6.0, 32.0, 20.0, 0.0, 80.0), box(7.0, 6.0, 6.0, 4.0, 0.0, 60.0)
    centres = _scatter(random, route, (-13, -3, 17, 15), 26, gap=2.5, clearance=1.4)
    centres = centres[(np.abs(centres - (7.0, 6.0)) > (4.0, 3.0)).any(axis=1)]
    pillars = np.column_stack([centres, random.uniform((0.08, 50), (0.2, 90), (len(centres), 2))])
    strips = np.array(_strips(random, outer, side=1.0) + _strips(random, store, side=-1.0))
    world = World(pillars, np.vstack([outer, store, strips]))
    landmarks = np.vstack([centres, (strips[:, :2] + strips[:, 2:4]) / 2])
    return Scene(
        "indoor",
        world,
        landmarks,
        route,
        rigs.ROBOT,
        (rigs.ROBOT_LIDAR,),
        passers_by=3,
        footpath=0.8,
    )


def _town(random: np.random.Generator) -> Scene:
    corners = [(0, 0), (70, 0), (85, 45), (40, 85), (-30, 75), (-55, 35), (-45, 0)]
    route = Route(corners, rounding=8.0, speed=6.0)
    world = _roadside(random, route, count=130, parked_cars=8)
    sensors = rigs.TOWN_LIDAR, rigs.CAR_RADAR, rigs.CAR_CAMERA, rigs.CAR_BOXES
    return Scene("car", world, world.circles[:, :2], route, rigs.CAR, sensors, 6, 4.4, traffic=4)


def _ring_road(random: np.random.Generator) -> Scene:
    corners = [
        (0, 0),
        (150, 0),
        (210, 90),
        (160, 205),
        (30, 175),
        (-90, 225),
        (-170, 120),
        (-125, 0),
    ]
    route = Route(corners, rounding=18.0, speed=10.0)
    world = _roadside(random, route, count=300, parked_cars=12)
    sensors = (replace(rigs.CAR_RADAR, clutter=0.5),)
    return Scene("car", world, world.circles[:, :2], route, rigs.CAR, sensors, 6, 4.4, traffic=10)


def _trail(random: np.random.Generator) -> Scene:
    route = Route([(0, 0), (40, 0), (50, 35), (10, 55), (-35, 40), (-30, 0)], 7.0, speed=4.5)
    world = _roadside(random, route, count=100, parked_cars=4, bushes=40)
    landmarks = world.objects.positions[:, :2]
    return Scene("car", world, landmarks, route, rigs.OFF_ROADER, (rigs.ROOF_LIDAR,), 4, 3.0)


def _drone(random: np.random.Generator) -> Scene:
    route = Route([(0, 0), (11, 0), (14, 9), (5, 15), (-2, 10), (-10, 12), (-9, 0)], 1.5, speed=1.5)
    centres = _scatter(random, route, (-16, -6, 20, 21), 260, gap=1.0, clearance=0.8)
    positions = np.column_stack([centres, random.uniform(0.0, 4.0, len(centres))])
    classes = random.choice(["lamp", "box", "sign", "plant"], len(centres)).tolist()
    objects = Objects.of(positions, random.uniform(0.15, 0.4, (len(centres), 2)), classes)
    world = World(_NO_CIRCLES, _NO_SEGMENTS, objects=objects)
    drone = replace(rigs.DRONE, height=2.0, swoop=0.8, somersault_every=40.0)
    return Scene("drone", world, positions, route, drone, (rigs.DRONE_CAMERA,), 2, 2.0)


def _drone_tags(random: np.random.Generator) -> Scene:
    route = Route([(0, 0), (14, 0), (14, 15), (-13, 15), (-13, 0)], rounding=2.0, speed=1.0)
    true, surveyed = [], []
    for k in range(round(route.length / _TAG_SPACING)):
        aside, height, turn = random.uniform((0.5, 1.0, -0.5), (1.0, 1.8, 0.5)).tolist()
        # Each faces the drone as it comes within reach.
        along = 4.0 + k * route.length / round(route.length / _TAG_SPACING)
        (x, y, _), (u, v, _) = route.pose_at(along), route.pose_at(along - 3.0)
        approach = Transform.planar(x, y, math.atan2(y - v, x - u))
        place = approach @ Transform(0.0, aside * (-1) ** k, height)
        true.append(tag := place @ turned(0.0, 0.0, turn) @ _FACING_BACK)
        shift, tilt = random.normal(0.0, [[_SURVEY_ERROR], [_SURVEY_TURN_ERROR]], (2, 3)).tolist()
        surveyed.append(tag @ Transform(*shift) @ turned(*tilt))
    poses, measured, count = np.array(true), np.array(surveyed), len(true)
    tags = Objects.of(poses[:, :3], np.full((count, 2), _TAG_SIZE), [""] * count)
    world = World(_NO_CIRCLES, _NO_SEGMENTS, tags=tags._replace(orientations=poses[:, 3:]))
    survey = LandmarkMap.of(np.arange(count), measured[:, :3], np.zeros((count, 3, 3)))._replace(
        tags=np.array([tag_frame(k) for k in range(count)], object), orientations=measured[:, 3:]
    )
    drone = replace(rigs.DRONE, swoop=0.3, sway=0.12)
    return Scene("drone", world, tags.positions, route, drone, (rigs.DRONE_TAGS,), survey=survey)


SCENES: dict[str, Callable[[np.random.Generator], Scene]] = {
    "park": _park,
    "car_park": _car_park,
    "hall": _hall,
    "warehouse": warehouse,
    "offices": offices,
    "town": _town,
    "ring_road": _ring_road,
    "trail": _trail,
    "drone": _drone,
    "drone_tags": _drone_tags,
}


def scene_named(
    name: str, layout_seed: int = 0, sensors: str | None = None, mavros: bool = False
) -> Scene:
    """Return a scene, perhaps with only some of its sensors, or with odometry as MAVROS sends it.

    The seed places its trees, parked cars, pillars and reflectors.
    """
    if name not in SCENES:
        raise InputError(f"there is no scene {name}; choose one of {', '.join(SCENES)}")
    scene = SCENES[name](np.random.default_rng(layout_seed))
    scene = scene if sensors is None else scene.with_sensors(sensors)
    return scene.with_mavros() if mavros else scene


def _roadside(
    random: np.random.Generator, route: Route, count: int, parked_cars: int, bushes: int = 0
) -> World:
    """Return trees, lamp posts and signs up to 25 m from a route, and lower things among them."""
    total = parked_cars + count + bushes
    poses = route.poses[random.integers(len(route.poses), size=4 * total)]
    aside = (5.0 + 20.0 * random.random(len(poses)) ** 2) * random.choice([-1, 1], len(poses))
    poses[:, :2] += aside[:, None] * np.column_stack([-np.sin(poses[:, 2]), np.cos(poses[:, 2])])
    poses = _apart(poses[route.clearance(poses[:, :2]) > 5.0], total, gap=3.5)
    cars, centres = poses[:parked_cars].tolist(), poses[parked_cars:, :2]
    segments = [side for x, y, yaw in cars for side in box(x, y, 4.3, 1.8, yaw, 60.0)]
    kinds = random.choice(3, len(centres), p=(0.5, 0.3, 0.2))
    kinds[count:] = 3
    classes = list(_ROADSIDE)
    sizes = random.uniform(0.7, 1.4, (2, len(kinds))) * np.array(list(_ROADSIDE.values()))[kinds].T
    circles = np.column_stack([centres, sizes[0], random.uniform(40, 90, len(kinds))])
    objects = Objects.standing(
        circles[:count], sizes[1, :count], [classes[k] for k in kinds[:count]]
    )
    tops = np.append(sizes[1], np.full(len(segments), _PARKED_CAR_HEIGHT))
    return World(circles, np.array(segments), tops, objects)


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
    return _apart(points[route.clearance(points) > clearance], count, gap)


def _apart(points: Floats, count: int, gap: float) -> Floats:
    """Return the first `count` rows whose x and y are `gap` from all that came before."""
    kept = points[:1]
    for point in points[1:]:
        if len(kept) < count and np.hypot(*(kept - point).T[:2]).min() > gap:
            kept = np.vstack([kept, point])
    return kept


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
            strips.append(segment(centre - 0.05 * along, centre + 0.05 * along, REFLECTOR))
            place += random.uniform(2.5, 6.0)
    return strips
