"""The scenes that worlds/ has for Gazebo."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from smc_localization.geometry.transform import Transform
from smc_localization.sim import rigs
from smc_localization.sim.cameras import OPTICAL
from smc_localization.sim.scene import Scene
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.world import Objects

_SIGNS, _SIGN_SIZE = 160, 0.2
_SIGN_REACH = 7.0  # metres from the route


def _warehouse() -> Scene:
    """The simulator's as its map shows it, with signs for a camera beside racks and loads."""
    scene, random = scene_named("warehouse"), np.random.default_rng(0)
    assert scene.mapped
    sides = scene.mapped.segments
    along = sides[:, 2:4] - sides[:, :2]
    outwards = along[:, ::-1] * (1, -1) / np.hypot(*along.T)[:, None]
    places = sides[:, :2] + _SIGN_SIZE * outwards
    places = places[scene.route.clearance(places) < _SIGN_REACH]
    places = random.permutation(places)[:_SIGNS]
    positions = np.column_stack([places, random.uniform(0.7, 1.8, _SIGNS)])
    classes = random.choice(["sign", "lamp", "alarm"], _SIGNS).tolist()
    signs = Objects.of(positions, np.full((_SIGNS, 2), _SIGN_SIZE), classes)
    camera = replace(
        rigs.DRONE_CAMERA, mount=Transform(0.2, 0.0, 0.4) @ OPTICAL, period_ns=100_000_000
    )
    radar = replace(rigs.CAR_RADAR, mount=Transform(0.25, 0.0, 0.15), reach=12.0)
    world = replace(scene.mapped, objects=signs)
    return replace(scene, world=world, sensors=(*scene.sensors, camera, radar))


def _quadcopter() -> Scene:
    """The simulator's drone, with odometry whose heading drifts by half a degree a second."""
    scene = scene_named("drone")
    return replace(scene, vehicle=replace(rigs.DRONE, height=2.0, swoop=0.8, yaw_drift=0.008))


WORLDS: dict[str, Callable[[], Scene]] = {"warehouse": _warehouse, "quadcopter": _quadcopter}
