"""One drive through a scene, as the messages that the vehicle would publish."""

import math
from collections.abc import Iterator

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.sim import messages
from smc_localization.sim.messages import Message
from smc_localization.sim.scenes import Scene
from smc_localization.sim.vehicle import Odometer, Twist, travel, twist_of

START_NS = 1_700_000_000 * 10**9
_PERSON_RADIUS, _PERSON_BRIGHTNESS = 0.18, 45.0


class Simulation:
    """The seed decides the noise, odometry's biases and where the passers-by walk."""

    def __init__(self, scene: Scene, seed: int = 0, start_ns: int = START_NS) -> None:
        self.scene = scene
        self.start_ns = start_ns
        self.period_ns = scene.vehicle.period_ns
        self.stamp = start_ns  # of the next step's messages
        self.pose = IDENTITY  # the true one at that stamp
        wheels, self._optics, people = map(
            np.random.default_rng, np.random.SeedSequence(seed).spawn(3)
        )
        self.odometer = Odometer(scene.vehicle, wheels)
        self._route_steps = 0
        self._route_pose = IDENTITY
        count = scene.passers_by
        self._walks = np.column_stack(
            [
                people.uniform(0.0, scene.route.length, count),
                people.uniform(0.9, 1.6, count) * people.choice([-1, 1], count),
                scene.footpath * people.choice([-1, 1], count),
            ]
        ).tolist()

    @property
    def steps(self) -> int:
        """How many steps the whole route takes."""
        return round(self.scene.duration * 1e9 / self.period_ns) + 1

    def step(self, command: Twist | None = None) -> list[Message]:
        """Return the messages of this moment, then drive for one odometry period.

        Without a command it follows the route, lap after lap.
        """
        stamp, seconds = self.stamp, self.period_ns / 1e9
        twist = self._follow_route() if command is None else self.scene.vehicle.feasible(command)
        sent = [
            messages.odometry_message(stamp, self.odometer.pose, self.odometer.twist),
            messages.odometry_transform_message(stamp, self.odometer.pose),
            messages.truth_message(stamp, self.pose),
        ]
        if stamp == self.start_ns:
            sent.insert(0, messages.mount_message(stamp, self.scene.lidar.mount))
        if (stamp - self.start_ns) % self.scene.lidar.period_ns < self.period_ns:
            sent.append(self._scan(twist))
        self.pose = self.pose @ travel(twist, seconds)
        self.odometer.advance(twist, seconds)
        self.stamp += self.period_ns
        return sent

    def messages(self) -> Iterator[Message]:
        """Drive what is left of the route."""
        while self._route_steps < self.steps:
            yield from self.step()

    def _follow_route(self) -> Twist:
        self._route_steps += 1
        route, seconds = self.scene.route, self.period_ns / 1e9
        distance = route.distance_at(self._route_steps * seconds)
        x, y, heading = route.pose_at(distance)
        goal = Transform.planar(x, y, heading + self.scene.vehicle.crab_angle(distance))
        step, self._route_pose = self._route_pose.inverse() @ goal, goal
        return twist_of(step, seconds)

    def _scan(self, twist: Twist) -> Message:
        lidar = self.scene.lidar
        sweep = travel(twist, lidar.sweep_seconds)
        return messages.scan_message(
            self.stamp,
            *lidar.scan(self.scene.world, self._passers_by(), self.pose, sweep, self._optics),
            angle_min=lidar.angle_min,
            angle_increment=lidar.angle_increment,
            range_min=lidar.range_min,
            range_max=lidar.range_max,
            scan_time=lidar.period_ns / 1e9,
            time_increment=lidar.sweep_seconds / (lidar.beams - 1),
        )

    def _passers_by(self) -> Floats:
        seconds = (self.stamp - self.start_ns) / 1e9
        people = []
        for start, speed, aside in self._walks:
            x, y, heading = self.scene.route.pose_at(start + speed * seconds)
            x, y = x - aside * math.sin(heading), y + aside * math.cos(heading)
            people.append((x, y, _PERSON_RADIUS, _PERSON_BRIGHTNESS))
        return np.array(people).reshape(-1, 4)
