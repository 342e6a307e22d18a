"""EuRoC (Burri et al., 2016): real flights and real visual-inertial odometry, with made-up tags."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.recordings.case import Case, by_stamp, existing, stamps_of
from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.offline.trajectory import Trajectory
from smc_localization.sim.messages import (
    Detection,
    Message,
    detections_message,
    mount_message,
    odometry_message,
)

FLIGHTS = ("V2_02", "MH_01")
_TAGS, _MARGIN, _MOST_SEEN = 300, 2.0, 12


def euroc(data_folder: Path, flight: str, ids: bool, layout: int = 0) -> Case:
    """Return a flight. `layout` seeds the tags' places and noise."""
    truth, vio = (_read(data_folder / "euroc" / f"{flight}_{n}.txt.gz") for n in ("truth", "vio"))
    covered = (vio.stamps >= truth.stamps[0]) & (vio.stamps <= truth.stamps[-1])
    covered[0] = False  # a placeholder
    vio = vio.rows(covered)
    random = np.random.default_rng(layout)
    low, high = truth.positions.min(axis=0) - _MARGIN, truth.positions.max(axis=0) + _MARGIN
    tags = random.uniform(low, high, (_TAGS, 3))
    odometry = [
        odometry_message(stamp, Transform(*pose))
        for stamp, pose in zip(vio.stamps.tolist(), vio.poses.tolist(), strict=True)
    ]
    mount = mount_message(odometry[0].stamp, IDENTITY, "camera")
    frames = _frames(truth.at(vio.stamps[::2]), tags, ids, random)
    return Case(by_stamp([mount], odometry, frames), truth.at(vio.stamps), "drone")


def _read(path: Path) -> Trajectory:
    rows = np.loadtxt(existing(path))
    rows[:, 4:] /= np.linalg.norm(rows[:, 4:], axis=1, keepdims=True)
    return Trajectory(stamps_of(rows[:, 0]), rows[:, 1:])


def _frames(
    camera: Trajectory, tags: Floats, ids: bool, random: np.random.Generator
) -> Iterator[Message]:
    for stamp, pose in zip(camera.stamps.tolist(), camera.poses.tolist(), strict=True):
        matrix = Transform(*pose).matrix(3)
        points = (tags - matrix[:, 3]) @ matrix[:, :3]
        distances = np.linalg.norm(points, axis=1)
        visible = (distances >= 0.5) & (distances <= 5.0) & (points[:, 2] > 0.75 * distances)
        detections = []
        for tag in np.flatnonzero(visible)[:_MOST_SEEN]:
            sigma = 0.01 + 0.01 * distances[tag]
            point = random.normal(points[tag], sigma).tolist()
            detections.append(Detection(point, str(tag) if ids else "", "", sigma**2 * np.eye(3)))
        yield detections_message(stamp, detections)
