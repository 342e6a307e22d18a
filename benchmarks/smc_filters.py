"""Every filter of the library, scored against exact answers."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks import smc_models as models
from benchmarks.smc_models import TRACK, Linear
from smc_localization.base.arrays import Floats
from smc_localization.smc import ParticleFilter, Proposal

_GAUSSIAN, _SPLIT = TRACK.gaussian(), TRACK.conditionally_linear()
_FULL = Linear(TRACK.A, TRACK.Q + 0.1 * np.eye(3), TRACK.H, TRACK.R)  # its transition has a density
_CALM = Linear(0.5 * TRACK.A, 0.1 * TRACK.Q, TRACK.H, 4 * TRACK.R)  # needs no resampling


def _centres(x: Floats, y: Floats) -> Floats:
    ahead = x @ _FULL.A.T
    return ahead + 0.2 * np.nan_to_num(y - ahead @ _FULL.H.T) @ _FULL.H


def _log_density(t: int, before: Floats, x: Floats, y: Floats, theta: Floats) -> Floats:
    return -((x - _centres(before, y)) ** 2).sum(axis=1) - 1.5 * np.log(np.pi)


_OWN = Proposal(
    lambda rng, t, x, y, theta: _centres(x, y) + 0.5**0.5 * rng.standard_normal(x.shape),
    _log_density,
)
_UNTRUSTED = replace(  # a likelihood of the user's, under a proposal that has the wrong noise
    _GAUSSIAN,
    observation_noise=(0.5, 2.0),
    log_likelihood=lambda t, x, y, theta: TRACK.log_likelihood(x, y),
)

# The exact system, the model, and the filter's arguments.
CASES = {
    "sequential importance sampling": (_CALM, _CALM.gaussian(), {"threshold": 0}),
    "bootstrap": (TRACK, _GAUSSIAN, {}),
    "bootstrap, residual": (TRACK, _GAUSSIAN, {"resampling": "residual", "threshold": 1}),
    "auxiliary": (TRACK, _GAUSSIAN, {"auxiliary": True}),
    "auxiliary, by trial": (TRACK, _UNTRUSTED, {"auxiliary": True}),
    "own proposal": (_FULL, _FULL.gaussian(), {"proposal": _OWN}),
    "optimal": (TRACK, _GAUSSIAN, {"proposal": "optimal"}),
    "fully adapted": (TRACK, _GAUSSIAN, {"proposal": "optimal", "auxiliary": True}),
    "unscented": (TRACK, _GAUSSIAN, {"proposal": "unscented"}),
    "ensemble": (TRACK, _GAUSSIAN, {"proposal": "ensemble"}),
    "moving average": (TRACK, _GAUSSIAN, {"proposal": "moving_average"}),
    "all adaptive": (
        TRACK,
        _UNTRUSTED,
        {"particles": (200, 2000), "threshold": "adaptive"}
        | {"proposal": "optimal", "adapt_spread": True},
    ),
    "Rao-Blackwellized": (TRACK, _SPLIT, {}),
    "Rao-Blackwellized, auxiliary": (TRACK, _SPLIT, {"auxiliary": True}),
    "conditionally linear, bootstrap": (TRACK, _SPLIT, {"proposal": "transition"}),
}


class Scores(NamedTuple):
    """The first two are errors of the average over seeds, in its standard errors."""

    likelihood: float
    mean: float  # the RMS over steps and coordinates
    error: float  # of one run's means, RMS, in posterior deviations
    spread: float  # the variance over the exact one


def track_data(system: Linear = TRACK) -> Floats:
    """Return observations of which one is missing, and two are half missing."""
    ys = system.simulate(10)
    ys[3], ys[5, 0], ys[7, 1] = np.nan, np.nan, np.nan
    return ys


def in_errors(estimates: Floats, exact: Floats | float) -> float:
    """Return how far the average over the first axis is off, in its standard errors; RMS."""
    errors = np.asarray(estimates) - exact
    return float(np.sqrt(np.mean(errors.mean(0) ** 2 / errors.var(0, ddof=1)) * len(errors)))


def track_scores(case: str, seeds: int, particles: int = 1000) -> Scores:
    """Compare one of CASES with the Kalman filter."""
    system, model, options = CASES[case]
    ys = track_data(system)
    mean, variance, log_likelihood = system.kalman(ys)
    options = {"particles": particles} | options
    runs = [ParticleFilter(model, seed=seed, **options).run(ys) for seed in range(seeds)]
    means = np.array([run.mean for run in runs])
    return Scores(
        in_errors([np.exp(run.log_likelihood.sum() - log_likelihood) for run in runs], 1.0),
        in_errors(means, mean),
        float(np.sqrt(np.mean((means - mean) ** 2 / variance))),
        float(np.mean([run.variance / variance for run in runs])),
    )


@cache
def _mirror(steps: int) -> tuple[Floats, Floats, float]:
    ys = models.mirror_data(steps)
    return ys, *models.mirror_on_a_grid(ys)


def mirror_scores(method: dict, seeds: int, steps: int = 50) -> tuple[float, float]:
    """Return the errors of the likelihood and of E[x²] against a grid, as in Scores."""
    ys, squares, log_likelihood = _mirror(steps)
    model = models.GAUSSIAN_MIRROR if "proposal" in method else models.MIRROR
    runs = [ParticleFilter(model, 2000, seed=seed, **method).run(ys) for seed in range(seeds)]
    return (
        in_errors([np.exp(run.log_likelihood.sum() - log_likelihood) for run in runs], 1.0),
        in_errors([run.variance + run.mean**2 for run in runs], squares),
    )
