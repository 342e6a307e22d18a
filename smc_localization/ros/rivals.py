"""Noticing that another node also gives the odom frame a parent."""

import time
from collections.abc import Callable

from rclpy.node import Node

from smc_localization.pipeline.messages import Message, bare
from smc_localization.ros.listener import Listener

_MEMORY = 3.0  # seconds


class Rivals:
    """Consumers of TF mix the two without a word, and the robot seems to jump about."""

    def __init__(
        self, node: Node, moving: Listener, static: Listener, is_own: Callable[[Message], bool]
    ) -> None:
        self._name = node.get_fully_qualified_name()
        self._moving, self._static, self._is_own = moving, static, is_own
        self._parents: dict[str, str] = {}  # of each static frame
        self._static_publishers = 0
        self._parent, self._until = "", 0.0

    def hear(self, message: Message, static: bool, odom: str) -> None:
        """Take a tf2_msgs/TFMessage. `odom` is empty until that frame is known."""
        for item in message.transforms:
            child = bare(item.child_frame_id)
            if static:
                self._parents[child] = bare(item.header.frame_id)
            elif odom and child == odom and not self._is_own(item):
                self._parent, self._until = bare(item.header.frame_id), time.monotonic() + _MEMORY

    def warning(self, odom: str) -> str:
        """Return the conflict in words, if there is one."""
        before, self._static_publishers = self._static_publishers, len(self._static.publishers)
        if self._static_publishers < before:  # a static transform has no end but its publisher's
            self._parents.pop(odom, None)
        if time.monotonic() < self._until:
            parent, source = self._parent, self._moving
        elif odom in self._parents:
            parent, source = self._parents[odom], self._static
        else:
            return ""
        others = ", ".join(sorted(set(source.publishers) - {self._name})) or self._name
        return (
            f"another node also publishes {parent} -> {odom} on {source.topic}, so the robot will "
            f"seem to jump: stop that (look among {others}), or set publish_tf to never"
        )
