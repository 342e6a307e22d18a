"""Hearing a topic whatever QoS its publishers offer."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks

from smc_localization.pipeline.messages import Message
from smc_localization.ros.names import full_name


class Listener:
    """Subscribes with the QoS that is usual, and with less once a publisher offers less.

    DDS would pass nothing from a best-effort publisher to a reliable subscription, or from a
    volatile one to a latched one.
    """

    def __init__(
        self, node: Node, kind: Any, topic: str, take: Callable[[Message], None], usual: QoSProfile
    ) -> None:
        self._given, self.topic = topic, full_name(node, topic)
        self.publishers: list[str] = []  # the name of the node of each, as of the last survey
        self.misses_the_past = False  # a publisher is volatile, and should be latched
        self._node, self._kind, self._take, self._depth = node, kind, take, usual.depth
        self._subscriptions: dict[tuple[bool, bool], Any] = {}
        self._usual = _policies(usual)
        self._subscribe(*self._usual)

    def survey(self) -> None:
        """Follow the graph."""
        found = self._node.get_publishers_info_by_topic(self._given)
        self.publishers = [f"{each.node_namespace.rstrip('/')}/{each.node_name}" for each in found]
        offers = {_policies(each.qos_profile) for each in found}
        self.misses_the_past = self._usual[1] and not all(latched for _, latched in offers)
        for reliable, latched in sorted(offers):
            if not any(r <= reliable and t <= latched for r, t in self._subscriptions):
                # Both would bring every message twice, which only a latched topic can afford.
                if not self._usual[1]:
                    self.close()
                self._subscribe(reliable, latched and self._usual[1])

    def close(self) -> None:
        """End the subscriptions."""
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.popitem()[1])

    def _subscribe(self, reliable: bool, latched: bool) -> None:
        profile = QoSProfile(
            depth=self._depth,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        # rclpy would warn that such a publisher is not heard.
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._subscriptions[reliable, latched] = self._node.create_subscription(
            self._kind, self._given, self._take, profile, event_callbacks=quiet
        )


def _policies(profile: QoSProfile) -> tuple[bool, bool]:
    """Return whether it is reliable, and whether it is latched."""
    return (
        profile.reliability != ReliabilityPolicy.BEST_EFFORT,
        profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
    )
