"""What Python asks of the first hypothesis. A kernel reads a record quicker than numpy does."""

import math

from smc_localization.base.arrays import Floats, Records
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import load, read
from smc_localization.geometry.rigid import compose
from smc_localization.models.scan_change import changed_share, remember


@kernel
def verdict(rows: Records) -> tuple[float, float, float, float]:
    """Return the last scan's hits, beams through walls, change and closeness."""
    return rows[0].hits, rows[0].through, rows[0].change, rows[0].closeness


@kernel
def position_spread(rows: Records) -> float:
    """Return the standard deviation of its position, in metres."""
    return math.sqrt(rows[0].covariance[0, 0] + rows[0].covariance[1, 1])


@kernel
def leading_pose(rows: Records, frame: Floats) -> tuple[float, ...]:
    """Return the fields of its Transform in the map, where the field has a (2, 3) `frame`."""
    own = load(rows[0].pose)
    pose = compose(read(frame, 0, 0, own, own.T), own)
    half = math.atan2(pose[1, 0], pose[0, 0]) / 2.0
    return pose[0, 2], pose[1, 2], 0.0, 0.0, 0.0, math.sin(half), math.cos(half)


@kernel
def remember_view(
    rows: Records, outlines: Records, hits: Floats, origin: tuple[float, float]
) -> None:
    """Keep a scan as it was seen from there."""
    remember(outlines[0], hits, origin, load(rows[0].pose))


@kernel
def change_at_rest(rows: Records, outlines: Records, points: Floats) -> float:
    """Return how much a scan differs from the last weighed one, if it has not moved."""
    return changed_share(outlines[0], points, load(rows[0].pose))
