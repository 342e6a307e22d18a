"""One leg of a drive in hindsight: sparse Gauss-Newton over poses, biases and landmarks."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.base.sparse import block_columns, block_rows, factored, solved_with
from smc_localization.estimators.fastslam.alignment import without_rigid_motion
from smc_localization.estimators.fastslam.factors import match_factors, motion_factors, move_frames
from smc_localization.estimators.fastslam.history import Leg, Log
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.maps.landmark_store import NONE

_MOST_ITERATIONS, _STALE_TURN = 16, 0.02  # radians
_SETTLED = 0.25  # of a typical observation's standard deviation
_LEAST_GAIN, _WORSE = 0.1, 1.02  # in the sum of squares; and a factor on it
_DRAWS = 16
_FRAMES_PER_BIAS = 100
_DOUBLE = 3.0  # standard deviations between two landmarks that may be one
_VAGUE = 0.01  # the information that stands for none, along a bearing
_EXACT = 1e-10  # the variance that stands for none


def solve(leg: Leg) -> tuple[Records, LandmarkMap]:
    """Return the leg's key frames and its map, both at their likeliest."""
    frames, motions, matches, observations = leg.log
    counted = np.isin(matches["id"], matches["id"][matches["confirmed"]]) & (matches["id"] != NONE)
    if not counted.any():
        return frames, leg.landmarks
    problem = _Problem(leg, Log(frames.copy(), motions, matches[counted], observations[counted]))
    problem.iterate(robust=False)  # online poses are off by whole loop closures
    if problem.merge_doubles():
        problem.iterate(robust=True)
    return problem.log.frames, problem.landmarks()


class _Problem:
    def __init__(self, leg: Leg, log: Log) -> None:
        self.log, self._leg = log, leg
        self._dimension = leg.known.positions.shape[1]
        self._freedom, self._bias_count = log.motions["by_bias"].shape[1:]
        self._ids, self._which = np.unique(log.matches["id"], return_inverse=True)
        ranged = np.argsort(log.observations["bearing_only"], kind="stable")
        first = ranged[np.unique(self._which[ranged], return_index=True)[1]]
        seen = log.observations["point"][first]
        for poses in (log.matches["mount"][first], log.frames["pose"][log.matches["frame"][first]]):
            seen = (
                np.einsum("nij,nj->ni", poses[:, :, : self._dimension], seen)
                + poses[:, :, self._dimension]
            )
        self._positions = seen
        _, self._alive, rows = np.intersect1d(self._ids, leg.landmarks.ids, return_indices=True)
        self._positions[self._alive] = leg.landmarks.positions[rows]
        self._tags = np.full(len(self._ids), "", object)
        self._tags[self._alive] = leg.landmarks.tags[rows]
        _, self._fixed, rows = np.intersect1d(self._ids, leg.known.ids, return_indices=True)
        self._known = leg.known.select(rows)

        self._bias_of = np.arange(len(log.frames) - 1) // _FRAMES_PER_BIAS
        self._bias_distances = np.bincount(self._bias_of, log.motions["distance"][1:], 1)
        self._biases = np.tile(log.motions["bias"][-1], (len(self._bias_distances), 1))
        self._first_bias = self._freedom * len(log.frames)
        self._first_landmark = self._first_bias + self._biases.size
        self._size = self._first_landmark + self._positions.size
        self._start_change = np.zeros(self._freedom)
        self._factored: tuple[Any, sparse.csr_matrix] | None = None
        self._matches = np.zeros(
            (len(log.matches), self._dimension, self._freedom + self._dimension + 1)
        )

    def iterate(self, robust: bool) -> None:
        """Step until nothing moves. Once the steps are small, outliers lose their weight."""
        factors: Any = self._factored and self._factored[0]
        before, change = np.inf, np.zeros(self._size)
        for _ in range(_MOST_ITERATIONS):
            jacobian, residual = self._linearised(robust)
            if not residual @ residual < _WORSE * before:
                change *= 0.5  # the step was too long
                self._move(-change)
                factors = None
                continue
            before, slope = float(residual @ residual), jacobian.T @ residual
            refined = None if factors is None else solved_with(jacobian, slope, factors)
            if refined is None:
                factors = self._factor(jacobian)
            change = factors.solve(slope) if refined is None else refined
            if not np.isfinite(change).all():
                return
            poses, points = self._move(change)
            still = np.abs(points).max() < _SETTLED * self._typical_sigma()
            if robust and (still or change @ slope < _LEAST_GAIN):
                return
            # Factoring takes most of the time, and old factors serve while little has turned.
            turns = np.abs(poses[:, self._dimension :])
            if np.quantile(turns.max(axis=1), 0.99) > _STALE_TURN or turns.max() > 10 * _STALE_TURN:
                factors = None
            else:
                robust = True
        self._move(-change)  # it has not been checked

    def _factor(self, jacobian: sparse.csr_matrix) -> Any:
        factors = factored(jacobian)
        self._factored = factors, jacobian
        return factors

    def _move(self, change: Floats) -> tuple[Floats, Floats]:
        """Apply a change, and return its parts for the poses and for the landmarks."""
        poses, biases, points = np.split(change, [self._first_bias, self._first_landmark])
        poses = poses.reshape(-1, self._freedom)
        move_frames(self.log.frames, poses)
        self._start_change += poses[0]
        self._biases += biases.reshape(-1, self._bias_count)
        self._positions += points.reshape(-1, self._dimension)
        return poses, points

    def _typical_sigma(self) -> float:
        return float(
            1.0 / np.median(np.linalg.norm(self._matches[:, :, self._freedom : -1], axis=2))
        )

    def _linearised(self, robust: bool) -> tuple[sparse.csr_matrix, Floats]:
        log = self.log
        steps = np.arange(len(self._bias_of))
        motions = np.zeros((len(steps), self._freedom, 2 * self._freedom + self._bias_count + 1))
        motion_factors(log, self._biases[self._bias_of], robust, motions)
        match_factors(log, self._positions, self._which, robust, self._matches)

        bias_columns = block_columns(
            self._first_bias, np.arange(len(self._biases)), self._bias_count
        )
        point_columns = block_columns(
            self._first_landmark, np.arange(len(self._ids)), self._dimension
        )
        pose_columns = block_columns(0, np.arange(len(log.frames)), self._freedom)
        drift = self._leg.bias_drift_per_metre * self._bias_distances[:-1, None, None]
        wander = _prior(drift, self._biases[:-1] - self._biases[1:])
        start = self._leg.start_covariance + log.motions["covariance"][0]
        known = self._known.covariances + self._leg.landmark_variance * np.eye(self._dimension)
        parts: list[tuple[Any, ...]] = [
            (motions, pose_columns[:-1], pose_columns[1:], bias_columns[self._bias_of]),
            (self._matches, pose_columns[log.matches["frame"]], point_columns[self._which]),
            (_prior(start[None], -self._start_change[None]), pose_columns[:1]),
            (
                _prior(self._leg.bias_covariance[None], self._leg.bias - self._biases[:1]),
                bias_columns[:1],
            ),
            (np.dstack([-wander[:, :, :-1], wander]), bias_columns[:-1], bias_columns[1:]),
            (
                _prior(known, self._known.positions - self._positions[self._fixed]),
                point_columns[self._fixed],
            ),
        ]
        jacobian = sparse.vstack(
            [block_rows(blocks, np.hstack(columns), self._size) for blocks, *columns in parts],
            format="csr",
        )
        return jacobian, np.concatenate([part[0][:, :, -1].ravel() for part in parts])

    def merge_doubles(self) -> bool:
        """Merge landmarks that lie together and were never seen together. Say if there were any."""
        frames, merged = self.log.matches["frame"], False
        used = np.unique(self._which)
        tree = cKDTree(self._positions[used])
        pairs = used[tree.query_pairs(_DOUBLE * self._typical_sigma(), output_type="ndarray")]
        for pair in sorted(pairs.tolist()):
            kept, double = sorted(pair, key=lambda k: (k not in self._fixed, k not in self._alive))
            first, second = self._which == kept, self._which == double
            apart = not np.isin(frames[first], frames[second]).any()
            distinct = len({self._tags[kept], self._tags[double]} - {""}) > 1
            if (
                apart
                and not distinct
                and first.any()
                and second.any()
                and double not in self._fixed
            ):
                self._which[second], merged = kept, True
        return merged

    def landmarks(self) -> LandmarkMap:
        """Return the map. A covariance is that of a landmark among its neighbours."""
        by_point = self._matches[:, :, self._freedom : -1]
        information = np.zeros((len(self._ids), self._dimension, self._dimension))
        np.add.at(information, self._which, by_point.swapaxes(1, 2) @ by_point)
        free = np.setdiff1d(self._alive, self._fixed)
        solved = np.intersect1d(free, self._which)
        whole = self._leg.landmarks
        positions, covariances = whole.positions.copy(), whole.covariances.copy()
        rows = np.searchsorted(whole.ids, self._ids[solved])
        positions[rows] = self._positions[solved]
        covariances[rows] = np.linalg.inv(information[solved] + _VAGUE * np.eye(self._dimension))
        distortions = whole.distortions.copy()
        inherited = self._known.distortions.max(initial=0.0)
        distortions[rows] = np.hypot(self._distortions(solved), inherited)
        doubles = self._ids[np.setdiff1d(free, solved)]
        whole = whole._replace(
            positions=positions, covariances=covariances, distortions=distortions
        )
        return whole.select(~np.isin(whole.ids, doubles))

    def _distortions(self, which: Ints) -> Floats:
        """Return how far landmarks move in draws from the posterior, other than all together."""
        if self._factored is None or not len(which):
            return np.zeros(len(which))
        factors, jacobian = self._factored
        noise = np.random.default_rng(0).standard_normal((jacobian.shape[0], _DRAWS))
        moves = factors.solve(jacobian.T @ noise)[self._first_landmark :]
        moves = moves.reshape(-1, self._dimension, _DRAWS)[which]
        if not len(self._fixed):
            moves = without_rigid_motion(self._positions[which], moves)
        return np.nan_to_num(np.sqrt(np.square(moves).mean(axis=(1, 2))), posinf=0.0)


def _prior(covariances: Floats, residuals: Floats) -> Floats:
    """Return the blocks [derivative | residual] of Gaussian priors."""
    padded = covariances + _EXACT * np.eye(covariances.shape[-1])
    whiten = np.linalg.inv(np.linalg.cholesky(padded))
    return np.dstack([whiten, whiten @ residuals[:, :, None]])
