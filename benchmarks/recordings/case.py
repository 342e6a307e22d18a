"""A public recording as messages, with its truth and its score."""

import heapq
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.base.errors import InputError
from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.offline.evaluation import Pairs, Statistics, absolute_errors
from smc_localization.offline.trajectory import Trajectory
from smc_localization.sim.messages import Message, odometry_message
from smc_localization.sim.vehicle import travel


class Case(NamedTuple):
    """One drive or flight."""

    messages: list[Message]  # by stamp
    truth: Trajectory  # of the base, at the stamps that are scored
    preset: str

    def odometry(self) -> Trajectory:
        """Return the poses of the odometry messages."""
        own = [message for message in self.messages if message.topic == "odom"]
        poses = (message.body.pose.pose for message in own)
        rows = [Transform(*vars(p.position).values(), *vars(p.orientation).values()) for p in poses]
        return Trajectory.of([message.stamp for message in own], rows)

    def error(self, trajectory: Trajectory) -> float:
        """Return the aligned RMS position error [m] within the trajectory's span."""
        stamps = self.truth.stamps
        truth = self.truth.rows(
            (stamps >= trajectory.stamps[0]) & (stamps <= trajectory.stamps[-1])
        )
        return Statistics.of(absolute_errors(Pairs(trajectory.at(truth.stamps), truth))).rms


def recordings_folder() -> Path:
    """Return the folder that SMC_DATA names."""
    return Path(os.environ.get("SMC_DATA") or "../shared/data")


def existing(path: Path) -> Path:
    """Return the path of a recording's file, or say how to supply it."""
    if not path.is_file():
        raise InputError(f"{path} is missing: set SMC_DATA to the folder of the recordings")
    return path


def stamps_of(seconds: Floats) -> Ints:
    """Return nanoseconds, rounded to the microseconds that a float keeps of a Unix time."""
    return np.rint(seconds * 1e6).astype(np.int64) * 1000


def by_stamp(*streams: Iterable[Message]) -> list[Message]:
    """Merge streams that are each in order."""
    return list(heapq.merge(*streams, key=lambda message: message.stamp))


def wheel_odometry(stamps: Ints, speeds: Floats, yaw_rates: Floats) -> Iterator[Message]:
    """Yield the odometry of velocities that each hold until the next stamp."""
    pose, periods = IDENTITY, np.diff(stamps, append=stamps[-1]) / SECOND
    for stamp, seconds, speed, rate in zip(
        stamps.tolist(), periods.tolist(), speeds.tolist(), yaw_rates.tolist(), strict=True
    ):
        yield odometry_message(stamp, pose, (speed, 0.0, rate))
        pose = pose @ travel((speed, 0.0, rate), seconds)


def transform(position: Sequence[float] | Floats, quaternion: Floats) -> Transform:
    """Return the pose of a position and x y z w."""
    return Transform(*map(float, position), *map(float, quaternion))
