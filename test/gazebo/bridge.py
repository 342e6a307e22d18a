"""A stand-in for ros_gz_bridge's parameter_bridge, which reads the same `config_file`.

Gazebo's bindings live in another Python, so bridge_end.py runs there, and pipes carry pickles.
"""

import json
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

import yaml
from rclpy.node import Node

from smc_localization.ros import process
from smc_localization.ros.conversion import filled, message_class

KEYS = {"ros_topic_name", "gz_topic_name", "ros_type_name", "gz_type_name", "direction"}
DEPTH = 10  # with the default QoS, as the real one


class Bridge(Node):
    def __init__(self):
        super().__init__("ros_gz_bridge")
        entries = yaml.safe_load(Path(self.declare_parameter("config_file", "").value).read_text())
        assert all(entry.keys() == KEYS for entry in entries), entries
        python = Path(os.environ["SMC_GAZEBO"], "bin", "python")
        self._end = subprocess.Popen(
            [python, "-I", Path(__file__).with_name("bridge_end.py"), json.dumps(entries)],
            env={**os.environ, "LD_LIBRARY_PATH": ""},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._outputs = {}
        for k, entry in enumerate(entries):
            kind, topic = message_class(entry["ros_type_name"]), entry["ros_topic_name"]
            if entry["direction"] == "GZ_TO_ROS":
                self._outputs[k] = self.create_publisher(kind, topic, DEPTH)
            else:
                self.create_subscription(kind, topic, partial(self._send_twist, k), DEPTH)
        self._relay = threading.Thread(target=self._publish_all, daemon=True)
        self._relay.start()
        process.wall_timer(self, 0.25, lambda: None)

    def destroy_node(self):
        self._end.kill()
        self._relay.join()
        super().destroy_node()

    def _send_twist(self, k, twist):
        parts = {"linear": twist.linear, "angular": twist.angular}
        fields = {name: {"x": v.x, "y": v.y, "z": v.z} for name, v in parts.items()}
        os.write(self._end.stdin.fileno(), pickle.dumps((k, fields)))

    def _publish_all(self):
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                k, fields = pickle.load(self._end.stdout)
                self._outputs[k].publish(filled(self._outputs[k].msg_type(), fields))


if __name__ == "__main__":
    sys.exit(process.run(Bridge, sys.argv[1:]))
