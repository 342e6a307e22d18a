"""Sparse least squares from dense blocks, for the smoothers. scipy is slow to import."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

from smc_localization.base.arrays import Floats, Ints

_RIDGE = 1e-10
_MOST_REFINEMENTS, _REFINED = 8, 0.01  # the share of the slope that may be left


def block_columns(first: int, indices: Ints, width: int) -> Ints:
    """Return the columns of some unknowns of one width, the first of which starts at `first`."""
    return first + width * indices[:, None] + np.arange(width)


def block_rows(blocks: Floats, columns: Ints, size: int) -> sparse.csr_matrix:
    """Return the Jacobian of blocks [derivatives | residual], given each block's columns."""
    count, height, width = blocks[:, :, :-1].shape
    starts = np.arange(count * height + 1) * width
    return sparse.csr_matrix(
        (blocks[:, :, :-1].ravel(), columns.repeat(height, axis=0).ravel(), starts),
        shape=(count * height, size),
    )


def factored(jacobian: sparse.csr_matrix) -> Any:
    """Return the factors of the normal equations, which `solve` them."""
    normal = jacobian.T @ jacobian + _RIDGE * sparse.identity(jacobian.shape[1], format="csc")
    # Symmetric and positive, so no pivoting, which would undo the ordering.
    return splu(normal.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})


def solved_with(jacobian: sparse.csr_matrix, slope: Floats, stale: Any) -> Floats | None:
    """Solve the normal equations with the help of old factors; None if they are too old.

    Their own answer would swing to and fro in what is least known, such as the whole map's turn.
    """
    shape = (len(slope),) * 2
    normal = LinearOperator(shape, lambda x: jacobian.T @ (jacobian @ x) + _RIDGE * x, dtype=float)
    guide = LinearOperator(shape, stale.solve, dtype=float)
    close = _REFINED * np.linalg.norm(slope)
    change, failed = cg(normal, slope, maxiter=_MOST_REFINEMENTS, M=guide, atol=close)
    return None if failed else change
