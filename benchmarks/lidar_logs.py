"""The indoor CARMEN logs as the localizer takes them, and runs on them."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.recordings.case import recordings_folder
from smc_localization.base.arrays import Floats, Ints, Mask
from smc_localization.estimators.estimate import Status
from smc_localization.estimators.localizer.filter import Localizer
from smc_localization.estimators.localizer.parameters import LocalizerParameters
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.grid_file import read_grid
from smc_localization.models.scan import Scan
from smc_localization.offline.carmen import CarmenLog
from smc_localization.pipeline.messages import stamp_of, transform_of

LOGS = ("intel", "fr079")
SEEDS = 5


class Frame(NamedTuple):
    """One scan, and odometry's pose at it."""

    stamp: int
    odometry: Transform
    scan: Scan


class Log(NamedTuple):
    """A recording, its map, and the reference positions of some of its frames."""

    name: str
    grid: OccupancyGrid
    start: Transform
    frames: list[Frame]
    scored: Ints
    reference: Floats


class Track(NamedTuple):
    """What a localizer said at each frame."""

    poses: Floats  # (N, 3) x, y, yaw
    tracking: Mask
    lost: Mask
    milliseconds: Floats


@cache
def load_log(name: str) -> Log:
    """Read one of LOGS from the folder that SMC_DATA names."""
    folder = recordings_folder() / name
    log, frames = CarmenLog(folder / f"{name}.clf.bz2"), []
    for topic, body in log.messages(log.topics):
        if topic == "/tf_static":
            mount = body.transforms[0].transform.translation
        elif topic == "odom":
            odometry = transform_of(body.pose.pose.position, body.pose.pose.orientation, Counter())
        else:
            ranges = np.asarray(body.ranges, float)
            angles = body.angle_min + body.angle_increment * np.arange(len(ranges))
            rays = np.column_stack([np.cos(angles), np.sin(angles)])[np.isfinite(ranges)]
            origin = mount.x, mount.y
            hits = origin + rays * ranges[np.isfinite(ranges), None]
            frames.append(Frame(stamp_of(body), odometry, Scan(hits, origin)))
    logged = np.array([log.logged_stamps.get(frame.stamp, frame.stamp) for frame in frames]) / 1e9
    reference = np.loadtxt(folder / "reference.tum")
    scored = np.array([np.abs(logged - seconds).argmin() for seconds in reference[:, 0]])
    start = Transform.planar(*np.loadtxt(folder / "initial_pose.txt"))
    return Log(name, read_grid(folder / "map.yaml"), start, frames, scored, reference[:, 1:3])


def started(grid: OccupancyGrid, pose: Transform | None, **values: object) -> Localizer:
    """Return a localizer at a pose with the default spread, or without one."""
    localizer = Localizer(LocalizerParameters.from_values(values), grid)
    if pose is not None:
        localizer.set_pose(pose, np.zeros((3, 3)))
    return localizer


def follow(localizer: Localizer, frames: Iterable[Frame]) -> Track:
    """Update a localizer with each frame."""
    estimates, before = [], None
    for stamp, odometry, scan in frames:
        estimates.append(localizer.update(stamp, [before or odometry, odometry], scan))
        before = odometry
    return Track(
        np.array([(each.pose.x, each.pose.y, each.pose.yaw) for each in estimates]),
        np.array([each.status is Status.TRACKING for each in estimates]),
        np.array([each.status is Status.LOST for each in estimates]),
        np.array([each.update_ms for each in estimates]),
    )


def rms_error(log: Log, track: Track) -> float:
    """Return the RMS distance from the reference, without alignment."""
    return np.sqrt(((track.poses[log.scored, :2] - log.reference) ** 2).sum(axis=1).mean())


def resets(track: Track) -> int:
    """Return how often tracking ended."""
    return int((track.tracking[:-1] & ~track.tracking[1:]).sum())


def crowded(frames: Iterable[Frame], share: float, width: int, seed: int) -> list[Frame]:
    """Cut a share of each scan's beams short, in groups of `width` that end at one distance."""
    random, spoilt = np.random.default_rng(seed), []
    for frame in frames:
        hits, origin, _ = frame.scan
        ranges = np.hypot(*(hits - origin).T)
        group = (np.arange(len(hits)) + random.integers(width)) // width
        chosen, depth = random.random((2, len(hits) + 1))[:, group]
        nearer = np.minimum(0.3 + depth * (np.minimum(ranges, 3.0) - 0.3), ranges)
        scale = np.where(chosen < share, nearer / ranges, 1.0)
        scan = Scan(origin + (hits - origin) * scale[:, None], origin)
        spoilt.append(frame._replace(scan=scan))
    return spoilt


def spliced(first: list[Frame], second: list[Frame]) -> list[Frame]:
    """Return two parts of a log as one, with no break in odometry or time."""
    carry = first[-1].odometry @ second[0].odometry.inverse()
    delay = first[-1].stamp + (first[-1].stamp - first[0].stamp) // len(first) - second[0].stamp
    return first + [Frame(stamp + delay, carry @ pose, scan) for stamp, pose, scan in second]
