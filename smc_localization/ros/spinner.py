"""Running a node's callbacks, with a short way for messages.

rclpy's executor gathers every entity anew for each message, which takes longer than an update.
"""

from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription

from smc_localization.ros import qos


class Spinner:
    """Calls subscriptions' callbacks itself, and leaves all else to an executor.

    The node needs a timer, at whose ticks the executor also sees to its tasks and events. Only
    what the executor calls may create or destroy entities.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._executor = node, SingleThreadedExecutor()
        self._executor.add_node(node)
        self._gather()

    def spin_once(self) -> None:
        """Wait until something is ready, and give each topic that has messages a turn."""
        waiting = self._wait_set
        waiting.clear_entities()
        for add, handle in self._entries:
            add(handle)
        waiting.wait(-1)
        ready = waiting.get_ready_entities("subscription")
        for pointer, subscription, most in self._subscriptions:
            for _ in range(most if pointer in ready else 0):
                taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
                if not taken:
                    break
                subscription.callback(taken[0])
        if waiting.get_ready_entities("timer") or waiting.get_ready_entities("service"):
            self._executor.spin_once(0)
            self._gather()

    def _gather(self) -> None:
        node = self._node
        heard = [each for each in node.subscriptions if each.callback_group.can_execute(each)]
        timers, services = list(node.timers), list(node.services)
        self._subscriptions = [(each.handle.pointer, each, _at_once(each)) for each in heard]
        self._wait_set = waiting = rclpy_implementation.WaitSet(
            len(heard), 0, len(timers), 0, len(services), 0, node.context.handle
        )
        self._entries = [
            *((waiting.add_subscription, each.handle) for each in heard),
            *((waiting.add_timer, each.handle) for each in timers),
            *((waiting.add_service, each.handle) for each in services),
        ]


def _at_once(subscription: Subscription) -> int:
    """A long queue is odometry's, and is emptied: it must not fall behind slow updates."""
    depth: int = subscription.qos_profile.depth
    return depth if depth > qos.SENSOR.depth else 1
