"""Where the data comes from, and how long it is waited for."""

import math
from dataclasses import dataclass

from smc_localization.base.errors import InputError
from smc_localization.base.parameters import Parameters, parameter
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.messages import bare


@dataclass(frozen=True)
class PipelineParameters(Parameters):
    """The topics and frames of every estimator."""

    scan_topics: str = parameter("scan", "LaserScan topics, separated by commas.")
    odom_topic: str = parameter("odom", "Odometry topic.")
    odom_source: str = parameter(
        "auto",
        "Where odometry comes from; auto takes TF if it carries odometry, else the topic.",
        choices=("auto", "tf", "topic"),
    )
    base_frame: str = parameter("", "The vehicle's frame; empty finds it from the data.")
    odom_frame: str = parameter("", "Odometry's fixed frame; empty finds it from the data.")
    map_frame: str = parameter("map", "The frame of the map and of the poses.")
    initial_pose: str = parameter("", "Pose at the first scan, as `x y yaw`.", "m, m, rad")
    max_wait: float = parameter(
        0.5, "How long a scan waits for other sensors' older data.", "s", (0.0, 4.0)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("base_frame", "odom_frame", "map_frame"):
            object.__setattr__(self, name, bare(getattr(self, name)))
        if not self.scan_topic_names:
            raise InputError("parameter scan_topics must name at least one topic")
        if not self.map_frame:
            raise InputError("parameter map_frame must name a frame")
        if self.base_frame and self.base_frame in (self.odom_frame, self.map_frame):
            raise InputError("parameter base_frame must differ from odom_frame and map_frame")
        self.first_pose()

    @property
    def scan_topic_names(self) -> list[str]:
        """Each scan topic once, in the order in which scans of equal stamps are used."""
        topics = {bare(topic): topic for topic in _words(self.scan_topics)}
        return [topics[name] for name in sorted(topics)]

    def first_pose(self) -> Transform | None:
        """Return `initial_pose`, if it is given."""
        words = _words(self.initial_pose)
        if not words:
            return None
        try:
            x, y, yaw = map(float, words)
        except ValueError:
            x = y = yaw = math.nan
        if not math.isfinite(x + y + yaw):
            raise InputError(
                f"parameter initial_pose must be three numbers, x y yaw, not {self.initial_pose!r}"
            )
        return Transform.planar(x, y, yaw)


@dataclass(frozen=True)
class NodeParameters(PipelineParameters):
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


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()
