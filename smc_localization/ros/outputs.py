"""The topics on which every estimator publishes its pose."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry, Path
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import Float32
from visualization_msgs.msg import Marker

from smc_localization.base.arrays import Floats
from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.jumps import Twist
from smc_localization.pipeline.messages import POSE_BLOCK, Message
from smc_localization.ros import cdr, qos
from smc_localization.ros.conversion import set_pose, set_time
from smc_localization.ros.markers import particle_marker, status_marker

ODOMETRY_TOPIC = "corrected_odom"
LONGEST_PATH = 5000
_PATH_STEP = 0.25  # metres


class Contract(NamedTuple):
    """What differs in a node that stands in for another."""

    pose_topic: str = "pose"
    pose_qos: QoSProfile = qos.STREAM
    cloud_qos: QoSProfile = qos.NEWEST


class Outputs:
    """Each message is built only if its topic has a subscriber, or is latched."""

    def __init__(self, node: Node, frame: str, contract: Contract) -> None:
        self._frame, self._pose_is_latched = frame, contract.pose_qos is qos.LATCHED
        self._odometry = node.create_publisher(Odometry, ODOMETRY_TOPIC, qos.STREAM)
        self._pose = node.create_publisher(
            PoseWithCovarianceStamped, contract.pose_topic, contract.pose_qos
        )
        self._ess = node.create_publisher(Float32, "ess", qos.STREAM)
        self._particles = node.create_publisher(PoseArray, "particles", qos.NEWEST)
        self._path = node.create_publisher(Path, "path", qos.NEWEST)
        self._strokes = node.create_publisher(Marker, "particle_marker", qos.NEWEST)
        self._text = node.create_publisher(Marker, "status_marker", qos.NEWEST)
        self._estimate: Estimate | None = None
        try:
            from nav2_msgs.msg import ParticleCloud
        except ImportError:
            self._cloud = None
            node.get_logger().info("nav2_msgs is not installed, so particle_cloud is off.")
        else:
            self._cloud = node.create_publisher(ParticleCloud, "particle_cloud", contract.cloud_qos)
        # Reused, because making a message takes longer than filling it.
        self._pose_message, self._odometry_message = PoseWithCovarianceStamped(), Odometry()
        self._trail: deque[tuple[int, Transform]] = deque(maxlen=LONGEST_PATH)

    def publish_pose(self, estimate: Estimate) -> None:
        """Publish an estimate, and add it to the path."""
        pose, self._estimate = estimate.pose, estimate
        if self._pose_is_latched or self._pose.get_subscription_count():
            self._pose.publish(self._posed(self._pose_message, estimate))
        if self._trail and estimate.stamp < self._trail[-1][0]:
            self.clear_path()
        if not self._trail or math.dist(pose[:3], self._trail[-1][1][:3]) >= _PATH_STEP:
            self._trail.append((estimate.stamp, pose))

    @property
    def odometry_is_wanted(self) -> bool:
        """Whether the corrected odometry has a subscriber."""
        return bool(self._odometry.get_subscription_count())

    def publish_odometry(self, estimate: Estimate, base: str, twist: Twist) -> None:
        """Publish a pose with the base's velocity."""
        message = self._posed(self._odometry_message, estimate)
        message.child_frame_id = base
        linear, angular = message.twist.twist.linear, message.twist.twist.angular
        linear.x, linear.y, linear.z = map(float, twist.linear)
        angular.x, angular.y, angular.z = map(float, twist.angular)
        self._odometry.publish(message)

    def publish_ess(self, estimate: Estimate) -> None:
        """Publish the effective sample size."""
        if self._ess.get_subscription_count():
            self._ess.publish(Float32(data=float(estimate.ess)))

    def publish_particles(self, stamp: int, particles: Callable[[], tuple[Floats, Floats]]) -> None:
        """Publish the poses and weights that `particles` returns."""
        as_array = self._particles.get_subscription_count()
        cloud = self._cloud if self._cloud and self._cloud.get_subscription_count() else None
        drawn = self._estimate if self._strokes.get_subscription_count() else None
        if as_array or cloud or drawn:
            poses, weights = particles()
            if drawn:
                self._strokes.publish(particle_marker(poses, weights, drawn, self._frame))
            if as_array:
                self._particles.publish(cdr.pose_array(stamp, self._frame, poses))
            if cloud:
                cloud.publish(cdr.particle_cloud(stamp, self._frame, poses, weights))

    def publish_status(self, status: Status) -> None:
        """Publish the status as text for RViz."""
        if self._text.get_subscription_count():
            self._text.publish(status_marker(status, self._estimate, self._frame))

    def publish_path(self) -> None:
        """Publish the most recent poses, as they were known at the time."""
        if self._trail and self._path.get_subscription_count():
            stamps, poses = zip(*self._trail, strict=True)
            self._path.publish(cdr.path(self._frame, np.array(stamps), np.array(poses)))

    def clear_path(self) -> None:
        """Start the path again."""
        self._trail.clear()

    def _posed(self, message: Message, estimate: Estimate) -> Message:
        message.header.frame_id = self._frame
        set_time(message.header.stamp, estimate.stamp)
        set_pose(message.pose.pose.position, message.pose.pose.orientation, estimate.pose)
        block = POSE_BLOCK[2 if len(estimate.covariance) == 3 else 3]
        message.pose.covariance.reshape(6, 6)[block] = estimate.covariance
        return message
