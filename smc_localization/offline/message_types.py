"""The types of message that a replay reads, and their layouts."""

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

SCAN = "sensor_msgs/msg/LaserScan"
CLOUD = "sensor_msgs/msg/PointCloud2"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
RADAR_SCAN = "radar_msgs/msg/RadarScan"
DETECTIONS = "vision_msgs/msg/Detection3DArray"
BOXES = "vision_msgs/msg/Detection2DArray"
ODOMETRY = "nav_msgs/msg/Odometry"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
INITIAL_POSE = "geometry_msgs/msg/PoseWithCovarianceStamped"

# What rosbags does not ship. vision_msgs is that of Humble and later.
_HEADER = "std_msgs/Header header"
_DEFINITIONS = {
    TRANSFORMS: "geometry_msgs/TransformStamped[] transforms",
    RADAR_SCAN: f"{_HEADER}; RadarReturn[] returns",
    "radar_msgs/msg/RadarReturn": (
        "float32 range; float32 azimuth; float32 elevation; float32 doppler_velocity; "
        "float32 amplitude"
    ),
    "vision_msgs/msg/ObjectHypothesis": "string class_id; float64 score",
    "vision_msgs/msg/ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose"
    ),
    "vision_msgs/msg/Point2D": "float64 x; float64 y",
    "vision_msgs/msg/Pose2D": "Point2D position; float64 theta",
    "vision_msgs/msg/BoundingBox2D": "Pose2D center; float64 size_x; float64 size_y",
    "vision_msgs/msg/BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "vision_msgs/msg/Detection2D": (
        f"{_HEADER}; ObjectHypothesisWithPose[] results; BoundingBox2D bbox; string id"
    ),
    "vision_msgs/msg/Detection3D": (
        f"{_HEADER}; ObjectHypothesisWithPose[] results; BoundingBox3D bbox; string id"
    ),
    BOXES: f"{_HEADER}; Detection2D[] detections",
    DETECTIONS: f"{_HEADER}; Detection3D[] detections",
}


def message_types(ros1: bool = False) -> Typestore:
    """Return the layouts of ROS 2's types, or of ROS 1's."""
    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    for name, fields in _DEFINITIONS.items():
        if name not in types.fielddefs:
            types.register(get_types_from_msg(fields.replace("; ", "\n"), name))
    return types


def types_defined_by(definition: str, kind: str) -> Typestore:
    """Return the layouts in a bag's own definition of a type."""
    types = get_typestore(Stores.EMPTY)
    types.register(get_types_from_msg(definition, kind))
    return types
