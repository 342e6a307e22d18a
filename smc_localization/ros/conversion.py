"""Filling in rclpy messages."""

import array
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped

from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.messages import Message

_ITEM_TYPES = {"sequence<geometry_msgs/TransformStamped>": TransformStamped}


def set_time(time: Message, stamp: int) -> None:
    """Write nanoseconds into a builtin_interfaces/Time."""
    time.sec, time.nanosec = divmod(stamp, SECOND)


def set_pose(position: Message, rotation: Message, pose: Transform) -> None:
    """Write a pose into the two halves of a Pose or a Transform."""
    position.x, position.y, position.z = map(float, pose[:3])
    rotation.x, rotation.y, rotation.z, rotation.w = map(float, pose[3:])


def filled(message: Message, source: Any) -> Message:
    """Copy a scan, odometry, pose or transform from any object with its fields; return it."""
    for name, kind in message.get_fields_and_field_types().items():
        value = getattr(source, name)
        if kind in _ITEM_TYPES:
            setattr(message, name, [filled(_ITEM_TYPES[kind](), item) for item in value])
        elif "/" in kind:
            filled(getattr(message, name), value)
        elif kind == "sequence<float>":
            setattr(message, name, array.array("f", np.asarray(value, np.float32).tobytes()))
        else:
            setattr(message, name, float(value) if kind in ("float", "double") else value)
    return message
