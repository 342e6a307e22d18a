"""How much slower the hot kernels are when compiled for the plainest processor of their family."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import smc_models
from benchmarks.figure import Figure
from benchmarks.formats import recordings, replay
from benchmarks.groups import front_ends
from benchmarks.harness import quickest
from smc_localization import smc

_REPLAYS = {
    "localizer, 20,000 particles": ("localize", "min_particles:=20000"),
    "FastSLAM, 1,000 particles": ("fastslam", "particles:=1000"),
    "mapper": ("map",),
}


def measure(seeds: int | None) -> Iterator[Figure]:
    """Run the same jobs in a process for each target. The first time, each compiles them."""
    own, generic = (
        json.loads(subprocess.check_output([sys.executable, "-m", __name__], env=os.environ | cpu))
        for cpu in ({}, {"NUMBA_CPU_NAME": "generic"})
    )
    for name, seconds in own.items():
        yield Figure(f"{name}, time on a generic processor", generic[name] / seconds, "×")


def _times() -> dict[str, float]:
    model, ys = smc_models.compiled(smc_models.MIRROR), smc_models.mirror_data(50)
    with tempfile.TemporaryDirectory() as scratch:
        bag = recordings(Path(scratch), 15)["MCAP"]
        jobs = {name: partial(replay, verb, bag, *rest) for name, (verb, *rest) in _REPLAYS.items()}
        jobs["bootstrap filter"] = lambda: smc.ParticleFilter(model, 10_000, seed=0).run(ys)
        times = dict(zip(jobs, quickest(*jobs.values(), repeats=2), strict=True))
    return times | {"cloud to poles": next(front_ends.cloud_costs("trail")).seconds[1]}


if __name__ == "__main__":
    print(json.dumps(_times()))
