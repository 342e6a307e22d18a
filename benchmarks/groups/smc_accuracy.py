"""The library's estimates against exact answers, over many seeds."""

from collections.abc import Iterator

import numpy as np

from benchmarks import smc_models as models
from benchmarks.figure import Figure, Target
from benchmarks.smc_filters import CASES, in_errors, mirror_scores, track_scores
from benchmarks.smc_rare import EVENTS, PROBABILITY
from smc_localization import smc

_CHANCE = Target(most=3.5)  # standard errors


def measure(seeds: int | None) -> Iterator[Figure]:
    """Give each error of an average over seeds in that average's standard errors."""
    for case in CASES:
        scores = track_scores(case, seeds or 200)
        yield Figure(f"{case}, likelihood against Kalman's", scores.likelihood, "σ", _CHANCE)
        yield Figure(f"{case}, means against Kalman's", scores.mean, "σ", _CHANCE)
    for method in ({}, {"auxiliary": True}, {"proposal": "unscented"}, {"proposal": "ensemble"}):
        name = f"x² / 20, {method.get('proposal', 'auxiliary' if method else 'bootstrap')}"
        likelihood, squares = mirror_scores(method, seeds or 100)
        yield Figure(f"{name}, likelihood against a grid's", likelihood, "σ", _CHANCE)
        yield Figure(f"{name}, E[x²] against a grid's", squares, "σ", _CHANCE)
    yield from posteriors(seeds or 30)
    yield from rare_events(seeds or 30)


def posteriors(seeds: int) -> Iterator[Figure]:
    """Score PMMH and SMC²."""
    ys, model = models.autoregression_data(50), models.compiled(models.AUTOREGRESSION)
    mean, spread, evidence = models.autoregression_posterior(ys)
    chains = [smc.pmmh(model, models.PRIOR, ys, 100, seed=seed) for seed in range(seeds)]
    runs = [smc.SMC2(model, models.PRIOR, seed=seed).run(ys) for seed in range(seeds)]
    for name, estimates, exact in (
        ("PMMH, mean", [each.mean for each in chains], mean),
        ("PMMH, variance", [each.pooled.var(axis=0) for each in chains], spread**2),
        ("SMC², mean", [run.mean[-1] for run in runs], mean),
        ("SMC², variance", [run.variance[-1] for run in runs], spread**2),
        ("SMC², evidence", [np.exp(run.log_evidence.sum() - evidence) for run in runs], 1.0),
    ):
        yield Figure(f"{name} against the exact one", in_errors(estimates, exact), "σ", _CHANCE)


def rare_events(seeds: int) -> Iterator[Figure]:
    """Score the cross-entropy method."""
    for name, (loss, inputs, level) in EVENTS.items():
        estimates = [
            smc.cross_entropy(loss, inputs, level=level, seed=seed).tail_probability(level)
            for seed in range(seeds)
        ]
        worst = max(abs(each.value / PROBABILITY - 1) for each in estimates)
        yield Figure(f"1e-9, {name}, worst error", 100 * worst, "%", Target(most=5))
        doubted = np.mean([not each.reliable for each in estimates])
        yield Figure(f"1e-9, {name}, runs that doubt themselves", 100 * doubted, "%")
