"""Messages as timed events, and a pipeline whose estimator notes what it is given."""

import math
import random
from types import SimpleNamespace as Fields

import numpy as np
from scipy.spatial.transform import Rotation

from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.sighting import Sighting
from smc_localization.pipeline.kinds import SCANS
from smc_localization.pipeline.parameters import PipelineParameters
from smc_localization.pipeline.pipeline import Pipeline

START = 1_700_000_000_123_456_789  # no float holds this
MOUNT = Transform.planar(0.4, 0.1, 0.3)


class Notebook:
    """Dead reckoning along the paths that it gets."""

    def __init__(self):
        self.pose, self.updates, self.given, self.forgotten = IDENTITY, [], [], 0
        self.sensors = []

    def update(self, stamp, path, observed):
        self.updates.append((stamp, list(path), observed.observations))
        self.sensors.append(observed.sensor)
        self.pose = self.pose @ path[0].inverse() @ path[-1]
        return Estimate(stamp, self.pose, None, Status.TRACKING, "", 1, 1, 0, 0, False, 0, 0, 0)

    def set_pose(self, pose, covariance):
        self.pose = pose
        self.given.append(covariance)

    def forget_pose(self):
        self.forgotten += 1

    def carried_covariance(self, step, seconds):
        return step, seconds

    def learnt_noise(self):
        return {}


class Echo:
    """A front end that passes on what it is told."""

    def __init__(self, kind):
        self.kind = kind

    def sighting(self, data, moment):
        mark = float(data.ranges[0]) if self.kind is SCANS else data
        return Sighting(moment.mount, (mark, moment.mount, moment.step), sensor=moment.sensor)

    def notes(self):
        return {"mood": "fine"}


def new_pipeline(dimension=2, known_tags=(), **values):
    return Pipeline(PipelineParameters(**values), Notebook, Echo, dimension, known_tags)


def ns(ms):
    return START + ms * 1_000_000


def driven(ms):
    """Odometry on a circle of 4 m at 2 m/s."""
    angle = ms / 2000
    return Transform.planar(4 * math.sin(angle), 4 - 4 * math.cos(angle), angle)


def header(stamp, frame):
    return Fields(stamp=Fields(sec=stamp // 10**9, nanosec=stamp % 10**9), frame_id=frame)


def parts(pose):
    x, y, z, qx, qy, qz, qw = pose
    return Fields(x=x, y=y, z=z), Fields(x=qx, y=qy, z=qz, w=qw)


def posed(stamp, frame, pose, covariance=(0.0,) * 36):
    position, orientation = parts(pose)
    body = Fields(pose=Fields(position=position, orientation=orientation), covariance=covariance)
    return Fields(header=header(stamp, frame), pose=body)


def odom(ms, pose=None, frames=("odom", "base_link"), speed=0.0):
    message = posed(ns(ms), frames[0], pose or driven(ms))
    message.child_frame_id = frames[1]
    linear, angular = parts(Transform(speed))[0], parts(IDENTITY)[0]
    message.twist = Fields(twist=Fields(linear=linear, angular=angular))
    return ms, "odom", message


def tf(ms, pose=None, frames=("odom", "base_link"), topic="/tf"):
    translation, rotation = parts(pose or driven(ms))
    item = Fields(
        header=header(ns(ms), frames[0]),
        child_frame_id=frames[1],
        transform=Fields(translation=translation, rotation=rotation),
    )
    return ms, topic, Fields(transforms=[item])


def static(parent="base_link", child="laser", pose=MOUNT, ms=0):
    return tf(ms, pose, (parent, child), "/tf_static")


def scan(ms, topic="scan", frame="laser", sweep=0.0, mark=1.0, **changes):
    fields = {
        "header": header(ns(ms), frame),
        "ranges": [mark] * 11,
        "intensities": [],
        "angle_min": -1.0,
        "angle_increment": 0.2,
        "time_increment": sweep / 10,
        "range_min": 0.1,
        "range_max": 30.0,
    }
    return ms, topic, Fields(**fields | changes)


def every(step, make, start=0, end=3000, **options):
    return [make(ms, **options) for ms in range(start, end + 1, step)]


def by_time(*streams):
    return sorted((event for stream in streams for event in stream), key=lambda event: event[0])


def feed(pipeline, events):
    rows = []
    for _, topic, message in events:
        if topic == "odom":
            pipeline.add_odometry(message)
        elif topic.startswith("/tf"):
            pipeline.add_transforms(message, topic == "/tf_static")
        elif topic == "initialpose":
            pipeline.add_initial_pose(message)
        else:
            pipeline.add_message(topic, message)
        rows += pipeline.release()
    return rows


def replay(events, **values):
    pipeline = new_pipeline(**values)
    return pipeline, feed(pipeline, events) + pipeline.finish()


def delayed(events, seed, longest_ms):
    """Give each topic a latency that wanders, keeping the order within it."""
    chance, arrived, keyed = random.Random(seed), {}, []
    for index, event in enumerate(events):
        ms, topic, _ = event
        arrived[topic] = max(arrived.get(topic, 0), ms + chance.uniform(0, longest_ms))
        keyed.append((arrived[topic], index, event))
    return [event for *_, event in sorted(keyed)]


def update_times(pipeline):
    return [(stamp - START) // 1_000_000 for stamp, *_ in pipeline.estimator.updates]


def assert_near(pose, expected, tolerance=1e-3):
    error = expected.inverse() @ pose
    assert math.hypot(error.x, error.y, error.z, error.yaw) < tolerance


def plain_drive(end=3000):
    return by_time([static()], every(20, odom, end=end), every(250, scan, 10, end - 20))


def looping(ms):
    """A loop in the air: straight up at 1 s, and upside down at 2 s."""
    angle = math.pi / 2 * ms / 1000
    turn = Rotation.from_euler("ZY", (0.7, -angle)).as_quat()
    return Transform(2 * math.sin(angle), 0.0, 2 - 2 * math.cos(angle), *turn)


def assert_same(pose, expected, tolerance=1e-9):
    np.testing.assert_allclose(pose.matrix(3), expected.matrix(3), atol=tolerance)
