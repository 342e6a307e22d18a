"""Where the data comes from, and how long it is waited for."""

import math
import re
from dataclasses import dataclass

from smc_localization.base.errors import InputError
from smc_localization.base.parameters import Parameters, Value, parameter
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.messages import FARTHEST, bare

SENSOR_TOPICS = ("scan_topics", "cloud_topics", "radar_topics", "detection_topics", "box_topics")
CAMERA_INFO = "camera_info_topics"
TAG_FRAMES = r"tag\w*:\d+"  # as apriltag_ros names them


@dataclass(frozen=True)
class InputParameters(Parameters):
    """The topics and frames of every estimator."""

    scan_topics: str = parameter("scan", "LaserScan topics, separated by commas.")
    cloud_topics: str = parameter("points", "PointCloud2 topics of 3-D lidars.")
    odom_topic: str = parameter("odom", "Odometry topic.")
    odom_source: str = parameter(
        "auto",
        "Where odometry comes from; auto takes TF if it carries odometry, else the topic.",
        choices=("auto", "tf", "topic"),
    )
    base_frame: str = parameter("", "The vehicle's frame; empty finds it from the data.")
    odom_frame: str = parameter("", "Odometry's fixed frame; empty finds it from the data.")
    map_frame: str = parameter("map", "The frame of the map and of the poses.")
    initial_pose: str = parameter(
        "",
        "Pose at the first reading: `x y yaw`, `x y z roll pitch yaw` or `x y z qx qy qz qw`.",
        "m, rad",
    )
    max_wait: float = parameter(
        0.5,
        "How long a reading waits for other sensors' older data; longer for one known to be late.",
        "s",
        (0.0, 4.0),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("base_frame", "odom_frame", "map_frame"):
            object.__setattr__(self, name, bare(getattr(self, name)))
        if not self.tag_pattern and not set(self.topics().values()) - {CAMERA_INFO}:
            raise InputError("parameter scan_topics must name a topic, if no other sensor has one")
        if not self.map_frame:
            raise InputError("parameter map_frame must name a frame")
        if self.base_frame and self.base_frame in (self.odom_frame, self.map_frame):
            raise InputError("parameter base_frame must differ from odom_frame and map_frame")
        self.topics()
        self.first_pose()

    @property
    def tag_pattern(self) -> str:
        """What the names of fiducials match; empty if none are wanted."""
        return ""

    def topic_parameters(self) -> list[str]:
        """Return the names of the parameters that list sensors' and camera_info topics."""
        return [name for name in (*SENSOR_TOPICS, CAMERA_INFO) if hasattr(self, name)]

    def topics(self) -> dict[str, str]:
        """Return each sensor and camera_info topic once, with the parameter that names it."""
        found: dict[str, tuple[str, str]] = {}
        # A default gives way, so that `points` can be a radar's topic.
        for name in sorted(self.topic_parameters(), key=self.is_default):
            for topic in _words(getattr(self, name)):
                _, first = found.setdefault(bare(topic), (topic, name))
                if first != name and not self.is_default(name):
                    raise InputError(f"parameter {name} must not name {topic}, as {first} does")
        return dict(found[key] for key in sorted(found))

    def is_default(self, name: str) -> bool:
        """Say whether a parameter has its default value."""
        return bool(getattr(self, name) == getattr(type(self), name))

    def is_tag(self, frame: str) -> bool:
        """Say whether `tag_frames` matches a frame's name, with or without its namespace."""
        names = frame, frame.rpartition("/")[2]
        return any(name and re.fullmatch(self.tag_pattern, name) for name in names)

    def first_pose(self) -> Transform | None:
        """Return `initial_pose`, if it is given."""
        try:
            numbers = [float(word) for word in _words(self.initial_pose)]
        except ValueError:
            numbers = [math.nan]
        if not numbers:
            return None
        if math.hypot(*numbers) < FARTHEST:
            if len(numbers) == 3:
                return Transform.planar(*numbers)
            if len(numbers) == 6:
                return Transform.from_angles(*numbers)
            if len(numbers) == 7 and abs((norm := math.hypot(*numbers[3:])) - 1) < 0.05:
                return Transform(*numbers[:3], *(part / norm for part in numbers[3:]))
        elif all(map(math.isfinite, numbers)):
            raise InputError(f"parameter initial_pose must lie within {FARTHEST / 1e3:,.0f} km")
        raise InputError(
            "parameter initial_pose must be three numbers (x y yaw), six (x y z roll pitch yaw) "
            f"or seven (x y z and a unit quaternion), not {self.initial_pose!r}"
        )


@dataclass(frozen=True)
class PipelineParameters(InputParameters):
    """Those, and the topics of the sensors that only see landmarks."""

    radar_topics: str = parameter("radar", "Radar topics, each RadarScan or PointCloud2.")
    detection_topics: str = parameter("detections_3d", "Detection3DArray topics.")
    box_topics: str = parameter("detections_2d", "Detection2DArray topics.")
    camera_info_topics: str = parameter(
        "camera_info", "CameraInfo topics, matched to box_topics by frame."
    )
    tag_frames: str = parameter(
        TAG_FRAMES, "Regular expression for the TF frames that are fiducials; empty for none."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            re.compile(self.tag_frames)
        except re.error as error:
            raise InputError(
                f"parameter tag_frames must be a regular expression: {error}"
            ) from None

    @property
    def tag_pattern(self) -> str:
        """`tag_frames`."""
        return self.tag_frames


@dataclass(frozen=True)
class NodeParameters(InputParameters):
    """What only a live node needs. A replay accepts these, so that one file serves both."""

    autostart: bool = parameter(True, "Configure and activate without a lifecycle manager.")
    publish_tf: str = parameter(
        "always",
        "When to publish map -> odom; tracking withholds it while searching or lost.",
        choices=("always", "tracking", "never"),
    )
    transform_tolerance: float = parameter(
        0.3, "How far past the newest odometry map -> odom is stamped.", "s", (0.0, 10.0)
    )
    bond_heartbeat_period: float = parameter(
        0.1, "Period of the bond with Nav2's lifecycle manager; 0 or less: none.", "s", (-1e3, 1e3)
    )


def redefaulted(name: str, default: Value) -> Value:
    """Declare one of a node's parameters again, with another default."""
    old = NodeParameters.declarations()[name]
    return parameter(default, old.description, old.unit, old.limits, old.choices)


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()
