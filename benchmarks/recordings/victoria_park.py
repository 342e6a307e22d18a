"""Victoria Park (J. Guivant and E. Nebot, ACFR): a car among trees, with a lidar and GPS."""

import heapq
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from benchmarks.recordings.case import existing, wheel_odometry
from smc_localization.base.arrays import Floats, Ints
from smc_localization.geometry.transform import Transform
from smc_localization.offline.bag_writer import write_bag
from smc_localization.offline.evaluation import align
from smc_localization.offline.trajectory import Trajectory
from smc_localization.sim.messages import Message, mount_message, scan_message

_MOUNT = Transform(3.78, 0.5)
_WHEELBASE, _ENCODER_OFFSET = 2.83, 0.76
_BEAMS, _RANGE_MAX = 361, 80.0
_TEXT_EPOCH_MS = 20967  # the .mat files' time at which the text files' is zero
_WILD_FIX = 3501


def victoria_park_messages(data_folder: Path) -> Iterator[Message]:
    """Return the mount, raw scans and odometry by stamp, on the text files' clock."""
    scans, odometry = _scans(data_folder), _odometry(data_folder)
    mount = mount_message(scans[0].stamp, _MOUNT)
    return heapq.merge([mount], odometry, scans, key=lambda message: message.stamp)


def victoria_park_bag(data_folder: Path, path: Path) -> Path:
    """Write the drive as the bag `path`, and return that."""
    write_bag(path, victoria_park_messages(data_folder))
    return path


def victoria_park_distances(trajectory: Trajectory, data_folder: Path) -> Floats:
    """Return the laser's distance [m] from each GPS fix in the trajectory's span, once aligned."""
    gps = loadmat(_file(data_folder, "aa3_gpsx.mat"), squeeze_me=True)
    stamps = np.delete(_stamps(gps["timeGps"]), _WILD_FIX)
    fixes = np.delete(np.column_stack([gps["Lo_m"], gps["La_m"]]), _WILD_FIX, axis=0)
    covered = (stamps >= trajectory.stamps[0]) & (stamps <= trajectory.stamps[-1])
    x, y, yaw = trajectory.at(stamps[covered]).planar().T
    laser = x + 1j * y + complex(_MOUNT.x, _MOUNT.y) * np.exp(1j * yaw)
    points, fixes = np.column_stack([laser.real, laser.imag]), fixes[covered]
    return np.linalg.norm(align(points, fixes)(points) - fixes, axis=1)


def victoria_park_error(trajectory: Trajectory, data_folder: Path) -> float:
    """Return the data set's score of the base's trajectory: the mean distance [m] from GPS."""
    return float(victoria_park_distances(trajectory, data_folder).mean())


def _file(data_folder: Path, name: str) -> Path:
    return existing(data_folder / "victoria_park" / name)


def _stamps(milliseconds: Floats) -> Ints:
    return (np.rint(milliseconds).astype(np.int64) - _TEXT_EPOCH_MS) * 1_000_000


def _scans(data_folder: Path) -> list[Message]:
    with zipfile.ZipFile(_file(data_folder, "victoria_park_ascii.zip")) as archive:
        rows = np.fromstring(archive.read("LASER.txt"), sep=" ").reshape(-1, 1 + _BEAMS)
    stamps = _stamps(rows[:, 0] * 1000 + _TEXT_EPOCH_MS)
    period = float(np.median(np.diff(rows[:, 0])))
    return [
        scan_message(
            stamp,
            np.where(ranges > _RANGE_MAX, np.inf, ranges),
            np.zeros(0),
            angle_min=-math.pi / 2,
            angle_increment=math.pi / (_BEAMS - 1),
            range_min=0.0,
            range_max=_RANGE_MAX,
            scan_time=period,
        )
        for stamp, ranges in zip(stamps.tolist(), rows[:, 1:], strict=True)
    ]


def _odometry(data_folder: Path) -> Iterator[Message]:
    wheels = loadmat(_file(data_folder, "aa3_dr.mat"), squeeze_me=True)
    stamps, curvature = _stamps(wheels["time"]), np.tan(wheels["steering"]) / _WHEELBASE
    speeds = wheels["speed"] / (1 - curvature * _ENCODER_OFFSET)
    return wheel_odometry(stamps, speeds, speeds * curvature)
