"""A node as a process: its arguments, signals and exit status."""

import re
import signal
import threading
from collections.abc import Callable

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from smc_localization.base.errors import InputError
from smc_localization.ros.spinner import Spinner

_SIGNALS = signal.SIGINT, signal.SIGTERM


def wall_timer(node: Node, period: float, callback: Callable[[], object]) -> None:
    """Call back every `period` seconds, even while simulated time stands still."""
    node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def run(new_node: Callable[[], Node], argv: list[str]) -> int:
    """Run a node until SIGINT or SIGTERM, and return the exit status. Bad input raises.

    The node needs a wall timer: Python sees a signal only when the spinner wakes.
    """
    stopping = threading.Event()
    try:
        # Starting may include a long compilation, which a signal should cut short.
        for number in _SIGNALS:
            signal.signal(number, signal.default_int_handler)
        _initialise(argv)
        node = new_node()
        for number in _SIGNALS:
            signal.signal(number, lambda *_: stopping.set())
        spinner = Spinner(node)
        try:
            while not stopping.is_set():
                spinner.spin_once()
        finally:
            node.destroy_node()  # which saves the map, even after an error of ours
    except KeyboardInterrupt:
        pass
    finally:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        rclpy.try_shutdown()
    return 0


def _initialise(argv: list[str]) -> None:
    try:
        # rclpy's own handlers would shut the context down in the middle of a callback.
        rclpy.init(args=["smc", *argv], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        cause = re.sub(r", at \S+:\d+", "", str(error)).strip()
        raise InputError(f"cannot use the ROS arguments: {cause}") from error
    if stray := rclpy.utilities.remove_ros_args(["smc", *argv])[1:]:
        raise InputError(
            f"unexpected argument {stray[0]}; set a parameter with --ros-args -p NAME:=VALUE"
        )
