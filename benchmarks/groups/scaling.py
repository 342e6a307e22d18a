"""The update time in a map of 10,000 landmarks against one of 100, on the same frames."""

from collections.abc import Iterator
from statistics import mean, median

import numpy as np

from benchmarks import fields
from benchmarks.figure import Figure, Target
from benchmarks.harness import feed, in_turn, settings
from benchmarks.long_drive import LANDMARKS, SENSES, SPACING, STEP, long_drive, mapped_count
from smc_localization.estimators.fastslam.filter import FastSlam
from smc_localization.geometry.transform import IDENTITY
from smc_localization.maps.landmark_file import LandmarkMap

_FEW = 100
_STRETCHES = 15
_STRETCH = 75  # frames; a new map passes 100 landmarks halfway through its second stretch
_RADIUS = 25.0  # metres; from this circle fewer than 100 landmarks can be seen
# With the fewest particles that the preset uses, the map's share of the time is greatest.
_SETTINGS = settings(particles=100, threads=1)


def measure(seeds: int | None) -> Iterator[Figure]:
    """Time a map that was built by driving, and one that was loaded."""
    for kind, times in ("driven", _driven()), ("loaded", _loaded()):
        large, small = zip(*times, strict=True)
        name, ratio = f"{kind} map of {LANDMARKS:,}", median(np.divide(large, small))
        yield Figure(f"{name}, update time", 1e3 * median(large) / _STRETCH, "ms")
        yield Figure(f"{name}, against {_FEW}", ratio, "×", Target(most=2), Target(most=1.2))


def _driven() -> Iterator[tuple[float, float]]:
    before, frames = long_drive(more=(_STRETCHES + 1) * _STRETCH)
    large, sizes = FastSlam(_SETTINGS), []
    feed(large, before)
    mapped_count(large)
    feed(large, frames[:_STRETCH])
    for start in range(_STRETCH, len(frames), _STRETCH):
        small = FastSlam(_SETTINGS)
        feed(small, frames[start - _STRETCH : start])
        sizes.append(len(small.landmarks().ids))
        yield in_turn((large, small), [frames[start : start + _STRETCH]] * 2)
        sizes.append(len(small.landmarks().ids))
    assert abs(mean(sizes) / _FEW - 1) < 0.1, f"the small maps hold {mean(sizes)} landmarks"


def _loaded() -> Iterator[tuple[float, float]]:
    laps = (_STRETCHES + 1) * _STRETCH * STEP / (2 * np.pi * _RADIUS)
    route = fields.circle(_RADIUS, laps, STEP)
    wood = fields.scatter(route, SPACING, 0.6 * SPACING * LANDMARKS**0.5, seed=0)
    wood = wood[np.argsort(np.linalg.norm(wood - (0.0, _RADIUS), axis=1))]
    frames, estimators = fields.drive(route, wood, SENSES, seed=0), []
    for count in LANDMARKS, _FEW:
        known = LandmarkMap.of(
            np.arange(count), wood[:count], np.tile(1e-4 * np.eye(2), (count, 1, 1))
        )
        estimators.append(estimator := FastSlam(_SETTINGS, known))
        estimator.set_pose(IDENTITY, np.zeros((3, 3)))
        feed(estimator, frames[:_STRETCH])
    for start in range(_STRETCH, (_STRETCHES + 1) * _STRETCH, _STRETCH):
        yield in_turn(estimators, [frames[start : start + _STRETCH]] * 2)
