"""The key scans: all that is kept of the past."""

from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Records, grown, record
from smc_localization.estimators.mapper.drawing import Strokes
from smc_localization.geometry.planar import rotated
from smc_localization.models.contour import POINT

NONE = -1
_VIEW = 6.0  # metres; farther points count as this far in the middle of a view

KEY = record(pose=(3,), middle=(2,), parent=int, start=int, stop=int)
# The pose of one key scan in the frame of another, and how sure that is along the latter's axes.
EDGE = record(first=int, second=int, pose=(3,), information=(3, 3))
STEP = record(first=int, second=int, pose=(3,), covariance=(3, 3))


class Shelf:
    """Rows that are only ever added to, so a view of them stays valid."""

    def __init__(self, kind: np.dtype[np.void]) -> None:
        self._room = np.zeros(64, kind)
        self.rows: Records = self._room[:0]

    def add(self, rows: Records) -> None:
        """Append some."""
        start, stop = len(self.rows), len(self.rows) + len(rows)
        if stop > len(self._room):
            self._room = grown(self.rows, 2 * stop)
        self._room[start:stop] = rows
        self.rows = self._room[:stop]


class KeyScans(NamedTuple):
    """Contours, each in its own frame, and where they were taken."""

    keys: Records  # a key's parent is the one that the robot came from
    points: Records

    def strokes(self, which: Ints | slice, poses: Floats | None = None) -> Strokes:
        """Return some to draw, at their own poses or at others."""
        keys = self.keys[which]
        spans = np.column_stack([keys["start"], keys["stop"]])
        return Strokes(self.points, spans, keys["pose"].copy() if poses is None else poses)

    def middles(self) -> Floats:
        """Return the (N, 2) middle of what each sees. Those with near middles overlap."""
        poses = self.keys["pose"]
        return poses[:, :2] + rotated(self.keys["middle"], poses[:, 2])

    def ancestors(self, key: int, count: int) -> list[int]:
        """Return a key, its parent, and so on: up to `count` of them."""
        line, parents = [key], self.keys["parent"]
        while len(line) < count and (parent := int(parents[line[-1]])) != NONE:
            line.append(parent)
        return line


class History(NamedTuple):
    """All that the last pass needs."""

    scans: KeyScans
    odometry: Records  # EDGE, from each key's parent
    links: Records  # EDGE, where loops were closed


class Archive:
    """The key scans so far, and what ties them together."""

    def __init__(self) -> None:
        self._keys, self._points = Shelf(KEY), Shelf(POINT)
        self._odometry, self.neighbours, self.links = Shelf(EDGE), Shelf(EDGE), Shelf(EDGE)
        self._scales = Shelf(record(used=float))
        self.scale = 1.0  # of odometry's distances, as learnt so far
        self.steps = Shelf(STEP)  # to each key from its parent, and over each link

    @property
    def scans(self) -> KeyScans:
        """The key scans. Their poses may be written to."""
        return KeyScans(self._keys.rows, self._points.rows)

    def add(self, points: Records, pose: Floats, parent: int) -> int:
        """Keep a contour, and return its number."""
        ends, start = np.column_stack([points["x"], points["y"]]), len(self._points.rows)
        middle = _VIEW / np.maximum(np.hypot(*ends.T), _VIEW) @ ends / max(len(ends), 1)
        self._keys.add(np.array([(pose, middle, parent, start, start + len(points))], KEY))
        self._points.add(points)
        return len(self._keys.rows) - 1

    def add_odometry(self, edges: Records, is_by_wheels: bool) -> None:
        """Keep one edge to a key from its parent."""
        self._odometry.add(edges)
        self._scales.add(np.array([self.scale if is_by_wheels else np.nan]))

    def odometry(self) -> Records:
        """Return those edges at today's scale: the first corridor may have come before a lesson."""
        edges = self._odometry.rows.copy()
        factors = np.nan_to_num(self.scale / self._scales.rows["used"], nan=1.0)
        edges["pose"][:, :2] *= factors[:, None]
        return edges

    def history(self) -> History:
        """Return what there is now. Another thread may read it while the mapper goes on."""
        scans = KeyScans(self._keys.rows.copy(), self._points.rows)
        return History(scans, self.odometry(), self.links.rows)
