"""A drive in the simulated warehouse, recorded in every format."""

import io
import math
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

from rosbags import rosbag1
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin

from smc_localization.cli.main import main
from smc_localization.offline.bag_writer import write_bag
from smc_localization.offline.message_types import message_types
from smc_localization.offline.recording import open_recording
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

MAP = Path(__file__).parents[1] / "maps" / "warehouse.yaml"
TOPICS = "/scan", "/odom", "/tf", "/tf_static"


def recordings(folder: Path, seconds: int, sparse: bool = False) -> dict[str, Path]:
    """Write the drive's first seconds, and return each format's path.

    sparse: also write bags that have odometry only once.
    """
    simulation, messages = Simulation(scene_named("warehouse")), []
    while simulation.seconds < seconds:  # round and round
        messages += simulation.step()
    write_bag(mcap := folder / "mcap", messages)
    write_bag(folder / "sqlite", messages, StoragePlugin.SQLITE3)
    _write_ros1(mcap, folder / "drive.bag")
    (folder / "drive.clf").write_text("".join(_carmen_lines(mcap)))
    names = {"MCAP": "mcap", "SQLite": "sqlite", "ROS 1": "drive.bag", "CARMEN": "drive.clf"}
    for kept, left_out in (("TF", "odom"), ("a topic", "tf")) if sparse else ():
        names[f"MCAP, odometry only as {kept}"] = file = f"without_{left_out}"
        write_bag(folder / file, [each for each in messages if each.topic.lstrip("/") != left_out])
    return {name: folder / file for name, file in names.items()}


def replay(verb: str, path: Path, *assignments: str) -> None:
    """Run a command on one thread of this process, without its report."""
    words = [verb, path, "--out", path.parent / verb, "--no-report", "-p", "threads:=1"]
    words += [word for assignment in assignments for word in ("-p", assignment)]
    words += ["--map", MAP] if verb == "localize" else []
    with redirect_stdout(io.StringIO()):
        status = main(list(map(str, words)))
    assert status == 0


def _write_ros1(source: Path, path: Path) -> None:
    types = message_types(ros1=True)
    with AnyReader([source]) as reader, rosbag1.Writer(path) as writer:
        links = {
            link.id: writer.add_connection(link.topic, link.msgtype, typestore=types)
            for link in reader.connections
        }
        for link, stamp, data in reader.messages():
            writer.write(links[link.id], stamp, reader.typestore.cdr_to_ros1(data, link.msgtype))


def _carmen_lines(source: Path) -> Iterator[str]:
    with open_recording(source) as bag:
        ((_, mounts),) = bag.messages(["/tf_static"])
        ahead, poses = mounts.transforms[0].transform.translation.x, ""
        for topic, body in bag.messages(["/scan", "/odom"]):
            if topic == "/odom":
                at, turn = body.pose.pose.position, body.pose.pose.orientation
                yaw = 2 * math.atan2(turn.z, turn.w)
                lidar = at.x + ahead * math.cos(yaw), at.y + ahead * math.sin(yaw)
                poses = f"{lidar[0]} {lidar[1]} {yaw} {at.x} {at.y} {yaw}"
            elif poses:
                ranges = " ".join(f"{min(each, body.range_max):.3f}" for each in body.ranges)
                yield (
                    f"ROBOTLASER1 0 {body.angle_min} 0 {body.angle_increment} {body.range_max} "
                    f"0 0 {len(body.ranges)} {ranges} 0 {poses} "
                    f"{body.header.stamp.sec}.{body.header.stamp.nanosec:09d} host 0\n"
                )
