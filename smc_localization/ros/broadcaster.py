"""map -> odom, sent so that its consumers wait neither for a scan nor for the filter."""

import threading
import time
from collections import deque

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.messages import Message, stamp_of
from smc_localization.pipeline.parameters import NodeParameters
from smc_localization.ros import qos
from smc_localization.ros.conversion import set_pose, set_time

_PERIOD = SECOND // 25
_REMEMBERED = 5000  # transforms; more than are ever dated ahead, or on their way back


class _Busy:
    """Notes since when the body of a `with` has been running."""

    def __init__(self) -> None:
        self.since: int | None = None
        self.lock = threading.Lock()  # holds back the body's end

    def __enter__(self) -> None:
        self.since = time.monotonic_ns()

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.since = None


class Broadcaster:
    """Follows odometry's stamps; while the node is too busy to read them, the wall clock."""

    def __init__(self, node: Node, parameters: NodeParameters) -> None:
        self._publisher = node.create_publisher(TFMessage, "/tf", qos.STREAM)
        self._tolerance = round(parameters.transform_tolerance * SECOND)
        self._item = TransformStamped()
        self._item.header.frame_id = parameters.map_frame
        self._message = TFMessage(transforms=[self._item])
        self._relayed = TransformStamped()
        self._now = self._sent = -_PERIOD  # odometry's newest stamp, and the last that was sent
        self._history: deque[tuple[int, float]] = deque(maxlen=_REMEMBERED)  # stamps, and x
        self._sending = False
        self._correction: Transform | None = None
        self.kept_alive = _Busy()  # within it, the last correction goes on being sent
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_alive, name="tf", daemon=True)
        self._thread.start()

    def send(
        self, odom: str, correction: Transform, now: int, news: bool, overrule: bool = False
    ) -> None:
        """Send the correction if it is `news`, or if odometry's stamp `now` has moved on.

        `overrule`: what has been dated ahead is wrong, and not just old.
        """
        jumped_back, self._now, self._sending = now < self._now, now, True
        if correction != self._correction or odom != self._item.child_frame_id:
            self._correction, self._item.child_frame_id = correction, odom
            set_pose(self._item.transform.translation, self._item.transform.rotation, correction)
        if overrule and not jumped_back:
            self._overrule(now, self._sent + self._tolerance)
        # Not the same stamp twice: tf2 would keep both, and interpolate towards the older.
        if jumped_back or now - self._sent >= (1 if news or overrule else _PERIOD):
            self._publish(now)

    def is_own(self, item: Message) -> bool:
        """Say whether a geometry_msgs/TransformStamped is a correction that was sent from here."""
        return (stamp_of(item), item.transform.translation.x) in reversed(self._history)

    def is_echo(self, message: Message) -> bool:
        """Say whether a tf2_msgs/TFMessage is the last that was sent from here."""
        items, history = message.transforms, self._history
        if len(items) != 1 or items[0].child_frame_id != self._item.child_frame_id or not history:
            return False
        return bool((stamp_of(items[0]), items[0].transform.translation.x) == history[-1])

    def relay(self, odom: str, child: str, pose: Transform, stamp: int) -> None:
        """Send odometry's own transform, for a source that does not."""
        item = self._relayed
        item.header.frame_id, item.child_frame_id = odom, child
        set_time(item.header.stamp, stamp)
        set_pose(item.transform.translation, item.transform.rotation, pose)
        self._publisher.publish(TFMessage(transforms=[item]))

    def withhold(self) -> None:
        """Let the transform lapse until the next `send`."""
        self._sending = False

    def close(self) -> None:
        """End the thread."""
        self._closed.set()
        self._thread.join()

    def _keep_alive(self) -> None:
        busy, patience = self.kept_alive, self._tolerance // 4
        pause = patience
        while not self._closed.wait(max(pause, _PERIOD // 4) / SECOND):
            with busy.lock:
                spent = 0 if busy.since is None else time.monotonic_ns() - busy.since
                pause = patience - spent if spent <= patience else min(patience, _PERIOD)
                if self._sending and spent > patience and self._now + spent > self._sent:
                    self._publish(self._now + spent)

    def _publish(self, stamp: int) -> None:
        self._sent = stamp
        set_time(self._item.header.stamp, stamp + self._tolerance)
        self._history.append((stamp + self._tolerance, self._item.transform.translation.x))
        self._publisher.publish(self._message)

    def _overrule(self, first: int, last: int) -> None:
        """Nothing can be taken back, so each sample is hidden between two new ones.

        At its very stamp, tf2 takes the later to arrive.
        """
        if stale := {stamp for stamp, _ in self._history if first <= stamp <= last}:
            around = {stamp + step for stamp in stale for step in (-1, 0, 1)}
            items = [self._copy_at(stamp) for stamp in sorted({first, *around})]
            self._publisher.publish(TFMessage(transforms=items))

    def _copy_at(self, stamp: int) -> Message:
        item = TransformStamped(
            child_frame_id=self._item.child_frame_id, transform=self._item.transform
        )
        item.header.frame_id = self._item.header.frame_id
        set_time(item.header.stamp, stamp)
        self._history.append((stamp, item.transform.translation.x))
        return item
