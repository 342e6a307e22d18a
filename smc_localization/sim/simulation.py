"""One drive through a scene, as the messages that the vehicle would publish."""

import math
from collections.abc import Iterator
from operator import attrgetter

from smc_localization.geometry.transform import Transform
from smc_localization.sim import crowd, messages
from smc_localization.sim.device import Device, random_stream
from smc_localization.sim.messages import Message
from smc_localization.sim.scene import Scene
from smc_localization.sim.sensor import Instant
from smc_localization.sim.vehicle import Twist, travel, twist_of

START_NS = 1_700_000_000 * 10**9
_LANE = 3.0  # metres from the route to the traffic


class Simulation:
    """The seed decides the noise, the biases of odometry and sensors, and who passes by."""

    def __init__(
        self, scene: Scene, seed: int = 0, start_ns: int = START_NS, start: float = 0.0
    ) -> None:
        """It sets off `start` metres along the route. Odometry starts at its own origin."""
        self.scene = scene
        self.start_ns = start_ns
        self.period_ns = scene.vehicle.period_ns
        self.stamp = start_ns  # of the next step's messages
        self.odometer = scene.vehicle.odometer(random_stream(seed, "odometry"))
        self._crowd = crowd.Crowd(scene.route)
        self._crowd.add(
            crowd.PERSON, scene.passers_by, scene.footpath, random_stream(seed, "people")
        )
        self._crowd.add(crowd.CAR, scene.traffic, _LANE, random_stream(seed, "traffic"))
        self._devices = {each.name: Device(each, seed, start_ns) for each in scene.sensors}
        self._under_way: list[Message] = []
        self._kidnaps: list[tuple[float, float]] = []
        self._route_steps, self._head_start, self._travelled = 0, start, 0.0
        self._place = self._route_pose = self._goal()

    @property
    def steps(self) -> int:
        """How many steps the whole route takes."""
        return round(self.scene.duration * 1e9 / self.period_ns) + 1

    @property
    def seconds(self) -> float:
        """The time from the start to the next step."""
        return (self.stamp - self.start_ns) / 1e9

    @property
    def pose(self) -> Transform:
        """The true pose at the next step."""
        return self._place @ self.scene.vehicle.posture(self._travelled, self.seconds)

    @property
    def types(self) -> dict[str, str]:
        """The message type on each topic."""
        types = {"odom": messages.ODOMETRY, messages.TRUTH_TOPIC: messages.POSE}
        types["/tf_static"] = messages.TRANSFORMS
        if not self.scene.vehicle.mavros:
            types["/tf"] = messages.TRANSFORMS
        for sensor in self.scene.sensors:
            types |= sensor.types
        return types

    def silence(self, name: str, after: float, seconds: float = math.inf) -> None:
        """Have a sensor send nothing for a while, from `after` seconds after the start."""
        begin = after * 1e9
        self._devices[self.scene.sensor(name).name].silences.append((begin, begin + seconds * 1e9))

    def kidnap(self, distance: float, after: float = 0.0) -> None:
        """Put the vehicle `distance` metres further along its route, unknown to odometry.

        That happens `after` seconds after the start, or at the next step if that has passed.
        """
        self._kidnaps = sorted([*self._kidnaps, (after, distance)])

    def step(self, command: Twist | None = None) -> list[Message]:
        """Return the messages that are sent by this moment, then drive for one odometry period.

        Without a command it follows the route, lap after lap.
        """
        while self._kidnaps and self._kidnaps[0][0] <= self.seconds:
            self._head_start += self._kidnaps.pop(0)[1]
            self._place = self._route_pose = self._goal()
        vehicle, seconds = self.scene.vehicle, self.period_ns / 1e9
        twist = self._follow_route() if command is None else vehicle.feasible(command)
        waiting = self._under_way + self._own_messages()
        for device in self._devices.values():
            while device.next_ns < self.stamp + self.period_ns:
                waiting += device.frame(self._instant(device.next_ns, twist))
        waiting.sort(key=attrgetter("stamp"))
        sent = [message for message in waiting if message.stamp <= self.stamp]
        self._under_way = waiting[len(sent) :]
        self._place = self._place @ travel(twist, seconds)
        self._travelled += math.hypot(*twist[:2]) * seconds
        self.stamp += self.period_ns
        self.odometer.advance(twist, seconds, vehicle.posture(self._travelled, self.seconds))
        return sent

    def messages(self, seconds: float = math.inf) -> Iterator[Message]:
        """Drive what is left of the route, or only for so many seconds."""
        start = self.stamp
        while self._route_steps < self.steps and self.stamp - start < seconds * 1e9:
            yield from self.step()

    def _own_messages(self) -> list[Message]:
        stamp, odometer, mavros = self.stamp, self.odometer, self.scene.vehicle.mavros
        frame = messages.MAP_FRAME if mavros else messages.ODOM_FRAME
        sent = [messages.odometry_message(stamp, odometer.pose, odometer.twist, frame=frame)]
        if not mavros:
            sent.append(messages.odometry_transform_message(stamp, odometer.pose))
        if stamp == self.start_ns:
            mounts = {sensor.frame: sensor.mount for sensor in self.scene.sensors}
            sent.insert(0, messages.mounts_message(stamp, mounts))
        return [*sent, messages.truth_message(stamp, self.pose)]

    def _goal(self) -> Transform:
        route, seconds = self.scene.route, self._route_steps * (self.period_ns / 1e9)
        distance = route.distance_at(seconds) + self._head_start
        x, y, heading = route.pose_at(distance)
        return Transform.planar(x, y, heading + self.scene.vehicle.crab_angle(distance))

    def _follow_route(self) -> Twist:
        self._route_steps += 1
        before, self._route_pose = self._route_pose, self._goal()
        return twist_of(before.inverse() @ self._route_pose, self.period_ns / 1e9)

    def _instant(self, stamp: int, twist: Twist) -> Instant:
        late, seconds = (stamp - self.stamp) / 1e9, (stamp - self.start_ns) / 1e9
        speed = math.hypot(*twist[:2])
        travelled, posture = self._travelled + speed * late, self.scene.vehicle.posture
        now = posture(travelled, seconds)

        def ahead(more: float) -> Transform:
            then = posture(travelled + speed * more, seconds + more)
            return now.inverse() @ travel(twist, more) @ then

        base = self._place @ travel(twist, late) @ now
        return Instant(stamp, self.scene.world, self._crowd.at(seconds), base, ahead)
