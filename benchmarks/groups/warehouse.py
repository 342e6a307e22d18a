"""Simulated warehouses, 30 % of whose racks have been moved or emptied since they were mapped."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.figure import Figure, Target
from benchmarks.kidnaps import judge
from benchmarks.lidar_logs import SEEDS
from benchmarks.simulated import Run
from smc_localization.estimators.estimate import Status
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.offline.evaluation import Alignment
from smc_localization.pipeline.localizer import LocalizerPipeline, LocalizerSettings
from smc_localization.sim.floor_plan import floor_plan
from smc_localization.sim.scene import Scene
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation
from smc_localization.sim.warehouse import warehouse
from smc_localization.sim.world import World, box

_NEVER = 1e9  # seconds until a kidnap
_KIDNAPS, _RUN_UP = 8, 6.0  # for each seed; seconds
_FACE = 10.0  # metres
_FACE_ROWS = [5.2 * row + side for row in (-0.5, 0.5, 1.5, 2.5) for side in (-0.6, 0.6)]


class _Localizing(Run):
    def __init__(
        self, simulation: Simulation, grid: OccupancyGrid, seed: int, **changes: object
    ) -> None:
        self._grid = grid
        super().__init__(simulation, seed, **changes)

    def _new_pipeline(self, changes: dict[str, object]) -> LocalizerPipeline:
        known = LocalizerSettings.declarations()
        topics = {name: value for name, value in self._topics.parameters().items() if name in known}
        return LocalizerPipeline(LocalizerSettings.from_values(topics | changes), self._grid)


def measure(seeds: int | None) -> Iterator[Figure]:
    """Drive the whole route of a layout for each seed: blind among loads, placed among faces."""
    loads = [scene_named("warehouse", seed) for seed in range(seeds or SEEDS)]
    faces = [_with_long_faces(scene, seed) for seed, scene in enumerate(loads)]
    yield from _figures("warehouse", loads, Target(90, 99))
    yield from _figures(f"faces of {_FACE:g} m", faces, None, initial_pose="0 0 0")
    for changed in (0.0, 0.3):
        ways = np.array([_kidnap(changed, n) for n in range(_KIDNAPS * (seeds or SEEDS))])
        name = f"{len(ways)} kidnaps with {100 * changed:g} % of the loads changed"
        yield Figure(f"{name}, mended within 3 m", 100 * (ways[:, 0] <= 3.0).mean(), "%")
        yield Figure(f"{name}, longest way while tracking over 1 m off", ways[:, 1].max(), "m")


def _kidnap(changed: float, seed: int) -> tuple[float, float]:
    """Return the way until it is tracking in the right place again, and that in a wrong one."""
    random = np.random.default_rng([seed, 1])
    scene = warehouse(random, changed)
    start, leap = random.uniform((0.0, 5.0), scene.route.length - 5.0)
    simulation = Simulation(scene, seed, start=start)
    simulation.kidnap(leap, _RUN_UP)
    track = _Localizing(simulation, _redrawn(scene, seed), seed).drive(2 * _RUN_UP)
    after = track.seconds > _RUN_UP
    way = scene.route.speed * (track.seconds[after] - _RUN_UP)
    is_off, tracking = track.errors()[after] > 1.0, track.tracking[after]
    wrong = np.diff(way, prepend=0.0)[tracking & is_off].sum()
    return way[tracking & ~is_off].min(initial=np.inf), wrong


def _figures(
    name: str, scenes: list[Scene], coverage: Target | None, **changes: object
) -> Iterator[Figure]:
    errors, lost, claims, covered = [], 0, 0, 0
    for seed, scene in enumerate(scenes):
        track = _Localizing(Simulation(scene, seed), _redrawn(scene, seed), seed, **changes).drive()
        outcome = judge(track, Alignment(np.eye(2), np.zeros(2)), _NEVER, 1.0)
        errors.append(track.rms_once_found())
        lost += (track.statuses == Status.LOST.value).sum()
        claims, covered = claims + outcome.tracking, covered + outcome.covered
    yield Figure(
        f"{name}, RMS error, worst seed", max(errors), "m", Target(most=0.1), Target(most=0.05)
    )
    yield Figure(f"{name}, poses that are lost", lost, "", Target(most=0))
    yield Figure(f"{name}, inside the 95 % region", 100 * covered / claims, "%", coverage)


def _with_long_faces(scene: Scene, seed: int) -> Scene:
    """Put smooth blocks where the racks are. Each is moved or taken away as a whole."""
    random, building = np.random.default_rng(seed), scene.world.segments[:16].tolist()
    then, now = [], []
    for x, y in product(np.arange(2.0, 62.0, _FACE) + _FACE / 2, _FACE_ROWS):
        fate, slide, push = random.random(), random.uniform(-0.15, 0.15), random.uniform(0.1, 0.4)
        shift = (slide, push * random.choice([-1, 1])) if fate < 0.3 else (0.0, 0.0)
        then += box(x, y, _FACE - 0.3, 1.0, 0.0, 1.0)
        now += box(x + shift[0], y + shift[1], _FACE - 0.3, 1.0, 0.0, 1.0) if fate > 0.15 else []
    mapped, world = (World(np.zeros((0, 4)), np.array(building + each)) for each in (then, now))
    return replace(scene, world=world, mapped=mapped)


def _redrawn(scene: Scene, seed: int) -> OccupancyGrid:
    """Draw the map on shifted cells, and for every other seed on turned ones.

    The scene's own map has its fixed walls in the very middle of cells, as no real one does.
    """
    x, y, yaw = np.random.default_rng(seed).uniform(-1.0, 1.0, 3) * (0.1, 0.1, np.pi * (seed % 2))
    drawing = Transform.planar(x, y, yaw)
    segments = scene.mapped.segments.copy()
    segments[:, :4] = drawing.inverse().moved(segments[:, :4].reshape(-1, 2)).reshape(-1, 4)
    grid = floor_plan(replace(scene.mapped, segments=segments))
    corner = drawing @ Transform.planar(*grid.origin)
    return replace(grid, origin=(corner.x, corner.y, corner.yaw))
