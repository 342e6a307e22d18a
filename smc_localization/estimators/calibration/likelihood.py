"""How likely a drive's fixes are, by a Rao-Blackwellized particle filter.

A particle is a history of where the wheels slipped. Given that, the pose is a Kalman filter's.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from smc_localization.base.arrays import Floats, Ints, Record, Records, record
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import (
    Mat,
    dot,
    identity,
    load,
    matrix,
    read_vector,
    sandwich,
    store,
)
from smc_localization.estimators.calibration.fixes import MOST_ROWS
from smc_localization.smc.resampling import SYSTEMATIC, resample
from smc_localization.smc.streams import stream
from smc_localization.smc.weights import make_equal, reweight

_SLIP_CHANCE, _SLIP_VARIANCE = 0.02, 9.0  # and how many times the ordinary it adds
_OUTLIER_CHANCE, _OUTLIER_WIDTH = 0.03, 5.0
_START_VARIANCE = 0.25  # m² and rad²
_BELIEF = record(mean=(3,), covariance=(3, 3), log_weight=float)


@dataclass(frozen=True)
class Likelihood:
    """An estimator as `smc.metropolis` takes it.

    theta: the distance scale, turn scale, turn bias and sensor turn; then the logs of odometry's
    four noises, and of the factors on the fixes' distance and angle noise.
    """

    steps: Records
    bias: Floats  # that the steps were made with
    particles: int  # 1 merges the two cases at each step: no noise, but not exact

    def __call__(self, rng: Generator | None, theta: Floats) -> float:
        """Return the log of an estimate of the likelihood."""
        count, key = self.particles, int(rng.integers(2**62)) if rng else 0
        beliefs, scratch = np.zeros(3 * count, _BELIEF), np.zeros((4, 2 * count))
        rebias, variances = bias_of(theta) - self.bias, np.exp(2.0 * theta[4:])
        ancestors = np.zeros(count, np.int64)
        return _filter(self.steps, rebias, variances, key, beliefs, scratch, ancestors)


def bias_of(theta: Floats) -> Floats:
    """Return the motion model's bias. At one speed a gyro's drift is a turn bias, so it is 0."""
    return np.array((theta[0] - 1.0, theta[1] - 1.0, theta[2], 0.0, theta[3]))


@inner
def _observe(fix: Record, variances: Floats, mean: Mat, covariance: Mat, out: Record) -> float:
    """Fill `out` with the belief after a fix, any row of which may be an outlier.

    Return its density, up to a constant.
    """
    density = 1.0
    for j in range(MOST_ROWS):
        if fix.sigmas[j] == 0.0:
            continue
        by = matrix(((fix.rows[j, 0],), (fix.rows[j, 1],), (fix.rows[j, 2],)))
        cross, innovation = covariance @ by, fix.rows[j, 3] - dot(by, mean)
        precision = 1.0 / (dot(by, cross) + variances[4 + j % 2])
        square = innovation * innovation * precision
        normal = (1.0 - _OUTLIER_CHANCE) * math.exp(-0.5 * square)
        cauchy = _OUTLIER_CHANCE * 0.8 * _OUTLIER_WIDTH / (_OUTLIER_WIDTH**2 + square)
        share = normal / (normal + cauchy)
        mean += cross * (share * precision * innovation)
        covariance -= cross @ cross.T * (share * precision * (1.0 - (1.0 - share) * square))
        density *= (normal + cauchy) * math.sqrt(precision)
    store(out.mean, mean)
    store(out.covariance, covariance)
    return density


@inner
def _merge(first: Record, second: Record, share: float, out: Record) -> None:
    """Fill `out` with the moments of two beliefs, of which the second has this share."""
    gap, own = load(second.mean) - load(first.mean), 1.0 - share
    within = load(first.covariance) * own + load(second.covariance) * share
    store(out.mean, load(first.mean) + gap * share)
    store(out.covariance, within + gap @ gap.T * (share * own))


@kernel
def _filter(
    steps: Records,
    rebias: Floats,
    variances: Floats,
    key: int,
    beliefs: Records,
    scratch: Floats,
    ancestors: Ints,
) -> float:
    count, total = len(ancestors), 0.0
    parents, children = beliefs[:count], beliefs[count:]
    log_weights, log_factors, weights, chances = scratch[0], scratch[1], scratch[2], scratch[3]
    for k in range(len(steps)):
        step = steps[k]
        carry, by_bias = load(step.carry), load(step.by_bias)
        gap = load(step.gap) + by_bias @ read_vector(rebias, 0, by_bias.T)
        noise = load(step.by_distance_noise) * variances[0]
        noise += load(step.by_heading_noise) * variances[1]
        noise += load(step.by_turn_noise) * variances[2]
        noise += load(step.by_sideways_noise) * variances[3]
        slip = noise * _SLIP_VARIANCE + load(step.slip)
        for i in range(count):
            mean = carry @ load(parents[i].mean) + gap
            covariance = sandwich(carry, load(parents[i].covariance)) + noise
            if step.fix.starts:
                mean, covariance = gap * 0.0, identity(gap) * _START_VARIANCE
            for slipped in range(2):  # apart, or systematic resampling would treat all pairs alike
                child, chance = slipped * count + i, _SLIP_CHANCE if slipped else 1.0 - _SLIP_CHANCE
                wide = covariance + slip * float(slipped)
                density = _observe(step.fix, variances, mean, wide, children[child])
                log_factors[child] = parents[i].log_weight + math.log(2.0 * chance * density)
        make_equal(log_weights, weights)
        result = reweight(log_weights, log_factors, weights)
        if result.degenerate:
            return -math.inf
        total += result.log_evidence
        if count == 1:
            _merge(children[0], children[1], weights[1], parents[0])
            continue
        # By the roots of the weights, so that a slip lives until later fixes can confirm it.
        roots = 0.0
        for child in range(2 * count):
            chances[child] = math.sqrt(weights[child])
            roots += chances[child]
        for child in range(2 * count):
            chances[child] /= roots
        resample(chances, SYSTEMATIC, stream(key, k), ancestors)
        log_roots = math.log(roots)
        for i in range(count):
            parents[i] = children[ancestors[i]]
            parents[i].log_weight = 0.5 * log_weights[ancestors[i]] + log_roots
    last = 0.0
    for i in range(count):
        last += math.exp(parents[i].log_weight) / count
    return total + math.log(last)
