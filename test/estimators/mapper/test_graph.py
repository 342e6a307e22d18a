import numpy as np
from scipy.optimize import least_squares

from smc_localization.estimators.mapper.graph import solved
from smc_localization.estimators.mapper.keys import EDGE
from smc_localization.geometry import planar

COUNT = 24


def ring():
    turns = np.linspace(0.0, 2 * np.pi, COUNT, endpoint=False)
    truth = np.column_stack([5 * np.sin(turns), 5 - 5 * np.cos(turns), turns])
    edges = np.zeros(2 * COUNT, EDGE)
    edges["first"] = np.tile(np.arange(COUNT), 2)
    edges["second"] = (edges["first"] + np.repeat([1, 2], COUNT)) % COUNT
    edges["pose"] = planar.relative(truth[edges["first"]], truth[edges["second"]])
    edges["information"] = np.diag([1.0, 4.0, 9.0])
    return truth, edges


def test_it_agrees_with_scipy_where_nothing_is_an_outlier():
    truth, edges = ring()
    edges["pose"] += np.random.default_rng(0).normal(0.0, 0.02, (len(edges), 3))

    def residuals(free):
        poses = np.vstack([truth[:1], free.reshape(-1, 3)])
        steps = planar.relative(poses[edges["first"]], poses[edges["second"]])
        return (planar.difference(steps, edges["pose"]) * (1.0, 2.0, 3.0)).ravel()

    expected = least_squares(residuals, truth[1:].ravel()).x.reshape(-1, 3)
    assert np.abs(expected - truth[1:]).max() > 0.05
    assert np.abs(solved(truth, edges)[1:] - expected).max() < 0.01


def test_a_false_edge_is_outvoted():
    truth, edges = ring()
    edges["information"] *= 1e4
    edges["pose"][5, 0] += 1.0
    assert np.abs(solved(truth, edges) - truth).max() < 0.005
