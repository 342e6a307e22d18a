"""All the sensors of a pipeline: which there are, whose turn it is, and who is waited for."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import Transform, packed
from smc_localization.pipeline.detections import camera_of
from smc_localization.pipeline.kinds import KINDS
from smc_localization.pipeline.messages import Message, bare, stamp_of
from smc_localization.pipeline.parameters import CAMERA_INFO, TAG_FRAMES, InputParameters
from smc_localization.pipeline.sensors import Reading, Sensor, TagCamera

MOST_CAMERAS = 64  # frames with tags below them, and frames with a CameraInfo

# A sensor with its `Reading` or what is wrong, or no sensor with a frame and its camera.
Arrival = tuple[Sensor | None, Any]


class Roster:
    """Iterates over those that have spoken or are expected to, in the order that settles ties."""

    def __init__(
        self, parameters: InputParameters, known_tags: Collection[str], counters: Counter[str]
    ) -> None:
        self._parameters, self._counters = parameters, counters
        self.max_wait = round(parameters.max_wait * SECOND)
        self._topics: dict[str, Sensor] = {}
        topics = parameters.topics()
        self.camera_topics = [bare(topic) for topic in topics if topics[topic] == CAMERA_INFO]
        for kind in KINDS:
            for topic in (topic for topic in topics if topics[topic] == kind.topics):
                sensor = Sensor(topic, kind, self.max_wait, counters)
                sensor.expected = sensor.required = not parameters.is_default(kind.topics)
                self._topics[sensor.name] = sensor
        self._sensors = [sensor for _, sensor in sorted(self._topics.items()) if sensor.expected]
        self.tag_cameras: dict[str, TagCamera] = {}
        self._tags_expected = bool(known_tags) or parameters.tag_pattern not in ("", TAG_FRAMES)
        self.cameras: dict[str, Any] = {}  # by frame: its calibration, or what is wrong with it
        self.is_tag = lru_cache(4096)(lambda name: name in known_tags or parameters.is_tag(name))
        self._first_scan: int | None = None

    def __iter__(self) -> Iterator[Sensor]:
        return iter(self._sensors)

    def expect(self, topic: str) -> None:
        """Let the start wait for a topic."""
        if sensor := self._topics.get(bare(topic)):
            sensor.expected = True
            self._enrol(sensor)

    def read(self, topic: str, message: Message) -> Arrival:
        """Return a sensor's message or a CameraInfo in the package's own types."""
        name, frame = bare(topic), bare(message.header.frame_id)
        if name in self.camera_topics:
            return None, (frame, camera_of(message))
        sensor = self._topics[name]
        if isinstance(converted := sensor.kind.read(message), str):
            return sensor, converted
        data, duration = converted
        return sensor, packed(Reading, (stamp_of(message), duration, frame, data, None))

    def add(self, arrival: Arrival, now: int | None) -> Sensor | None:
        """Queue a reading and return its sensor, or keep a camera's calibration.

        `now` is odometry's newest stamp.
        """
        sensor, content = arrival
        if sensor is None:
            frame, camera = content
            if frame in self.cameras or len(self.cameras) < MOST_CAMERAS:
                self.cameras[frame] = camera
            return None
        if sensor not in self._sensors:
            self._enrol(sensor)
        if isinstance(content, str):
            sensor.count("invalid_scans")
            sensor.required = True
            sensor.fault = f"the messages on {sensor.topic} {content}"
        else:
            sensor.add(content, now)
        return sensor

    def add_tag(self, stamp: int, camera: str, tag: tuple[str, Transform], now: int | None) -> None:
        """Queue a fiducial's name and pose."""
        if camera not in self.tag_cameras:
            if len(self.tag_cameras) == MOST_CAMERAS:
                self._counters["invalid_frames"] += 1
                return
            self.tag_cameras[camera] = TagCamera(camera, self.max_wait, self._counters)
            self._enrol(self.tag_cameras[camera])
        self.tag_cameras[camera].add_tag(stamp, camera, tag, now)

    def skip(self, topic: str, count: int) -> None:
        """Count messages that were left unread."""
        self._topics[bare(topic)].count("skipped_scans", count)

    def start_again(self, now: int | None) -> None:
        """Drop the readings from far after odometry's newest stamp; all, if it has none."""
        self._first_scan = None
        for sensor in self._sensors:
            while sensor.queue and (now is None or sensor.queue[0].stamp > now + self.max_wait):
                sensor.drop("expired_scans")

    def first(self) -> Sensor | None:
        """Return the sensor with the oldest reading, if any has one."""
        first = None
        for sensor in self._sensors:
            if sensor.queue and (first is None or sensor.queue[0].stamp < first.queue[0].stamp):
                first = sensor
        return first

    def more_may_come(self, stamp: int, now: int) -> bool:
        """Say whether some sensor's reading up to `stamp` is still to be waited for."""
        if self._first_scan is None:
            self._first_scan = stamp
        starting = now - self._first_scan <= self.max_wait
        if starting and self._tags_expected and not self.tag_cameras:
            return True
        for sensor in self._sensors:
            if sensor.pulse.last is not None:
                if sensor.pulse.last <= stamp and sensor.may_precede(stamp, now):
                    return True
            elif sensor.expected and starting:
                return True
        return False

    def are_blind(self, dimension: int, now: int) -> bool:
        """Say whether no sensor tells anything."""
        return all(sensor.is_blind(dimension) or sensor.faults(now) for sensor in self._sensors)

    def nothing_has_arrived(self) -> str:
        """Return where it has been listening, for a message."""
        sensors = list(self._topics.values())
        absent = [f"no {s.kind.noun} has arrived on {s.topic}" for s in sensors[:1]]
        if sensors[1:]:
            absent.append(f"nothing on {', '.join(sensor.topic for sensor in sensors[1:])}")
        if self._parameters.tag_pattern:
            absent.append("no tag is in TF")
        return ", and ".join(absent)

    def _enrol(self, sensor: Sensor) -> None:
        if sensor not in self._sensors:
            self._sensors = sorted([*self._sensors, sensor], key=lambda each: each.name)
