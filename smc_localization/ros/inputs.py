"""The subscriptions to sensors, whose message packages may be missing and whose types may vary."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node

from smc_localization.pipeline.kinds import KINDS
from smc_localization.pipeline.messages import Message
from smc_localization.pipeline.parameters import CAMERA_INFO, InputParameters
from smc_localization.ros import qos
from smc_localization.ros.conversion import message_class
from smc_localization.ros.names import full_name, topics_in
from smc_localization.ros.spinner import Perishable

_TYPES = {kind.topics: kind.types for kind in KINDS} | {
    CAMERA_INFO: ("sensor_msgs/msg/CameraInfo",)
}
# One long update is no overload; so many skips within so many seconds are, until a pause this long.
_SKIPS, _WITHIN, _PAUSE = 3, 15.0, 4.0


class Inputs:
    """A topic of one possible type is subscribed to at once, any other once it has a publisher."""

    def __init__(
        self,
        node: Node,
        given: InputParameters,
        in_full: InputParameters,
        take: Callable[[str, Message], None],
        skip: Callable[[str, int], None],
    ) -> None:
        """`take` and `skip` are told the topic as `in_full` names it.

        `skip` is also told how many of a sensor's messages there was no time for.
        """
        self.faults: list[str] = []  # topics that have a publisher, and cannot be read
        self._node, self._take, self._skip = node, take, skip
        self._skipped_at: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_SKIPS))
        named = in_full.topics().items()
        self._types = {t: types for name, types in _TYPES.items() for t, n in named if n == name}
        listed = (t for name in given.topic_parameters() for t in topics_in(getattr(given, name)))
        # ROS is asked by the given name, or it would remap a topic twice.
        self._given = {full_name(node, topic): topic for topic in listed}
        self._absolute = {t: node.resolve_topic_name(self._given[t]) for t in self._types}
        self._classes: dict[str, Any] = {}
        self._subscriptions: dict[str, tuple[str, Any]] = {}
        for name in dict.fromkeys(name for names in self._types.values() for name in names):
            try:
                self._classes[name] = message_class(name)
            except ImportError:
                node.get_logger().info(f"{_missing(name)}, so {name} is not read.")
        for topic, (name, *others) in self._types.items():
            if not others and name in self._classes:
                self._subscribe(topic, name)

    def survey(self) -> list[str]:
        """Follow the graph, and return the topics that have a publisher that can be heard."""
        self.faults, heard = [], []
        for topic, absolute in self._absolute.items():
            if not self._node.count_publishers(absolute):
                continue
            publishers = self._node.get_publishers_info_by_topic(self._given[topic])
            sent = {info.topic_type for info in publishers}
            wanted = [name for name in self._types[topic] if name in sent]
            if usable := [name for name in wanted if name in self._classes]:
                if self._subscriptions.get(topic, ("",))[0] not in usable:
                    self._subscribe(topic, usable[0])
                heard.append(topic)
            elif wanted:
                self.faults.append(f"{topic} is not read: {_missing(wanted[0])}")
            elif sent:
                types = " or ".join(self._types[topic])
                self.faults.append(f"{topic} is not read: it is {min(sent)}, not {types}")
        return heard

    def overloads(self) -> list[str]:
        """Return a warning for each topic whose messages keep being skipped."""
        now = time.monotonic()
        return [
            f"the node cannot keep up with {topic}, and drops its old messages: "
            "lower its rate or the number of particles, or free some processor time"
            for topic, times in self._skipped_at.items()
            if len(times) == _SKIPS and times[-1] - times[0] < _WITHIN and now - times[-1] < _PAUSE
        ]

    def close(self) -> None:
        """End the subscriptions."""
        for _, subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)

    def _subscribe(self, topic: str, name: str) -> None:
        if topic in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions[topic][1])
        take: Callable[[Message], None] = partial(self._take, topic)
        if name not in _TYPES[CAMERA_INFO]:
            take = Perishable(take, partial(self._note_skip, topic))
        kind, given = self._classes[name], self._given[topic]
        self._subscriptions[topic] = (
            name,
            self._node.create_subscription(kind, given, take, qos.SENSOR),
        )

    def _note_skip(self, topic: str, count: int) -> None:
        self._skipped_at[topic].append(time.monotonic())
        self._skip(topic, count)


def _missing(name: str) -> str:
    return f"{name.partition('/')[0]} is not installed"
