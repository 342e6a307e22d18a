"""Every command as its own process, beside a Python that only imports what the command needs."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figure import Cost, Figure, Row, Target
from benchmarks.formats import MAP, recordings
from benchmarks.harness import quickest, seconds

_SECONDS = 30, 300
_NUMBA = "import numba, rosbags.typesys; numba.njit(lambda: 0)()"


def measure(seeds: int | None) -> Iterator[Row]:
    """Run them on drives in the warehouse. The time is CPU time, from start to exit."""
    bare, numba, plots, helping = quickest(
        partial(_python, "-c", "pass"),
        partial(_python, "-c", _NUMBA),
        partial(_python, "-c", f"{_NUMBA}; import matplotlib.figure"),
        partial(_smc, "--help"),
        repeats=3,
        clock=_children,
    )
    yield Figure("smc --help", helping, "s", Target(most=0.2))
    yield Figure("python -c pass", bare, "s")
    start = "starting numba", (numba, numba)
    with tempfile.TemporaryDirectory() as scratch:
        bags = [recordings(Path(scratch, str(length)), length)["MCAP"] for length in _SECONDS]

        def times(verb: str, *words: object) -> list[float]:
            jobs = [partial(_smc, verb, bag, *words, "--out", bag.with_name(verb)) for bag in bags]
            jobs[0]()  # compiles
            return [seconds(job, _children) for job in jobs]

        name = f"{_SECONDS[0]} s"
        for verb, *words in ("localize", "--map", MAP), ("fastslam",), ("map",):
            yield Cost(f"smc {verb}, {name}", times(verb, *words, "--no-report"), *start)
        reported = times("localize", "--map", MAP)
        yield Cost(f"smc localize with its report, {name}", reported, "and matplotlib", [plots] * 2)
        yield Cost(
            f"smc calibrate, {name}", times("calibrate", "--map", MAP, "--no-report"), *start
        )
        paths = [
            [bag.with_name(verb) / "trajectory.tum" for verb in ("localize", "map")] for bag in bags
        ]
        jobs = [partial(_smc, "evaluate", *pair) for pair in paths]
        yield Cost(f"smc evaluate, {name}", quickest(*jobs, repeats=1, clock=_children), *start)
        out = "--out", Path(scratch, "out")
        for words in ("parameters",), ("simulate", "warehouse", *out), ("demo", *out):
            once = quickest(partial(_smc, *words), repeats=1, clock=_children)
            yield Cost(" ".join(["smc", *(w for w in words if w not in out)]), once, *start)
        for verb, *words in ("localize", "--map", MAP), ("fastslam",), ("map",):
            cold = partial(
                _smc,
                verb,
                bags[0],
                *words,
                *out,
                "--no-report",
                NUMBA_CACHE_DIR=f"{scratch}/{verb}",
            )
            yield Figure(f"smc {verb}, {name}, first compile", seconds(cold, _children), "s")


def _smc(*words: object, **variables: str) -> None:
    _python("-m", "smc_localization", *words, **variables)


def _python(*words: object, **variables: str) -> None:
    command = [sys.executable, *map(str, words)]
    subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)


def _children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
