"""What a replay has computed so far, kept as plain numbers so that long ones stay small."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from struct import Struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Ints, Records, record
from smc_localization.base.files import write_atomically
from smc_localization.estimators.estimate import Status
from smc_localization.offline.trajectory import Trajectory
from smc_localization.offline.tum import stamped_lines
from smc_localization.pipeline.trail import Output

STATUSES = list(Status)
_FORMATS = {
    "particles": "%d",
    "ess": "%.6g",
    "entropy": "%.6g",
    "kl": "%.6g",
    "resampled": "%d",
    "observations": "%d",
    "update_ms": "%.4f",
    "var_x": "%.9g",
    "cov_xy": "%.9g",
    "var_y": "%.9g",
    "var_yaw": "%.9g",
}
_UPDATE = record(stamp=int, **dict.fromkeys(("status", "var_z", *_FORMATS), float))
_ROW = record(stamp=int, updates=int, pose=(7,), odometry=(7,))
_PACK_UPDATE, _PACK_ROW = Struct(f"q{2 + len(_FORMATS)}d").pack, Struct("qq14d").pack


class Journal:
    """A row for every pose, and the figures of every filter update."""

    def __init__(self) -> None:
        self.reinitialisations = 0
        self.faults: list[str] = []  # why sensors were not in use when the messages ended
        self._passing_faults: list[tuple[int, int, str]] = []  # the last row, the stamp, the fault
        self._reasons: list[tuple[int, str]] = []  # the update at which each became the reason
        # The recording's own stamps, by those that its messages were given. Poses go under these.
        self.logged_stamps: Mapping[int, int] = {}
        self._rows, self._updates, self._update_count = bytearray(), bytearray(), 0

    def __len__(self) -> int:
        return len(self._rows) // _ROW.itemsize

    def extend(self, rows: Iterable[Output]) -> None:
        """Take what a pipeline has released."""
        for stamp, pose, odometry, estimate in rows:
            if estimate:
                matrix, reason = estimate.covariance.tolist(), estimate.reason
                self._updates += _PACK_UPDATE(
                    stamp, STATUSES.index(estimate.status), matrix[2][2] * (len(matrix) == 6),
                    estimate.particles, estimate.ess, estimate.entropy, estimate.kl,
                    estimate.resampled, estimate.observations, estimate.update_ms,
                    matrix[0][0], matrix[0][1], matrix[1][1], matrix[-1][-1],
                )  # fmt: skip
                if not self._reasons or reason != self._reasons[-1][1]:
                    self._reasons.append((self._update_count, reason))
                self._update_count += 1
                self.reinitialisations = estimate.reinitialisations
            self._rows += _PACK_ROW(stamp, self._update_count, *pose, *odometry)

    def note_faults(self, now: int, faults: list[str]) -> None:
        """Take why sensors are not in use, at a moment of odometry's time."""
        self._passing_faults += [(max(len(self) - 1, 0), now, fault) for fault in faults]

    def passing_faults(self) -> Iterator[tuple[int, str]]:
        """Yield each of those, with the row of its moment."""
        stamps = self._column("stamp")
        for released, now, fault in self._passing_faults:
            # Rows come seconds late while the pipeline waits for a silent sensor.
            later = (row for row in range(released, len(self)) if stamps[row] >= now)
            yield next(later, len(self) - 1), fault

    def reason_at(self, update: int) -> str:
        """Return why the status of an update was not `tracking`."""
        return self._reasons[bisect_right(self._reasons, update, key=lambda each: each[0]) - 1][1]

    def trajectory(self) -> Trajectory:
        """Return the base in the map, as it was known at each moment."""
        return Trajectory(self._as_logged(self._column("stamp")), self._column("pose"))

    def odometry(self) -> Trajectory:
        """Return the base in the odom frame, at the same stamps."""
        return Trajectory(self._as_logged(self._column("stamp")), self._column("odometry"))

    def duration(self) -> int:
        """Return the nanoseconds that the rows cover, without any jumps back."""
        return int(np.maximum(np.diff(self._column("stamp")), 0).sum())

    def steps_back(self) -> Ints:
        """Return the nanoseconds to add to each stamp, for time to go on where it stepped back."""
        stamps = self._column("stamp")
        steps = np.diff(stamps, prepend=stamps[:1])
        return np.where(steps < 0, 1 - steps, 0).cumsum()

    def tracking(self) -> NDArray[np.bool_]:
        """Return, for each of those stamps, whether the status was `tracking`."""
        statuses = self.updates()[1]["status"][self.updates_so_far() - 1]
        return np.equal(statuses, STATUSES.index(Status.TRACKING))

    def updates_so_far(self) -> Ints:
        """Return, for each of those stamps, how many updates had been made."""
        return self._column("updates")

    def updated(self) -> NDArray[np.bool_]:
        """Return, for each of those stamps, whether it has an update of its own."""
        return np.diff(self.updates_so_far(), prepend=0) > 0

    def updates(self) -> tuple[Ints, Records]:
        """Return each update's stamp and figures. Its status is an index into STATUSES."""
        updates = np.frombuffer(self._updates.copy(), _UPDATE)
        return self._as_logged(updates["stamp"]), updates

    def write_diagnostics(self, path: Path) -> None:
        """Write the updates as CSV, atomically."""
        forms = [f",{form}" for form in ("%s", *_FORMATS.values())]
        stamps, rows = self.updates()
        statuses = np.array([status.value for status in STATUSES], object)
        columns = statuses[rows["status"].astype(int)], *(rows[name] for name in _FORMATS)
        lines = stamped_lines(stamps, forms, columns)
        write_atomically(path, chain([f"stamp,status,{','.join(_FORMATS)}\n"], lines))

    def _column(self, name: str) -> NDArray[Any]:
        return np.frombuffer(self._rows, _ROW)[name].copy()

    def _as_logged(self, stamps: Ints) -> Ints:
        logged = self.logged_stamps
        return np.array([logged.get(each, each) for each in stamps.tolist()]) if logged else stamps
