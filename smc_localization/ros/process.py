"""A node as a process: its signals, timers and exit status."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rclpy
from rclpy.callback_groups import CallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.timer import Timer

from smc_localization.offline.interruption import stop_signals
from smc_localization.ros.arguments import initialise
from smc_localization.ros.spinner import Spinner

_SIGNALS = stop_signals()
# Each kernel and each call of DDS lets go of the GIL, and waits this long for a thread that saves.
_SWITCH_INTERVAL = 1e-4  # seconds


def wall_timer(
    node: Node, period: float, callback: Callable[[], object], group: CallbackGroup | None = None
) -> Timer:
    """Call back every `period` seconds, even while simulated time stands still."""
    return node.create_timer(period, callback, group, Clock(clock_type=ClockType.STEADY_TIME))


@contextmanager
def ended_by_signals() -> Iterator[None]:
    """End the process at once on a signal to stop, in a body that has nothing to lose.

    Python's own handlers would wait for the compiler, which can also swallow their exception.
    """

    def watch() -> None:
        while numbers := os.read(reader, 1):
            if numbers[0] in _SIGNALS:
                os._exit(0)

    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    before, watcher = signal.set_wakeup_fd(writer), threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
        os.close(writer)
        watcher.join()
        os.close(reader)


def run(new_node: Callable[[], Node], argv: list[str]) -> int:
    """Run a node until a signal stops it, and return the exit status. Bad input raises.

    The node needs a wall timer: Python sees a signal only when the spinner wakes.
    """
    stopping = threading.Event()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    try:
        for number in _SIGNALS:
            signal.signal(number, signal.default_int_handler)
        initialise(argv)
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
