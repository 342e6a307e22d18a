"""Fixes from scans in an occupancy map: each is matched again, without odometry."""

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import matrix, read, write
from smc_localization.estimators.calibration.fixes import FIX, SPACING, travel
from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.likelihood_field import LikelihoodField, likelihood_field
from smc_localization.models.scan import Scan, beam_weight, choose_beams
from smc_localization.models.scan_matching import match_scan, with_runs

_BEAMS, _FEWEST_BEAMS = 360, 12
_VAGUE = 10.0  # 1/m² and 1/rad²: keeps a match in a corridor from sliding away
_LEAST_INFORMATION = 10.0 * _VAGUE


class ScanFixes:
    """Collects them as a localizer runs."""

    def __init__(self, grid: OccupancyGrid) -> None:
        self._field, frame = likelihood_field(grid)
        self._from_map, self._points = frame.inverse(), np.zeros((_BEAMS, 2))
        self._fixes: list[Records] = []
        self._updates, self._broken = 0, True
        self._depth = 0.0  # as `match_scan` takes it: the mean of what the scans have said

    def add(self, estimate: Estimate, scan: Scan) -> None:
        """Take an update and its scan."""
        self._updates += 1
        if estimate.status is not Status.TRACKING:
            self._broken = True
            return
        pose = (self._from_map @ estimate.pose).matrix(2)
        if not self._broken and travel(self._fixes[-1]["pose"][0], pose) < 0.5 * SPACING:
            return
        hits = np.ascontiguousarray(scan.hits, float)
        origin = float(scan.origin[0]), float(scan.origin[1])
        count, apart = choose_beams(hits, origin, 0.5, self._points, np.zeros((2, len(hits))))
        if apart < _FEWEST_BEAMS:
            return
        covariance, fix = np.zeros((3, 3)), np.zeros(1, FIX)
        points, weight = with_runs(self._points[:count]), beam_weight(count, apart)
        deeper = _match(self._field, points, weight, self._depth, pose, covariance)
        self._depth += deeper / (len(self._fixes) + 3)
        fix["update"], fix["pose"], fix["starts"] = self._updates, pose, self._broken
        fix["rows"][0, :3, :3], fix["sigmas"][0, :3] = _rows(covariance)
        self._fixes.append(fix)
        self._broken = False

    def fixes(self) -> Records:
        """Return them all."""
        return np.concatenate([np.zeros(0, FIX), *self._fixes], dtype=FIX)


@kernel
def _match(
    field: LikelihoodField,
    points: Floats,
    weight: float,
    depth: float,
    pose: Floats,
    covariance: Floats,
) -> float:
    vague = matrix(((_VAGUE, 0.0, 0.0), (0.0, _VAGUE, 0.0), (0.0, 0.0, _VAGUE)))
    start = read(pose, 0, 0, matrix(((0.0,), (0.0,))), vague)
    best = match_scan(field, points, weight, 1.0, depth, start, start, vague)[0]
    best, spread, _, deeper = match_scan(field, points, weight, 1.0, depth, best, start, vague)
    write(pose, 0, 0, best)
    write(covariance, 0, 0, spread)
    return deeper


def _rows(covariance: Floats) -> tuple[Floats, Floats]:
    """Split a match into its heading, and its position given that along two axes."""
    with_yaw = covariance[:2, 2] / covariance[2, 2]
    variances, axes = np.linalg.eigh(covariance[:2, :2] - np.outer(with_yaw, covariance[:2, 2]))
    first, second = np.column_stack([axes.T, -axes.T @ with_yaw])
    sigmas = np.sqrt((variances[0], covariance[2, 2], variances[1]))
    measured = sigmas**-2 > _LEAST_INFORMATION
    return np.array([first, (0, 0, 1), second]) * (measured / sigmas)[:, None], sigmas * measured
