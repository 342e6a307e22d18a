"""Fixes from landmarks: FastSLAM's matches, against its smoothed map."""

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.estimators.calibration.fixes import FIX, MOST_ROWS
from smc_localization.estimators.fastslam.factors import match_factors
from smc_localization.estimators.fastslam.history import History, Leg
from smc_localization.estimators.fastslam.least_squares import solve

_LEAST_SIGHTINGS = 5  # of a landmark; it has been placed to fit fewer


def landmark_fixes(history: History) -> Records:
    """Return a fix for each key frame that has matched a landmark."""
    return np.concatenate([_of_leg(placed.leg) for placed in history.legs], dtype=FIX)


def _of_leg(leg: Leg) -> Records:
    frames, landmarks = solve(leg)
    ids, counts = np.unique(leg.log.matches["id"], return_counts=True)
    settled = np.union1d(ids[counts >= _LEAST_SIGHTINGS], leg.known.ids)
    usable = np.isin(leg.log.matches["id"], np.intersect1d(settled, landmarks.ids))
    matches, observations = leg.log.matches[usable], leg.log.observations[usable]
    log = leg.log._replace(frames=frames, matches=matches, observations=observations)
    which, blocks = np.searchsorted(landmarks.ids, matches["id"]), np.zeros((len(matches), 2, 6))
    match_factors(log, landmarks.positions, which, False, blocks)
    arms = landmarks.positions[which] - frames["pose"][matches["frame"], :, 2]
    rows, sigmas = _along_and_across(blocks, arms, observations["bearing_only"])

    seen, firsts, sizes = np.unique(matches["frame"], return_index=True, return_counts=True)
    fixes = np.zeros(len(seen), FIX)
    fixes["update"], fixes["pose"] = frames["update"][seen], frames["pose"][seen]
    fixes["starts"][:1] = True
    for fix, first, size in zip(fixes, firsts, sizes, strict=True):
        kept = first + np.linspace(0, size - 1, min(size, MOST_ROWS // 2)).astype(int)
        fix["rows"][: 2 * len(kept)] = rows[kept].reshape(-1, 4)
        fix["sigmas"][: 2 * len(kept)] = sigmas[kept].ravel()
    return fixes


def _along_and_across(blocks: Floats, arms: Floats, bearing_only: Floats) -> tuple[Floats, Floats]:
    """Turn each whitened pair of rows into a range and a bearing, whatever the sensor's terms."""
    ranges = np.linalg.norm(arms, axis=1) + 1e-9
    along = np.einsum("nij,nj->ni", blocks[:, :, 3:5], arms / ranges[:, None])
    angles = np.where(bearing_only, 0.0, np.arctan2(along[:, 1], along[:, 0]))
    cos, sin = np.cos(angles), np.sin(angles)
    turned = np.array(((cos, sin), (-sin, cos))).transpose(2, 0, 1) @ blocks
    sharpness = np.linalg.norm(turned[:, :, 3:5], axis=2)
    sharpness[:, 1] *= ranges
    sigmas = np.divide(1.0, sharpness, np.zeros(sharpness.shape), where=sharpness > 1e-9)
    return turned[:, :, [0, 1, 2, 5]], sigmas
