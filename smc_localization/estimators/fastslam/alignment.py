"""The pose that lays landmarks with known partners on those partners."""

from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats

_OUT_OF_PLACE = 25.0  # squared standard deviations
_WIDEST_TURN = 0.3  # radians of doubt


class Pairs(NamedTuple):
    """Landmarks as the vehicle sees them, and as the map has them."""

    seen: Floats  # (N, D) in the vehicle's frame
    mapped: Floats
    variances: Floats  # (N,) of the difference, along each axis
    turns: Floats  # (N, D, D) the vehicle's rotation by each one's orientation
    turn_weights: Floats  # (N,) the inverse variance of that; 0 for none


def align(pairs: Pairs, least: int) -> tuple[Floats, Floats] | None:
    """Return the pose that most pairs agree on and its covariance, if they fix one.

    least: how many must agree, unless one of them has an orientation.
    """
    count = len(pairs.seen)
    while len(pairs.seen) > count / 2 and (len(pairs.seen) >= least or pairs.turn_weights.any()):
        pose, weights = _likeliest(pairs), 1.0 / pairs.variances
        arms = pairs.seen @ pose[:, :-1].T
        squares = weights * ((arms + pose[:, -1] - pairs.mapped) ** 2).sum(axis=1)
        if squares.max() < _OUT_OF_PLACE:
            # Wider, since the sightings share errors.
            covariance = 4.0 * np.linalg.inv(_information(arms, weights, pairs.turn_weights.sum()))
            settled = covariance.diagonal()[len(pose) :].max() < _WIDEST_TURN**2
            return (pose, covariance) if settled else None
        pairs = Pairs._make(np.delete(column, squares.argmax(), 0) for column in pairs)
    return None


def _likeliest(pairs: Pairs) -> Floats:
    weights = 1.0 / pairs.variances
    here, there = np.average(pairs.seen, 0, weights), np.average(pairs.mapped, 0, weights)
    products = (pairs.mapped - there).T @ ((pairs.seen - here) * weights[:, None])
    left, _, right = np.linalg.svd(
        products + 0.5 * np.tensordot(pairs.turn_weights, pairs.turns, 1)
    )
    left[:, -1] *= np.linalg.det(left @ right)
    return np.column_stack([left @ right, there - left @ right @ here])


def without_rigid_motion(points: Floats, moves: Floats) -> Floats:
    """Return (N, D, K) small moves of (N, D) points, less what one motion of them all explains."""
    by_pose = _by_pose(points - points.mean(axis=0)).swapaxes(1, 2)
    weights = 1.0 / np.sqrt(np.square(moves - moves.mean(axis=0)).mean(axis=(1, 2)) + 1e-12)
    weights = np.minimum(weights, np.median(weights))[:, None, None]  # weak points count less
    design, target = (np.concatenate(part * weights) for part in (by_pose, moves))
    return moves - by_pose @ np.linalg.lstsq(design, target, rcond=None)[0]


def _by_pose(arms: Floats) -> Floats:
    """Return the (N, freedom, D) derivatives of points by the shifts and turns of their frame."""
    count, dimension = arms.shape
    turn_axes = np.eye(3)[2 if dimension == 2 else 0 :]
    levers = np.cross(turn_axes, np.pad(arms, ((0, 0), (0, 3 - dimension)))[:, None])
    return np.hstack([np.tile(np.eye(dimension), (count, 1, 1)), levers[:, :, :dimension]])


def _information(arms: Floats, weights: Floats, turn_weight: float) -> Floats:
    by_pose, dimension = _by_pose(arms), arms.shape[1]
    information = np.einsum("n,nik,njk->ij", weights, by_pose, by_pose)
    turns = range(dimension, len(information))
    information[turns, turns] += turn_weight + 1e-3
    return information
