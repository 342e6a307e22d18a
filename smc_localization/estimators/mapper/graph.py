"""The key scans' poses that suit all edges best: sparse, robust Gauss-Newton."""

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import beside, cholesky, dot, load, write
from smc_localization.base.sparse import block_columns, block_rows, factored, solved_with
from smc_localization.geometry.planar import load_pose, spread_of
from smc_localization.geometry.rigid import (
    between,
    carry_pose,
    change_axes,
    change_from,
    position_of,
)

_MOST_ITERATIONS, _TRUSTING_ITERATIONS = 12, 3
_OUTLIER = 4.0  # squared standard deviations at which an edge counts half
_SETTLED = 0.002  # the gain of a step, for each pose, in squared standard deviations


def solved(poses: Floats, edges: Records, trusted: int = 0) -> Floats:
    """Return the (N, 3) poses. The first stays, and all must be tied to it.

    trusted: so many edges at the end close a loop, and are no outliers for being far off.
    """
    poses, size, factors = poses.copy(), poses.size, None
    if not len(edges):
        return poses
    blocks = np.zeros((len(edges), 3, 7))
    columns = np.hstack([block_columns(0, edges[end], 3) for end in ("first", "second")])
    for iteration in range(_MOST_ITERATIONS):
        is_trusting = trusted and iteration < _TRUSTING_ITERATIONS
        _linearise(poses, edges, len(edges) - trusted * is_trusting, blocks)
        jacobian = block_rows(blocks, columns, size)[:, 3:]
        slope = jacobian.T @ blocks[:, :, -1].ravel()
        # Factoring takes most of the time, and old factors serve while little has changed.
        if not factors or (change := solved_with(jacobian, slope, factors)) is None:
            del factors  # they are the peak of a run's memory
            factors = factored(jacobian)
            change = factors.solve(slope)
        poses[1:] += change.reshape(-1, 3)
        if change @ slope < _SETTLED * len(poses) and not is_trusting:
            break
    return poses


def misfits(poses: Floats, edges: Records) -> Floats:
    """Return how far each edge is from the poses, in squared standard deviations."""
    blocks = np.zeros((len(edges), 3, 7))
    _linearise(np.ascontiguousarray(poses), edges, 0, blocks)
    return np.square(blocks[:, :, -1]).sum(axis=1)


@kernel
def _linearise(poses: Floats, edges: Records, doubted: int, blocks: Floats) -> None:
    """Fill blocks[k] with [by first | by second | residual] of each edge, whitened."""
    for k in range(len(edges)):
        edge = edges[k]
        first, second = load_pose(poses[edge.first]), load_pose(poses[edge.second])
        whiten = cholesky(load(edge.information) + spread_of(1e-3, 1e-3)).T
        error = change_from(between(first, second), load_pose(edge.pose))
        if k < doubted:
            whiten *= (1.0 + dot(whiten @ error, whiten @ error) / _OUTLIER) ** -0.5
        by_second = whiten @ change_axes(first).T
        by_first = -(by_second @ carry_pose(position_of(second) - position_of(first)))
        write(blocks[k], 0, 0, beside(beside(by_first, by_second), whiten @ error))
