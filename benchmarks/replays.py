"""Replays of the public recordings, for the groups that score them."""

import gc
import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from benchmarks.figure import Figure, Target
from benchmarks.harness import fresh_processes
from benchmarks.recordings import Case, load
from smc_localization.base.parameter_files import read_parameters
from smc_localization.offline.bag_writer import write_bag
from smc_localization.offline.fastslam import FastSlamReplay
from smc_localization.offline.recording import open_recording
from smc_localization.offline.replay import recorded_messages
from smc_localization.offline.results import ONLINE, SMOOTHED
from smc_localization.offline.topics import Topics, find_topics, topics_of
from smc_localization.pipeline.fastslam import FastSlamSettings
from smc_localization.pipeline.interruption import Interruption

SEEDS = 5


class Score(NamedTuple):
    """Aligned RMS errors [m], and the replay's speed against real time."""

    online: float
    smoothed: float
    odometry: float
    speed: float


def scores(names: Sequence[str], seeds: int | None) -> Score:
    """Return the median over seeds of the recordings' mean errors, and the lowest speed.

    The first seed runs alone and from a bag, and only it is timed.
    """
    timed = [score_from_bag(name) for name in names]
    others = [(name, seed) for seed in range(1, seeds or SEEDS) for name in names]
    with fresh_processes() as pool:
        futures = [pool.submit(score, *run) for run in others]
        runs = np.array([*timed, *(future.result() for future in futures)])
    online, smoothed, odometry, _ = map(median, runs.reshape(-1, len(names), 4).mean(axis=1).T)
    return Score(online, smoothed, odometry, min(run.speed for run in timed))


def figures(
    title: str, result: Score, online: float, aim: float, smoothed: float | None, speed: float = 50
) -> Iterator[Figure]:
    """Yield a recording's rows, given what is asked of it."""
    yield Figure(f"{title}, online", result.online, "m", _at_most(online), _at_most(aim))
    yield Figure(f"{title}, smoothed", result.smoothed, "m", _at_most(smoothed))
    yield Figure(f"{title}, odometry alone", result.odometry, "m")
    yield Figure(f"{title}, replay against real time", result.speed, "×", Target(speed))


def score(name: str, seed: int = 0, **changes: object) -> Score:
    """Replay a recording's messages from memory, with its preset and some changes."""
    case = load(name, seed)
    messages = ((message.topic, message.body) for message in case.messages)
    return score_messages(case, topics_of(case.messages), messages, {"seed": seed, **changes})


def score_from_bag(name: str) -> Score:
    """Replay a recording as `smc fastslam` does: reading, smoothing and writing are timed too."""
    case = load(name)
    with tempfile.TemporaryDirectory() as folder:
        write_bag(Path(folder, "bag"), case.messages)
        with open_recording(Path(folder, "bag")) as recording:
            topics = find_topics(recording, FastSlamSettings(), {})
            return score_messages(case, topics, recorded_messages(recording, topics), {"seed": 0})


def score_messages(
    case: Case, topics: Topics, messages: Iterable[tuple[str, Any]], changes: dict[str, object]
) -> Score:
    values = read_parameters(case.preset, "fastslam") | topics.parameters() | changes
    job = FastSlamReplay("", FastSlamSettings.from_values(values), topics)
    job.warm_up()
    gc.freeze()  # as the command does, which has no converted messages to walk through either
    with tempfile.TemporaryDirectory() as out:
        results = job.run(messages, Path(out), Interruption())
    gc.unfreeze()
    paths = results.paths[ONLINE], results.paths[SMOOTHED], case.odometry()
    online, smoothed, odometry = map(case.error, paths)
    return Score(online, smoothed, odometry, results.seconds / results.wall_seconds)


def _at_most(limit: float | None) -> Target | None:
    return None if limit is None else Target(most=math.floor(limit * 1e4 + 1e-6) / 1e4)
