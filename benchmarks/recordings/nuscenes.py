"""nuScenes (Caesar et al., 2020): a car in a town, with five radars."""

import io
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.recordings.case import (
    Case,
    by_stamp,
    existing,
    stamps_of,
    transform,
    wheel_odometry,
)
from smc_localization.base.arrays import Floats, Records
from smc_localization.offline.trajectory import Trajectory
from smc_localization.sim.messages import Message, cloud_message, mounts_message

SCENES = ("0061", "0916")
_RADARS = ("front", "left", "right", "rear_left", "rear_right")
_METRES_PER_RPM = 2 * math.pi * 0.305 / 60
_SPOILT_SCALE, _SPOILT_YAW_RATE = 1.03, 0.01
_UNAMBIGUOUS = 3
_FLAGS = ("pdh0", "dyn_prop", "ambig_state", "valid_state")


def nuscenes(data_folder: Path, scene: str, spoilt: bool) -> Case:
    """Return a scene, with its own odometry or with one spoilt in scale and yaw rate."""
    with zipfile.ZipFile(existing(data_folder / "nuscenes_radar" / f"scene-{scene}.zip")) as files:
        wheels, imu, poses = (
            _table(files, f"can/{name}") for name in ("zoe_veh_signal", "imu_signal", "gt_pose")
        )
        calibrations = {name: _table(files, f"radar/{name}_calib_extrinsic") for name in _RADARS}
        sweeps = [list(_sweeps(files, name)) for name in _RADARS]
    seconds = wheels["timestamp_sec"]
    speeds = (wheels["RL_wheel_speed"] + wheels["RR_wheel_speed"]) / 2 * _METRES_PER_RPM
    rates = np.interp(seconds, imu["timestamp_sec"], imu["rot_rate_z"])
    if spoilt:
        speeds, rates = speeds * _SPOILT_SCALE, rates + _SPOILT_YAW_RATE
    mounts = {
        f"radar_{name}": transform(_columns(row, "Tx Ty Tz")[0], _columns(row, "q2 q3 q4 q1")[0])
        for name, row in calibrations.items()
    }
    odometry = wheel_odometry(stamps_of(seconds), speeds, rates)
    return Case(
        by_stamp([mounts_message(0, mounts)], odometry, *sweeps),
        Trajectory(stamps_of(poses["timestamp_sec"]), _columns(poses, "px py pz q2 q3 q4 q1")),
        "car",
    )


def _sweeps(files: zipfile.ZipFile, radar: str) -> Iterator[Message]:
    stamps = stamps_of(_table(files, f"radar/{radar}/time_stamps_sec")["timestamp_sec"])
    for number, stamp in enumerate(stamps.tolist(), 1):
        rows = _table(files, f"radar/{radar}/{number}")
        rows = rows[rows["ambig_state"] == _UNAMBIGUOUS]
        x, y, *others = names = rows.dtype.names or ()
        layout = [(name, "i1" if name in _FLAGS else "f4") for name in (x, y, "z", *others)]
        points = np.zeros(len(rows), layout)
        points[list(names)] = rows
        yield cloud_message(stamp, points, f"radar/{radar}", f"radar_{radar}")


def _table(files: zipfile.ZipFile, name: str) -> Records:
    heading, _, body = files.read(f"{name}.csv").decode().partition("\n")
    layout = [(column, float) for column in heading.strip().split(",")]
    if not body.strip():
        return np.zeros(0, layout)
    return np.loadtxt(io.StringIO(body), layout, delimiter=",", ndmin=1)


def _columns(rows: Records, names: str) -> Floats:
    return np.column_stack([rows[name] for name in names.split()])
