"""The queue of one sensor, and its rules for stamps."""

from collections import Counter, deque
from collections.abc import Mapping
from typing import Any, NamedTuple

from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.fiducials import FiducialFrontEnd
from smc_localization.models.lidar_beams import Level
from smc_localization.pipeline.kinds import SCANS, Kind
from smc_localization.pipeline.messages import bare
from smc_localization.pipeline.timing import JUMP, PATIENCE, STUCK, UNSTAMPED, Pulse, seconds

MOST_QUEUED = 500
MOST_TAGS = 1000  # in one image
_LONGEST_WAIT = PATIENCE - SECOND
_SHORTEST_PERIOD = PATIENCE // MOST_QUEUED  # at which a queue cannot overflow
_LATENCY_MEMORY = 200  # readings in which a peak fades to a third
_PERSISTENT = 10  # readings running, at which an oddity is a fault
_LONGEST_TAGLESS = 30 * SECOND

# Tags have no message of their own: TagCamera gathers them from TF.
TAGS = Kind("tag", "tag_frames", (), lambda tags: (tags, 0), FiducialFrontEnd)


class Reading(NamedTuple):
    """One message of a sensor."""

    stamp: int
    duration: int  # from the first beam to the last
    frame: str
    data: Any  # as its front end takes it
    mount: Transform | None = None  # as it was, if /tf_static has spoken since


class Sensor:
    """The readings of one topic that await their turn, oldest first."""

    intermittent = False  # whether silence is usual

    def __init__(self, topic: str, kind: Kind, max_wait: int, counters: Counter[str]) -> None:
        self.topic, self.name, self.kind = topic, bare(topic), kind
        self.queue: deque[Reading] = deque()
        self.pulse = Pulse()
        self.expected = False  # the start waits for its first reading
        self.required = False  # its silence is a fault, because it was asked for or has spoken
        self.unmounted = False  # its mount has been waited for in vain
        self.fault = ""  # why its last reading was not used
        self.wait = max_wait  # how far odometry may pass a stamp before its reading is given up
        self.dropped = 0
        self._max_wait, self._latency = max_wait, 0
        self.frame: str | None = None  # of its last reading
        self._unstamped = False
        self._stuck = self.blank = 0  # readings running without a new stamp, and without a return
        self._mount, self._is_tilted = IDENTITY, False
        self._counters = counters

    def add(self, reading: Reading, now: int | None) -> None:
        """Queue a reading if its stamp is new. `now` is odometry's newest stamp."""
        stamp, last = reading.stamp, self.pulse.last
        self.required, self.frame = True, reading.frame
        self._unstamped = not stamp and (last is not None or not reading.frame)
        if not reading.frame:
            self.count("invalid_scans")
            return
        if last is None:
            self.fault = ""
        elif stamp and stamp < last - JUMP:
            while self.queue:
                self.drop("expired_scans")
        elif stamp <= last:
            self.count("repeated_scans" if stamp == last else "backward_scans")
            self._stuck += 1
            return
        self._stuck, self.blank = 0, self.blank + 1 if self.kind.is_blank(reading.data) else 0
        self.enqueue(reading, now)
        while len(self.queue) > MOST_QUEUED or self.queue[0].stamp < stamp - PATIENCE:
            self.drop("expired_scans")

    def enqueue(self, reading: Reading, now: int | None) -> None:
        """Queue a reading without any check, and learn the sensor's period and latency."""
        self.pulse.beat(stamp := reading.stamp)
        if now is not None and now - stamp < _LONGEST_WAIT and (self._latency or now > stamp):
            self._latency = max(now - stamp, self._latency - self._latency // _LATENCY_MEMORY)
            self.wait = min(max(self._max_wait, self._latency * 3 // 2), _LONGEST_WAIT)
        self.queue.append(reading)

    def use(self, mount: Transform) -> None:
        """Let go of the oldest reading, which is being used with this mount."""
        self.queue.popleft()
        self.fault, self.unmounted = "", False
        if mount != self._mount and self.kind is SCANS:
            self._mount, self._is_tilted = mount, not Level.of(mount).is_upright

    def drop(self, counter: str) -> None:
        """Give up the oldest reading."""
        self.queue.popleft()
        self.count(counter)

    def count(self, counter: str, readings: int = 1) -> None:
        """Count readings that are not used."""
        self.dropped += readings
        self._counters[counter] += readings

    def may_precede(self, stamp: int, now: int) -> bool:
        """Say whether a reading up to `stamp` is still to be waited for. It must have spoken."""
        assert self.pulse.last is not None
        return self.pulse.last < stamp and now - stamp <= self.wait and not self.silent(now)

    def is_steady(self, now: int, mounts: Mapping[str, Transform]) -> bool:
        """Say whether it is a sound lidar, whose scans can only be waiting for their turn."""
        if self.kind is not SCANS or self.fault or self.blank or self._stuck or self._is_tilted:
            return False
        if self.pulse.last is None or self.pulse.last - now > self._max_wait or self.wait > JUMP:
            return False
        is_mounted = mounts.get(self.frame or "") == self._mount
        return is_mounted and all(self._is_like_the_last(each) for each in self.queue)

    def is_punctual(self, reading: Reading | str, now: int) -> bool:
        """Say whether a steady sensor stays so with a new reading, which is still waited for."""
        if type(reading) is not Reading or not self._is_like_the_last(reading):
            return False
        is_new = (stamp := reading.stamp) - (self.pulse.last or 0) >= _SHORTEST_PERIOD
        return is_new and -self.wait <= stamp - now <= self._max_wait and now - stamp <= SECOND

    def _is_like_the_last(self, reading: Reading) -> bool:
        _, duration, frame, data, mount = reading
        return frame == self.frame and duration >= 0 and not (mount or self.kind.is_blank(data))

    def silent(self, now: int) -> bool:
        """Say whether it has stopped."""
        return not self.intermittent and self.pulse.silent(now - self.wait)

    def faults(self, now: int | None) -> list[str]:
        """Return every reason why it is not being used."""
        nothing = f"no {self.kind.noun} has arrived on {self.topic}"
        faults = []
        if self._unstamped:
            faults.append(f"the stamps on {self.topic} are zero: {UNSTAMPED}")
        elif self._stuck >= _PERSISTENT:
            faults.append(f"the stamps on {self.topic} do not advance: {STUCK}")
        if self.frame == "":
            faults.append(f"the {self.kind.noun}s on {self.topic} have no frame_id")
        if faults or self.fault:
            return faults or [self.fault]
        if self.pulse.last is None:
            return [nothing]
        if now is not None and self.silent(now):
            return [f"{nothing} for {seconds(now - self.pulse.last)}"]
        return []

    def is_blind(self, dimension: int) -> bool:
        """Say whether its readings tell nothing, although they are used."""
        return self.blank >= _PERSISTENT or (self._is_tilted and dimension == 2)

    def warning(self, now: int, planar: bool) -> str:
        """Return why it is blind, if it is."""
        if self.blank >= _PERSISTENT:
            return (
                f"the {self.kind.noun}s on {self.topic} have no valid return: "
                "check that the lidar spins and is not covered"
            )
        if planar and self._is_tilted:
            return (
                f"the scans on {self.topic} are of no use, because TF tilts {self.frame} "
                "by over 45°: check its mount"
            )
        return ""

    def summary(self, used: int) -> str:
        """Return how it is doing, for diagnostics."""
        latency = f"latency {self._latency / 1e6:,.0f} ms"
        return f"{used:,} used, {self.dropped:,} dropped, {latency}"


class TagCamera(Sensor):
    """The fiducials that TF hangs from one camera's frame. Those of one stamp are one reading."""

    intermittent = True

    def __init__(self, frame: str, max_wait: int, counters: Counter[str]) -> None:
        super().__init__(f"TF below {frame}", TAGS, max_wait, counters)

    def add_tag(self, stamp: int, frame: str, tag: tuple[str, Transform], now: int | None) -> None:
        """Queue a tag's name and pose, with the others of its image."""
        for reading in reversed(self.queue):
            if reading.stamp == stamp != 0:
                if tag not in reading.data and len(reading.data) < MOST_TAGS:
                    reading.data.append(tag)
                return
            if reading.stamp < stamp:
                break
        self.add(Reading(stamp, 0, frame, [tag]), now)

    def warning(self, now: int, planar: bool) -> str:
        """A dead camera cannot be told from a long way without tags, and both matter."""
        if self.pulse.last is None or now - self.pulse.last <= _LONGEST_TAGLESS:
            return ""
        return (
            f"no tag has been in {self.topic} for {seconds(now - self.pulse.last)}: "
            "if one is in view, check the camera and the detector"
        )

    def may_precede(self, stamp: int, now: int) -> bool:
        """An image may have more tags to come until the next has begun."""
        assert self.pulse.last is not None
        return self.pulse.last <= stamp and now - stamp <= self.wait
