"""The time and memory that a recording ten times as long takes, in each format."""

import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figure import Figure, Target
from benchmarks.formats import recordings, replay
from benchmarks.harness import seconds
from smc_localization.offline.recording import open_recording

_SECONDS, _FACTOR, _REPEATS = 60, 10, 2


def measure(seeds: int | None) -> Iterator[Figure]:
    """Replay one and ten minutes in the warehouse: each format, and each command."""
    with tempfile.TemporaryDirectory() as scratch:
        short, long = (recordings(Path(scratch, str(n)), n * _SECONDS) for n in (1, _FACTOR))
        for name in short:
            _peak_of_reading(short[name])  # makes the decoders
            growth = (_peak_of_reading(long[name]) - _peak_of_reading(short[name])) / 1e6
            yield Figure(f"{name}, further memory to read it", growth, "MB", Target(most=1))
            for verb in ("localize", "fastslam", "map") if name == "MCAP" else ("localize",):
                ratio = _ratio(verb, short[name], long[name])
                yield Figure(f"{name}, time of smc {verb}", ratio, "×", Target(most=11))


def _ratio(verb: str, short: Path, long: Path) -> float:
    """Time ten short runs beside one long one, so that both meet the same noise."""
    _replay(verb, short)  # loads the kernels
    runs = [
        (sum(_replay(verb, short) for _ in range(_FACTOR)), _replay(verb, long))
        for _ in range(_REPEATS)
    ]
    shorts, longs = map(min, zip(*runs, strict=True))
    return _FACTOR * longs / shorts


def _replay(verb: str, path: Path) -> float:
    return seconds(partial(replay, verb, path))


def _peak_of_reading(path: Path) -> int:
    tracemalloc.start()
    with open_recording(path) as recording:
        assert sum(1 for _ in recording.messages(recording.topics))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
