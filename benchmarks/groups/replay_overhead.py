"""A replay's time outside the filter, beside a bare read and decode of the same topics."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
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
from smc_localization.models.lidar import LidarFrontEnd
from smc_localization.models.standstill import Standstill
from smc_localization.models.sweep_order import OrderedScanHits
from smc_localization.offline import fastslam, localizer, mapper
from smc_localization.offline.recording import open_recording

_SECONDS, _REPEATS = (30, 300), 4
_TARGETS = Target(most=1.5), Target(most=1)
# What does not count: making the estimator, loading its kernels, its updates, and hindsight.
_FILTER = {
    **dict.fromkeys((Localizer, FastSlam, Mapper), "__init__ update"),
    localizer: "warm_up",
    fastslam: "warm_up smooth",
    mapper: "warm_up refined rendered",
}
# What turns a scan into the filter's evidence. It counts, and is also given apart.
_MODELS = {
    LidarFrontEnd: "sighting",
    OrderedScanHits: "sighting check",
    Standstill: "without_spin note",
}


def measure(seeds: int | None) -> Iterator[Row]:
    """Read the warehouse in each format, and replay it with each command."""
    with tempfile.TemporaryDirectory() as scratch:
        drives = [recordings(Path(scratch, str(length)), length) for length in _SECONDS]
        for form in drives[0]:
            paths, name = [drive[form] for drive in drives], f"{form}, {_SECONDS[0]} s"
            floor = "splitting it into numbers" if form == "CARMEN" else "rosbags"
            jobs = [partial(job, path) for job in (_read, _bare_read) for path in paths]
            times = quickest(*jobs, repeats=_REPEATS)
            yield Cost(f"reading {name}", times[:2], floor, times[2:])
            for verb in "localize", "fastslam", "map":
                outside, bare_of_models, bare = zip(*(_least(verb, p) for p in paths), strict=True)
                targets = () if form == "CARMEN" else _TARGETS  # rosbags reads no such log
                title = f"smc {verb} outside the filter"
                yield Cost(f"{title}, {name}", outside, floor, bare, *targets)
                yield Cost(f"{title} and the scan's models, {name}", bare_of_models, floor, bare)


def _least(verb: str, path: Path) -> np.ndarray:
    """Return the seconds outside the filter, outside the models too, and the floor's."""

    def outside(functions: dict[Any, str]) -> float:
        with _Stopwatch(functions) as inside:
            return seconds(partial(replay, verb, path)) - inside.seconds

    rounds = [
        (outside(_FILTER), outside(_FILTER | _MODELS), seconds(partial(_bare_read, path)))
        for _ in range(_REPEATS)
    ]
    return np.min(rounds, axis=0)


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
    if path.suffix == ".clf":
        with path.open() as file:
            for line in file:
                np.array(line.split()[1:-2], float)
        return
    with AnyReader([path]) as reader:
        for link, _, data in reader.messages([c for c in reader.connections if c.topic in TOPICS]):
            reader.deserialize(data, link.msgtype)
