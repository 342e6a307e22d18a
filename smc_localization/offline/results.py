"""A finished replay, as the terminal and the report present it."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from smc_localization.base.arrays import Floats, Ints, Records
from smc_localization.base.errors import InputError
from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import Transform
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.offline.evaluation import Alignment, Pairs, Statistics, align, pair_up
from smc_localization.offline.journal import Journal
from smc_localization.offline.overlay import Overlay
from smc_localization.offline.trajectory import Trajectory

ONLINE, SMOOTHED, ODOMETRY = "online", "smoothed", "odometry"


class Errors(NamedTuple):
    """The distance from the truth over time."""

    stamps: Ints
    distances: Floats

    @classmethod
    def of(cls, positions: Floats, truth: Trajectory) -> "Errors":
        """Return the errors of (N, 3) positions at the truth's stamps."""
        return cls(truth.stamps, np.linalg.norm(positions - truth.positions, axis=1))


@dataclass
class Results:
    """All that is known of a replay."""

    title: str
    parameters: dict[str, Any]
    journal: Journal
    paths: dict[str, Trajectory]  # ONLINE, perhaps SMOOTHED, and ODOMETRY, at the same stamps
    spatial: bool  # whether the poses have six degrees of freedom
    warnings: list[str]
    counters: dict[str, int]
    sensors: dict[str, str]  # how each was used, and what was learnt of it
    wall_seconds: float = 0.0
    landmarks: LandmarkMap | None = None
    overlay: Overlay | None = None
    placed: bool = False  # the map's frame was given, so errors count without alignment too
    errors: dict[str, Errors] = field(default_factory=dict)  # of each path, aligned
    unaligned: dict[str, Errors] = field(default_factory=dict)  # if the map's frame was given
    truth: Floats | None = None  # (N, 3) positions, moved into the map's frame
    left_out: float = 0.0  # seconds of search at the start, which the errors do not cover

    @property
    def best(self) -> str:
        """The name of the best path."""
        return SMOOTHED if SMOOTHED in self.paths else ONLINE

    @cached_property
    def odometry_in_map(self) -> Floats:
        """Odometry to draw: from the path's start, or aligned as its errors are, given truth."""
        first, odometry = int(self.journal.tracking().argmax()), self.paths[ODOMETRY]
        start = Transform(*self.paths[self.best].poses[first])
        carry = (start @ Transform(*odometry.poses[first]).inverse()).matrix(3)
        return Alignment(carry[:, :3], carry[:, 3])(odometry.positions)

    def compare_with(self, truth: Trajectory) -> None:
        """Fill in the errors from the first `tracking` on. Only such poses make the alignment."""
        tracking, fits, truth = self.journal.tracking(), {}, self._for_each_pass(truth)
        if tracking.any():
            with suppress(InputError):  # too few of them
                fits = self._fits(tracking, truth)
        if not fits:
            tracking[:] = True
            fits = self._fits(tracking, truth)
        first = int(tracking.argmax())
        self.left_out = float(self.times[first])
        back = fits[self.best].inverse()
        self.odometry_in_map = back(fits[ODOMETRY](self.paths[ODOMETRY].positions))
        for name, path in self.paths.items():
            ours, true = self._pairs(path, np.arange(first, len(tracking)), truth)
            self.errors[name] = Errors.of(fits[name](ours.positions), true)
            if self.placed and name != ODOMETRY:
                self.unaligned[name] = Errors.of(ours.positions, true)
            if name == self.best:
                self.truth = (
                    true.positions if self.overlay and self.placed else back(true.positions)
                )

    def _fits(self, rows: ArrayLike, truth: Trajectory) -> dict[str, Alignment]:
        fits = {}
        for name, path in self.paths.items():
            ours, true = self._pairs(path, rows, truth)
            fits[name] = align(ours.positions, true.positions)
        return fits

    def _pairs(self, path: Trajectory, rows: ArrayLike, truth: Trajectory) -> Pairs:
        return pair_up(path._replace(stamps=self.stamps).rows(rows), truth, interpolate=True)

    def _for_each_pass(self, truth: Trajectory) -> Trajectory:
        """Return the truth on the clock of `stamps`, as often as the recording has gone over it."""
        shifts, parts = self.journal.steps_back(), []
        if not shifts.any():
            return truth
        truth = truth.in_order()
        for shift in np.unique(shifts):
            own, moved = self.stamps[shifts == shift], truth._replace(stamps=truth.stamps + shift)
            # With a pose at either end, so that none is interpolated from one pass to the next.
            stamps = np.unique(moved.stamps.clip(own.min(), own.max()))
            is_known = (moved.stamps[0] <= stamps) & (stamps <= moved.stamps[-1])
            parts.append(moved.at(stamps[is_known]))
        joined = Trajectory.joined(parts)
        return joined if len(joined.stamps) else truth  # which `pair_up` will say is elsewhere

    @property
    def seconds(self) -> float:
        """The time that was replayed, without any jumps back."""
        return self.journal.duration() / SECOND

    @property
    def distance(self) -> float:
        """The length of the drive [m]."""
        # Not by an online path, whose corrections and searches are no travel.
        path = self.paths.get(SMOOTHED, self.paths[ODOMETRY])
        return float(np.linalg.norm(np.diff(path.positions, axis=0), axis=1).sum())

    @cached_property
    def stamps(self) -> Ints:
        """Those of the paths, but going on where the clock steps back. So do the errors'."""
        return self.paths[ONLINE].stamps + self.journal.steps_back()

    def since_start(self, stamps: Ints) -> Floats:
        """Return such stamps as seconds from the first pose."""
        return (stamps - self.stamps[0]) / SECOND

    @cached_property
    def times(self) -> Floats:
        """The same for each row of the paths. A log's own stamps may be a little out of order."""
        return np.maximum.accumulate(self.since_start(self.stamps))

    def updates(self) -> tuple[Floats, Records]:
        """Return the time of each update, and its figures."""
        return self.times[self.journal.updated()], self.journal.updates()[1]

    def finding(self) -> str:
        """Return one sentence on the map."""
        if self.overlay:
            return f"{100 * self.overlay.share:.1f} % of the scan points lie on walls."
        assert self.landmarks
        return f"The map has {len(self.landmarks.ids):,} landmarks."

    def error_table(self) -> list[list[str]]:
        """Return a heading, and a row for each path."""
        rows = {f"{name}, aligned": errors for name, errors in self.errors.items()}
        rows |= {f"{name}, not aligned": errors for name, errors in self.unaligned.items()}
        since = f", from {self.left_out:,.1f} s on" if self.left_out else ""
        return [[f"position error [m]{since}", *Statistics._fields]] + [
            [name, *(f"{value:.3f}" for value in Statistics.of(errors.distances))]
            for name, errors in (rows if self.unaligned else self.errors).items()
        ]
