"""The heartbeat by which Nav2's lifecycle manager knows that an active node is alive."""

import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from enum import Enum, auto

from bond.msg import Status
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.serialization import deserialize_message

from smc_localization.ros import qos
from smc_localization.ros.conversion import set_time

_CONNECT_TIMEOUT, _HEARTBEAT_TIMEOUT, _DISCONNECT_TIMEOUT = 10.0, 4.0, 2.0  # seconds
_DYING_PERIOD = 0.05


class _State(Enum):
    WAITING = auto()
    ALIVE = auto()
    DYING = auto()
    DEAD = auto()


class _NeverExecuted(MutuallyExclusiveCallbackGroup):
    def can_execute(self, _: object) -> bool:
        return False


class Bond:
    """Beats and listens on a thread of its own, so no search or map can hold it up.

    The executor never sees the topic: every Nav2 server beats on it, and would wake it.
    """

    def __init__(self, node: Node, period: float) -> None:
        self._period = period
        self._publisher = node.create_publisher(Status, "bond", qos.STREAM)
        self._subscription = node.create_subscription(
            Status, "bond", lambda _: None, qos.STREAM, callback_group=_NeverExecuted(), raw=True
        )
        self._message = Status(
            id=node.get_name(), heartbeat_timeout=_HEARTBEAT_TIMEOUT, heartbeat_period=period
        )
        self._state, self._deadline = _State.DEAD, 0.0
        self._peer = ""
        self._skipped: deque[str] = deque(maxlen=16)  # our instances, and those of former peers
        self._lock, self._closed = threading.Condition(), False
        self._thread = threading.Thread(target=self._run, name="bond", daemon=True)
        self._thread.start()

    def form(self) -> None:
        """Offer a new bond."""
        with self._lock:
            self._message.instance_id = str(uuid.uuid4())
            self._skipped += self._peer, self._message.instance_id
            list(self._heard())
            self._enter(_State.WAITING, _CONNECT_TIMEOUT)

    def part(self) -> None:
        """Break the bond, if there is one."""
        with self._lock:
            if self._state in (_State.WAITING, _State.ALIVE):
                was_alive = self._state is _State.ALIVE
                self._enter(_State.DYING if was_alive else _State.DEAD, _DISCONNECT_TIMEOUT)

    def close(self) -> None:
        """Break it, and end the thread."""
        self.part()
        with self._lock:
            self._closed = True
            self._lock.notify()
        self._thread.join()

    def _run(self) -> None:
        with self._lock:
            while not self._closed:
                if self._state is not _State.DEAD:
                    self._step()
                pauses = {_State.DEAD: None, _State.DYING: _DYING_PERIOD}
                self._lock.wait(pauses.get(self._state, self._period))

    def _step(self) -> None:
        for status in self._heard():
            self._peer = status.instance_id
            if not status.active:
                self._enter(_State.DEAD)
                return
            if self._state is _State.WAITING:
                self._enter(_State.ALIVE)
        if self._state is not _State.ALIVE and time.monotonic() > self._deadline:
            self._state = _State.DEAD
        else:
            self._beat()

    def _heard(self) -> Iterator[Status]:
        handle, name = self._subscription.handle, self._message.id
        while taken := handle.take_message(Status, True):
            if name.encode() in taken[0]:
                status = deserialize_message(taken[0], Status)
                if status.id == name and status.instance_id not in self._skipped:
                    yield status

    def _enter(self, state: _State, timeout: float = 0.0) -> None:
        self._state, self._deadline = state, time.monotonic() + timeout
        self._beat()
        self._lock.notify()

    def _beat(self) -> None:
        self._message.active = self._state in (_State.WAITING, _State.ALIVE)
        set_time(self._message.header.stamp, time.time_ns())
        self._publisher.publish(self._message)
