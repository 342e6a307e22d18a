"""A node as its own process, on a simulated robot whose messages can be spoilt."""

import math
from contextlib import contextmanager

from diagnostic_msgs.msg import DiagnosticStatus
from pipeline.faults import GRID, SCENE, SECOND, Drive
from ros.heard import pose_of

from benchmarks.probe import node_command
from smc_localization.maps.grid_file import write_grid
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros.conversion import message_class

NODES = {"fastslam": "fastslam", "localizer": "amcl", "mapper": "mapper"}


class Robot:
    """A node, and a drive that goes on whenever the probe spins."""

    def __init__(self, probe, job, scene=SCENE, launcher=(), **parameters):
        self.probe, self.name, self.drive = probe, NODES[job], Drive(scene)
        self.spoil, self.publishers, self.scans, self.shift = None, {}, 0, 0.0
        if job == "localizer":
            write_grid(probe.folder / "hall.yaml", GRID)
            parameters = {"map": "hall.yaml", "save_pose_rate": 0.0} | parameters
        pose = f"'{self.drive.initial_pose}'"
        words = node_command(job, autostart=True, initial_pose=pose, **parameters)
        words[:1] = launcher or words[:1]
        self.process = probe.start([*words, "-r", "amcl_pose:=pose"])
        self.timer = probe.node.create_timer(0.02, self.go)
        self.timer.cancel()

    def set_off(self):
        """It stands until there is a pose, so that this is the one that was given."""
        self.probe.until(lambda: self.probe.poses, lambda: self.send(self.drive.stand(0.1)))
        self.timer.reset()
        self.tracks()

    def go(self, seconds=0.1):
        self.send(self.drive.go(seconds, self.spoil))

    def send(self, messages):
        for message in messages:
            publisher = self.publishers.get(message.topic)
            publisher = publisher or self.probe.publisher(message.topic, message.type)
            publisher.publish(self.probe.serialised(message))
            self.scans += message.topic not in ("odom", "/tf")

    def publish_with(self, topic, kind, profile):
        """Start another publisher in the place of the last."""
        if topic in self.publishers:
            self.probe.node.destroy_publisher(self.publishers[topic])
        self.publishers[topic] = self.probe.node.create_publisher(
            message_class(kind), topic, profile
        )

    def error(self):
        pose = pose_of(last := self.probe.poses[-1])
        return self.drive.error(stamp_of(last), pose._replace(x=pose.x - self.shift))

    def tracks(self, within=0.3, poses=5):
        """Wait until it tracks the truth by what is sent from now on."""
        probe, now, heard = self.probe, self.drive.simulation.stamp, len(self.probe.poses)

        def is_back():
            new = [pose for pose in probe.poses[heard:] if 0 < stamp_of(pose) - now < 500 * SECOND]
            return len(new) >= poses and probe.status == "tracking" and self.error() < within

        probe.until(is_back)

    def says(self, words):
        probe = self.probe
        probe.heard["/diagnostics"].clear()
        probe.until(lambda: words in probe.diagnosis["message"] and words in self.process.output)
        assert probe.diagnosis["level"] != DiagnosticStatus.OK

    def is_well(self):
        self.probe.heard["/diagnostics"].clear()
        self.probe.until(lambda: self.probe.diagnosis["level"] == DiagnosticStatus.OK)

    @contextmanager
    def suffering(self, spoil, name=""):
        print(name)  # a failure shows how far it came
        self.spoil = spoil
        yield
        self.spoil = None

    def finish(self):
        for message in self.probe.poses:
            assert math.isfinite(sum(pose_of(message)) + sum(message.pose.covariance))
        assert self.process.stop() == 0
        assert "Traceback" not in self.process.output
        assert self.process.output.count("[WARN]") < 5 + self.scans / 20
