"""Starry Night (T. Barfoot, UTIAS): a hand-held stereo head above twenty markers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.spatial.transform import Rotation

from benchmarks.recordings.case import Case, by_stamp, existing, stamps_of, transform
from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import IDENTITY
from smc_localization.offline.trajectory import Trajectory
from smc_localization.sim.messages import (
    Detection,
    Message,
    detections_message,
    mount_message,
    odometry_message,
)


def starry_night(data_folder: Path) -> Case:
    """Return the run. Detections have ids, and the covariance that the pixels' noise gives."""
    data = loadmat(existing(data_folder / "starry_night" / "dataset3.mat"), squeeze_me=True)
    stamps = stamps_of(data["t"])
    mount = transform(data["rho_v_c_v"], Rotation.from_matrix(data["C_c_v"].T).as_quat())
    frames = [
        detections_message(
            stamp, [_detection(j, pixels, data) for j, pixels in enumerate(seen) if pixels[0] != -1]
        )
        for stamp, seen in zip(stamps.tolist(), data["y_k_j"].transpose(1, 2, 0), strict=True)
    ]
    turns = Rotation.from_rotvec(data["theta_vk_i"].T).as_quat()
    return Case(
        by_stamp([mount_message(frames[0].stamp, mount, "camera")], _odometry(data), frames),
        Trajectory(stamps, np.column_stack([data["r_i_vk_i"].T, turns])),
        "drone",
    )


def _odometry(data: dict[str, Any]) -> Iterator[Message]:
    twists = np.vstack([data["v_vk_vk_i"], data["w_vk_vk_i"]]).T
    steps = twists * np.diff(data["t"], append=data["t"][-1])[:, None]
    turns, pose = Rotation.from_rotvec(steps[:, 3:]).as_quat(), IDENTITY
    for k, stamp in enumerate(stamps_of(data["t"]).tolist()):
        yield odometry_message(stamp, pose, twists[k].tolist())
        pose = pose @ transform(steps[k, :3], turns[k])


def _detection(number: int, pixels: Floats, data: dict[str, Any]) -> Detection:
    ul, vl, ur, vr = pixels
    fu, fv, disparity = data["fu"], data["fv"], ul - ur
    z = fu * data["b"] / disparity
    point = z * np.array([(ul - data["cu"]) / fu, ((vl + vr) / 2 - data["cv"]) / fv, 1.0])
    jacobian = np.outer(point / disparity, (-1, 0, 1, 0))
    jacobian[0, 0] += z / fu
    jacobian[1, 1::2] += z / fv / 2
    return Detection(point.tolist(), str(number), covariance=jacobian * data["y_var"] @ jacobian.T)
