"""How much variance each filter saves against the bootstrap filter, on a model that suits it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.figure import Figure, Target
from benchmarks.smc_models import TRACK, Linear
from smc_localization.base.arrays import Floats
from smc_localization.smc import ParticleFilter, Proposal
from smc_localization.smc.model import AnyModel

_PARTICLES, _STEPS = 500, 40
_SHARP = Linear(0.9 * np.eye(2), np.eye(2), np.eye(2), 0.05 * np.eye(2))
_WALK = Linear(1.0, 1.0, 1.0, 4.0)
# A tracker of position and speed: where a particle was decides where it will be seen.
_SWIFT = Linear([[1, 1], [0, 1]], [[0, 0], [0, 1]], [[1, 0]], 0.02)
_OWN = Proposal(
    lambda rng, t, x, y, theta: y + 0.3 * rng.standard_normal(x.shape),
    lambda t, before, x, y, theta: -((x - y) ** 2).sum(axis=1) / 0.18 - np.log(0.18 * np.pi),
)


def _bent(x: Floats) -> Floats:
    return x + 0.5 * np.sin(x)


def comparisons() -> Iterator[tuple[str, AnyModel, Floats, dict]]:
    """Yield a name, the model, its observations and the filter's arguments."""
    sharp, ys = _SHARP.gaussian(), _SHARP.simulate(_STEPS)
    yield "optimal, a sharp sensor", sharp, ys, {"proposal": "optimal"}
    yield "own proposal, a sharp sensor", sharp, ys, {"proposal": _OWN}
    bent = replace(sharp, observe=lambda t, x, theta: _bent(x))
    for proposal in ("unscented", "ensemble"):
        yield f"{proposal}, a sharp nonlinear sensor", bent, _bent(ys), {"proposal": proposal}
    pushed = _WALK.simulate(_STEPS, push=1.0)
    yield "moving average, a steady drift", _WALK.gaussian(), pushed, {"proposal": "moving_average"}
    yield "auxiliary, a tracker", _SWIFT.gaussian(), _SWIFT.simulate(_STEPS), {"auxiliary": True}
    both = {"proposal": "optimal", "auxiliary": True}
    yield "auxiliary and optimal, a sharp sensor", sharp, ys, both
    yield (
        "Rao-Blackwellized, 2 of 3 linear",
        TRACK.conditionally_linear(),
        TRACK.simulate(_STEPS),
        {},
    )


def variances(model: AnyModel, ys: Floats, method: dict, seeds: int) -> Floats:
    """Return the variance over seeds of the means, on average, and of the log-likelihood."""
    runs = [ParticleFilter(model, _PARTICLES, seed=k, **method).run(ys) for k in range(seeds)]
    totals = [run.log_likelihood.sum() for run in runs]
    return np.array([np.var([run.mean for run in runs], axis=0).mean(), np.var(totals)])


def measure(seeds: int | None) -> Iterator[Figure]:
    """Run both filters with the same number of particles."""
    for name, model, ys, method in comparisons():
        ours, blind = (
            variances(model, ys, each, seeds or 200)
            for each in (method, {"proposal": "transition"})
        )
        mean, likelihood = 100 * (1 - ours / blind)
        yield Figure(f"{name}: less variance of the mean", mean, "%", Target(30), Target(80))
        yield Figure(f"{name}: of the log-likelihood", likelihood, "%")
