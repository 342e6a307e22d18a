"""Events of probability 1e-9: the loss, its inputs and the level."""

import numpy as np
from scipy import stats

PROBABILITY = 1e-9
_Z = stats.norm.isf(PROBABILITY)
_COVARIANCE = 0.5 + 0.5 * np.eye(5)


def _oscillator(kicks: np.ndarray) -> np.ndarray:
    place = speed = np.zeros(len(kicks))
    for kick in kicks.T:
        speed = 0.9 * speed - 0.2 * place + kick
        place = place + speed
    return place


EVENTS = {
    "a normal's tail": (lambda x: x, stats.norm(5, 1), 5 + _Z),
    "both tails": (np.abs, stats.norm(), stats.norm.isf(PROBABILITY / 2)),
    "a Student-t's tail": (lambda x: x, stats.t(3), stats.t(3).isf(PROBABILITY)),
    "a sum of 5 exponentials": (
        lambda x: x.sum(axis=1),
        [stats.expon()] * 5,
        stats.gamma(5).isf(PROBABILITY),
    ),
    "a sum of 5 correlated normals": (
        lambda x: x.sum(axis=1),
        stats.multivariate_normal(np.ones(5), _COVARIANCE),
        5 + _Z * _COVARIANCE.sum() ** 0.5,
    ),
    "any of 4 parts failing": (lambda u: u.max(axis=1), 4, stats.norm.isf(PROBABILITY / 4)),
    "a simulator with 50 inputs": (_oscillator, 50, _Z * np.linalg.norm(_oscillator(np.eye(50)))),
}
