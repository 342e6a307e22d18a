"""Each live node's processor time outside its filter, its latency and its start."""

import gc
import re
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.figure import Cost, Figure, Row, Target
from benchmarks.live import seconds_to_first_pose
from benchmarks.probe import Probe, Process, node_command
from benchmarks.rides import HALL, JOBS, hall_map
from smc_localization.maps.grid_file import write_grid
from smc_localization.pipeline.messages import stamp_of
from smc_localization.sim.messages import TRUTH_TOPIC, Message
from smc_localization.sim.simulation import Simulation

_METERED = sys.executable, str(Path(__file__).parents[1] / "metered.py")
_RUN_UP, _SECONDS = 4.0, 10.0


class Overheads(NamedTuple):
    """Seconds of processor time in each second, and from each scan to its pose."""

    ours: float
    empty: float
    delays: list[float]


def _drive(faster: int) -> list[Message]:
    """Return the hall with scans at 10 Hz and odometry at 20 Hz, or so many times that."""
    period = HALL.sensors[0].period_ns // faster
    scene = HALL.with_changed("lidar", period_ns=period, sweep_seconds=0.0, latency_ns=1)
    scene = replace(scene, vehicle=replace(scene.vehicle, period_ns=period // 2))
    return [m for m in Simulation(scene).messages(_RUN_UP + _SECONDS) if m.topic != TRUTH_TOPIC]


def _spent(process: Process) -> list[float]:
    return [float(seconds) for seconds in re.findall(r"^spent (\S+)$", process.output, re.M)]


def overheads(job: str, faster: int) -> Overheads:
    """Run a node and an empty one side by side, on the same messages in real time."""
    with Probe() as probe:
        values = {"autostart": True, "threads": 1, "initial_pose": "'0 0 0'"}
        if job == "localizer":
            write_grid(probe.folder / "hall.yaml", hall_map())
            values["map"] = "hall.yaml"
        words = node_command(job, **values)[1:]
        nodes = [probe.start([*_METERED, job, *words, "-r", "amcl_pose:=pose", "-r", "__node:=it"])]
        drive = _drive(faster)
        queue = [(m, probe.publisher(m.topic, m.type), probe.serialised(m)) for m in drive]
        probe.connect()
        gc.disable()  # this process's pauses are not the node's
        probe.callback(gc.enable)
        sent, began, start = {}, 0.0, drive[0].stamp + _RUN_UP * 1e9
        offset = time.perf_counter() - drive[0].stamp / 1e9
        for message, publisher, data in queue:
            probe.spin(offset + message.stamp / 1e9 - time.perf_counter())
            if len(nodes) == 1 and not probe.node.count_subscribers("/odom"):  # TF has taken over
                nodes.append(probe.start([*_METERED, "empty", "it"]))
            if message.topic == "scan" and message.stamp >= start:
                if not sent and nodes[1:] and "subscribed to" in nodes[1].output:
                    for node in nodes:
                        node.child.send_signal(signal.SIGUSR1)
                    began = time.perf_counter()
                if began:
                    sent[stamp_of(message.body)] = time.perf_counter()
            publisher.publish(data)
        seconds = time.perf_counter() - began
        for node in nodes:
            node.child.send_signal(signal.SIGUSR1)
        wake = partial(probe.publish, drive[0])  # or the empty node would not see the signal
        probe.until(lambda: all(len(_spent(node)) == 2 for node in nodes), wake)
        assert probe.status == "tracking", nodes[0].output
        assert "/odom" not in nodes[1].output, "the node drops this topic, so the floor must too"
        heard = dict(zip(map(stamp_of, probe.poses), probe.heard_at["pose"], strict=True))
        delays = [heard[stamp] - at for stamp, at in sent.items() if stamp in heard]
        assert len(delays) > 0.97 * len(sent), "scans were dropped, which would flatter the node"
        return Overheads(*(np.ptp(_spent(node)) / seconds for node in nodes), delays)


def measure(seeds: int | None) -> Iterator[Row]:
    """The front end, publishing and the mapper's drawing count as outside the filter."""
    for job in JOBS:
        slow, fast = overheads(job, 1), overheads(job, 10)
        yield Cost(
            f"live {job} outside the filter, a second of 10 scans and 20 poses of odometry",
            (slow.ours, fast.ours),
            "an empty rclpy node",
            (slow.empty, fast.empty),
            Target(most=1.5),
            Target(most=1.1),
        )
        middle, worst = 1e3 * np.percentile(fast.delays, (50, 99))
        yield Figure(f"live {job} at 100 Hz, scan in to pose out, median", middle, "ms")
        yield Figure(f"live {job} at 100 Hz, 99th percentile", worst, "ms")
    for job in JOBS[1:]:  # fastslam's is in the group `start`
        yield Figure(f"{job}, start to first pose", seconds_to_first_pose(False, job), "s")
