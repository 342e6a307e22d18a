import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numpy.testing import assert_allclose

from smc_localization.base import matrices as m
from smc_localization.base.arrays import record

# Each is an expression in a wide matrix A, a tall one B, a covariance P and a vector v: as a
# kernel spells it, and as numpy does where that differs.
OPERATIONS = {
    "arithmetic": (lambda A, B, P, v: -(A @ B + P * 2.5 - P.T), None),
    "vector": (lambda A, B, P, v: B @ v, None),
    "entries": (
        lambda A, B, P, v: m.matrix(((A[0, 1], B[1, 0]), (float(len(B)), v[1, 0]))),
        lambda A, B, P, v: [[A[0, 1], B[1, 0]], [len(B), v[1, 0]]],
    ),
    "joining": (
        lambda A, B, P, v: m.above(m.beside(A, m.identity(P)), m.beside(B @ A, m.zeros(B, P))),
        lambda A, B, P, v: np.block([[A, np.eye(len(P))], [B @ A, 0 * B]]),
    ),
    "splitting": (
        lambda A, B, P, v: m.above(m.rest(B, P), m.top(B, P)),
        lambda A, B, P, v: np.roll(B, 1, axis=0),
    ),
    "scalars": (
        lambda A, B, P, v: m.matrix(((m.dot(A, B.T), m.trace(P), m.determinant(A @ B)),)),
        lambda A, B, P, v: [[np.sum(A * B.T), np.trace(P), np.linalg.det(A @ B)]],
    ),
    "sandwich": (lambda A, B, P, v: m.sandwich(B, P), lambda A, B, P, v: B @ P @ B.T),
    "symmetric": (lambda A, B, P, v: m.symmetric_product(A, A), lambda A, B, P, v: A @ A.T),
    "inverse": (lambda A, B, P, v: m.inverse(A @ B), lambda A, B, P, v: np.linalg.inv(A @ B)),
    "cholesky": (lambda A, B, P, v: m.cholesky(P), lambda A, B, P, v: np.linalg.cholesky(P)),
    "whitener": (
        lambda A, B, P, v: m.whitener(P),
        lambda A, B, P, v: np.linalg.inv(np.linalg.cholesky(P)),
    ),
}


def operands(size, count):
    rng = np.random.default_rng(size)
    rows = np.zeros(
        count, record(A=(size, size + 1), B=(size + 1, size), P=(size, size), v=(size,))
    )
    for name in "ABv":
        rows[name] = rng.normal(size=rows[name].shape)
    rows["P"] = rows["A"] @ rows["A"].transpose(0, 2, 1)
    return rows


def in_a_kernel(operation, rows, shape):
    operation = numba.njit(operation)

    @numba.njit
    def run(rows, results):
        for k in range(len(rows)):
            row = rows[k]
            result = operation(m.load(row.A), m.load(row.B), m.load(row.P), m.load(row.v))
            m.write(results[k], 0, 0, result)

    results = np.full((len(rows), *shape), np.nan)
    run(rows, results)
    return results


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("name", OPERATIONS)
def test_operations_agree_with_numpy(name, size):
    ours, theirs = OPERATIONS[name]
    rows = operands(size, 20)
    expected = np.array([(theirs or ours)(r["A"], r["B"], r["P"], r["v"][:, None]) for r in rows])
    assert_allclose(in_a_kernel(ours, rows, expected.shape[1:]), expected, rtol=1e-9, atol=1e-12)


def test_cholesky_takes_a_direction_without_variance():
    rows = operands(3, 2)
    rows["P"] = np.zeros((3, 3)), [[4, 0, 2], [0, 0, 0], [2, 0, 5]]
    lower = in_a_kernel(OPERATIONS["cholesky"][0], rows, (3, 3))
    assert_allclose(lower @ lower.transpose(0, 2, 1), rows["P"])


def test_blocks_are_read_and_written_in_place():
    @numba.njit
    def move(rows, grid, line):
        row = rows[1]
        v, A = m.load(row.v), m.load(row.A)
        m.store(row.A, m.read(grid, 1, 2, v, A.T))
        m.store(row.v, m.read_vector(line, 3, v))
        m.write(grid, 2, 1, A)
        m.write_vector(line, 1, v)

    rows, grid, line = operands(2, 3), np.arange(30.0).reshape(5, 6), np.arange(6.0)
    expected_rows, expected_grid, expected_line = rows.copy(), grid.copy(), line.copy()
    expected_rows["A"][1], expected_rows["v"][1] = grid[1:3, 2:5], line[3:5]
    expected_grid[2:4, 1:4], expected_line[1:3] = rows["A"][1], rows["v"][1]
    move(rows, grid, line)
    assert np.array_equal(rows, expected_rows)
    assert np.array_equal(grid, expected_grid)
    assert np.array_equal(line, expected_line)


@pytest.mark.parametrize(
    "operation",
    [lambda A, B, P, v: A + B, lambda A, B, P, v: A @ P, lambda A, B, P, v: m.inverse(A)],
)
def test_shapes_that_do_not_fit_do_not_compile(operation):
    with pytest.raises(TypingError, match="Mat2x3"):
        in_a_kernel(operation, operands(2, 1), (3, 3))
