"""How far an estimated trajectory is from the true one, by the definitions of evo."""

from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.base.errors import InputError
from smc_localization.geometry.buffer import SECOND
from smc_localization.offline.trajectory import Trajectory

MATCH = SECOND // 100  # stamps this close are the same moment
LONGEST_GAP = SECOND  # no pose is interpolated between two that are further apart
_FEWEST_PAIRS = 3


class Pairs(NamedTuple):
    """An estimate and the truth, row by row at the same moments."""

    estimate: Trajectory
    truth: Trajectory


class Alignment(NamedTuple):
    """A rigid motion of points."""

    rotation: Floats
    shift: Floats

    def __call__(self, points: Floats) -> Floats:
        """Move (N, D) points."""
        return points @ self.rotation.T + self.shift

    def inverse(self) -> "Alignment":
        """Return the motion back."""
        return Alignment(self.rotation.T, -self.shift @ self.rotation)


class Statistics(NamedTuple):
    """A summary of errors."""

    rms: float
    mean: float
    median: float
    max: float

    @classmethod
    def of(cls, errors: Floats) -> "Statistics":
        """Summarise at least one error."""
        rms = np.sqrt(np.mean(errors**2))
        return cls(*map(float, (rms, errors.mean(), np.median(errors), errors.max())))


def pair_up(estimate: Trajectory, truth: Trajectory, interpolate: bool = False) -> Pairs:
    """Give each pose of the sparser trajectory the other's nearest, or its interpolated pose."""
    swapped = len(estimate.stamps) > len(truth.stamps)
    sparse, dense = (truth, estimate) if swapped else (estimate, truth)
    sparse, dense = sparse.in_order(), dense.in_order()
    after = np.minimum(np.searchsorted(dense.stamps, sparse.stamps, "right"), len(dense.stamps) - 1)
    before = np.maximum(after - 1, 0)
    ahead, behind = dense.stamps[after] - sparse.stamps, sparse.stamps - dense.stamps[before]
    matched = np.minimum(np.abs(ahead), np.abs(behind)) <= MATCH
    between = (ahead >= 0) & (behind >= 0) & (ahead + behind <= LONGEST_GAP)
    kept = matched | between if interpolate else matched
    if kept.sum() < _FEWEST_PAIRS:
        mendable = (matched | between).sum() >= _FEWEST_PAIRS
        raise InputError(
            f"the estimate ({_span(estimate)}) and the truth ({_span(truth)}) have "
            f"{kept.sum()} stamps in common, and {_FEWEST_PAIRS} are needed"
            + ("; --interpolate compares poses whose stamps differ" if mendable else "")
        )
    sparse = sparse.rows(kept)
    nearest = np.where(np.abs(ahead) < np.abs(behind), after, before)[kept]
    dense = dense.at(sparse.stamps) if interpolate else dense.rows(nearest)
    return Pairs(dense, sparse) if swapped else Pairs(sparse, dense)


def align(points: Floats, onto: Floats) -> Alignment:
    """Return the rigid motion that fits (N, D) points best onto others (Umeyama, 1991)."""
    centre, goal = points.mean(axis=0), onto.mean(axis=0)
    left, _, right = np.linalg.svd((onto - goal).T @ (points - centre))
    left[:, -1] *= np.sign(np.linalg.det(left @ right))  # a rotation, never a mirror
    rotation = left @ right
    return Alignment(rotation, goal - rotation @ centre)


def absolute_errors(pairs: Pairs, aligned: bool = True) -> Floats:
    """Return the distance [m] within each pair, after the best rigid fit or without one."""
    estimate, truth = pairs.estimate.positions, pairs.truth.positions
    return np.linalg.norm(
        (align(estimate, truth)(estimate) if aligned else estimate) - truth, axis=1
    )


def relative_errors(pairs: Pairs, delta: float = 0.0) -> tuple[Floats, Floats]:
    """Return the error in distance [m] and angle [rad] of each stretch of `delta` metres.

    The stretches follow each other along the estimate; for 0 they go from pose to pose.
    """
    from scipy.spatial.transform import Rotation  # slow to import, and no replay needs it

    ends = _stretch_ends(pairs.estimate.positions, delta)
    if len(ends) < 2:
        return np.zeros(0), np.zeros(0)

    def steps(trajectory: Trajectory) -> tuple[Floats, Rotation]:
        poses = trajectory.poses[ends]
        back = Rotation.from_quat(poses[:-1, 3:]).inv()
        return back.apply(np.diff(poses[:, :3], axis=0)), back * Rotation.from_quat(poses[1:, 3:])

    (shift, turn), (true_shift, true_turn) = steps(pairs.estimate), steps(pairs.truth)
    return np.linalg.norm(shift - true_shift, axis=1), (true_turn.inv() * turn).magnitude()


def _stretch_ends(positions: Floats, delta: float) -> Ints:
    ends, travelled = [0], 0.0
    for index, step in enumerate(np.linalg.norm(np.diff(positions, axis=0), axis=1).tolist(), 1):
        travelled += step
        if travelled >= delta:
            ends.append(index)
            travelled = 0.0
    return np.array(ends)


def _span(trajectory: Trajectory) -> str:
    return f"{trajectory.stamps.min() / SECOND:.2f} to {trajectory.stamps.max() / SECOND:.2f} s"
