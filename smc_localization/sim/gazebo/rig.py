"""The messages that Gazebo does not make, derived from its true poses."""

import math

from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.sim import messages
from smc_localization.sim.crowd import Crowd
from smc_localization.sim.device import Device, random_stream
from smc_localization.sim.drone import Drone
from smc_localization.sim.lidar import Lidar
from smc_localization.sim.messages import Message
from smc_localization.sim.scene import Scene
from smc_localization.sim.sensor import Instant, Sensor
from smc_localization.sim.vehicle import twist_of

_FASTEST = 20.0  # m/s; a faster step is a teleport, which no sensor feels
_TAKE_OFF = 0.02  # metres


def topic_types(scene: Scene) -> dict[str, str]:
    """Return the message type on each topic that a rig publishes."""
    types = {messages.TRUTH_TOPIC: messages.POSE, "/tf_static": messages.TRANSFORMS}
    if isinstance(scene.vehicle, Drone):
        types |= {"odom": messages.ODOMETRY, "/tf": messages.TRANSFORMS}
    return types | {t: kind for sensor in _derived(scene) for t, kind in sensor.types.items()}


class Rig:
    """Cameras, radars, every sensor's mount, and a drone's drift, since Gazebo's has none."""

    def __init__(self, scene: Scene, seed: int, stamp: int, pose: Transform) -> None:
        self.stamp, self._pose, self._scene = stamp, pose, scene
        self._devices = [Device(sensor, seed, stamp) for sensor in _derived(scene)]
        self._odometer = scene.vehicle.odometer(random_stream(seed, "odometry"))
        self._flying = False
        self._nobody = Crowd(scene.route).at(0.0)
        mounts = {sensor.frame: sensor.mount for sensor in scene.sensors}
        self._under_way = [messages.mounts_message(stamp, mounts)]

    def advance(self, stamp: int, pose: Transform) -> list[Message]:
        """Take a later true pose, and return the messages that are sent by then."""
        seconds = (stamp - self.stamp) / SECOND
        before = self._pose if math.dist(pose[:3], self._pose[:3]) < _FASTEST * seconds else pose
        step = before.inverse() @ pose
        waiting = [*self._under_way, messages.truth_message(stamp, pose)]
        if isinstance(self._scene.vehicle, Drone):
            waiting += self._odometry(stamp, before, pose)

        def ahead(more: float) -> Transform:
            return IDENTITY.towards(step, more / seconds)

        for device in self._devices:
            while (moment := device.next_ns) <= stamp:
                base = before @ ahead((moment - self.stamp) / SECOND)
                waiting += device.frame(
                    Instant(moment, self._scene.world, self._nobody, base, ahead)
                )
        self.stamp, self._pose = stamp, pose
        self._under_way = [message for message in waiting if message.stamp > stamp]
        return [message for message in waiting if message.stamp <= stamp]

    def _odometry(self, stamp: int, before: Transform, pose: Transform) -> list[Message]:
        odometer, seconds = self._odometer, (stamp - self.stamp) / SECOND
        # Drift on the ground would turn the map from the truth, by how long the start took.
        self._flying |= pose.z > _TAKE_OFF
        if self._flying:
            twist = twist_of(before.flattened().inverse() @ pose.flattened(), seconds)
            odometer.advance(twist, seconds, pose.flattened().inverse() @ pose)
        return [
            messages.odometry_message(stamp, odometer.pose, odometer.twist),
            messages.odometry_transform_message(stamp, odometer.pose),
        ]


def _derived(scene: Scene) -> list[Sensor]:
    return [sensor for sensor in scene.sensors if not isinstance(sensor, Lidar)]
