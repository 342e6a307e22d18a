"""The library's filters and samplers beside the `particles` package, on one core."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import smc_models as models
from benchmarks.figure import Figure, Target
from smc_localization import smc
from smc_localization.base.errors import InputError
from smc_localization.cli.console import tell

VARIABLE = "SMC_PEER_PARTICLES"
_STEPS = 50
# Particles: repeats, and the gain that is required and aimed at.
_FILTERS = {100: (200, 10, 30), 2000: (60, 3, 6), 100_000: (5, 2, 5)}
_PARTICLES, _ITERATIONS, _THETAS, _MOVES = 100, 500, 200, 4


def measure(seeds: int | None) -> Iterator[Figure]:
    """Run each job on both in turn, and compare the medians of the CPU time."""
    with ExitStack() as stack:
        peer = None
        if python := os.environ.get(VARIABLE):
            command = [python, Path(__file__).parents[1] / "particles_peer.py"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            try:
                peer = stack.enter_context(subprocess.Popen(command, bufsize=1, **pipes))
            except OSError as error:
                raise InputError(f"{VARIABLE} does not name a Python: {error}") from error
        else:
            tell(f"`particles` is not run, because {VARIABLE} does not name a Python that has it.")
        yield from _filters(peer, seeds)
        yield from _samplers(peer, seeds or 3)


def _filters(peer: subprocess.Popen | None, seeds: int | None) -> Iterator[Figure]:
    ys = models.mirror_data(_STEPS)
    for kind, model in (("compiled", models.compiled(models.MIRROR)), ("numpy", models.MIRROR)):
        for count, (repeats, *gains) in _FILTERS.items():
            job = partial(_bootstrap, model, ys, count)
            ours, theirs = _in_turn(job, peer, ["bootstrap", [*ys], count], seeds or repeats)
            name, each = f"{kind} bootstrap, {count:,} particles", 1e9 / count / _STEPS
            targets = map(Target, gains if kind == "compiled" else (1, 2))
            yield Figure(f"{name}, time per particle and step", ours * each, "ns")
            yield Figure(
                f"{name}, faster than `particles`", theirs and theirs / ours, "×", *targets
            )


def _bootstrap(model: smc.Model, ys: object, count: int, seed: int) -> None:
    smc.ParticleFilter(model, count, seed=seed).run(ys)


def _samplers(peer: subprocess.Popen | None, repeats: int) -> Iterator[Figure]:
    ys, model = models.autoregression_data(_STEPS), models.compiled(models.AUTOREGRESSION)

    def pmmh(seed: int) -> None:
        smc.pmmh(model, models.PRIOR, ys, _PARTICLES, _ITERATIONS, chains=1, seed=seed)

    def smc2(seed: int) -> None:
        smc.SMC2(model, models.PRIOR, _PARTICLES, _THETAS, moves=_MOVES, seed=seed).run(ys)

    for name, job, settings in (("PMMH", pmmh, [_ITERATIONS]), ("SMC²", smc2, [_THETAS, _MOVES])):
        ours, theirs = _in_turn(job, peer, [job.__name__, [*ys], _PARTICLES, *settings], repeats)
        yield Figure(f"{name}, time", 1e3 * ours, "ms")
        gain = theirs and theirs / ours
        yield Figure(f"{name}, faster than `particles`", gain, "×", Target(10), Target(30))


def _in_turn(
    job: Callable[[int], None], peer: subprocess.Popen | None, request: list, repeats: int
) -> tuple[float, float | None]:
    ours, theirs = [], []
    for seed in range(repeats + 1):  # the first compiles, on both sides
        started = time.process_time()
        job(seed)
        ours.append(time.process_time() - started)
        if peer:
            print(json.dumps(request), file=peer.stdin)
            if not (answer := peer.stdout.readline()):
                raise InputError(f"the Python that {VARIABLE} names cannot run `particles`")
            theirs.append(float(answer.split()[0]))
    return median(ours[1:]), median(theirs[1:]) if peer else None
