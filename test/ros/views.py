"""Holding an RViz2 configuration against the topics that are really there."""

import os
from pathlib import Path

import yaml
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from smc_localization.ros.conversion import message_class

TYPES = {
    "LaserScan": "sensor_msgs/msg/LaserScan",
    "Map": "nav_msgs/msg/OccupancyGrid",
    "Marker": "visualization_msgs/msg/Marker",
    "MarkerArray": "visualization_msgs/msg/MarkerArray",
    "Path": "nav_msgs/msg/Path",
    "Pose": "geometry_msgs/msg/PoseStamped",
    "PoseWithCovariance": "geometry_msgs/msg/PoseWithCovarianceStamped",
}
RELIABILITY = {"Reliable": ReliabilityPolicy.RELIABLE, "Best Effort": ReliabilityPolicy.BEST_EFFORT}
DURABILITY = {
    "Volatile": DurabilityPolicy.VOLATILE,
    "Transient Local": DurabilityPolicy.TRANSIENT_LOCAL,
}


def in_place_of_rviz(folder):
    """Return an environment whose `rviz2` only notes its arguments in the folder."""
    (folder / "share/ament_index/resource_index/packages").mkdir(parents=True)
    (folder / "share/ament_index/resource_index/packages/rviz2").touch()
    script = folder / "lib/rviz2/rviz2"
    script.parent.mkdir(parents=True)
    script.write_text(f'#!/bin/sh\ncd "{folder}"; printf "%s\\n" "$@" >new; mv new rviz2.txt\n')
    script.chmod(0o755)
    return {"AMENT_PREFIX_PATH": f"{folder}:{os.environ['AMENT_PREFIX_PATH']}"}


def shown(probe):
    """Subscribe as the RViz2 that was launched would. Return each display's messages, by topic."""
    probe.until((probe.folder / "rviz2.txt").exists)
    words = (probe.folder / "rviz2.txt").read_text().splitlines()
    assert f"__ns:={probe.node.get_namespace()}" in words
    assert "/tf:=tf" in words
    view = yaml.safe_load(Path(words[words.index("-d") + 1]).read_text())["Visualization Manager"]
    assert view["Global Options"]["Fixed Frame"] == "map"
    heard = {}
    for display in (display for display in view["Displays"] if "Topic" in display):
        topic, kind = display["Topic"], TYPES[display["Class"].split("/")[1]]
        profile = QoSProfile(
            depth=topic["Depth"],
            reliability=RELIABILITY[topic.get("Reliability Policy", "Reliable")],
            durability=DURABILITY[topic.get("Durability Policy", "Volatile")],
        )
        name = probe.node.resolve_topic_name(topic["Value"])
        probe.until(lambda name=name: probe.node.get_publishers_info_by_topic(name))
        for source in probe.node.get_publishers_info_by_topic(name):
            assert (source.topic_type, source.qos_profile.durability) == (kind, profile.durability)
        messages = heard[topic["Value"]] = []
        probe.node.create_subscription(message_class(kind), name, messages.append, profile)
    probe.until(lambda: all(heard.values()))
    return heard
