"""Steering along a route, as someone would who sees where the vehicle truly is."""

import math

from smc_localization.geometry.transform import Transform
from smc_localization.sim.drone import Drone
from smc_localization.sim.scene import Scene

_LOOK_AHEAD = 1.2  # metres
_CAUTION = 1.5  # the speed is divided by 1 + this for each radian off course
_CLIMB_TIME = 1.0  # seconds


def command(scene: Scene, pose: Transform) -> tuple[float, float, float, float]:
    """Return the velocity in the base's axes and the yaw rate, towards the route a little ahead.

    It remembers nothing, so a vehicle that is carried off goes on from where it is put down.
    """
    route, vehicle = scene.route, scene.vehicle
    along = route.nearest(pose.x, pose.y) + _LOOK_AHEAD
    x, y, _ = route.pose_at(along)
    goal = pose.flattened().inverse() @ Transform(x, y)
    bearing, distance = math.atan2(goal.y, goal.x), math.hypot(goal.x, goal.y)
    speed = route.speed / (1 + _CAUTION * abs(bearing))
    turn = 2 * speed * bearing / _LOOK_AHEAD
    if not isinstance(vehicle, Drone):
        return speed * max(math.cos(bearing), 0.0), 0.0, 0.0, turn
    height = vehicle.height + vehicle.swoop * math.sin(3 * math.tau * along / route.length)
    speed *= min(max(pose.z / vehicle.height * 2, 0.0), 1.0) / distance  # it climbs first
    climb = min((height - pose.z) / _CLIMB_TIME, route.speed)
    velocity = pose.inverse().rotate(speed * (x - pose.x), speed * (y - pose.y), climb)
    return *velocity, turn
