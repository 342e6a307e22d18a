"""Answers lookups with the real tf2. Runs in Debian's Python; JSON in, JSON out."""

import json
import sys

import rospy
import tf2_py
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3


def time(stamp):
    return rospy.Time(*divmod(stamp, 10**9))


def fill(samples):
    core = tf2_py.BufferCore(rospy.Duration(10))
    for parent, child, stamp, pose, static in samples:
        message = TransformStamped(child_frame_id=child)
        message.header.frame_id, message.header.stamp = parent, time(stamp)
        message.transform.translation = Vector3(*pose[:3])
        message.transform.rotation = Quaternion(*pose[3:])
        (core.set_transform_static if static else core.set_transform)(message, "test")
    return core


def answer(core, target, source, stamp):
    try:
        found = core.lookup_transform_core(target, source, time(stamp)).transform
    except tf2_py.TransformException as error:
        return f"{type(error).__name__}: {error}"
    t, q = found.translation, found.rotation
    return t.x, t.y, t.z, q.x, q.y, q.z, q.w


if __name__ == "__main__":
    cores = [(fill(samples), lookups) for samples, lookups in json.load(sys.stdin)]
    json.dump([[answer(core, *ask) for ask in lookups] for core, lookups in cores], sys.stdout)
