"""The live localizer's load and latency, with a fast lidar, in real time."""

import gc
import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped

from benchmarks.figure import Figure, Target
from benchmarks.probe import PREFIX, Probe, node_command
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import qos
from smc_localization.sim.messages import TRUTH_TOPIC, Message
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

_SECONDS, _RUN_UP = 45.0, 5.0
_SWEEP_NS = 18_750_000  # 270° of a turn in 25 ms


def _drive() -> list[Message]:
    """Return the warehouse at 1.5 m/s. A scan is sent when its last beam has been measured."""
    scene = scene_named("warehouse").with_changed(
        "lidar",
        beams=1081,
        angle_increment=math.radians(0.25),
        range_max=30.0,
        period_ns=25_000_000,
        sweep_seconds=_SWEEP_NS / 1e9,
        latency_ns=_SWEEP_NS,
    )
    scene = replace(scene, vehicle=replace(scene.vehicle, period_ns=10_000_000))
    return list(Simulation(scene).messages(_SECONDS))


def measure(seeds: int | None) -> Iterator[Figure]:
    """Send scans at 40 Hz, and odometry at 100 Hz both in TF and on its topic."""
    drive = _drive()
    truth = {m.stamp: m.body.pose.position for m in drive if m.topic == TRUTH_TOPIC}
    sent, heard, begin = {}, {}, drive[0].stamp + _RUN_UP * 1e9
    with Probe() as probe:
        probe.node.create_subscription(
            PoseWithCovarianceStamped,
            "amcl_pose",
            lambda pose: heard.setdefault(stamp_of(pose), (time.perf_counter(), pose)),
            qos.STREAM,
        )
        file = PREFIX / "share/smc_localization/maps/warehouse.yaml"
        node = probe.start(node_command("localizer", map=file, autostart=True))
        queue = [(m, probe.serialised(m)) for m in drive if m.topic != TRUTH_TOPIC]
        probe.connect()
        gc.disable()  # this process's pauses are not the node's
        probe.callback(gc.enable)
        offset, before = time.perf_counter() - drive[0].stamp / 1e9, None
        for message, data in queue:
            probe.spin(offset + message.stamp / 1e9 - time.perf_counter())
            if message.topic == "scan" and message.stamp >= begin:
                before = before or (node.cpu_seconds, time.perf_counter())
                sent[stamp_of(message.body)] = time.perf_counter()
            probe.publisher(message.topic, message.type).publish(data)
        assert before
        load = (node.cpu_seconds - before[0]) / (time.perf_counter() - before[1])
        probe.spin(0.5)
    delays = [1e3 * (heard[stamp][0] - at) for stamp, at in sent.items() if stamp in heard]
    places = [
        (truth[s], heard[s][1].pose.pose.position)
        for s in sent.keys() & heard.keys() & truth.keys()
    ]
    errors = [math.hypot(true.x - ours.x, true.y - ours.y) for true, ours in places]
    middle, slow = np.percentile(delays, (50, 99)).tolist()
    name = "live localizer"
    yield Figure(f"{name}, share of a core", 100 * load, "%", Target(most=20), Target(most=8))
    yield Figure(f"{name}, scan in to pose out, median", middle, "ms")
    yield Figure(f"{name}, 99th percentile", slow, "ms", Target(most=5), Target(most=2))
    yield Figure(f"{name}, scans without a pose", 100 * (1 - len(delays) / len(sent)), "%")
    yield Figure(f"{name}, RMS error", math.sqrt(np.mean(np.square(errors))), "m", Target(most=0.1))
