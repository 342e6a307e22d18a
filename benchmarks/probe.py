"""Installed nodes as processes of their own, and a node that talks to them over DDS.

Only for use under test/ros_env/run, which installs the package and keeps DDS on loopback.
"""

import math
import os
import signal
import subprocess
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.serialization import serialize_message
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from smc_localization.pipeline.messages import scan_of, stamp_of
from smc_localization.ros import qos
from smc_localization.ros.conversion import filled, message_class
from smc_localization.sim.messages import Message

PREFIX = Path(os.environ["SMC_PREFIX"])
WAREHOUSE = PREFIX / "share/smc_localization/maps/warehouse.yaml"
TIMEOUT = 420.0  # seconds; a busy machine may have to compile the kernels within it
_DOMAIN = 1 + os.getpid() % 100  # apart from other runs on this machine
_LIDAR = MappingProxyType({"scan": "sensor_msgs/msg/LaserScan"})
_KEEP_ALL = QoSProfile(depth=1000)


def node_command(name: str, preset: str = "", **parameters: object) -> list[str]:
    """Return the words that start an installed node."""
    words = [str(PREFIX / "lib" / "smc_localization" / name), "--ros-args"]
    if preset:
        words += ["--params-file", str(PREFIX / "share/smc_localization/config" / f"{preset}.yaml")]
    for key, value in parameters.items():
        words += ["-p", f"{key}:={value}"]
    return words


class Process:
    """A command in a process group of its own, with its output kept."""

    def __init__(self, words: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
        handle, self._log = tempfile.mkstemp(".log", dir=folder)
        self.child = subprocess.Popen(
            words,
            cwd=folder,
            env={**os.environ, "ROS_DOMAIN_ID": str(_DOMAIN), "ROS_HOME": str(folder)}
            | {"ROS_LOG_DIR": str(folder)}
            | dict(environment),
            stdout=handle,
            stderr=handle,
            start_new_session=True,
        )
        os.close(handle)
        self.expected_to_run = True

    @property
    def output(self) -> str:
        """All that it has printed."""
        return Path(self._log).read_text()

    @property
    def cpu_seconds(self) -> float:
        """The processor time of all its threads so far."""
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def wait(self) -> int:
        """Return its exit status."""
        self.expected_to_run = False
        return self.child.wait(TIMEOUT)

    def stop(self, number: int = signal.SIGINT) -> int:
        """Send a signal, and return the exit status."""
        self.child.send_signal(number)
        return self.wait()

    def close(self) -> None:
        """End it, by force if need be."""
        try:
            self.stop()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)


class Probe(ExitStack):
    """Starts processes, publishes to them and keeps what they publish. Use it in `with`."""

    def __init__(self, namespace: str = "", pose_topic: str = "pose") -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        context = rclpy.Context()
        no_handlers = SignalHandlerOptions.NO
        rclpy.init(args=[], context=context, domain_id=_DOMAIN, signal_handler_options=no_handlers)
        self.callback(context.shutdown)
        self.node = rclpy.create_node(
            "probe", namespace=namespace, context=context, start_parameter_services=False
        )
        self.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self.callback(self._executor.shutdown)
        self.heard: defaultdict[str, list[Any]] = defaultdict(list)
        self.heard_at: defaultdict[str, list[float]] = defaultdict(list)
        self._processes: list[Process] = []
        self._publishers: dict[str, Any] = {}
        self.publisher("odom", "nav_msgs/msg/Odometry")
        self.publisher("/tf", "tf2_msgs/msg/TFMessage")
        self.publisher("/tf_static", "tf2_msgs/msg/TFMessage")
        self._waiting_scans: deque[tuple[Message, int]] = deque()
        self._odometry: list[int] = []  # the first and the last stamp that was delivered
        self._pose_topic = pose_topic
        self.poses = self.listen(pose_topic, PoseWithCovarianceStamped)
        self.listen("status", String, qos.ALL_LATCHED)
        self.listen("/diagnostics", DiagnosticArray)

    def start(self, words: Sequence[str], **environment: str) -> Process:
        """Start a command in `folder`. It is stopped on leaving `with`."""
        process = Process(words, self.folder, environment)
        self.callback(process.close)
        self._processes.append(process)
        return process

    def listen(self, topic: str, kind: type, profile: QoSProfile = _KEEP_ALL) -> list[Any]:
        """Subscribe, and return the list that the messages will be added to."""

        def keep(message: Any) -> None:
            self.heard_at[topic].append(time.perf_counter())
            self.heard[topic].append(message)

        self.node.create_subscription(kind, topic, keep, profile)
        return self.heard[topic]

    @property
    def status(self) -> str:
        """The latest status."""
        return self.heard["status"][-1].data if self.heard["status"] else ""

    @property
    def diagnosis(self) -> dict[str, Any]:
        """The latest diagnostics: their values, `level` and `message`."""
        if not self.heard["/diagnostics"]:
            return {"level": None, "message": ""}
        (item,) = self.heard["/diagnostics"][-1].status
        return {"level": item.level, "message": item.message} | {
            v.key: v.value for v in item.values
        }

    def spin(self, seconds: float) -> None:
        """Take messages for a while."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def until(
        self, condition: Callable[[], object], meanwhile: Callable[[], object] | None = None
    ) -> None:
        """Take messages until the condition holds, or fail with the logs."""
        end = time.monotonic() + TIMEOUT
        while not condition():
            died = any(p.expected_to_run and p.child.poll() is not None for p in self._processes)
            if died or time.monotonic() > end:
                logs = "\n".join(process.output for process in self._processes)
                raise RuntimeError(f"{'a process ended' if died else 'timed out'}:\n{logs}")
            if meanwhile:
                meanwhile()
                self.spin(0.025)
            else:
                self._executor.spin_once(0.05)

    def call(self, name: str, kind: Any, **fields: object) -> Any:
        """Call a service, and return its response."""
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def publish(self, message: Message) -> None:
        """Send a message of the simulator or of a recording."""
        self.publisher(message.topic, message.type).publish(self.serialised(message))

    def connect(self, sensors: Mapping[str, str] = _LIDAR, odom_frame: str = "odom") -> None:
        """Wait until an active estimator hears odometry, TF, and topics of the given types.

        A publisher cannot tell when a best-effort subscriber has found it, so this sends faulty
        messages, which change nothing, until the estimator's diagnostics count them.
        """
        odometry = Odometry()
        odometry.header.frame_id, odometry.child_frame_id = odom_frame, "base_link"
        odometry.pose.pose.position.x = math.nan

        def knock() -> None:
            for topic, kind in sensors.items():
                self.publisher(topic, kind).publish(_faulty(kind))
            self._publishers["odom"].publish(odometry)
            self._publishers["/tf"].publish(TFMessage(transforms=[TransformStamped()]))

        if any(process.child.poll() is not None for process in self._processes):
            self.spin(0.5)  # the last report of a node that has ended would pass for this one's
        self.heard["/diagnostics"].clear()
        signs = {"invalid_poses", "invalid_frames", *(f"sensor {topic}" for topic in sensors)}
        self.until(lambda: signs <= self.diagnosis.keys(), knock)
        self._waiting_scans.clear()
        self._odometry = []

    def deliver(self, messages: Iterable[Message], settle: float = 0.0) -> dict[int, float]:
        """Send each scan after its odometry and await its pose, so that nothing is dropped.

        Return the seconds from scan to pose, by stamp. `settle` is the time that the node gets
        to take the odometry before a scan follows.
        """
        delays: dict[int, float] = {}
        for message in messages:
            if self._odometry and message.stamp > self._odometry[-1]:
                delays |= self._deliver_scans(settle)
            if message.topic == "scan":
                converted = scan_of(message.body)
                assert not isinstance(converted, str)
                self._waiting_scans.append((message, message.stamp + converted[1]))
                continue
            self.publish(message)
            if message.topic in ("odom", "/tf"):
                self._odometry[1:] = [message.stamp]
        return delays | self._deliver_scans(settle)

    def _deliver_scans(self, settle: float) -> dict[int, float]:
        delays = {}
        while self._odometry and self._waiting_scans:
            scan, end_of_sweep = self._waiting_scans[0]
            if end_of_sweep > self._odometry[-1]:
                break
            self._waiting_scans.popleft()
            if scan.stamp >= self._odometry[0]:
                delays[scan.stamp] = self._time_scan(scan, settle)
        return delays

    def _time_scan(self, scan: Message, settle: float) -> float:
        data, before = self.serialised(scan), len(self.poses)
        self.spin(settle)
        sent_at = time.perf_counter()
        self._publishers["scan"].publish(data)
        self.until(lambda: len(self.poses) > before and stamp_of(self.poses[-1]) == scan.stamp)
        return self.heard_at[self._pose_topic][-1] - sent_at

    def serialised(self, message: Message) -> bytes:
        """Return a message as it goes on the wire."""
        return serialize_message(filled(message_class(message.type)(), message.body))

    def publisher(self, topic: str, kind: str) -> Any:
        """Return the publisher of a topic, made if it is new."""
        if topic not in self._publishers:
            profile = qos.LATCHED if topic == "/tf_static" else qos.STREAM
            self._publishers[topic] = self.node.create_publisher(
                message_class(kind), topic, profile
            )
        return self._publishers[topic]


def _faulty(kind: str) -> Any:
    """Return a message that is never used, having no frame."""
    return LaserScan(angle_min=math.nan) if kind.endswith("LaserScan") else message_class(kind)()
