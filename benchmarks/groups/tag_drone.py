"""A simulated drone with MAVROS odometry that starts blind among surveyed tags."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.figure import Figure, Target
from benchmarks.harness import fresh_processes
from benchmarks.simulated import Run
from smc_localization.maps.survey_file import write_survey
from smc_localization.pipeline.fastslam import warm_up
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

_SEEDS = 9
_GAP = 2.0  # seconds without a tag, after which the next is another
_FARTHEST = 0.5  # metres


def measure(seeds: int | None) -> Iterator[Figure]:
    """Score every row from the first that is tracking, also those in the gaps, unaligned."""
    warm_up(3)  # once, not in each process
    with fresh_processes() as pool, TemporaryDirectory() as folder:
        flights = pool.map(partial(_fly, Path(folder)), range(seeds or _SEEDS))
        errors, found, untracked = np.transpose(list(flights))
    yield Figure("tag drone, unaligned", np.median(errors), "m", Target(most=0.1))
    yield Figure("tag drone, unaligned, worst seed", errors.max(), "m")
    yield Figure("tag drone, found by its first tag", 100 * found.mean(), "%", Target(95))
    yield Figure("tag drone, not tracking", 100 * untracked.mean(), "%")


def _fly(folder: Path, seed: int) -> tuple[float, bool, float]:
    scene, path = scene_named("drone_tags", seed).with_mavros(), folder / f"{seed}.csv"
    write_survey(path, scene.survey)
    start = np.random.default_rng(seed).uniform(0.0, scene.route.length)
    track = Run(Simulation(scene, seed, start=start), seed, landmarks=str(path)).drive()
    sighted = track.seconds[track.updated]
    first_tag = track.seconds <= sighted[np.argmax(np.diff(sighted) > _GAP)]
    found = (track.tracking & (track.errors() < _FARTHEST))[first_tag].any()
    return track.rms_once_found(), found, np.mean(~track.tracking)
