"""Finding out whether a lidar's driver lists the beams against the order in which they were fired.

RPLIDAR's does, and does not say so. Undoing a turn then smears the scan more than leaving it would.
"""

from collections.abc import Callable

from smc_localization.base.arrays import Floats, Mask
from smc_localization.geometry.transform import Transform
from smc_localization.models import lidar_beams
from smc_localization.models.lidar_hits import HitParameters, ScanHits
from smc_localization.models.moment import Moment
from smc_localization.models.scan import Scan

_LEAST_TURN = 0.02  # radians in a sweep; in less, both orders look the same
_POINTS, _MOST_TRIALS = 120, 300
# In shares of a scan: the lead that decides, and the most that one scan adds to it.
_CONVINCING, _MOST_EVIDENCE = 0.3, 0.1

Walls = Callable[[Floats], Mask]  # says which of (N, 2) points in the map lie on them


class OrderedScanHits(ScanHits):
    """Tries the other order on the first turns, and keeps the one whose scans lie on the walls."""

    def __init__(self, parameters: HitParameters) -> None:
        super().__init__(parameters)
        self._backwards, self._lead, self._trials = False, 0.0, 0
        # The last scan, if it can tell. The next must then wait for `check`.
        self.trial: tuple[lidar_beams.Scan, Moment, Scan] | None = None

    def sighting(self, scan: lidar_beams.Scan, moment: Moment) -> Scan:
        """Return the end points, in the order that is believed."""
        scan = _backwards(scan) if self._backwards else scan
        seen = super().sighting(scan, moment)
        undecided = self._trials < _MOST_TRIALS and self._lead > -2 * _CONVINCING
        tells = undecided and len(seen.hits) and abs(moment.step.yaw) > _LEAST_TURN
        self.trial = (scan, moment, seen) if tells else None
        return seen

    def check(self, find_walls: Callable[[], Walls | None], pose: Transform | None) -> None:
        """End the trial of the last scan: compare both orders, if its pose can be trusted."""
        trial, self.trial = self.trial, None
        if trial is None or pose is None or not (walls := find_walls()):
            return
        scan, moment, seen = trial
        other = super().sighting(_backwards(scan), moment)
        gain = _share_on_walls(walls, pose, other) - _share_on_walls(walls, pose, seen)
        self._lead += min(max(gain, -_MOST_EVIDENCE), _MOST_EVIDENCE)
        self._trials += 1
        if self._lead > _CONVINCING:
            self._backwards, self._lead = not self._backwards, 0.0

    def notes(self) -> dict[str, str]:
        """Also say if the order is not the stated one."""
        found = {"beam order": "last to first, against time_increment"} if self._backwards else {}
        return super().notes() | found


def _backwards(scan: lidar_beams.Scan) -> lidar_beams.Scan:
    last = scan.angle_min + scan.angle_increment * (len(scan.ranges) - 1)
    step = -scan.angle_increment
    return scan._replace(ranges=scan.ranges[::-1], angle_min=last, angle_increment=step)


def _share_on_walls(walls: Walls, pose: Transform, scan: Scan) -> float:
    points = pose.moved(scan.hits[:: len(scan.hits) // _POINTS + 1])
    return float(walls(points).sum()) / max(len(points), 1)
