"""The end of bridge.py that runs in Gazebo's Python. It converts what ros_gz_bridge would."""

import json
import os
import pickle
import signal
import sys
import threading
from functools import partial
from types import SimpleNamespace as Fields

from gz.msgs11.clock_pb2 import Clock
from gz.msgs11.laserscan_pb2 import LaserScan
from gz.msgs11.odometry_pb2 import Odometry
from gz.msgs11.pose_v_pb2 import Pose_V
from gz.msgs11.twist_pb2 import Twist
from gz.transport14 import Node

NO_COVARIANCE = [0.0] * 36


def copy(message, names):
    return Fields(**{name: getattr(message, name) for name in names})


def time(stamp):
    return Fields(sec=stamp.sec, nanosec=stamp.nsec)


def frame(message, key):
    (name,) = (pair.value[0] for pair in message.header.data if pair.key == key)
    return name.replace("::", "/")


def header(message):
    return Fields(stamp=time(message.header.stamp), frame_id=frame(message, "frame_id"))


def clock(message):
    return Fields(clock=time(message.sim))


def scan(message):
    return Fields(
        header=Fields(stamp=time(message.header.stamp), frame_id=message.frame.replace("::", "/")),
        angle_increment=message.angle_step,
        time_increment=0.0,
        scan_time=0.0,
        ranges=list(message.ranges),
        intensities=list(message.intensities),
        **vars(copy(message, ("angle_min", "angle_max", "range_min", "range_max"))),
    )


def odometry(message):
    pose, twist = message.pose, message.twist
    place = Fields(position=copy(pose.position, "xyz"), orientation=copy(pose.orientation, "xyzw"))
    velocity = Fields(linear=copy(twist.linear, "xyz"), angular=copy(twist.angular, "xyz"))
    return Fields(
        header=header(message),
        child_frame_id=frame(message, "child_frame_id"),
        pose=Fields(pose=place, covariance=NO_COVARIANCE),
        twist=Fields(twist=velocity, covariance=NO_COVARIANCE),
    )


def transform(pose):
    move = Fields(translation=copy(pose.position, "xyz"), rotation=copy(pose.orientation, "xyzw"))
    return Fields(header=header(pose), child_frame_id=frame(pose, "child_frame_id"), transform=move)


def transforms(message):
    return Fields(transforms=[transform(pose) for pose in message.pose])


PAIRS = {
    ("GZ_TO_ROS", "gz.msgs.Clock", "rosgraph_msgs/msg/Clock"): (Clock, clock),
    ("GZ_TO_ROS", "gz.msgs.LaserScan", "sensor_msgs/msg/LaserScan"): (LaserScan, scan),
    ("GZ_TO_ROS", "gz.msgs.Odometry", "nav_msgs/msg/Odometry"): (Odometry, odometry),
    ("GZ_TO_ROS", "gz.msgs.Pose_V", "tf2_msgs/msg/TFMessage"): (Pose_V, transforms),
    ("ROS_TO_GZ", "gz.msgs.Twist", "geometry_msgs/msg/Twist"): (Twist, None),
}


def main(entries):
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends with its input
    node, lock, publishers = Node(), threading.Lock(), {}

    def forward(k, convert, message):
        data = pickle.dumps((k, convert(message)))
        with lock:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()

    for k, entry in enumerate(entries):
        kind, convert = PAIRS[entry["direction"], entry["gz_type_name"], entry["ros_type_name"]]
        if convert:
            assert node.subscribe(kind, entry["gz_topic_name"], partial(forward, k, convert))
        else:
            publishers[k] = node.advertise(entry["gz_topic_name"], kind)
    while sys.stdin.buffer.peek(1):
        k, fields = pickle.load(sys.stdin.buffer)
        publishers[k].publish(Twist(**fields))
    os._exit(0)  # the bindings' threads would go on calling into an interpreter that is closing


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
