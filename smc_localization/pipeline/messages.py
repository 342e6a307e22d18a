"""From the fields of a message to the package's own types.

rclpy, rosbags and the simulator give their messages the same attributes, so all pass here.
"""

import math
from array import array
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import Transform, packed
from smc_localization.models.lidar import Scan

Message: TypeAlias = Any
# A transform's seconds, nanoseconds, parent and child, and the seven numbers of its pose.
LinkFields: TypeAlias = tuple[int, int, str, str, float, float, float, float, float, float, float]

MOST_BEAMS = 100_000
# By dimension, the pose's part of a message's 6 × 6 covariance: x, y and yaw, or all.
POSE_BLOCK = {2: np.ix_((0, 1, 5), (0, 1, 5)), 3: np.ix_(range(6), range(6))}
FARTHEST = 1e8  # metres; far beyond UTM, and far short of an overflow
UNIT_SLACK = 0.005  # of a quaternion's length, which is mended without a count
_WIDEST = 1e18  # of a variance
_LAYOUT = attrgetter("angle_min", "angle_increment", "time_increment", "range_min", "range_max")
_HEAD = "header.stamp.sec", "header.stamp.nanosec", "header.frame_id", "child_frame_id"
_LINK = attrgetter(
    *_HEAD,
    *(f"transform.translation.{axis}" for axis in "xyz"),
    *(f"transform.rotation.{axis}" for axis in "xyzw"),
)
# Gives the `LinkFields` of a nav_msgs/Odometry.
link_in_odometry = attrgetter(
    *_HEAD,
    *(f"pose.pose.position.{axis}" for axis in "xyz"),
    *(f"pose.pose.orientation.{axis}" for axis in "xyzw"),
)
_FLOAT = np.dtype(np.float32)
_NO_INTENSITIES = np.zeros(0, _FLOAT)


@lru_cache(4096)
def bare(name: str) -> str:
    """Return a frame or topic name without the leading slash of ROS 1."""
    return name.strip().lstrip("/")


def stamp_of(message: Message) -> int:
    """Return the header's stamp in nanoseconds."""
    stamp = message.header.stamp
    return int(stamp.sec) * SECOND + int(stamp.nanosec)


def links_of(message: Message) -> list[LinkFields]:
    """Return the transforms of a tf2_msgs/TFMessage. A bag may give a tuple of just those."""
    return message[0] if type(message) is tuple else list(map(_LINK, message.transforms))


def transform_of(position: Message, rotation: Message, counters: Counter[str]) -> Transform | None:
    """Return a message's pose, as `checked_pose` does."""
    numbers = position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w
    return checked_pose(numbers, counters)


def checked_pose(numbers: Sequence[float], counters: Counter[str]) -> Transform | None:
    """Return the pose with a unit quaternion, or None if it is no pose."""
    x, y, z, qx, qy, qz, qw = numbers
    norm = math.hypot(qx, qy, qz, qw)
    if not (1e-3 < norm < 1e3 and math.hypot(x, y, z) < FARTHEST):
        counters["invalid_poses"] += 1
        return None
    if abs(norm - 1.0) >= UNIT_SLACK:
        counters["normalised_rotations"] += 1
    return packed(Transform, (x, y, z, qx / norm, qy / norm, qz / norm, qw / norm))


def covariance_of(values: Message, dimension: int, counters: Counter[str]) -> Floats:
    """Return the covariance of a pose; zeros, which mean unknown, if it is not one."""
    block = np.asarray(values, np.float64).reshape(6, 6)[POSE_BLOCK[dimension]]
    if np.all(np.abs(block) < _WIDEST):
        block = (block + block.T) / 2
        if np.linalg.eigvalsh(block)[0] >= -1e-12:
            return block
    counters["invalid_covariances"] += 1
    return np.zeros_like(block)


def scan_of(message: Message) -> tuple[Scan, int] | str:
    """Return a scan and the nanoseconds from its first beam to its last, or what is wrong."""
    ranges = np.asarray(message.ranges, _FLOAT)
    if not (layout := _checked_layout(_LAYOUT(message), count := len(ranges))):
        return f"have unusable angles or over {MOST_BEAMS:,} beams"
    angle_min, angle_increment, range_min, range_max, duration = layout
    has_intensities = len(message.intensities) == count
    intensities = np.asarray(message.intensities, _FLOAT) if has_intensities else _NO_INTENSITIES
    if not range_max > 0.0:  # left unset, so the lidar is known to reach only as far as it has seen
        range_max = float(ranges.max(initial=0.0, where=np.isfinite(ranges)))
    fields = ranges, intensities, angle_min, angle_increment, range_min, range_max
    return packed(Scan, fields), duration


@lru_cache(16)
def _checked_layout(
    stated: tuple[float, ...], count: int
) -> tuple[float, float, float, float, int] | None:
    # As on the wire, so that a message gives the same result whether or not it was sent.
    angle_min, angle_increment, time_increment, range_min, range_max = array("f", stated)
    if count > MOST_BEAMS or not math.isfinite(angle_min + angle_increment):
        return None
    if count > 1 and angle_increment == 0.0:
        return None
    sweep = time_increment * (count - 1) if count else 0.0
    # No lidar takes a second; drivers that say so have mixed up their units.
    duration = round(sweep * SECOND) if abs(sweep) <= 1.0 else 0
    return angle_min, angle_increment, range_min, range_max, duration
