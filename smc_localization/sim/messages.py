"""Messages with all the fields of the ROS types, made without ROS."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace as Fields
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import IDENTITY, Transform

MAP_FRAME, ODOM_FRAME, BASE_FRAME, LASER_FRAME = "map", "odom", "base_link", "laser"
TRUTH_TOPIC = "ground_truth"
SCAN = "sensor_msgs/msg/LaserScan"
CLOUD = "sensor_msgs/msg/PointCloud2"
RADAR = "radar_msgs/msg/RadarScan"
DETECTIONS = "vision_msgs/msg/Detection3DArray"
BOXES = "vision_msgs/msg/Detection2DArray"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
POSE = "geometry_msgs/msg/PoseStamped"

_UNKNOWN_COVARIANCE = np.zeros(36)
_UNKNOWN_COVARIANCE.setflags(write=False)
_POINT_FIELD_TYPES = "i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"  # numbered from 1
_RADAR_FIELDS = "range", "azimuth", "elevation", "doppler_velocity", "amplitude"


class Message(NamedTuple):
    """One message on one topic."""

    topic: str
    type: str
    stamp: int  # when it is sent, in nanoseconds; a slow sensor's header is older
    body: Fields


class Detection(NamedTuple):
    """An object in space, in the frame of the camera that reports it."""

    position: Sequence[float]
    id: str = ""
    label: str = ""  # its class
    covariance: Floats | None = None  # (3, 3)
    size: Sequence[float] = (0.0, 0.0, 0.0)


class Box(NamedTuple):
    """An object in an image: its centre and size in pixels."""

    u: float
    v: float
    width: float
    height: float
    label: str = ""
    id: str = ""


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
    topic: str = "scan",
    frame: str = LASER_FRAME,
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
        header=_header(stamp, frame),
        **{name: float(np.float32(number)) for name, number in numbers.items()},
        ranges=ranges.astype(np.float32),
        intensities=intensities.astype(np.float32),
    )
    return Message(topic, SCAN, stamp, body)


def cloud_message(
    stamp: int, points: np.ndarray, topic: str = "points", frame: str = "lidar"
) -> Message:
    """Return a PointCloud2 of a little-endian structured array: a row, or rows of columns."""
    points = np.atleast_2d(points)
    fields = [
        Fields(name=name, offset=at, datatype=_POINT_FIELD_TYPES.index(kind.str[1:]) + 1, count=1)
        for name, (kind, at, *_) in (points.dtype.fields or {}).items()
    ]
    body = Fields(
        header=_header(stamp, frame),
        height=points.shape[0],
        width=points.shape[1],
        fields=fields,
        is_bigendian=False,
        point_step=points.itemsize,
        row_step=points.itemsize * points.shape[1],
        data=np.frombuffer(points.tobytes(), np.uint8),
        is_dense=all(np.isfinite(points[field.name]).all() for field in fields),
    )
    return Message(topic, CLOUD, stamp, body)


def radar_message(
    stamp: int, returns: Floats, topic: str = "radar", frame: str = "radar"
) -> Message:
    """Return a RadarScan of (N, 5) range, azimuth, elevation, Doppler and amplitude."""
    rows = np.asarray(returns, np.float32).tolist()
    body = Fields(
        header=_header(stamp, frame),
        returns=[Fields(**dict(zip(_RADAR_FIELDS, row, strict=True))) for row in rows],
    )
    return Message(topic, RADAR, stamp, body)


def detections_message(
    stamp: int,
    detections: Sequence[Detection],
    topic: str = "detections_3d",
    frame: str = "camera",
) -> Message:
    """Return a Detection3DArray. One with neither class nor covariance has only its box."""
    header, items = _header(stamp, frame), []
    for position, name, label, covariance, size in detections:
        pose = Transform(*map(float, position))
        items.append(
            Fields(
                header=header,
                results=[_result(label, pose, covariance)]
                if label or covariance is not None
                else [],
                bbox=Fields(center=_pose(pose), size=_vector(size)),
                id=name,
            )
        )
    body = Fields(header=header, detections=items)
    return Message(topic, DETECTIONS, stamp, body)


def boxes_message(
    stamp: int, boxes: Sequence[Box], topic: str = "detections_2d", frame: str = "camera"
) -> Message:
    """Return a Detection2DArray."""
    header = _header(stamp, frame)
    items = [
        Fields(
            header=header,
            results=[_result(label, IDENTITY, None)] if label else [],
            bbox=Fields(
                center=Fields(position=Fields(x=float(u), y=float(v)), theta=0.0),
                size_x=float(width),
                size_y=float(height),
            ),
            id=name,
        )
        for u, v, width, height, label, name in boxes
    ]
    body = Fields(header=header, detections=items)
    return Message(topic, BOXES, stamp, body)


def camera_info_message(
    stamp: int,
    size: tuple[int, int],
    intrinsics: tuple[float, float, float, float],
    distortion: Sequence[float] = (0.0, 0.0, 0.0, 0.0, 0.0),
    topic: str = "camera_info",
    frame: str = "camera",
) -> Message:
    """Return the CameraInfo of an image's width and height, and fx, fy, cx and cy."""
    fx, fy, cx, cy = intrinsics
    projection = np.array(((fx, 0, cx, 0), (0, fy, cy, 0), (0, 0, 1, 0)), float)
    body = Fields(
        header=_header(stamp, frame),
        height=size[1],
        width=size[0],
        distortion_model="plumb_bob",
        d=np.array(distortion, float),
        k=projection[:, :3].ravel(),
        r=np.eye(3).ravel(),
        p=projection.ravel(),
        binning_x=0,
        binning_y=0,
        roi=Fields(x_offset=0, y_offset=0, height=0, width=0, do_rectify=False),
    )
    return Message(topic, CAMERA_INFO, stamp, body)


def tag_frame(number: int) -> str:
    """Return the name that apriltag_ros gives to a tag's frame."""
    return f"tag36h11:{number}"


def tags_message(
    stamp: int, tags: Sequence[tuple[str, Transform]], frame: str = "camera"
) -> Message:
    """Return the frames and poses of the tags in one image, as apriltag_ros sends them."""
    return _transforms("/tf", stamp, frame, tags)


def odometry_message(
    stamp: int,
    pose: Transform,
    twist: Sequence[float] = (0.0, 0.0, 0.0),
    topic: str = "odom",
    frame: str = ODOM_FRAME,
) -> Message:
    """Return the base in the odom frame, as a topic.

    twist: forward, left and yaw rate; or the three linear and three angular velocities.
    """
    if len(twist) == 3:
        twist = twist[0], twist[1], 0.0, 0.0, 0.0, twist[2]
    velocity = Fields(linear=_vector(twist[:3]), angular=_vector(twist[3:]))
    body = Fields(
        header=_header(stamp, frame),
        child_frame_id=BASE_FRAME,
        pose=Fields(pose=_pose(pose), covariance=_UNKNOWN_COVARIANCE),
        twist=Fields(twist=velocity, covariance=_UNKNOWN_COVARIANCE),
    )
    return Message(topic, ODOMETRY, stamp, body)


def odometry_transform_message(stamp: int, pose: Transform) -> Message:
    """Return the base in the odom frame, as a transform."""
    return _transforms("/tf", stamp, ODOM_FRAME, [(BASE_FRAME, pose)])


def mount_message(stamp: int, mount: Transform, frame: str = LASER_FRAME) -> Message:
    """Return one sensor in the base frame."""
    return mounts_message(stamp, {frame: mount})


def mounts_message(stamp: int, mounts: Mapping[str, Transform]) -> Message:
    """Return each sensor's frame in the base frame."""
    return _transforms("/tf_static", stamp, BASE_FRAME, list(mounts.items()))


def truth_message(stamp: int, pose: Transform) -> Message:
    """Return the true pose of the base in the map."""
    body = Fields(header=_header(stamp, MAP_FRAME), pose=_pose(pose))
    return Message(TRUTH_TOPIC, POSE, stamp, body)


def _transforms(
    topic: str, stamp: int, parent: str, children: Sequence[tuple[str, Transform]]
) -> Message:
    stamped = [
        Fields(
            header=_header(stamp, parent),
            child_frame_id=child,
            transform=Fields(translation=_vector(pose[:3]), rotation=_pose(pose).orientation),
        )
        for child, pose in children
    ]
    return Message(topic, TRANSFORMS, stamp, Fields(transforms=stamped))


def _result(label: str, pose: Transform, covariance: Floats | None) -> Fields:
    full = _UNKNOWN_COVARIANCE if covariance is None else np.pad(covariance, (0, 3)).ravel()
    return Fields(
        hypothesis=Fields(class_id=label, score=0.9),
        pose=Fields(pose=_pose(pose), covariance=full),
    )


def _vector(parts: Sequence[float]) -> Fields:
    x, y, z = map(float, parts)
    return Fields(x=x, y=y, z=z)


def _header(stamp: int, frame: str) -> Fields:
    sec, nanosec = divmod(stamp, 10**9)
    return Fields(stamp=Fields(sec=sec, nanosec=nanosec), frame_id=frame)


def _pose(pose: Transform) -> Fields:
    x, y, z, qx, qy, qz, qw = pose
    return Fields(position=Fields(x=x, y=y, z=z), orientation=Fields(x=qx, y=qy, z=qz, w=qw))
