"""Reading CARMEN logs, as the messages that a robot would have sent."""

import bz2
import codecs
import gzip
import lzma
import math
import zlib
from collections.abc import Callable, Collection, Container, Iterator
from contextlib import suppress
from decimal import Decimal
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.offline.damage import DamageError, cut_short
from smc_localization.pipeline.timing import JUMP
from smc_localization.sim import messages

_SUFFIXES = {".clf", ".log", ".carmen"}
_OPENERS: dict[str, Callable[..., Any]] = {".bz2": bz2.open, ".gz": gzip.open, ".xz": lzma.open}
# The topic and frame of each kind of line. Loggers that write both kinds repeat each scan, and
# then the first one here, which states its angles, is used.
_LIDARS = {
    "ROBOTLASER1": ("scan", "laser"),
    "FLASER": ("scan", "laser"),
    "ROBOTLASER2": ("rear_scan", "rear_laser"),
    "RLASER": ("rear_scan", "rear_laser"),
}
_ODOMETRY, _MOUNTS = "odom", "/tf_static"
_HEAD = 200  # scans that show which lidars there are, and where
_USUAL_RANGE = 81.9  # a SICK LMS's, for lines that state none
_REAL_RETURNS = 0.98  # of the range; the codes for "no return" lie just below it
_STEADY = 0.05  # how far a mount may differ between scans, in position and quaternion
_LONGEST_LINE = 4_000_000
_LARGEST = 1e12
_TICK = 1000  # nanoseconds, the last digit of a stamp


class _Sweep(NamedTuple):
    kind: str
    stamp: int
    ranges: Floats
    angle_min: float
    angle_increment: float
    reach: float
    lidar: Transform  # in the odom frame, as is the base
    base: Transform


def is_log(path: Path) -> bool:
    """Say whether a file is named as a CARMEN log is, compressed or not."""
    suffixes = {suffix.lower() for suffix in path.suffixes}
    return path.is_file() and bool(suffixes & _SUFFIXES)


class CarmenLog:
    """A log's scans, and the odometry that each of them states.

    The order of the lines is the true one. Where a stamp steps back, the messages get one just
    after the last, and `logged_stamps` keeps the log's own.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []  # as a Bag has, but complete only once it is read
        self.logged_stamps: dict[int, int] = {}
        head: list[_Sweep] = []
        try:
            head.extend(islice(self._sweeps(_LIDARS), _HEAD))
        except DamageError:
            if not head:  # or else the replay will come to it
                raise
        if not head:
            raise InputError(f"the CARMEN log {path} has no scans: no {', '.join(_LIDARS)} lines")
        self._kinds: list[str] = []
        self._mounts: dict[str, Transform] = {}
        for kind, (_, frame) in _LIDARS.items():
            own = [sweep for sweep in head if sweep.kind == kind]
            if own and frame not in self._mounts:
                self._kinds.append(kind)
                self._mounts[frame] = _mount(own)
        self._start = head[0].stamp
        self.topics = {_LIDARS[kind][0]: messages.SCAN for kind in self._kinds}
        self.topics |= {_ODOMETRY: messages.ODOMETRY, _MOUNTS: messages.TRANSFORMS}

    def count(self, _: Collection[str]) -> None:
        """Only reading the whole log would tell."""

    def messages(
        self, topics: Collection[str], as_links: Container[str] = ()
    ) -> Iterator[tuple[str, Any]]:
        """Yield the topic and body of each message on these topics; raise DamageError at damage."""
        if _MOUNTS in topics:
            yield _MOUNTS, messages.mounts_message(self._start, self._mounts).body
        if not set(topics) - {_MOUNTS}:
            return
        last = None
        for sweep in self._sweeps(self._kinds):
            stamp = sweep.stamp
            if last is not None and last - JUMP <= stamp <= last:
                stamp = last + _TICK
                self.logged_stamps[stamp] = sweep.stamp
            last = stamp
            if _ODOMETRY in topics:
                yield _ODOMETRY, messages.odometry_message(stamp, sweep.base).body
            topic, frame = _LIDARS[sweep.kind]
            if topic in topics:
                yield topic, _scan(sweep, stamp, frame)

    def _sweeps(self, kinds: Collection[str]) -> Iterator[_Sweep]:
        opener, number, line = _OPENERS.get(self.path.suffix.lower(), open), 0, "\n"
        try:
            with opener(self.path, "rb") as raw, _as_text(raw) as file:
                while line := file.readline(_LONGEST_LINE):
                    number += 1
                    if "LASER" in line[:80]:
                        words = line.partition("#")[0].replace(",", " ").split()
                        if words and words[0] in kinds:
                            yield _parse(words)
        except ValueError as error:
            if line.endswith("\n") or len(line) == _LONGEST_LINE or number == 1:
                raise DamageError(f"{self.path}, line {number}: {error}") from error
            self.warnings[:] = [f"{cut_short(self.path)}; line {number}: {error}"]
        except EOFError:
            self.warnings[:] = [cut_short(self.path)]
        except (OSError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or error
            where = f" after line {number}" if number else ""
            raise DamageError(f"cannot read the recording {self.path}{where}: {cause}") from error


def _as_text(file: Any) -> TextIOWrapper:
    """Read UTF-8, or the UTF-16 that PowerShell and Notepad write."""
    is_wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", errors="replace")


def _parse(words: list[str]) -> _Sweep:
    kind = words[0]
    states_angles = kind.startswith("ROBOT")
    first = 9 if states_angles else 2
    count = _count(words, first - 1)
    poses = first + count
    if states_angles:
        poses += 1 + _count(words, poses)  # remissions
    # Loggers differ in what they put between the poses and the stamp, host and logger's stamp.
    extra = len(words) - (poses + 9)
    if extra < 0 or (extra and not states_angles):
        raise ValueError(
            f"a {kind} line of {count} ranges needs {poses + 9} values, not {len(words)}"
        )
    if states_angles:
        angle_min, _, increment, reach = _numbers(words[2:6])
    else:
        angle_min, increment, reach = -math.pi / 2, math.pi / max(count // 2 * 2, 1), _USUAL_RANGE
    x, y, yaw, *base, seconds = _numbers([*words[poses : poses + 6], words[-3]])
    if not 0 <= seconds < 2**32:
        raise ValueError(f"the stamp {words[-3]} is not a time in seconds")
    return _Sweep(
        kind,
        round(Decimal(words[-3]).scaleb(9)),
        np.array(words[first : first + count], float),
        angle_min,
        increment,
        reach,
        Transform.planar(x, y, yaw),
        Transform.planar(*base),
    )


def _count(words: list[str], index: int) -> int:
    if index >= len(words):
        raise ValueError(f"the {words[0]} line is cut short")
    if not words[index].isdecimal():
        raise ValueError(f"value {index + 1} must be a count, not {words[index][:40]!r}")
    return int(words[index])


def _numbers(words: list[str]) -> list[float]:
    with suppress(ValueError):
        numbers = list(map(float, words))
        if sum(map(abs, numbers)) < _LARGEST:
            return numbers
    raise ValueError(f"these must all be numbers, of a usual size: {' '.join(words)[:200]}")


def _mount(sweeps: list[_Sweep]) -> Transform:
    """Return the lidar in the base frame. A log that SLAM has corrected does not tell."""
    mounts = [sweep.base.inverse() @ sweep.lidar for sweep in sweeps]
    matrices = np.array([mount.matrix() for mount in mounts])
    if np.ptp(matrices, axis=0).max() < _STEADY:
        return mounts[0]
    return IDENTITY if _LIDARS[sweeps[0].kind][0] == "scan" else Transform.planar(0, 0, math.pi)


def _scan(sweep: _Sweep, stamp: int, frame: str) -> Any:
    reach = sweep.reach * _REAL_RETURNS
    return messages.scan_message(
        stamp,
        np.where(abs(sweep.ranges) < reach, sweep.ranges, np.inf),
        sweep.ranges[:0],
        angle_min=sweep.angle_min,
        angle_increment=sweep.angle_increment,
        range_min=0.0,
        range_max=reach,
        scan_time=0.0,
        frame=frame,
    ).body
