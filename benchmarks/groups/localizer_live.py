"""The live localizer's load, latency and steadiness, with a fast lidar, in real time."""

import gc
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from bond.msg import Status
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav2_msgs.srv import LoadMap
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage

from benchmarks.figure import Figure, Target
from benchmarks.probe import WAREHOUSE, Probe, node_command
from smc_localization.maps.grid_file import read_grid, write_grid
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import qos
from smc_localization.sim.messages import TRUTH_TOPIC, Message
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

_LARGE = 4000  # cells a side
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


def _play(probe: Probe, drive: list[Message], before: Callable[[Message], object]) -> None:
    """Send each message at its time, and call `before` just ahead of it."""
    queue = [(m, probe.serialised(m)) for m in drive if m.topic != TRUTH_TOPIC]
    probe.connect()
    gc.disable()  # this process's pauses are not the node's
    probe.callback(gc.enable)
    offset = time.perf_counter() - drive[0].stamp / 1e9
    for message, data in queue:
        probe.spin(offset + message.stamp / 1e9 - time.perf_counter())
        before(message)
        probe.publisher(message.topic, message.type).publish(data)


def _tracking(drive: list[Message]) -> Iterator[Figure]:
    truth = {m.stamp: m.body.pose.position for m in drive if m.topic == TRUTH_TOPIC}
    sent, heard, cpu = {}, {}, []

    def note(message: Message) -> None:
        if message.topic == "scan" and message.stamp >= drive[0].stamp + _RUN_UP * 1e9:
            if not cpu:
                cpu.append(node.cpu_seconds)
            sent[stamp_of(message.body)] = time.perf_counter()

    with Probe() as probe:
        probe.node.create_subscription(
            PoseWithCovarianceStamped,
            "amcl_pose",
            lambda pose: heard.setdefault(stamp_of(pose), (time.perf_counter(), pose)),
            qos.STREAM,
        )
        node = probe.start(node_command("localizer", map=WAREHOUSE, autostart=True))
        _play(probe, drive, note)
        load = (node.cpu_seconds - cpu[0]) / (time.perf_counter() - min(sent.values()))
        probe.spin(0.5)
    delays = [1e3 * (heard[stamp][0] - at) for stamp, at in sent.items() if stamp in heard]
    known = sent.keys() & heard.keys() & truth.keys()
    places = [(truth[stamp], heard[stamp][1].pose.pose.position) for stamp in known]
    errors = [math.hypot(true.x - ours.x, true.y - ours.y) for true, ours in places]
    middle, slow = np.percentile(delays, (50, 99)).tolist()
    name = "live localizer"
    yield Figure(f"{name}, share of a core", 100 * load, "%", Target(most=20), Target(most=8))
    yield Figure(f"{name}, scan in to pose out, median", middle, "ms")
    yield Figure(f"{name}, 99th percentile", slow, "ms", Target(most=5), Target(most=2))
    yield Figure(f"{name}, scans without a pose", 100 * (1 - len(delays) / len(sent)), "%")
    yield Figure(f"{name}, RMS error", math.sqrt(np.mean(np.square(errors))), "m", Target(most=0.1))


def _searching(drive: list[Message]) -> Iterator[Figure]:
    """Swap in a large map of look-alike warehouses, and then ask for a search of it."""
    small = read_grid(WAREHOUSE)
    tiles = np.tile(small.cells, [_LARGE // size + 1 for size in small.cells.shape])
    beats, margins, dated = [], [], []
    with Probe() as probe:
        file = probe.folder / "large.yaml"
        write_grid(file, replace(small, cells=tiles[:_LARGE, :_LARGE]))
        client, subscribe = probe.node.create_client, probe.node.create_subscription
        calls = [
            (10, client(Empty, "reinitialize_global_localization"), Empty.Request()),
            (_RUN_UP, client(LoadMap, "load_map"), LoadMap.Request(map_url=str(file))),
        ]

        def on_tf(message: TFMessage) -> None:
            dated.extend(stamp_of(t) for t in message.transforms if t.header.frame_id == "map")

        def note(message: Message) -> None:
            seconds = (message.stamp - drive[0].stamp) / 1e9
            if calls and seconds > calls[-1][0]:
                _, service, request = calls.pop()
                service.call_async(request)
            if seconds > _RUN_UP:
                margins.append((dated[-1] - message.stamp) / 1e9)
            if message.topic == "scan":  # as a manager does, or the node would give up
                probe.publisher("bond", "bond/msg/Status").publish(manager)

        manager = Status(id="amcl", instance_id="manager", active=True)
        subscribe(TFMessage, "/tf", on_tf, qos.STREAM)
        subscribe(Status, "bond", beats.append, qos.STREAM)
        node = probe.start(node_command("localizer", map=WAREHOUSE, autostart=True))
        _play(probe, drive, note)
        assert f"{_LARGE} × {_LARGE}" in node.output
        times = [stamp_of(beat) / 1e9 for beat in beats if beat.instance_id != "manager"]
        pause = np.diff([*times, time.time()]).max()
    name = f"while loading and searching {_LARGE} × {_LARGE} cells"
    yield Figure(f"{name}, least lead of map -> odom", min(margins), "s", Target(least=0))
    yield Figure(f"{name}, longest pause of the bond", pause, "s", Target(most=2), Target(most=0.5))


def measure(seeds: int | None) -> Iterator[Figure]:
    """Send scans at 40 Hz, and odometry at 100 Hz both in TF and on its topic."""
    drive = _drive()
    yield from _tracking(drive)
    yield from _searching([m for m in drive if m.stamp < drive[0].stamp + 20e9])
