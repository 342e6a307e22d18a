"""The kinds of sensor: for each, its message types, how they are read, and its front end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from smc_localization.geometry.buffer import SECOND
from smc_localization.models import cloud, lidar, radar
from smc_localization.models.boxes import BoxFrontEnd, BoxParameters
from smc_localization.models.detections import DetectionFrontEnd, DetectionParameters
from smc_localization.models.moment import FrontEnd
from smc_localization.pipeline.clouds import read_cloud, read_radar
from smc_localization.pipeline.detections import read_boxes, read_detections
from smc_localization.pipeline.messages import Message, scan_of


@dataclass(frozen=True)
class SensorParameters(
    DetectionParameters, lidar.LidarParameters, radar.RadarParameters, BoxParameters
):
    """The parameters of every front end."""


class Kind(NamedTuple):
    """One kind of sensor."""

    noun: str  # for one message
    topics: str  # the parameter that names its topics
    types: tuple[str, ...]
    # Gives the front end's data and the nanoseconds that a sweep lasts from the stamp on, or what
    # is wrong, in words that follow "the messages on TOPIC".
    read: Callable[[Message], tuple[Any, int] | str]
    front_end: Callable[[SensorParameters, int], FrontEnd]  # takes the dimension too
    lookback: int = 0  # if not 0, Moment.step covers these nanoseconds before the stamp
    # Says of the data that no beam has worked. One that met nothing has.
    is_blank: Callable[[Any], bool] = lambda _: False


def _has_no_return(scan: lidar.Scan) -> bool:
    ranges, least = scan.ranges, scan.range_min if scan.range_min > 0.0 else 0.0
    if len(ranges) and ranges.item(len(ranges) // 2) > least:  # which mostly settles it
        return False
    return not (ranges > least).any()


SCANS = Kind(
    "scan",
    "scan_topics",
    ("sensor_msgs/msg/LaserScan",),
    scan_of,
    lidar.LidarFrontEnd,
    is_blank=_has_no_return,
)
CLOUDS = Kind(
    "cloud",
    "cloud_topics",
    ("sensor_msgs/msg/PointCloud2",),
    read_cloud,
    cloud.CloudFrontEnd,
    is_blank=lambda cloud: not (abs(cloud.points[0]) > 0.0).any(),
)
RADARS = Kind(
    "scan",
    "radar_topics",
    ("radar_msgs/msg/RadarScan", "sensor_msgs/msg/PointCloud2"),
    read_radar,
    radar.RadarFrontEnd,
    lookback=SECOND // 10,
)
DETECTIONS = Kind(
    "detection",
    "detection_topics",
    ("vision_msgs/msg/Detection3DArray",),
    read_detections,
    DetectionFrontEnd,
)
# This front end takes the boxes together with their camera, from `detections.camera_of`.
BOXES = Kind(
    "detection", "box_topics", ("vision_msgs/msg/Detection2DArray",), read_boxes, BoxFrontEnd
)
KINDS = SCANS, CLOUDS, RADARS, DETECTIONS, BOXES


def warm_up() -> None:
    """Load or compile the kernels of every front end."""
    lidar.warm_up()
    cloud.warm_up()
    radar.warm_up()
