"""The posterior of a robot's parameters, by particle marginal Metropolis-Hastings."""

from concurrent.futures import Executor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import optimize

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.base.errors import InputError
from smc_localization.estimators.calibration.fixes import spaced
from smc_localization.estimators.calibration.likelihood import Likelihood, bias_of
from smc_localization.estimators.calibration.normal import Normal
from smc_localization.estimators.calibration.steps import NOISES, linear_steps, noises_of
from smc_localization.models.motion import MotionParameters
from smc_localization.smc import Chains, metropolis
from smc_localization.smc.jobs import generator

BIASES = ("distance_scale", "turn_scale", "turn_bias")
NAMES = (*BIASES, "sensor_turn", *NOISES, "sensor_distance_noise", "sensor_angle_noise")
_PRIOR_SPREAD = np.array((0.1, 0.15, 0.05, 0.05, *[1.5] * 6))
_LOGS = slice(4, None)
_DETERMINED = np.array((*[0.5] * 4, *[0.3] * 6))  # of the prior's spread, at the most
_LEAST_STEPS, _LEAST_NOISE = 10, 1e-3
# Intervals are widened by this share, as the model takes the map for exact and errors for white.
_CAUTION = 0.25
_ROUNDS = 3  # of linearising and climbing
_CHAINS, _ITERATIONS, _MOST_ITERATIONS = 4, 1000, 4000
_MOST_EFFORT = 1.6e8  # particles times steps in one run: 45 s of one core
_PARTICLES, _MOST_DEVIATION = (4, 8, 16, 32), 0.9  # the fewest whose log-likelihood is this steady


class Drive(NamedTuple):
    """All that a calibration reads."""

    fixes: Records
    odometry: Floats  # (N, 2, 3)
    updates: Ints  # how many had been made at each of those poses


class Finding(NamedTuple):
    """One parameter's median and 95 % interval."""

    value: float
    low: float
    high: float
    determined: bool
    assumed: float  # before the calibration


class Calibration(NamedTuple):
    """What a drive says."""

    findings: dict[str, Finding]
    chains: Chains
    steps: int


def calibrate(
    drive: Drive, parameters: MotionParameters, seed: int, executor: Executor | None
) -> Calibration:
    """Learn NAMES, with priors about the `parameters`. The executor runs the chains."""
    fixes = drive.fixes[spaced(drive.fixes)] if len(drive.fixes) else drive.fixes
    if (usable := int((~fixes["starts"]).sum())) < _LEAST_STEPS:
        raise InputError(
            f"the sensors placed the robot at only {usable} points along its way, and calibration "
            f"needs {_LEAST_STEPS}: drive some metres, with turns, in view of landmarks or a map's "
            "walls"
        )
    rows = np.searchsorted(drive.updates, fixes["update"])
    paths = [drive.odometry[start : end + 1] for start, end in pairwise(rows)]
    noises = np.log(np.maximum(noises_of(parameters), _LEAST_NOISE))
    centre = np.array([*(getattr(parameters, name) for name in BIASES), 0, *noises, 0, 0])

    theta = centre
    for _ in range(_ROUNDS):
        bias = bias_of(theta)
        steps = linear_steps(fixes, paths, parameters.motion_model, bias, np.exp(theta[4:8]))
        likelihood = Likelihood(steps, bias, 1)
        theta, covariance = _peak(likelihood, centre, theta)

    rng = generator(seed)
    for count in _PARTICLES:
        likelihood = Likelihood(steps, bias, count)
        if np.std([likelihood(rng, theta) for _ in range(40)]) < _MOST_DEVIATION:
            break
    prior = dict(zip(NAMES, map(Normal, centre, _PRIOR_SPREAD), strict=True))
    iterations, effort = _ITERATIONS, _CHAINS * count * len(fixes)
    while True:  # each run starts from what the last has found
        guess = theta, covariance
        chains = metropolis(
            likelihood, prior, iterations, chains=_CHAINS, seed=seed, executor=executor, guess=guess
        )
        iterations *= 2
        if chains.reliable or iterations * effort > _MOST_EFFORT or iterations > _MOST_ITERATIONS:
            break
        theta, covariance = chains.mean, 0.7 * np.cov(chains.pooled.T) + 0.3 * covariance
    return Calibration(_findings(chains, centre, fixes), chains, usable)


def _peak(likelihood: Likelihood, centre: Floats, start: Floats) -> tuple[Floats, Floats]:
    """Return the posterior's mode, and the covariance of a Gaussian as curved as it is there."""
    # Roughly the posterior's spread, so that the problem is round.
    units = _PRIOR_SPREAD / np.sqrt(len(likelihood.steps))

    def cost(offset: Floats) -> float:
        theta = start + offset * units
        prior = 0.5 * np.sum(((theta - centre) / _PRIOR_SPREAD) ** 2)
        return min(float(prior - likelihood(None, theta)), 1e12)

    reach = 5.0 * _PRIOR_SPREAD
    bounds = (np.array([centre - reach, centre + reach]) - start).T / units[:, None]
    options = {"eps": 1e-5, "ftol": 0.0, "gtol": 0.02, "maxiter": 60}
    best = optimize.minimize(cost, 0.0 * start, method="L-BFGS-B", bounds=bounds, options=options).x
    axes = 0.2 * np.eye(len(start))
    ones = np.array([cost(best + axis) for axis in axes])
    twos = np.array([[cost(best + a + b) for b in axes] for a in axes])
    curvature = (twos - ones - ones[:, None] + cost(best)) / 0.2**2 * len(likelihood.steps)
    sizes, directions = np.linalg.eigh(curvature)  # in units of the prior, which is its floor
    root = _PRIOR_SPREAD[:, None] * directions / np.sqrt(np.maximum(sizes, 1.0))
    return start + best * units, root @ root.T


def _findings(chains: Chains, centre: Floats, fixes: Records) -> dict[str, Finding]:
    columns = np.vstack([np.quantile(chains.pooled, (0.5, 0.025, 0.975), axis=0), centre])
    columns[1:3] += _CAUTION * (columns[1:3] - columns[0])
    columns[:, _LOGS] = np.exp(columns[:, _LOGS])
    for kind in range(2):  # from factors to the noise of a typical row
        sigmas = fixes["sigmas"][:, kind::2]
        columns[:, kind - 2] *= np.median(sigmas[sigmas > 0.0]) if sigmas.any() else np.nan
    determined = chains.pooled.std(axis=0) < _DETERMINED * _PRIOR_SPREAD
    return {
        name: Finding(value, low, high, known, assumed)
        for name, (value, low, high, assumed), known in zip(
            NAMES, columns.T.tolist(), determined.tolist(), strict=True
        )
    }
