"""Between rclpy's messages and our own types."""

import array
from collections import Counter
from importlib import import_module
from typing import Any

import numpy as np
from geometry_msgs.msg import Quaternion
from rclpy.node import Node

from smc_localization.base.errors import InputError
from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.pipeline.messages import Message, transform_of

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


def set_grid(message: Message, grid: OccupancyGrid) -> None:
    """Write a map into a nav_msgs/OccupancyGrid."""
    info = message.info
    info.resolution, (info.height, info.width) = float(grid.resolution), grid.cells.shape
    set_pose(info.origin.position, info.origin.orientation, Transform.planar(*grid.origin))
    message.data = array.array("b", grid.cells.tobytes())


def grid_of(message: Message) -> OccupancyGrid:
    """Return a nav_msgs/OccupancyGrid, or say what is wrong with it."""
    info, cells = message.info, np.asarray(message.data, np.int8)
    if len(cells) != info.width * info.height:
        raise InputError(f"it has {len(cells):,} cells, not {info.width} × {info.height}")
    turn = info.origin.orientation
    # Publishers leave it at zero, because Nav2 does not look at it.
    turn = turn if any((turn.x, turn.y, turn.z, turn.w)) else Quaternion()
    origin = transform_of(info.origin.position, turn, Counter())
    if origin is None:
        raise InputError("its origin is not a valid pose")
    # The shortest decimal of that single-precision number, as the map's file has it.
    resolution = float(str(np.float32(info.resolution)))
    place = origin.x, origin.y, origin.yaw
    return OccupancyGrid(cells.reshape(info.height, info.width), resolution, place)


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
