"""Messages of ROS 1 and of vision_msgs before 4.0, with the fields that the pipeline reads."""

from types import SimpleNamespace as Fields
from typing import Any

from rosbags.typesys.store import Typestore


def is_older(types: Typestore) -> bool:
    """Say whether the definition of a Detection2DArray or Detection3DArray needs `detections`."""
    names = {name: dict(fields) for name, (_, fields) in types.fielddefs.items()}
    return (
        "hypothesis" not in names["vision_msgs/msg/ObjectHypothesisWithPose"]
        or "geometry_msgs/msg/Pose2D" in names
        or any("bbox" in fields and "id" not in fields for fields in names.values())
    )


def camera_info(message: Any) -> Fields:
    """Return a ROS 1 CameraInfo, whose matrices have capital names."""
    return Fields(**{name.lower(): getattr(message, name) for name in message.__slots__})


def detections(message: Any) -> Fields:
    """Return a Detection2DArray or Detection3DArray of any version."""
    return Fields(header=message.header, detections=[_detection(d) for d in message.detections])


def _detection(item: Any) -> Fields:
    box = item.bbox
    if not hasattr(box.center, "position"):
        box = Fields(center=Fields(position=box.center), size_x=box.size_x, size_y=box.size_y)
    results = [
        result
        if hasattr(result, "hypothesis")
        else Fields(
            hypothesis=Fields(class_id=str(result.id), score=result.score), pose=result.pose
        )
        for result in item.results
    ]
    return Fields(
        results=results, bbox=box, id=getattr(item, "id", getattr(item, "tracking_id", ""))
    )
