"""One run of gazebo.launch.py, followed by simulated time and scored against Gazebo's poses."""

import os
import subprocess

import numpy as np
from nav_msgs.msg import Odometry
from ros.heard import pose_of
from ros.launcher import launch
from ros.manager import Manager
from std_msgs.msg import String

from benchmarks.simulated import rms
from smc_localization.offline.evaluation import Pairs, absolute_errors
from smc_localization.offline.trajectory import Trajectory
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import qos
from smc_localization.sim.gazebo.worlds import WORLDS

SEED = int(os.environ.get("SMC_SEED", "0"))
MODELS = {"warehouse": "robot", "quadcopter": "quadcopter"}


def trajectory(messages):
    return Trajectory.of([stamp_of(m) for m in messages], [pose_of(m) for m in messages])


class Journey:
    def __init__(self, probe, world, **arguments):
        self.probe, self.world, self.route = probe, world, WORLDS[world]().route
        self.truth = probe.listen("true_odom", Odometry)
        self.odometry = probe.listen("odom", Odometry)
        self.changes = []  # each status, and the stamp by which it had come
        probe.node.create_subscription(String, "status", self._on_status, qos.ALL_LATCHED)
        usual = {"gui": "false", "rviz": "false", "seed": SEED}
        self.process = launch(probe, "gazebo.launch.py", world=world, **usual | arguments)
        probe.until(lambda: self.truth and self.odometry)

    @property
    def now(self):
        return stamp_of(self.truth[-1]) if self.truth else 0

    @property
    def along(self):
        return self.route.nearest(*pose_of(self.truth[-1])[:2])

    def drive(self, metres):
        """Wait until the vehicle has gone so far. A slow machine only takes longer."""
        start = self.now
        while self.travelled(start, self.now) < metres:
            goal = self.now + 10**9
            self.probe.until(lambda goal=goal: self.now >= goal)
            is_late = (self.now - start) / 1e9 > 30 + 3 * metres / self.route.speed
            assert not is_late, f"it is stuck at {pose_of(self.truth[-1])}"

    def teleport(self, along):
        """Put the vehicle so many metres along its route, and return the stamp of its arrival."""
        x, y, yaw = self.route.pose_at(along)
        request = f'name: "{MODELS[self.world]}" position {{x: {x} y: {y}}} '
        request += f"orientation {{z: {np.sin(yaw / 2)} w: {np.cos(yaw / 2)}}}"
        words = ["gz", "service", "-s", f"/world/{self.world}/set_pose", "--timeout", "60000"]
        words += ["--reqtype", "gz.msgs.Pose", "--reptype", "gz.msgs.Boolean", "--req", request]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as call:
            self.probe.until(
                lambda: np.hypot(*np.subtract(pose_of(self.truth[-1])[:2], (x, y))) < 1
            )
            arrival = self.now
            self.probe.until(lambda: call.poll() is not None)
        return arrival

    def start_blind(self, along):
        """Start a waiting localizer somewhere and drive; return that stamp, and when it tracked."""
        self.teleport(along)
        manager = Manager(self.probe, "amcl")
        assert manager.change("configure")
        assert manager.change("activate")
        self.probe.until(lambda: self.probe.poses)
        started = self.now
        self.drive(60.0)
        assert self.when("tracking"), self.changes
        return started, self.when("tracking")

    def when(self, status, after=0):
        """The stamp at which a status first came, or None."""
        return next((at for name, at in self.changes if name == status and at >= after), None)

    def travelled(self, start, end):
        places = trajectory([m for m in self.truth[::5] if start <= stamp_of(m) <= end]).positions
        return float(np.linalg.norm(np.diff(places, axis=0), axis=1).sum())

    def errors(self, messages, start=0, end=np.inf, aligned=False):
        """The distance from the truth of each pose in a span of time."""
        poses = trajectory([m for m in messages if start <= stamp_of(m) <= min(end, self.now)])
        assert len(poses.stamps), "no pose has come"
        return absolute_errors(Pairs(poses, trajectory(self.truth).at(poses.stamps)), aligned)

    def error(self, *span, **options):
        return rms(self.errors(*span, **options))

    def _on_status(self, message):
        self.changes.append((message.data, self.now))
