"""What goes wrong on a robot, as changes to the messages of a simulated drive."""

import math
from bisect import bisect_left
from collections.abc import Callable
from copy import deepcopy
from itertools import count, cycle
from typing import NamedTuple

import numpy as np

from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OCCUPIED
from smc_localization.pipeline.messages import stamp_of
from smc_localization.sim import messages as made
from smc_localization.sim.floor_plan import floor_plan
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

MS, SECOND = 10**6, 10**9
SCENE = scene_named("hall")  # it has walls and pillars, so every estimator is at home
MOUNT = SCENE.sensors[0].mount
SCAN, ODOMETRY = ("scan",), ("odom", "/tf")
ALL = (*SCAN, *ODOMETRY, made.TRUTH_TOPIC)


def _with_pillars(grid):
    """The walls alone are the same from the opposite corner."""
    rows, cols = np.indices(grid.cells.shape) + 0.5
    for (col, row), radius in zip(
        grid.to_cells(SCENE.world.circles[:, :2]),
        SCENE.world.circles[:, 2] / grid.resolution,
        strict=True,
    ):
        away = np.hypot(cols - col, rows - row) - radius
        grid.cells[away < 0.5] = OCCUPIED
    return grid


GRID = _with_pillars(floor_plan(SCENE.world))


class Drive:
    """A drive that comes to a corner after a few seconds."""

    def __init__(self, scene=SCENE):
        self.simulation = Simulation(scene, seed=2, start=11.0)
        self.initial_pose = " ".join(map(str, self.simulation.pose))
        self._mounts = {sensor.frame: sensor.mount for sensor in scene.sensors}
        self._axes = scene.landmarks.shape[1]
        self._truth, self._under_way, self._spoil = {}, [], None

    def go(self, seconds, spoil=None, command=None):
        """Return the messages of some more seconds, each replaced by what `spoil` makes of it."""
        simulation, sent = self.simulation, []
        for _ in range(round(seconds * SECOND / simulation.period_ns)):
            step = simulation.step(command)
            if spoil is not self._spoil:
                self._spoil = spoil
                step.insert(0, made.mounts_message(step[0].stamp, self._mounts))
            if spoil:
                step = [each for message in step for each in spoil(message)]
            due = sorted(self._under_way + step, key=lambda message: message.stamp)
            self._under_way = [message for message in due if message.stamp >= simulation.stamp]
            sent += due[: len(due) - len(self._under_way)]
        for topic, _, _, body in sent:
            if topic == made.TRUTH_TOPIC:
                self._truth[stamp_of(body)] = tuple(vars(body.pose.position).values())
        return [message for message in sent if message.topic != made.TRUTH_TOPIC]

    def stand(self, seconds, spoil=None):
        return self.go(seconds, spoil, (0.0, 0.0, 0.0))

    def error(self, stamp, pose):
        stamps = sorted(self._truth)
        return math.dist(
            pose[: self._axes],
            self._truth[stamps[min(bisect_left(stamps, stamp), len(stamps) - 1)]][: self._axes],
        )


def stamped(message):
    return message.body.transforms if message.topic.startswith("/tf") else [message.body]


def on(topics, change):
    """Return what changes each stamped item on some topics, in place."""

    def spoil(message):
        for item in stamped(message) if message.topic in topics else ():
            change(item)
        return [message]

    return spoil


def restamped(topics, new):
    def change(item):
        item.header.stamp.sec, item.header.stamp.nanosec = divmod(new(stamp_of(item)), SECOND)

    return on(topics, change)


def shifted(topics, by):
    return restamped(topics, lambda stamp: stamp + by)


def stuck(topics):
    first = {}
    return restamped(topics, lambda stamp: first.setdefault("stamp", stamp))


def late(topics, by):
    return lambda message: [message._replace(stamp=message.stamp + by * (message.topic in topics))]


def without(topics):
    return lambda message: [] if message.topic in topics else [message]


def renamed(name):
    def change(item):
        item.header.frame_id = name(item.header.frame_id)
        if hasattr(item, "child_frame_id"):
            item.child_frame_id = name(item.child_frame_id)

    return on((*SCAN, *ODOMETRY, "/tf_static"), change)


def scans(**fields):
    return on(SCAN, lambda scan: vars(scan).update(fields))


def rotations(factor):
    def change(item):
        turn = item.transform.rotation if hasattr(item, "transform") else item.pose.pose.orientation
        vars(turn).update({axis: factor * value for axis, value in vars(turn).items()})

    return on(ODOMETRY, change)


def covariances(*values):
    turns = cycle(values)

    def change(item):
        item.pose.covariance = item.twist.covariance = np.full(36, next(turns))

    return on(("odom",), change)


def beams_in_turn(*counts):
    turns = cycle(counts)

    def change(scan):
        beams, old = next(turns), len(scan.ranges)
        ratio = (old - 1) / max(beams - 1, 1)
        nearest = np.round(np.arange(beams) * ratio).astype(int)
        scan.ranges, scan.intensities = scan.ranges[nearest], scan.intensities[nearest]
        scan.angle_increment *= ratio
        scan.time_increment *= ratio

    return on(SCAN, change)


def strewn(*values):
    def change(scan):
        scan.ranges[::10] = np.resize(values, len(scan.ranges[::10]))
        scan.intensities[::7] = np.resize(values, len(scan.intensities[::7]))

    return on(SCAN, change)


def remounted(turn, angle=0.0):
    """Turn the lidar on its mount. A turn by `angle` about z shifts the beams to match."""

    def spoil(message):
        if message.topic == "/tf_static":
            return [made.mount_message(message.stamp, MOUNT @ turn)]
        if message.topic == "scan":
            message.body.angle_min -= angle
        return [message]

    return spoil


def now_and_then(spoil):
    counters = {}
    return lambda m: spoil(m) if next(counters.setdefault(m.topic, count())) % 3 == 1 else [m]


def also(parent, child, pose):
    """Another node publishes a transform, a little after each of odometry's."""

    def spoil(message):
        if message.topic != "/tf":
            return [message]
        other = made.odometry_transform_message(message.stamp + MS, pose)
        (item,) = other.body.transforms
        item.header.frame_id, item.child_frame_id = parent, child
        return [message, other]

    return spoil


def twinned(pose):
    """A second node publishes odometry, from another origin."""

    def spoil(message):
        if message.topic not in ODOMETRY:
            return [message]
        (twin,) = _moved(lambda own: pose @ own)(shifted(ODOMETRY, 7 * MS)(deepcopy(message))[0])
        return [message, twin]

    return spoil


def restarted():
    """Odometry starts again from its origin."""
    first = {}
    return _moved(lambda pose: first.setdefault("pose", pose).inverse() @ pose)


def _moved(new):
    def change(item):
        body = item.transform if hasattr(item, "transform") else item.pose.pose
        parts = vars(body).values()
        pose = Transform(*(value for part in parts for value in vars(part).values()))
        values = iter(new(pose))
        for part in parts:
            vars(part).update({axis: next(values) for axis in vars(part)})

    return on(ODOMETRY, change)


def harmless():
    """Return the faults that must not cost the pose for a moment."""
    return {
        "odometry steps back 1 ms": shifted(ALL, -51 * MS),
        "scans step back 1 ms": shifted(ALL, -101 * MS),
        "odometry 300 ms late": late(ODOMETRY, 300 * MS),
        "every message twice": lambda message: [message, message],
        "some zero stamps": now_and_then(restamped(SCAN + ODOMETRY, lambda _: 0)),
        "leading slashes": renamed(lambda name: f"/{name}"),
        "a mount that changes": remounted(Transform.planar(0.0, 0.0, 0.5), 0.5),
        "a second parent for the base": also("odom_combined", "base_link", Transform(4.0)),
        "0, 719 and 1,073 beams": beams_in_turn(0, 719, 1073),
        "range_max 0": scans(range_max=0.0),
        "range_max -1": scans(range_max=-1.0),
        "limits NaN": scans(range_min=math.nan, range_max=math.nan),
        "wild ranges": strewn(math.nan, -math.inf, -3.0, 0.0, 3e38, 1e-40),
        "long quaternions": rotations(3.0),
        "some NaN quaternions": now_and_then(rotations(math.nan)),
        "odd covariances": covariances(0.0, 1e300, -1.0, math.nan),
    }


class Fault(NamedTuple):
    spoil: Callable
    words: str  # that name it


def named():
    """Return the faults that must be told while they last, and overcome when they end."""
    odometry = "odometry odom -> base_link on TF has"
    return {
        "zero scan stamps": Fault(
            restamped(SCAN, lambda _: 0), "the stamps on scan are zero: the driver"
        ),
        "zero odometry stamps": Fault(
            restamped(ODOMETRY, lambda _: 0), f"{odometry} stamps that are zero"
        ),
        "scan clock ahead": Fault(shifted(SCAN, 300 * SECOND), "s ahead of odometry's on TF"),
        "scan clock behind": Fault(shifted(SCAN, -300 * SECOND), "s behind odometry's on TF"),
        "stuck scan stamps": Fault(stuck(SCAN), "the stamps on scan do not advance"),
        "stuck odometry stamps": Fault(stuck(ODOMETRY), f"{odometry} stamps that do not advance"),
        "no mount": Fault(
            on(SCAN, lambda scan: setattr(scan.header, "frame_id", "lidar")),
            "from base_link to lidar, the frame of scan: publish its mount",
        ),
        "an optical frame as the mount": Fault(
            remounted(Transform.from_angles(0.0, 0.0, 0.0, -math.pi / 2, 0.0, -math.pi / 2)),
            "TF tilts laser by over 45°",
        ),
        "all-NaN scans": Fault(
            scans(ranges=np.full(720, np.nan, np.float32)), "scans on scan have no valid return"
        ),
        "empty scans": Fault(beams_in_turn(0), "scans on scan have no valid return"),
        "two publishers of odometry": Fault(twinned(Transform(2.0, 1.0)), "leaps there and back"),
        "TF without odometry": Fault(without(("/tf",)), "so odom is followed in its place"),
        "NaN quaternions": Fault(rotations(math.nan), f"{odometry} numbers that are not finite"),
        "zero quaternions": Fault(rotations(0.0), f"{odometry} numbers that are not finite"),
    }


def poisoned(topics, seed):
    """Now and then a number in a message, other than a stamp, is one that no sensor gives."""
    random = np.random.default_rng(seed)
    wild = [math.nan, math.inf, -math.inf, 0.0, -1.0, 3e38, -3e38, 1e-40]

    def poison(part):
        for name, value in vars(part).items() if hasattr(part, "__dict__") else enumerate(part):
            if isinstance(value, float) and random.random() < 0.03:
                (vars(part) if hasattr(part, "__dict__") else part)[name] = float(
                    random.choice(wild)
                )
            elif isinstance(value, np.ndarray) and value.dtype.kind == "f":
                hit = random.random(value.shape) < 0.01
                vars(part)[name] = np.where(hit, random.choice(wild), value).astype(value.dtype)
            elif name == "data":  # a cloud's bytes
                hit = random.random(len(value)) < 0.002
                part.data = np.where(hit, random.integers(256, size=len(value), dtype="u1"), value)
            elif isinstance(value, list) or hasattr(value, "__dict__"):
                poison(value)

    def spoil(message):
        is_odometry = message.topic == "/tf" and stamped(message)[0].child_frame_id == "base_link"
        if message.topic in topics and not is_odometry:
            message = deepcopy(message)
            poison(message.body)
        return [message]

    return spoil


def as_clouds(order="<", rows=1, padding=0, kept=1.0):
    """Return what turns each scan into a cloud of 12 rings, of whose bytes a share is `kept`."""
    layout = {"names": [*"xyz"], "formats": ["<f4"] * 3, "offsets": [1, 9, 13], "itemsize": 22}

    def spoil(message):
        if message.topic != "scan":
            return [message]
        scan = message.body
        angles = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
        ranges = np.where(np.isfinite(scan.ranges), scan.ranges, np.nan)
        ranges = ranges * np.r_[0.3, 0.5, 0.7, 0.9, np.ones(8)][:, None]  # four on the floor
        points = np.zeros(ranges.shape, layout)
        points["x"], points["y"] = ranges * np.cos(angles), ranges * np.sin(angles)
        points["z"] = np.r_[[-MOUNT.z] * 4, np.linspace(0.1, 2.2, 8)][:, None]
        cloud = made.cloud_message(stamp_of(scan), points.reshape(rows, -1), frame="laser")
        body, data = cloud.body, points.byteswap() if order == ">" else points
        data = np.pad(data.view(np.uint8).reshape(rows, -1), ((0, 0), (0, padding)))
        body.is_bigendian, body.row_step = order == ">", data.shape[1]
        body.data = data.ravel()[: round(kept * data.size)]
        return [cloud._replace(stamp=message.stamp)]

    return spoil


CLOUDS = {"padded": as_clouds(), "big-endian": as_clouds(">"), "organised": as_clouds("<", 12, 7)}
SHORT_CLOUDS = Fault(as_clouds(kept=0.5), "the messages on points hold fewer than the 8,640 points")

# Poses to give while tracking: how far from the truth or where, and the covariance.
INITIAL_POSES = {
    "zero covariance": (None, np.zeros(36)),
    "huge covariance": (None, np.eye(6).ravel() * 1e12),
    "tiny covariance": (None, np.eye(6).ravel() * 1e-300),
    "singular covariance": (None, np.ones(36)),
    "negative covariance": (None, -np.eye(6).ravel()),
    "infinite covariance": (None, np.full(36, np.inf)),
    "in a wall": (Transform(7.0, 4.0), np.zeros(36)),
    "off the map": (Transform(500.0, -300.0), np.zeros(36)),
    "far off the map": (Transform(9e7, 0.0), np.zeros(36)),
}
