"""How quickly an installed node answers, as its own process.

Run under test/ros_env/run.
"""

import gc
import time
from collections.abc import Iterable

from benchmarks.probe import WAREHOUSE, Probe, node_command
from smc_localization.sim.messages import Message
from smc_localization.sim.scenes import scene_named
from smc_localization.sim.simulation import Simulation

_SETTLE = 0.02  # seconds for the node to take a scan period's odometry, sent in one burst
_MOVING = 0.1  # m/s


def latency_ms(messages: Iterable[Message]) -> list[float]:
    """Return the time from publishing a scan to hearing its pose, for each scan taken on the move.

    Odometry is delivered beforehand. The time includes DDS both ways and the listener's executor.
    """
    messages = list(messages)
    with Probe() as probe:
        probe.start(node_command("fastslam", "car"))
        probe.connect()
        gc.disable()  # this process's pauses are not the node's
        probe.callback(gc.enable)
        delays = probe.deliver(messages, _SETTLE)
    speed, moving = 0.0, []
    for message in messages:
        if message.topic == "odom":
            speed = abs(message.body.twist.twist.linear.x)
        elif message.topic == "scan" and speed > _MOVING and message.stamp in delays:
            moving.append(1e3 * delays[message.stamp])
    return moving


def seconds_to_first_pose(cold: bool, job: str = "fastslam") -> float:
    """Return the time from starting the process to its first pose, with the sensors running.

    `cold` gives it an empty kernel cache; otherwise an earlier start has filled the cache.
    """
    if not cold:
        _time_start(False, job)
    return _time_start(cold, job)


def _time_start(cold: bool, job: str) -> float:
    scene, command = {
        "fastslam": ("park", node_command(job, "car")),
        "localizer": ("warehouse", node_command(job, map=WAREHOUSE, autostart=True)),
        "mapper": ("offices", node_command(job)),
    }[job]
    simulation = Simulation(scene_named(scene))
    with Probe() as probe:

        def sense() -> None:
            while simulation.stamp - simulation.start_ns < (time.perf_counter() - started) * 1e9:
                for message in simulation.step():
                    probe.publish(message)

        cache = {"NUMBA_CACHE_DIR": str(probe.folder / "kernels")} if cold else {}
        started = time.perf_counter()
        probe.start([*command, "-r", "amcl_pose:=pose"], **cache)
        probe.until(lambda: probe.poses, sense)
        return time.perf_counter() - started
