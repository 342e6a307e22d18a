"""A replay's time outside the filter, beside a bare read and decode of the same topics."""

import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from rosbags.highlevel import AnyReader

from benchmarks.figure import Cost, Row, Target
from benchmarks.formats import TOPICS, recordings, replay
from benchmarks.harness import quickest, seconds
from smc_localization.estimators.fastslam.filter import FastSlam
from smc_localization.estimators.localizer.filter import Localizer
from smc_localization.estimators.mapper.filter import Mapper
from smc_localization.offline import fastslam, localizer, mapper
from smc_localization.offline.recording import open_recording
from smc_localization.pipeline.pipeline import Pipeline

_SECONDS, _REPEATS, _ROUNDS = (30, 300), 4, 5
_TARGETS = Target(most=1.5), Target(most=1)
# What does not count: making the estimator, loading its kernels, its updates, and hindsight.
_FILTER = {
    **dict.fromkeys((Localizer, FastSlam, Mapper), "__init__"),
    Pipeline: "_update",  # a batch: read at each update, the clock would add a tenth of the floor
    localizer: "warm_up",
    fastslam: "warm_up smooth",
    mapper: "warm_up refined rendered",
}


def measure(seeds: int | None) -> Iterator[Row]:
    """Read the warehouse in each format, and replay it with each command."""
    with tempfile.TemporaryDirectory() as scratch:
        drives = [recordings(Path(scratch, str(n)), n, sparse=True) for n in _SECONDS]
        for form in drives[0]:
            paths, name = [drive[form] for drive in drives], f"{form}, {_SECONDS[0]} s"
            floor = "splitting it into numbers" if form == "CARMEN" else "rosbags"
            jobs = [partial(job, path) for job in (_read, _bare_read) for path in paths]
            times = quickest(*jobs, repeats=_REPEATS)
            yield Cost(f"reading {name}", times[:2], floor, times[2:])
            for verb in "localize", "fastslam", "map":
                targets = () if form == "CARMEN" else _TARGETS  # rosbags reads no such log
                outside, bare = zip(*(_typical(verb, p) for p in paths), strict=True)
                title = f"smc {verb} outside the filter, {name}"
                yield Cost(title, outside, floor, bare, *targets)


def _typical(verb: str, path: Path) -> tuple[float, float]:
    """Return the seconds outside the filter, and the floor's, in the round of median ratio."""
    rounds = [_side_by_side(verb, path) for _ in range(_ROUNDS)]
    return sorted(rounds, key=lambda times: times[0] / times[1])[_ROUNDS // 2]


def _side_by_side(verb: str, path: Path) -> tuple[float, float]:
    """Let the bare read catch up after each batch of updates, so other load falls on both alike.

    A whole bare read is over so soon that it would meet other load than the replay does.
    """
    scans, slices, run = _bare_scans(path), [], Pipeline.run

    def run_and_read(pipeline: Pipeline[Any], rows: Any, *others: Any) -> None:
        before = len(rows)
        run(pipeline, rows, *others)
        slices.append(seconds(partial(deque, islice(scans, len(rows) - before), 0)))

    with _Stopwatch(_FILTER) as inside, patch.object(Pipeline, "run", run_and_read):
        whole = seconds(partial(replay, verb, path))
    return whole - inside.seconds - sum(slices), sum(slices) + seconds(partial(deque, scans, 0))


class _Stopwatch(ExitStack):
    """Adds up the CPU time in some classes' or modules' functions, which may call each other."""

    def __init__(self, functions: dict[Any, str]) -> None:
        super().__init__()
        self.seconds = 0.0
        for owner, names in functions.items():
            for name in names.split():
                self.enter_context(patch.object(owner, name, self._timed(getattr(owner, name))))

    def _timed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            offset = self.seconds - time.process_time()
            result = function(*arguments)
            self.seconds = offset + time.process_time()
            return result

        return timed


def _read(path: Path) -> None:
    with open_recording(path) as recording:
        for topic, body in recording.messages(recording.topics.keys() & {*TOPICS, "scan", "odom"}):
            assert "tf" in topic or body.header  # which makes it decode odometry too


def _bare_read(path: Path) -> None:
    deque(_bare_scans(path), 0)


def _bare_scans(path: Path) -> Iterator[None]:
    """Read and decode, with a pause after each scan."""
    if path.suffix == ".clf":
        with path.open() as file:
            for line in file:
                np.array(line.split()[1:-2], float)
                yield
        return
    with AnyReader([path]) as reader:
        for link, _, data in reader.messages([c for c in reader.connections if c.topic in TOPICS]):
            reader.deserialize(data, link.msgtype)
            if link.topic == "/scan":
                yield
