"""The `gazebo_rig` node: it steers a vehicle in Gazebo, and adds the sensors that Gazebo lacks."""

from collections import Counter
from dataclasses import dataclass

from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry

from smc_localization.base.parameters import parameter
from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import Transform
from smc_localization.pipeline.messages import Message, stamp_of, transform_of
from smc_localization.ros import process, qos
from smc_localization.ros.names import full_name
from smc_localization.ros.scene_node import SceneNode, SceneParameters
from smc_localization.sim.gazebo import pilot
from smc_localization.sim.gazebo.rig import Rig, topic_types
from smc_localization.sim.gazebo.worlds import WORLDS

_TRUTH = "true_odom"
_COMMAND_PERIOD = SECOND // 20
_LONGEST_GAP = 5 * SECOND
_WATCH_PERIOD, _PATIENCE = 0.25, 15.0  # seconds


@dataclass(frozen=True)
class GazeboRigParameters(SceneParameters):
    """Which world Gazebo runs, and who steers."""

    world: str = parameter("warehouse", "The world that Gazebo runs.", choices=tuple(WORLDS))


class GazeboRigNode(SceneNode[GazeboRigParameters]):
    """It runs on the stamps of Gazebo's poses, and sets off once `status` is not waiting."""

    def __init__(self) -> None:
        super().__init__("gazebo_rig", GazeboRigParameters)
        self._scene = WORLDS[self.settings.world]()
        self.advertise(topic_types(self._scene))
        self._rig: Rig | None = None
        self._commanded_at, self._waited = 0, 0.0
        self.create_subscription(Odometry, _TRUTH, self._on_truth, qos.ODOMETRY)
        if self.settings.driver == "route":
            self._commands = self.create_publisher(Twist, "cmd_vel", qos.NEWEST)
            self.hold_for_estimator()
        process.wall_timer(self, _WATCH_PERIOD, self._watch)

    def _on_truth(self, message: Message) -> None:
        stamp, place = stamp_of(message), message.pose.pose
        pose = transform_of(place.position, place.orientation, Counter())
        if not pose:
            return
        if not self._rig or not 0 <= stamp - self._rig.stamp < _LONGEST_GAP:  # Gazebo was reset
            self._rig = Rig(self._scene, self.settings.seed, stamp, pose)
        if stamp > self._rig.stamp:
            self.send(self._rig.advance(stamp, pose))
        is_driving = self.settings.driver == "route" and not self.held
        if is_driving and abs(stamp - self._commanded_at) >= _COMMAND_PERIOD:
            self._commanded_at = stamp
            self._steer(pose)

    def _steer(self, pose: Transform) -> None:
        twist = Twist()
        linear = twist.linear
        linear.x, linear.y, linear.z, twist.angular.z = pilot.command(self._scene, pose)
        self._commands.publish(twist)

    def _watch(self) -> None:
        self._waited += _WATCH_PERIOD
        if not self._rig and self._waited == _PATIENCE:
            topic = full_name(self, _TRUTH)
            text = f"nothing has arrived on {topic}: are Gazebo and ros_gz_bridge running?"
            self.get_logger().warning(text)
