"""A warehouse whose pallets are no longer all where its map shows them."""

from collections.abc import Sequence

import numpy as np

from smc_localization.sim import rigs
from smc_localization.sim.route import Route
from smc_localization.sim.scene import Scene
from smc_localization.sim.world import World, box

_BAYS, _BAY = 24, 2.5  # to a rack, and metres to a bay
_RACK_START, _RACK_DEPTH, _AISLE = 2.0, 1.1, 3.0
_PITCH = _AISLE + 2 * _RACK_DEPTH  # racks stand back to back
_ROWS = -0.5, 0.5, 1.5, 2.5  # in pitches from the first aisle
_POST = 0.1
_STOCKED = 0.9  # of the bays, when the map was made
_STEEL, _CARTON, _WALL = 90.0, 55.0, 80.0


def warehouse(random: np.random.Generator, changed: float = 0.3) -> Scene:
    """Return aisles of 60 m. Of the loads on the map, a share has since been moved or taken."""
    far = _RACK_START + _BAYS * _BAY + 3.0
    route = Route([(0, 0), (far, 0), (far, 2 * _PITCH), (-4, 2 * _PITCH), (-4, 0)], 1.0, speed=1.5)
    fixed = [
        *box(30.0, 5.2, 82.0, 25.0, 0.0, _WALL),
        *box(-9.0, 14.7, 4.0, 6.0, 0.0, _WALL),  # the office
        *box(-8.5, -3.0, 1.2, 2.4, 0.3, _STEEL),  # a charger
        *box(69.5, 3.0, 3.0, 5.0, 0.0, _WALL),  # the loading dock
    ]
    then: list[Sequence[float]] = []
    now: list[Sequence[float]] = []
    for row in _ROWS:
        for side in (-1, 1):
            face = row * _PITCH + side * _RACK_DEPTH
            for bay in range(_BAYS + 1):
                fixed += box(_RACK_START + bay * _BAY, face, _POST, _POST, 0.0, _STEEL)
            for bay in range(_BAYS):
                before, after = _load(random, _RACK_START + (bay + 0.5) * _BAY, face, side, changed)
                then += before
                now += after
    mapped, world = (World(np.zeros((0, 4)), np.array(fixed + loads)) for loads in (then, now))
    sensors = (rigs.ROBOT_LIDAR,)
    return Scene(
        "indoor", world, np.zeros((0, 2)), route, rigs.ROBOT, sensors, 4, 0.9, mapped=mapped
    )


def _load(
    random: np.random.Generator, middle: float, face: float, side: int, changed: float
) -> tuple[list[Sequence[float]], list[Sequence[float]]]:
    """Return the sides of one bay's load, as mapped and as it is now."""
    width, shift, setback = random.uniform((1.2, -0.15, 0.0), (1.6, 0.15, 0.15))
    stocked, fate, slide, push = random.random(4)
    x, y = middle + shift, face - side * (setback + 0.4)
    before = box(x, y, width, 0.8, 0.0, _CARTON) if stocked < _STOCKED else []
    if not before or fate >= changed:
        return before, before
    if fate < changed / 2:
        return before, []
    # Near enough to its old place to be mistaken for it.
    x -= np.sign(shift) * (0.15 + 0.25 * slide)
    y += side * (0.1 + 0.2 * push) * (1 if setback > 0.075 else -1)
    return before, box(x, y, width, 0.8, 0.0, _CARTON)
