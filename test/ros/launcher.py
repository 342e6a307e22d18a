"""Starting a launch file, under the launcher that test/ros_env/run has found."""

import os

from support import unavailable


def launch(probe, file, environment=(), **arguments):
    if "SMC_LAUNCH" not in os.environ:
        unavailable("neither ros2 launch nor play_launch works here")
    words = (f"{name}:={value}" for name, value in arguments.items())
    command = [*os.environ["SMC_LAUNCH"].split(), "smc_localization", file, *words]
    return probe.start(command, **dict(environment))
