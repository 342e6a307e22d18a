"""Run a ROS 2 node. The executables in lib/smc_localization/ call this."""

from importlib import import_module

from smc_localization.base.errors import InputError

NODES = {  # each is a class in ros/NAME_node.py
    "fastslam": "FastSlamNode",
    "localizer": "LocalizerNode",
    "mapper": "MapperNode",
    "simulator": "SimulatorNode",
    "gazebo_rig": "GazeboRigNode",
}


def run(words: list[str]) -> int:
    """Run the node that the first word names, with the others as its arguments."""
    if not words or words[0] not in NODES:
        raise InputError(f"name a node: {', '.join(NODES)}")
    try:
        from smc_localization.ros import process

        module = import_module(f"smc_localization.ros.{words[0]}_node")
    except ModuleNotFoundError as error:
        if error.name != "rclpy":
            raise
        raise InputError("the node needs rclpy: has ROS 2 been sourced?") from error
    return process.run(getattr(module, NODES[words[0]]), words[1:])
