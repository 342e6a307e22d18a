"""Filling in rclpy messages."""

import array
from importlib import import_module
from typing import Any

import numpy as np
from rclpy.node import Node

from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.messages import Message

_ARRAY_CODES = {"sequence<float>": "f", "sequence<double>": "d", "sequence<uint8>": "B"}


def message_class(name: str) -> Any:
    """Return the class of `package/msg/Type` or `package/Type`; ImportError if it is not there."""
    package, *_, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)


def service_class(node: Node, name: str) -> Any:
    """Return the class of `package/Type`; if it is not there, log that and return None."""
    package, kind = name.split("/")
    try:
        return getattr(import_module(f"{package}.srv"), kind)
    except (ImportError, AttributeError):  # Humble's first releases lack SetInitialPose
        node.get_logger().info(f"{name} is not installed, so its service is off.")
        return None


def set_time(time: Message, stamp: int) -> None:
    """Write nanoseconds into a builtin_interfaces/Time."""
    time.sec, time.nanosec = divmod(stamp, SECOND)


def set_pose(position: Message, rotation: Message, pose: Transform) -> None:
    """Write a pose into the two halves of a Pose or a Transform."""
    position.x, position.y, position.z = map(float, pose[:3])
    rotation.x, rotation.y, rotation.z, rotation.w = map(float, pose[3:])


def filled(message: Message, source: Any) -> Message:
    """Copy a message from any object with its fields, and return it."""
    for name, kind in message.get_fields_and_field_types().items():
        value = getattr(source, name)
        if code := _ARRAY_CODES.get(kind):
            setattr(message, name, array.array(code, np.asarray(value, code).tobytes()))
        elif kind.startswith("sequence<") and "/" in kind:
            new_item = message_class(kind.removeprefix("sequence<").removesuffix(">"))
            setattr(message, name, [filled(new_item(), item) for item in value])
        elif "/" in kind:
            filled(getattr(message, name), value)
        else:
            setattr(message, name, float(value) if kind in ("float", "double") else value)
    return message
