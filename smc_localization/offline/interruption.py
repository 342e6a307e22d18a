"""What SIGINT, SIGTERM and SIGHUP do to a command."""

import atexit
import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager
from threading import Thread
from typing import TypeVar

from smc_localization.pipeline.interruption import Interruption

Result = TypeVar("Result")

_NAP = 0.1  # seconds


class Stopped(KeyboardInterrupt):
    """A signal has ended the command."""

    def __init__(self, number: int, sequel: str = "") -> None:
        super().__init__(f"stopped by {signal.Signals(number).name}{sequel}")
        self.status = 128 + number


def stop_signals() -> list[signal.Signals]:
    """Return the signals that ask for a stop. A terminal that closes does, but not under nohup."""
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hang_up]


def stopping_at_signals() -> AbstractContextManager[None]:
    """Raise `Stopped` wherever the command is, so that it clears up."""

    def stop(number: int) -> None:
        if not isinstance(sys.exc_info()[1], Stopped):  # a second would cut the clearing up short
            raise Stopped(number)

    return _handling(stop)


@contextmanager
def noting_interruptions() -> Iterator[Interruption]:
    """Note a signal and carry on, so that a second cannot spoil the saving."""
    interruption = Interruption()
    with _handling(lambda number: setattr(interruption, "signal", number)):
        yield interruption


def abandonable(work: Callable[[], Result]) -> Result:
    """Do work that has nothing to save in another thread, and leave it behind at `Stopped`.

    A signal's handler cannot run while this thread is in the compiler, for seconds at a time.
    """
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    try:
        Thread(target=run, daemon=True).start()
        while not wait([future], _NAP).done:  # a signal that another thread takes wakes nobody
            pass
        return future.result()
    except Stopped as stop:
        atexit.register(os._exit, stop.status)  # before the compiler is unloaded under that thread
        raise


@contextmanager
def _handling(handle: Callable[[int], None]) -> Iterator[None]:
    before = {s: signal.signal(s, lambda number, _: handle(number)) for s in stop_signals()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
