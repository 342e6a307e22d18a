"""Blind starts and kidnaps on parts of a log."""

from typing import NamedTuple

import numpy as np

from benchmarks.lidar_logs import Log, Track, follow, spliced, started
from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import Transform

WITHIN, RIGHT, WRONG, NOTICE = 3.0, 0.5, 1.0, 2.0  # metres, and seconds
_RUN_UP, _RUN = 2.0, 5.0  # metres before a kidnap, and after it or a start
_LEAST_KIDNAP = 2.0  # metres


class Outcome(NamedTuple):
    """Of one try."""

    found: bool  # tracking at the right place after WITHIN metres
    way: float  # metres until it first was
    noticed: bool  # tracking ended within NOTICE seconds
    updates: int
    wrong: int  # updates that are tracking over WRONG metres off


class Tries:
    """`truth` has the x, y and yaw at each frame of the log."""

    def __init__(self, log: Log, truth: Floats) -> None:
        self._log, self._truth = log, truth
        # Every fifth pose, so that the truth's own jitter does not count as travel.
        steps = np.hypot(*np.diff(truth[::5, :2], axis=0).T)
        self._way = np.interp(np.arange(len(truth)) / 5, np.arange(len(steps)), np.cumsum(steps))

    def blind_start(self, seed: int) -> Outcome:
        """Start without a pose at a random frame."""
        part = self._part(np.random.default_rng(seed), _RUN)
        return self._judge(
            follow(started(self._log.grid, None, seed=seed), self._log.frames[part]), part
        )

    def kidnap(self, seed: int) -> Outcome:
        """Track along one random part, and go on with another."""
        random, frames, truth = np.random.default_rng([seed, 1]), self._log.frames, self._truth
        first, second = self._part(random, _RUN_UP), self._part(random, _RUN)
        while np.hypot(*(truth[first][-1] - truth[second][0])[:2]) < _LEAST_KIDNAP:
            second = self._part(random, _RUN)
        localizer = started(self._log.grid, Transform.planar(*truth[first.start]), seed=seed)
        track = follow(localizer, spliced(frames[first], frames[second]))
        before = len(frames[first])
        outcome = self._judge(Track(*(column[before:] for column in track)), second)
        return outcome._replace(updates=len(track.poses))

    def _part(self, random: np.random.Generator, length: float) -> slice:
        start = random.integers(np.searchsorted(self._way, self._way[-1] - length))
        return slice(start, np.searchsorted(self._way, self._way[start] + length))

    def _judge(self, track: Track, part: slice) -> Outcome:
        errors = np.hypot(*(track.poses - self._truth[part])[:, :2].T)
        way = self._way[part] - self._way[part.start]
        stamps = np.array([frame.stamp for frame in self._log.frames[part]])
        right = track.tracking & (errors < RIGHT)
        return Outcome(
            right[np.searchsorted(way, WITHIN) - 1],
            way[right].min(initial=np.inf),
            (~track.tracking & (stamps - stamps[0] <= NOTICE * 1e9)).any(),
            len(errors),
            (track.tracking & (errors > WRONG)).sum(),
        )
