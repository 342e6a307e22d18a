"""Messages with all the fields of the ROS types, made without ROS."""

from types import SimpleNamespace as Fields
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import Transform
from smc_localization.sim.vehicle import Twist

MAP_FRAME, ODOM_FRAME, BASE_FRAME, LASER_FRAME = "map", "odom", "base_link", "laser"
TRUTH_TOPIC = "ground_truth"

_UNKNOWN_COVARIANCE = np.zeros(36)
_UNKNOWN_COVARIANCE.setflags(write=False)


class Message(NamedTuple):
    """One message on one topic."""

    topic: str
    type: str
    stamp: int  # nanoseconds
    body: Fields


def scan_message(
    stamp: int,
    ranges: Floats,
    intensities: Floats,
    *,
    angle_min: float,
    angle_increment: float,
    range_min: float,
    range_max: float,
    scan_time: float,
    time_increment: float = 0.0,
) -> Message:
    """Return a scan, with every number rounded to float32 as it is on the wire."""
    numbers = {
        "angle_min": angle_min,
        "angle_max": angle_min + angle_increment * (len(ranges) - 1),
        "angle_increment": angle_increment,
        "time_increment": time_increment,
        "scan_time": scan_time,
        "range_min": range_min,
        "range_max": range_max,
    }
    body = Fields(
        header=_header(stamp, LASER_FRAME),
        **{name: float(np.float32(number)) for name, number in numbers.items()},
        ranges=ranges.astype(np.float32),
        intensities=intensities.astype(np.float32),
    )
    return Message("scan", "sensor_msgs/msg/LaserScan", stamp, body)


def odometry_message(stamp: int, pose: Transform, twist: Twist) -> Message:
    """Return the base in the odom frame, as a topic."""
    forward, left, rate = twist
    velocity = Fields(linear=Fields(x=forward, y=left, z=0.0), angular=Fields(x=0.0, y=0.0, z=rate))
    body = Fields(
        header=_header(stamp, ODOM_FRAME),
        child_frame_id=BASE_FRAME,
        pose=Fields(pose=_pose(pose), covariance=_UNKNOWN_COVARIANCE),
        twist=Fields(twist=velocity, covariance=_UNKNOWN_COVARIANCE),
    )
    return Message("odom", "nav_msgs/msg/Odometry", stamp, body)


def odometry_transform_message(stamp: int, pose: Transform) -> Message:
    """Return the base in the odom frame, as a transform."""
    return _transform("/tf", stamp, ODOM_FRAME, BASE_FRAME, pose)


def mount_message(stamp: int, mount: Transform) -> Message:
    """Return the lidar in the base frame."""
    return _transform("/tf_static", stamp, BASE_FRAME, LASER_FRAME, mount)


def truth_message(stamp: int, pose: Transform) -> Message:
    """Return the true pose of the base in the map."""
    body = Fields(header=_header(stamp, MAP_FRAME), pose=_pose(pose))
    return Message(TRUTH_TOPIC, "geometry_msgs/msg/PoseStamped", stamp, body)


def _transform(topic: str, stamp: int, parent: str, child: str, pose: Transform) -> Message:
    parts = _pose(pose)
    stamped = Fields(
        header=_header(stamp, parent),
        child_frame_id=child,
        transform=Fields(translation=parts.position, rotation=parts.orientation),
    )
    return Message(topic, "tf2_msgs/msg/TFMessage", stamp, Fields(transforms=[stamped]))


def _header(stamp: int, frame: str) -> Fields:
    sec, nanosec = divmod(stamp, 10**9)
    return Fields(stamp=Fields(sec=sec, nanosec=nanosec), frame_id=frame)


def _pose(pose: Transform) -> Fields:
    x, y, z, qx, qy, qz, qw = pose
    return Fields(position=Fields(x=x, y=y, z=z), orientation=Fields(x=qx, y=qy, z=qz, w=qw))
