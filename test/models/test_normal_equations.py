import numba
import numpy as np
import pytest

from smc_localization.base.matrices import matrix, write
from smc_localization.models.normal_equations import equations_of, no_equations, parted, weakened


@numba.njit
def summed(arms, forms, pulls, along, kept, out):
    sums = no_equations()
    for k in range(len(arms)):
        arm, form = (arms[k, 0], arms[k, 1]), (forms[k, 0, 0], forms[k, 0, 1], forms[k, 1, 1])
        sums = sums + equations_of(arm, form, (pulls[k, 0], pulls[k, 1]))
    gradient, information = parted(sums)
    direction = matrix(((along[0],), (along[1],), (0.0,)))
    gradient, information = weakened(gradient, information, direction, kept)
    write(out, 0, 0, information)
    write(out, 0, 3, gradient)


def test_a_step_solves_least_squares_and_a_weakened_direction_says_less():
    arms, normals, ways = np.random.default_rng(0).normal(size=(3, 20, 2))
    forms, across = normals[:, :, None] * normals[:, None], (normals * ways).sum(axis=1)
    rows = np.column_stack([normals, arms[:, 0] * normals[:, 1] - arms[:, 1] * normals[:, 0]])
    whole, weak, along = np.zeros((3, 4)), np.zeros((3, 4)), np.array([0.6, 0.8, 0.0])
    for kept, out in (1.0, whole), (0.1, weak):
        summed(arms, forms, normals * across[:, None], along, kept, out)
    expected = np.linalg.lstsq(rows, across, rcond=None)[0]
    assert np.linalg.solve(whole[:, :3], whole[:, 3]) == pytest.approx(expected)
    for direction, share in (along, 0.01), (np.array([-0.8, 0.6, 1.0]), 1.0):
        before, after = (
            (direction @ m[:, :3] @ direction, direction @ m[:, 3]) for m in (whole, weak)
        )
        assert after == pytest.approx(share * np.array(before))
