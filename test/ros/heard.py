"""Reading what a node has published."""

import math

from smc_localization.geometry.transform import Transform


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
