"""Run a ROS 2 node. The executables in lib/smc_localization/ call this."""

from importlib import import_module

from smc_localization.base.errors import InputError

NODES = ("fastslam", "localizer", "mapper", "simulator", "gazebo_rig")


def run(words: list[str]) -> int:
    """Run the node that the first word names, with the others as its arguments."""
    if not words or words[0] not in NODES:
        raise InputError(f"name a node: {', '.join(NODES)}")
    try:
        module = import_module(f"smc_localization.ros.{words[0]}_node")
    except ModuleNotFoundError as error:
        if error.name != "rclpy":
            raise
        raise InputError("the node needs rclpy: has ROS 2 been sourced?") from error
    return int(module.main(words[1:]))
