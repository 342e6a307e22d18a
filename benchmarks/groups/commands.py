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

        def times(job: str, verb: str, *words: object) -> list[float]:
            """Return the times of a first run and of both bags, with the job's own cache."""
            runs = [
                partial(_smc, verb, bag, *words, "--out", bag.with_name(verb), **cache(job))
                for bag in bags
            ]
            return [seconds(run, _children) for run in (runs[0], *runs)]

        def cache(job: str) -> dict[str, str]:
            return {"NUMBA_CACHE_DIR": str(Path(scratch, job))}

        name, known = f"{_SECONDS[0]} s", ("--map", MAP)
        for verb, *words in ("localize", *known), ("fastslam",), ("map",), ("calibrate", *known):
            job = "localize" if verb == "calibrate" else verb
            first, *warm = times(job, verb, *words, "--no-report")
            yield Cost(f"smc {verb}, {name}", warm, *start)
            yield Figure(f"smc {verb}, {name}, with its first compile", first, "s")
        reported = times("localize", "localize", *known)[1:]
        yield Cost(f"smc localize with its report, {name}", reported, "and matplotlib", [plots] * 2)
        jobs = [
            partial(
                _smc, "evaluate", *(b.parent / v / "trajectory.tum" for v in ("localize", "map"))
            )
            for b in bags
        ]
        yield Cost(f"smc evaluate, {name}", quickest(*jobs, repeats=1, clock=_children), *start)
        out = "--out", Path(scratch, "out")
        for words in ("parameters",), ("simulate", "warehouse", *out), ("demo", *out):
            once = quickest(partial(_smc, *words, **cache("fastslam")), repeats=1, clock=_children)
            yield Cost(" ".join(["smc", *(w for w in words if w not in out)]), once, *start)


def _smc(*words: object, **variables: str) -> None:
    _python("-m", "smc_localization", *words, **variables)


def _python(*words: object, **variables: str) -> None:
    command = [sys.executable, *map(str, words)]
    subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)


def _children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
