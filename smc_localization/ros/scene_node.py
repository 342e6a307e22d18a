"""What the nodes that publish a simulated scene share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rclpy.node import Node
from std_msgs.msg import String

from smc_localization.base.parameters import Parameters, parameter
from smc_localization.estimators.estimate import Status
from smc_localization.ros import qos
from smc_localization.ros.conversion import filled, message_class
from smc_localization.ros.parameters import DeclaredParameters
from smc_localization.sim.messages import Message


@dataclass(frozen=True)
class SceneParameters(Parameters):
    """What one drive through a scene may do otherwise than the next."""

    seed: int = parameter(0, "Seed of the noise and of any passers-by.", limits=(0, 2**31 - 1))
    driver: str = parameter("route", "What steers the vehicle.", choices=("route", "cmd_vel"))


Settings = TypeVar("Settings", bound=SceneParameters)


class SceneNode(Node, Generic[Settings]):
    """Its parameters are read once, at the start."""

    def __init__(self, name: str, group: type[Settings]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.settings = DeclaredParameters(self, group, lambda _: "restart the node").current()
        self.held = False  # the vehicle is to stand still
        self._outputs: dict[str, Any] = {}

    def advertise(self, types: Mapping[str, str]) -> None:
        """Create a publisher for each topic whose message package is installed."""
        for topic, kind in types.items():
            profile = qos.LATCHED if topic == "/tf_static" else qos.STREAM
            try:
                self._outputs[topic] = self.create_publisher(message_class(kind), topic, profile)
            except ImportError as error:
                self.get_logger().warning(f"{error.name} is not installed, so {topic} is off.")

    def send(self, messages: Iterable[Message]) -> None:
        """Publish those that are latched or have a subscriber."""
        for message in messages:
            output = self._outputs.get(message.topic)
            if output and (message.topic == "/tf_static" or output.get_subscription_count()):
                output.publish(filled(output.msg_type(), message.body))

    def hold_for_estimator(self) -> None:
        """Be `held` until `status` is first not waiting."""
        self.held = True
        self.create_subscription(String, "status", self._on_status, qos.LATCHED)

    def _on_status(self, message: String) -> None:
        self.held = self.held and message.data == Status.WAITING.value
