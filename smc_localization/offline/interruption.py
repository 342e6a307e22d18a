"""Stopping between two messages instead of anywhere."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Interruption:
    """The number of the signal that has asked for a stop, or 0."""

    signal: int = 0


@contextmanager
def noting_interruptions() -> Iterator[Interruption]:
    """Note SIGINT, SIGTERM and SIGHUP and carry on, so that a second cannot spoil the saving."""
    interruption = Interruption()

    def note(number: int, _: object) -> None:
        interruption.signal = number

    stops = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        stops.append(signal.SIGHUP)
    before = {number: signal.signal(number, note) for number in stops}
    try:
        yield interruption
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
