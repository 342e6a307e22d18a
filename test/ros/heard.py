"""Reading what a node has published, and making what it is sent."""

import math

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid

from smc_localization.geometry.transform import Transform
from smc_localization.ros.conversion import set_pose


def as_transform(position, rotation):
    return Transform(
        *(getattr(position, n) for n in "xyz"), *(getattr(rotation, n) for n in "xyzw")
    )


def pose_of(message):
    return as_transform(message.pose.pose.position, message.pose.pose.orientation)


def truth_at(messages, stamp):
    (body,) = (m.body.pose for m in messages if m.topic == "ground_truth" and m.stamp == stamp)
    return as_transform(body.position, body.orientation)


def distance(first, second):
    return math.dist(first[:2], second[:2])


def corrections(probe):
    return [t for m in probe.heard["/tf"] for t in m.transforms if t.header.frame_id == "map"]


def map_message(grid):
    message = OccupancyGrid(data=grid.cells.ravel().tolist())
    message.header.frame_id, info = "map", message.info
    info.resolution, (info.height, info.width) = grid.resolution, grid.cells.shape
    set_pose(info.origin.position, info.origin.orientation, Transform.planar(*grid.origin))
    return message


def click(pose):
    message = PoseWithCovarianceStamped()
    message.header.frame_id = "map"
    set_pose(message.pose.pose.position, message.pose.pose.orientation, pose)
    return message
