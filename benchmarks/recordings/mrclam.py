"""UTIAS MRCLAM set 6 (Leung et al., 2011): five robots that read barcodes with a camera."""

from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.recordings.case import Case, by_stamp, existing, stamps_of, wheel_odometry
from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import IDENTITY
from smc_localization.offline.trajectory import Trajectory
from smc_localization.sim.messages import Detection, detections_message, mount_message

ROBOTS = range(1, 6)


def mrclam(data_folder: Path, robot: int, movers: bool) -> Case:
    """Return one robot's drive, with or without its sightings of the others.

    Barcodes are ids, misread ones included, and there is no covariance.
    """

    def table(name: str) -> Floats:
        return np.loadtxt(existing(data_folder / "mrclam6" / name))

    left_out = {code for subject, code in table("Barcodes.dat") if subject in ROBOTS and not movers}
    seconds, speeds, yaw_rates = table(f"Robot{robot}_Odometry.dat.gz").T
    odometry = list(wheel_odometry(stamps_of(seconds), speeds, yaw_rates))
    seconds, codes, ranges, bearings = table(f"Robot{robot}_Measurement.dat.gz").T
    rows = zip(
        stamps_of(seconds).tolist(), codes, ranges * np.cos(bearings), ranges * np.sin(bearings),
        strict=True,
    )  # fmt: skip
    frames = [
        detections_message(
            stamp,
            [
                Detection((x, y, 0.0), f"{code:.0f}")
                for _, code, x, y in seen
                if code not in left_out
            ],
        )
        for stamp, seen in groupby(sorted(rows), key=lambda row: row[0])
    ]
    truth = table(f"Robot{robot}_Groundtruth.dat.gz")
    mount = mount_message(min(odometry[0].stamp, frames[0].stamp), IDENTITY, "camera")
    return Case(
        by_stamp([mount], odometry, frames),
        Trajectory.from_planar(stamps_of(truth[:, 0]), truth[:, 1:]),
        "indoor",
    )
