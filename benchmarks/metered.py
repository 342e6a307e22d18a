"""Nodes that tell their processor time outside the filter, at each SIGUSR1.

python metered.py fastslam|localizer|mapper ROS_ARGUMENT...
python metered.py empty NODE     rclpy's own spin, on the subscriptions that NODE has
"""

import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import rclpy
from rclpy.qos import QoSProfile

from smc_localization.cli.main import main
from smc_localization.ros.conversion import message_class

_FILTERS = {"fastslam": "FastSlam", "localizer": "Localizer", "mapper": "Mapper"}
_in_filter = [0.0]


def _metered(update: Callable[..., Any]) -> Callable[..., Any]:
    def metered(*arguments: Any) -> Any:
        began = time.thread_time()
        estimate = update(*arguments)
        _in_filter[0] += time.thread_time() - began
        return estimate

    return metered


def _run_empty(model: str) -> None:
    rclpy.init()
    node = rclpy.create_node("empty")
    while model not in node.get_node_names():
        time.sleep(0.1)
    time.sleep(1.0)  # for the rest of its discovery
    for topic, (kind,) in node.get_subscriber_names_and_types_by_node(model, "/"):
        infos = node.get_subscriptions_info_by_topic(topic)
        for theirs in (info.qos_profile for info in infos if info.node_name == model):
            if topic != "/bond":  # the estimator's own heartbeats would only raise this floor
                like = QoSProfile(
                    depth=100, reliability=theirs.reliability, durability=theirs.durability
                )
                node.create_subscription(message_class(kind), topic, lambda _: None, like)
    print("subscribed to", *(each.topic_name for each in node.subscriptions), flush=True)
    with suppress(KeyboardInterrupt):
        rclpy.spin(node)


if __name__ == "__main__":
    job, *words = sys.argv[1:]
    signal.signal(
        signal.SIGUSR1, lambda *_: print("spent", time.process_time() - _in_filter[0], flush=True)
    )
    if job == "empty":
        _run_empty(*words)
    else:
        kind = getattr(import_module(f"smc_localization.estimators.{job}.filter"), _FILTERS[job])
        kind.update = _metered(kind.update)
        sys.exit(main(["node", job, *words]))
