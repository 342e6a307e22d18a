"""The time and memory that a recording ten times as long takes, in each format."""

import contextlib
import io
import math
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

from rosbags import rosbag1
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin

from benchmarks.figure import Figure, Target
from smc_localization.cli.main import main
from smc_localization.offline.bag_writer import write_bag
from smc_localization.offline.message_types import message_types
from smc_localization.offline.recording import open_recording
from smc_localization.sim.messages import Message
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

_MAP = Path(__file__).parents[2] / "maps" / "warehouse.yaml"
_SECONDS, _FACTOR, _REPEATS = 60, 10, 2


def measure(seeds: int | None) -> Iterator[Figure]:
    """Replay one and ten minutes in the warehouse: each format, and each command."""
    with tempfile.TemporaryDirectory() as scratch:
        short, long = (_recordings(Path(scratch, str(n)), n * _SECONDS) for n in (1, _FACTOR))
        for name in short:
            _peak_of_reading(short[name])  # makes the decoders
            growth = (_peak_of_reading(long[name]) - _peak_of_reading(short[name])) / 1e6
            yield Figure(f"{name}, further memory to read it", growth, "MB", Target(most=1))
            for verb in ("localize", "fastslam", "map") if name == "MCAP" else ("localize",):
                ratio = _ratio(verb, short[name], long[name])
                yield Figure(f"{name}, time of smc {verb}", ratio, "×", Target(most=11))


def _ratio(verb: str, short: Path, long: Path) -> float:
    """Time ten short runs beside one long one, so that both meet the same noise."""
    _replay(verb, short)  # loads the kernels
    runs = [
        (sum(_replay(verb, short) for _ in range(_FACTOR)), _replay(verb, long))
        for _ in range(_REPEATS)
    ]
    shorts, longs = map(min, zip(*runs, strict=True))
    return _FACTOR * longs / shorts


def _drive(seconds: int) -> Iterator[Message]:
    simulation = Simulation(scene_named("warehouse"))
    while simulation.seconds < seconds:
        yield from simulation.step()


def _recordings(folder: Path, seconds: int) -> dict[str, Path]:
    write_bag(mcap := folder / "mcap", _drive(seconds))
    write_bag(folder / "sqlite", _drive(seconds), StoragePlugin.SQLITE3)
    _write_ros1(mcap, folder / "drive.bag")
    (folder / "drive.clf").write_text("".join(_carmen_lines(mcap)))
    names = {"MCAP": "mcap", "SQLite": "sqlite", "ROS 1": "drive.bag", "CARMEN": "drive.clf"}
    return {name: folder / file for name, file in names.items()}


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


def _replay(verb: str, path: Path) -> float:
    """Return the seconds of CPU time."""
    words = [verb, path, "--out", path.parent / verb, "--no-report"]
    words += ["--map", _MAP] if verb == "localize" else []
    begun = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        status = main([*map(str, words), "-p", "threads:=1"])
    assert status == 0
    return time.process_time() - begun


def _peak_of_reading(path: Path) -> int:
    tracemalloc.start()
    with open_recording(path) as recording:
        assert sum(1 for _ in recording.messages(recording.topics))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
