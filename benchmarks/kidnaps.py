"""Blind starts and kidnaps in a map that an earlier simulated drive has saved."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from benchmarks.figure import Figure, Target
from benchmarks.harness import fresh_processes
from benchmarks.simulated import Run, Track
from smc_localization.estimators.estimate import Status
from smc_localization.offline.evaluation import Alignment
from smc_localization.pipeline.fastslam import warm_up
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

_TRIES, _TRIES_A_MAP = 40, 8
_KIDNAP_AT, _END = 20.0, 55.0  # seconds
_TRY_SEEDS = 1000  # added, so that no try repeats the drive that made its map


class Outcome(NamedTuple):
    """Of one try. Distances are metres along the way, and inf stands for never."""

    found_after: float
    lost_after: float  # seconds
    recovered_after: float
    updates: int
    wrong: int  # updates that are tracking at a wrong place
    tracking: int
    covered: int  # those whose 95 % region holds the true position


def judge(track: Track, placed: Alignment, kidnap_at: float, tolerance: float) -> Outcome:
    """Compare a track with the truth. `placed` puts its map into the world."""
    kidnapped = track.seconds >= kidnap_at
    steps = np.linalg.norm(np.diff(track.truth, axis=0, prepend=track.truth[:1]), axis=1)
    steps[kidnapped.argmax()] = 0.0
    right = track.errors(placed) < tolerance

    def way_until_found(rows: np.ndarray) -> float:
        found = (track.tracking & right)[rows]
        return np.cumsum(steps[rows])[found].min(initial=np.inf)

    lost = kidnapped & (track.statuses == Status.LOST.value)
    claims = track.updated & track.tracking
    errors = ((placed(track.positions) - track.truth) @ placed.rotation)[claims]
    nees = (errors * np.linalg.solve(track.covariances[claims], errors[..., None])[..., 0]).sum(1)
    return Outcome(
        way_until_found(~kidnapped),
        track.seconds[lost].min(initial=np.inf) - kidnap_at,
        way_until_found(kidnapped),
        track.updated.sum(),
        (claims & ~right).sum(),
        claims.sum(),
        (nees <= chi2.ppf(0.95, track.truth.shape[1])).sum(),
    )


@dataclass(frozen=True)
class Trial:
    """Each try starts blind anywhere on the route, and is later carried far along it."""

    name: str
    scene: str
    tolerance: float  # metres; further from the truth is a wrong place
    within: float = 30.0  # metres of the way in which the pose must be found

    def figures(self, tries: int | None) -> Iterator[Figure]:
        """Map a few layouts, and pool the tries in them."""
        warm_up(scene_named(self.scene).landmarks.shape[1])  # once, not in each process
        seeds = range(tries or _TRIES)
        layouts = [seed // _TRIES_A_MAP for seed in seeds]
        with fresh_processes() as pool, TemporaryDirectory() as folder:
            paths = [Path(folder, f"{layout}.json") for layout in range(layouts[-1] + 1)]
            maps = list(zip(paths, pool.map(self._map, range(len(paths)), paths), strict=True))
            outcomes = pool.map(self._try, seeds, layouts, [maps[layout] for layout in layouts])
            each = Outcome(*np.transpose(list(outcomes)))
        name, within = f"{self.name}, {len(seeds)} tries", f"within {self.within:g} m"
        for what, values, limit, unit in (
            (f"starts blind {within}", each.found_after, self.within, "m"),
            ("says lost", each.lost_after, _END, "s"),
            (f"recovers {within}", each.recovered_after, self.within, "m"),
        ):
            yield Figure(f"{name}, {what}", 100 * np.mean(values <= limit), "%", Target(95))
            yield Figure(f"{name}, {what}, median", np.median(values), unit)
        wrong = 100 * each.wrong.sum() / each.updates.sum()
        yield Figure(f"{name}, tracking at a wrong place", wrong, "%", Target(most=1))
        covered = 100 * each.covered.sum() / max(each.tracking.sum(), 1)
        yield Figure(f"{name}, inside the 95 % region", covered, "%", Target(90, 99))

    def _map(self, layout: int, path: Path) -> Alignment:
        run = Run(Simulation(scene_named(self.scene, layout), layout), layout)
        return run.save_map(path, run.drive())

    def _try(self, seed: int, layout: int, saved: tuple[Path, Alignment]) -> Outcome:
        scene, (path, placed) = scene_named(self.scene, layout), saved
        start, carried = scene.route.length * np.random.default_rng(seed).uniform(
            (0, 0.2), (1, 0.8)
        )
        simulation = Simulation(scene, _TRY_SEEDS + seed, start=start)
        simulation.kidnap(carried, after=_KIDNAP_AT)
        track = Run(simulation, seed, landmarks=str(path), mapping=False).drive(_END)
        return judge(track, placed, _KIDNAP_AT, self.tolerance)
