"""Whether the published position covariance is honest while mapping simulated loops."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.stats import chi2

from benchmarks.figure import Figure, Target
from benchmarks.harness import fresh_processes, settings
from smc_localization.base.arrays import Floats, Records
from smc_localization.offline.journal import Journal
from smc_localization.offline.replay import replay
from smc_localization.offline.simulated import SimulatedDrive
from smc_localization.pipeline.fastslam import FastSlamPipeline
from smc_localization.pipeline.interruption import Interruption
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

_SEEDS = 40
_SCENES = ("park", "car_park")
_REGION = chi2.ppf(0.95, 2)


def measure(seeds: int | None) -> Iterator[Figure]:
    """Drive each scene once a seed, and pool the updates of a scene's drives."""
    seeds = seeds or _SEEDS
    with fresh_processes() as pool:
        for scene in _SCENES:
            nees = np.concatenate(list(pool.map(partial(_drive, scene), range(seeds))))
            name, inside = f"{scene}, {seeds} seeds", 100 * float(np.mean(nees <= _REGION))
            yield Figure(f"{name}, inside the 95 % region", inside, "%", Target(80), Target(90, 99))
            yield Figure(f"{name}, median NEES", float(np.median(nees)), "", Target(0.5))


def position_nees(errors: Floats, updates: Records) -> Floats:
    """Return the squared Mahalanobis length of (N, 2) errors, by a journal's covariances."""
    entries = [updates[name] for name in ("var_x", "cov_xy", "cov_xy", "var_y")]
    covariances = np.column_stack(entries).reshape(-1, 2, 2)
    return (errors * np.linalg.solve(covariances, errors[:, :, None])[:, :, 0]).sum(axis=1)


def _drive(scene: str, seed: int) -> Floats:
    drive = SimulatedDrive(Simulation(scene_named(scene, layout_seed=seed), seed))
    pipeline, journal = FastSlamPipeline(settings(seed=seed, threads=1)), Journal()
    replay(drive.measurements(), drive.topics(), pipeline, journal, Interruption())
    stamps, updates = journal.updates()
    true = drive.truth().at(stamps).positions[:, :2]
    errors = journal.trajectory().at(stamps).positions[:, :2] - true
    # Until the vehicle sets off it defines the map's origin, and its covariance is zero.
    under_way = true.any(axis=1)
    return position_nees(errors[under_way], updates[under_way])
