"""The simulated warehouse, 30 % of whose loads have been moved or taken since it was mapped."""

from collections.abc import Iterator
from dataclasses import replace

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

_NEVER = 1e9  # seconds until a kidnap


class _Localizing(Run):
    def __init__(self, scene: Scene, grid: OccupancyGrid, seed: int) -> None:
        self._grid = grid
        super().__init__(Simulation(scene, seed), seed)

    def _new_pipeline(self, changes: dict[str, object]) -> LocalizerPipeline:
        known = LocalizerSettings.declarations()
        topics = {name: value for name, value in self._topics.parameters().items() if name in known}
        return LocalizerPipeline(LocalizerSettings.from_values(topics | changes), self._grid)


def measure(seeds: int | None) -> Iterator[Figure]:
    """Start blind in a layout for each seed, and drive its whole route."""
    errors, lost, claims, covered = [], 0, 0, 0
    for seed in range(seeds or SEEDS):
        scene = scene_named("warehouse", seed)
        track = _Localizing(scene, _redrawn(scene, seed), seed).drive()
        outcome = judge(track, Alignment(np.eye(2), np.zeros(2)), _NEVER, 1.0)
        errors.append(track.rms_once_found())
        lost += (track.statuses == Status.LOST.value).sum()
        claims, covered = claims + outcome.tracking, covered + outcome.covered
    yield Figure(
        "warehouse, RMS error, worst seed", max(errors), "m", Target(most=0.1), Target(most=0.05)
    )
    yield Figure("warehouse, poses that are lost", lost, "", Target(most=0))
    yield Figure("warehouse, inside the 95 % region", 100 * covered / claims, "%", Target(90, 99))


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
