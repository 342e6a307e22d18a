"""An office floor to be mapped: a ring of corridors, with rooms on both sides."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from smc_localization.sim import rigs
from smc_localization.sim.route import Route
from smc_localization.sim.scene import Scene
from smc_localization.sim.world import World, box, segment

_HALF_WIDTH, _ROOM_DEPTH, _DOOR, _RECESS = 1.3, 4.0, 0.9, 0.15
_WALL, _FURNITURE = 80.0, 55.0


def offices(
    random: np.random.Generator,
    size: tuple[float, float] = (50.0, 24.0),
    rooms: tuple[float, float] = (3.0, 7.0),
    open_doors: float = 0.6,
) -> Scene:
    """Return a ring of this size, whose rooms' widths lie between two limits [m]."""
    left, right, top = -0.3 * size[0], 0.7 * size[0], size[1]
    corners = [(right, 0.0), (right, top), (left, top), (left, 0.0)]
    walls: list[Sequence[float]] = []
    for start, end in pairwise([complex(*corner) for corner in (corners[-1], *corners)]):
        along = (end - start) / abs(end - start)
        for side in (1, -1):  # the inner wall, and the outer
            inset, out = side * _HALF_WIDTH * along, side * 1j * along
            first, last = start + inset + _HALF_WIDTH * out, end - inset + _HALF_WIDTH * out
            walls += _wall(random, first, last, out, rooms, open_doors)
    route = Route([(0.0, 0.0), *corners], rounding=0.7, speed=1.0)
    world, sensors = World(np.zeros((0, 4)), np.array(walls)), (rigs.ROBOT_LIDAR,)
    return Scene(
        "indoor", world, np.zeros((0, 2)), route, rigs.ROBOT, sensors, 5, 0.75, unmapped=True
    )


def _wall(
    random: np.random.Generator,
    first: complex,
    last: complex,
    out: complex,
    rooms: tuple[float, float],
    open_doors: float,
) -> list[Sequence[float]]:
    """Return one side of a corridor, with the rooms that lie `out` from it."""
    length, place = abs(last - first), _ROOM_DEPTH + 2 * _RECESS
    along, face, parts = (last - first) / length, [first], []
    while place + (width := random.uniform(*rooms)) < length - _ROOM_DEPTH - 2 * _RECESS:
        corner, door = first + along * place + out * _RECESS, first + along * (place + 0.5)
        frame = [door + out * _RECESS, door + along * _DOOR + out * _RECESS]
        if random.random() < open_doors:
            span, depth = along * (width - _RECESS), out * _ROOM_DEPTH
            frame[1:1] = corner, corner + depth, corner + depth + span, corner + span
            desk = corner + span * random.uniform(0.35, 0.65) + depth * random.uniform(0.5, 0.7)
            parts += box(desk.real, desk.imag, 1.4, 0.7, random.uniform(0.0, np.pi), _FURNITURE)
        face += door, *frame, door + along * _DOOR
        place += width
    return parts + [segment(a, b, _WALL) for a, b in pairwise([*face, last])]
