"""A fix: what the sensors alone say about the pose at one update, as linear measurements."""

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Records, record

MOST_ROWS = 8
MOST_FIXES = 500  # of a longer drive, they lie further apart
# Metres plus radians between two fixes. Any nearer, and they share the errors of the map.
SPACING = 0.25

FIX = record(
    update=int,  # how many updates had been made
    pose=(2, 3),  # near the truth; the rows measure the change from it
    starts=bool,  # odometry does not lead here from the fix before
    # Each is [derivative by x, y and yaw | residual], in units of its assumed noise, or zeros.
    # Even rows measure a distance and odd rows an angle.
    rows=(MOST_ROWS, 4),
    sigmas=(MOST_ROWS,),  # that noise, in metres or radians
)


def headings(poses: Floats) -> Floats:
    """Return the unwrapped yaw of (N, 2, 3) poses."""
    return np.unwrap(np.arctan2(poses[:, 1, 0], poses[:, 0, 0]))


def spaced(fixes: Records) -> Ints:
    """Return the indices of at most MOST_FIXES fixes, evenly spread over the travel."""
    shifts = np.linalg.norm(np.diff(fixes["pose"][:, :, 2], axis=0), axis=1)
    moves = (shifts + np.abs(np.diff(headings(fixes["pose"])))) * ~fixes["starts"][1:]
    spacing, poses = max(SPACING, moves.sum() / (MOST_FIXES - 1)), fixes["pose"]
    chosen = [0]
    for index in range(1, len(fixes)):
        # From the last one chosen, so that jitter at a standstill does not add up to travel.
        if fixes["starts"][index] or travel(poses[chosen[-1]], poses[index]) >= spacing:
            chosen.append(index)
    return np.array(chosen[: min(len(fixes), 2 * MOST_FIXES)])


def travel(start: Floats, end: Floats) -> float:
    """Return the metres plus the radians between two poses."""
    turn = np.arccos(np.clip(start[:, 0] @ end[:, 0], -1.0, 1.0))
    return float(np.hypot(*(end[:, 2] - start[:, 2])) + turn)
