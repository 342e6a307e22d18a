"""The queue of one sensor, and its rules for stamps."""

from collections import Counter, deque
from typing import NamedTuple

from smc_localization.models.lidar import Scan
from smc_localization.pipeline.timing import JUMP, PATIENCE, Pulse

MOST_QUEUED = 500


class Reading(NamedTuple):
    """One message of a sensor."""

    stamp: int
    duration: int  # from the first beam to the last
    frame: str
    scan: Scan


class Sensor:
    """The readings of one topic that await their turn, oldest first."""

    def __init__(self, topic: str, counters: Counter[str]) -> None:
        self.topic = topic
        self.queue: deque[Reading] = deque()
        self.pulse = Pulse()
        self.frame = ""
        self.unmounted = False  # its mount has been waited for in vain
        self.fault = f"no scan has arrived on {topic}"  # why its last reading was not used
        self._counters = counters

    def add(self, reading: Reading) -> None:
        """Queue a reading if its stamp is new, and drop those that have waited too long."""
        stamp, last = reading.stamp, self.pulse.last
        if last is None:
            self.fault = ""
        elif stamp and stamp < last - JUMP:
            while self.queue:
                self.drop("expired_scans")
        elif stamp <= last:
            self._counters["repeated_scans" if stamp == last else "backward_scans"] += 1
            if not stamp:
                self.fault = f"the stamps on {self.topic} are zero"
            return
        self.pulse.beat(stamp)
        self.frame = reading.frame
        self.queue.append(reading)
        while len(self.queue) > MOST_QUEUED or self.queue[0].stamp < stamp - PATIENCE:
            self.drop("expired_scans")

    def drop(self, counter: str) -> None:
        """Give up the oldest reading."""
        self.queue.popleft()
        self._counters[counter] += 1
