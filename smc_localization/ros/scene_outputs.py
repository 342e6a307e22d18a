"""Publishing the messages of a simulation."""

from collections.abc import Iterable, Mapping

from rclpy.node import Node

from smc_localization.ros import qos
from smc_localization.ros.conversion import filled, message_class
from smc_localization.sim.messages import Message


class SceneOutputs:
    """A publisher for each topic whose message package is installed."""

    def __init__(self, node: Node, types: Mapping[str, str]) -> None:
        self._publishers = {}
        for topic, kind in types.items():
            profile = qos.LATCHED if topic == "/tf_static" else qos.STREAM
            try:
                self._publishers[topic] = node.create_publisher(message_class(kind), topic, profile)
            except ImportError as error:
                node.get_logger().warning(f"{error.name} is not installed, so {topic} is off.")

    def publish(self, messages: Iterable[Message]) -> None:
        """Send those that are latched or have a subscriber."""
        for message in messages:
            output = self._publishers.get(message.topic)
            if output and (message.topic == "/tf_static" or output.get_subscription_count()):
                output.publish(filled(output.msg_type(), message.body))
