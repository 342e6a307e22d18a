"""A simulated sensor at work: when its frames are taken, delayed or lost."""

import zlib

import numpy as np

from smc_localization.sim.messages import Message
from smc_localization.sim.sensor import Instant, Sensor

_STREAMS = {"odometry": 0, "lidar": 1, "people": 2}
_LATENCY_JITTER = 0.1


class Device:
    """One specimen of a sensor, running. Its random numbers are its own."""

    def __init__(self, sensor: Sensor, seed: int, start_ns: int) -> None:
        self.next_ns = start_ns + sensor.phase_ns
        self.silences: list[tuple[float, float]] = []  # nanoseconds after the start
        self._start_ns = self._last_sent = start_ns
        self._noise, self._flaws = (
            random_stream(seed, sensor.name),
            random_stream(seed, f"{sensor.name} flaws"),
        )
        self._sensor = sensor.as_built(self._flaws)

    def frame(self, instant: Instant) -> list[Message]:
        """Return the next frame's messages, with the times at which they will be sent."""
        sensor, moment = self._sensor, self.next_ns
        self.next_ns += sensor.period_ns
        # Also while silent, so that a silence leaves the later frames as they were.
        sensed = sensor.sense(instant._replace(stamp=moment + sensor.clock_error_ns), self._noise)
        delay = round(sensor.latency_ns * (1 + self._flaws.exponential(_LATENCY_JITTER)))
        self._last_sent = max(moment + delay, self._last_sent)
        lost = self._flaws.random() < sensor.lost_frames
        if lost or any(begin <= moment - self._start_ns < end for begin, end in self.silences):
            return []
        return [message._replace(stamp=self._last_sent) for message in sensed]


def random_stream(seed: int, name: str) -> np.random.Generator:
    """Return the random numbers of one part, which do not depend on the other parts."""
    key = _STREAMS.get(name, zlib.crc32(name.encode()))
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(key,)))
