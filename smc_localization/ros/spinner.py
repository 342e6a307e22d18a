"""Running a node's callbacks, with a short way for messages.

rclpy's executor gathers every entity anew for each message, which takes longer than an update.
"""

import time
from collections.abc import Callable
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription

from smc_localization.ros import qos

_LONGEST_BACKLOG = 0.25  # seconds of work
_EVENTS_PERIOD = 2.0  # seconds


class Perishable:
    """The callback of a sensor, whose old messages are dropped if there is no time for them."""

    def __init__(self, take: Callable[[Any], None], skip: Callable[[int], None]) -> None:
        """`skip` is told how many."""
        self._take, self._skip = take, skip
        self._worked, self._taken, self._was_behind = 0.0, 1, False  # at its last turn

    def __call__(self, message: Any) -> None:
        """Take a message."""
        self._take(message)

    def worth_taking(self, messages: list[Any], worked: float) -> list[Any]:
        """Return only the newest of a full queue, or of a long one that was not caught up with.

        `worked`: the seconds of all work so far, as a scan may be used when odometry follows it.
        """
        backlog = len(messages) * (worked - self._worked) / self._taken
        is_full = len(messages) >= qos.SENSOR.depth
        is_behind = is_full or (len(messages) > 1 and backlog > _LONGEST_BACKLOG)
        if is_full or (is_behind and self._was_behind):
            self._skip(len(messages) - 1)
            messages = messages[-1:]
        self._worked, self._taken, self._was_behind = worked, max(len(messages), 1), is_behind
        return messages


class Spinner:
    """Calls subscriptions, and timers of the default group, itself. An executor has all else.

    The node needs a timer. Subscriptions' callbacks must not create or destroy entities.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._executor = node, SingleThreadedExecutor()
        self._executor.add_node(node)
        self._worked = 0.0  # seconds, in all turns before this one
        self._events_due = 0.0
        self._gather()

    def spin_once(self) -> None:
        """Wait until something is ready, and give each topic that has messages a turn."""
        waiting = self._wait_set
        waiting.clear_entities()
        for add, handle in self._entries:
            add(handle)
        waiting.wait(-1)
        began, ready = time.monotonic(), waiting.get_ready_entities("subscription")
        for pointer, subscription, depth in self._subscriptions:
            if pointer in ready:
                callback, messages = subscription.callback, _queued(subscription, depth)
                if isinstance(callback, Perishable):
                    messages = callback.worth_taking(messages, self._worked)
                for message in messages:
                    callback(message)
        timers, asked = waiting.get_ready_entities("timer"), waiting.get_ready_entities("service")
        if timers or asked:
            self._serve(timers, bool(asked) or began >= self._events_due)
        self._worked += time.monotonic() - began

    def _serve(self, ready_timers: list[int], needs_executor: bool) -> None:
        for timer in [each for each in self._node.timers if each.handle.pointer in ready_timers]:
            if timer.callback_group is self._node.default_callback_group:
                timer.handle.call_timer()
                timer.callback()
            else:
                needs_executor = True
        if needs_executor:  # which also tells of subscribers whose QoS cannot be met
            self._events_due = time.monotonic() + _EVENTS_PERIOD
            self._executor.spin_once(0)
        if self._entities() != self._gathered:
            self._gather()

    def _entities(self) -> list[Any]:
        return [*self._node.subscriptions, *self._node.timers, *self._node.services]

    def _gather(self) -> None:
        node, self._gathered = self._node, self._entities()
        heard = [each for each in node.subscriptions if each.callback_group.can_execute(each)]
        timers, services = list(node.timers), list(node.services)
        self._subscriptions = [
            (each.handle.pointer, each, each.qos_profile.depth) for each in heard
        ]
        self._wait_set = waiting = rclpy_implementation.WaitSet(
            len(heard), 0, len(timers), 0, len(services), 0, node.context.handle
        )
        self._entries = [
            *((waiting.add_subscription, each.handle) for each in heard),
            *((waiting.add_timer, each.handle) for each in timers),
            *((waiting.add_service, each.handle) for each in services),
        ]


def _queued(subscription: Subscription, most: int) -> list[Any]:
    """Empty its queue: odometry must not fall behind slow updates."""
    messages: list[Any] = []
    take, kind = subscription.handle.take_message, subscription.msg_type
    while len(messages) < most and (taken := take(kind, subscription.raw)):
        messages.append(taken[0])
    return messages
