"""Messages in any order of arrival go in; estimates in the order of their stamps come out."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.estimators.estimate import Estimate
from smc_localization.geometry.buffer import SECOND, NotYetError, TransformError
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.moment import FrontEnd, Moment
from smc_localization.pipeline.detections import camera_of
from smc_localization.pipeline.kinds import BOXES, KINDS, Kind
from smc_localization.pipeline.messages import (
    POSE_BLOCK,
    Message,
    bare,
    covariance_of,
    stamp_of,
    transform_of,
)
from smc_localization.pipeline.odometry import Odometry
from smc_localization.pipeline.parameters import CAMERA_INFO, TAG_FRAMES, InputParameters
from smc_localization.pipeline.sensors import TAGS, Reading, Sensor, TagCamera
from smc_localization.pipeline.timing import JUMP, PATIENCE, seconds

ROW_PERIOD = SECOND // 10
LONGEST_PATH = 4096  # poses between two updates; more are thinned
MOST_CAMERAS = 64  # frames with tags below them, and frames with a CameraInfo


class Estimator(Protocol):
    """What a pipeline asks of a filter."""

    def update(self, stamp: int, path: Sequence[Transform], observed: Any, /) -> Estimate:
        """Move along odometry's path since the last update, and weigh what was observed."""

    def set_pose(self, pose: Transform, covariance: Floats, /) -> None:
        """Take a pose for the last update, or for the first if there was none."""

    def forget_pose(self) -> None:
        """Keep the map, and expect the next update anywhere and at any stamp."""

    def carried_covariance(self, step: Transform, seconds: float, /) -> Floats:
        """Return the covariance of the last estimate after a further odometry step."""

    def particles(self) -> tuple[Floats, Floats]:
        """Return the (N, 7) poses of the particles, and their (N,) weights."""

    def learnt_noise(self) -> dict[str, str]:
        """Return what has been learnt of each sensor and of odometry."""


AnyEstimator = TypeVar("AnyEstimator", bound=Estimator)


class Output(NamedTuple):
    """One row of the trajectory."""

    stamp: int
    pose: Transform  # the base in the map, as known then
    odometry: Transform  # the base in the odom frame
    estimate: Estimate | None  # None on a row that odometry alone has filled in


class Pipeline(Generic[AnyEstimator]):
    """Feeds one estimator. Queues are bounded, so call `release` after every message."""

    # The end of a sweep, in nanoseconds, for which odometry is extrapolated and not waited for.
    _foresight = 0

    def __init__(
        self,
        parameters: InputParameters,
        new_estimator: Callable[[], AnyEstimator],
        new_front_end: Callable[[Kind], FrontEnd],
        dimension: int = 2,
        known_tags: Collection[str] = (),
    ) -> None:
        """`known_tags` are TF frames that are fiducials, whatever `tag_frames` says."""
        self.counters: Counter[str] = Counter()
        self.dimension = dimension
        self.odometry = Odometry(parameters, dimension, self.counters, self._time_jumped_back)
        self.parameters = parameters
        self._new_estimator, self._new_front_end = new_estimator, new_front_end
        self._max_wait = round(parameters.max_wait * SECOND)
        self._topics: dict[str, Sensor] = {}
        topics = parameters.topics()
        self._camera_topics = [bare(topic) for topic in topics if topics[topic] == CAMERA_INFO]
        for kind in KINDS:
            for topic in (topic for topic in topics if topics[topic] == kind.topics):
                sensor = Sensor(topic, kind, self._max_wait, self.counters)
                sensor.expected = sensor.required = not parameters.is_default(kind.topics)
                self._topics[sensor.name] = sensor
        # Those that have spoken or are expected to, in the order that settles equal stamps.
        self._sensors = [sensor for _, sensor in sorted(self._topics.items()) if sensor.expected]
        self._tag_cameras: dict[str, TagCamera] = {}
        self._tags_expected = bool(known_tags) or parameters.tag_pattern not in ("", TAG_FRAMES)
        self._cameras: dict[str, Any] = {}  # by frame: its calibration, or what is wrong with it
        self._is_tag = lru_cache(4096)(lambda name: name in known_tags or parameters.is_tag(name))
        self._first_scan: int | None = None
        self._initial_poses: deque[tuple[int, Transform, Floats]] = deque(maxlen=8)
        self.reset()

    def reset(self) -> None:
        """Start again with a new estimator. Transforms and odometry are kept."""
        self._front_ends: dict[str, FrontEnd] = {}
        self._forget_run()
        self._start(self._new_estimator())

    def _start(self, estimator: AnyEstimator) -> None:
        self.estimator = estimator
        if pose := self.parameters.first_pose():
            unknown = np.zeros((6, 6))[POSE_BLOCK[self.dimension]]
            self.estimator.set_pose(self.odometry.flat(pose), unknown)

    def forget_pose(self) -> None:
        """Search the whole map, whatever poses have been given so far."""
        self._initial_poses.clear()
        self.estimator.forget_pose()

    def expect(self, topic: str) -> None:
        """Let the start wait for a topic that is known to be there, even a default one."""
        if sensor := self._topics.get(bare(topic)):
            sensor.expected = True
            self._enrol(sensor)

    def add_message(self, topic: str, message: Message) -> None:
        """Take a message from one of the parameters' `topics()`."""
        name, frame = bare(topic), bare(message.header.frame_id)
        if name in self._camera_topics:
            if frame in self._cameras or len(self._cameras) < MOST_CAMERAS:
                self._cameras[frame] = camera_of(message)
            return
        sensor = self._topics[name]
        self._enrol(sensor)
        converted = sensor.kind.read(message)
        if isinstance(converted, str):
            sensor.count("invalid_scans")
            sensor.required = True
            sensor.fault = f"the messages on {sensor.topic} {converted}"
            return
        data, duration = converted
        sensor.add(Reading(stamp_of(message), duration, frame, data), self._now())

    def add_odometry(self, message: Message) -> None:
        """Take a nav_msgs/Odometry."""
        self.odometry.add_message(message)

    def add_transforms(self, message: Message, static: bool, sensing: bool = True) -> None:
        """Take a tf2_msgs/TFMessage: odometry, mounts and, if `sensing`, fiducials."""
        for item in message.transforms:
            parent, child = bare(item.header.frame_id), bare(item.child_frame_id)
            if static or not self._is_tag(child):
                self.odometry.add_transform(parent, child, item, static)
            elif sensing and parent != self.parameters.map_frame:
                self._add_tag(parent, child, item)

    def add_initial_pose(self, message: Message) -> str:
        """Take a geometry_msgs/PoseWithCovarianceStamped; return why it is refused, if it is."""
        frame, map_frame = bare(message.header.frame_id), self.parameters.map_frame
        body = message.pose.pose
        pose = transform_of(body.position, body.orientation, self.counters)
        if pose is None or frame not in ("", map_frame):
            self.counters["refused_initial_poses"] += 1
            return f"it is in {frame}, not {map_frame}" if pose else "it is not a valid pose"
        covariance = covariance_of(message.pose.covariance, self.dimension, self.counters)
        self._initial_poses.append((stamp_of(message), self.odometry.flat(pose), covariance))
        return ""

    def release(self) -> list[Output]:
        """Run every update that is ready, and return the rows that have become certain."""
        return self._run(final=False)

    def finish(self) -> list[Output]:
        """Run what is left at the end of a recording, and fill in rows to odometry's end."""
        self.odometry.finish()
        return self._run(final=True)

    @property
    def correction(self) -> Transform | None:
        """map -> odom, as of the last update and of odometry's newest sample."""
        return self.odometry.correction(self._carry) if self._last else None

    def carried(self, stamp: int) -> Estimate | None:
        """Return the last estimate, carried forward by odometry to a later stamp."""
        last = self._last
        if last is None or last.estimate is None:
            return None
        try:
            odometry = self.odometry.at(stamp)
        except TransformError:
            return None
        covariance = self.estimator.carried_covariance(
            last.odometry.inverse() @ odometry, max(stamp - last.stamp, 0) / SECOND
        )
        pose = self._carry @ odometry
        return last.estimate._replace(stamp=stamp, pose=pose, covariance=covariance)

    def held_up(self) -> int | None:
        """Return the newest stamp among the readings that wait only for other readings."""
        if not self._last:
            return None
        now, newest = self.odometry.newest, None
        for sensor in self._sensors:
            for stamp, duration, *_ in reversed(sensor.queue):
                if stamp + max(self._awaited(duration), 0) <= now:
                    newest = stamp if newest is None else max(newest, stamp)
                    break
        return newest

    def coasting(self) -> bool:
        """Say whether there is a pose, and only sensors that are often silent keep it up."""
        if not self._last or not self._tag_cameras:
            return False
        now = self.odometry.newest
        in_use = [s.intermittent for s in self._sensors if s.required and not s.faults(now)]
        return bool(in_use) and all(in_use)

    def faults(self, grace: int = 0) -> list[str]:
        """Return why each sensor is not being used, unless it is only silent for `grace` ns."""
        now = self._now()
        faulty = [s for s in self._sensors if s.required and s.faults(now and now - grace)]
        return [fault for sensor in faulty for fault in sensor.faults(now)]

    def waiting_for(self) -> str:
        """Return all that holds up every sensor, in words; empty while any is being used."""
        now, sensors = self._now(), [sensor for sensor in self._sensors if sensor.required]
        if not sensors:
            return self._nothing_has_arrived()
        if not all(sensor.faults(now) for sensor in sensors):
            return ""
        faults = self.faults()
        said = any(sensor.fault == self.odometry.obstacle != "" for sensor in sensors)
        if now is None and not said and (absence := self.odometry.absence(sensors[0].frame or "")):
            faults.append(absence)
        return "; ".join(dict.fromkeys(faults))

    def sensor_names(self) -> list[str]:
        """Return the topics that have spoken."""
        return [sensor.topic for sensor in self._sensors if sensor.pulse.last is not None]

    def details(self) -> dict[str, str]:
        """Return what is known of odometry and of each sensor, for diagnostics."""
        details, odometry = {}, self.odometry
        if odometry.frames:
            details["odometry"] = f"{odometry.frames} from {odometry.source}"
        for sensor in self._sensors:
            if sensor.required:
                details[f"sensor {sensor.name}"] = sensor.summary()
            if front_end := self._front_ends.get(sensor.name):
                details |= {f"{key} of {sensor.name}": v for key, v in front_end.notes().items()}
        learnt = self.estimator.learnt_noise()
        return details | {f"noise of {name}": text for name, text in learnt.items()}

    def _nothing_has_arrived(self) -> str:
        sensors = list(self._topics.values())
        absent = [f"no {s.kind.noun} has arrived on {s.topic}" for s in sensors[:1]]
        if sensors[1:]:
            absent.append(f"nothing on {', '.join(sensor.topic for sensor in sensors[1:])}")
        if self.parameters.tag_pattern:
            absent.append("no tag is in TF")
        return ", and ".join(absent)

    def _now(self) -> int | None:
        return self.odometry.newest if self.odometry.source else None

    def _enrol(self, sensor: Sensor) -> None:
        if sensor not in self._sensors:
            self._sensors = sorted([*self._sensors, sensor], key=lambda each: each.name)

    def _add_tag(self, camera: str, tag: str, item: Message) -> None:
        body = item.transform
        pose = transform_of(body.translation, body.rotation, self.counters)
        if pose is None:
            return
        if camera not in self._tag_cameras:
            if len(self._tag_cameras) == MOST_CAMERAS:
                self.counters["invalid_frames"] += 1
                return
            self._tag_cameras[camera] = TagCamera(camera, self._max_wait, self.counters)
            self._enrol(self._tag_cameras[camera])
        self._tag_cameras[camera].add_tag(stamp_of(item), camera, (tag, pose), self._now())

    def _forget_run(self) -> None:
        self._last: Output | None = None  # the last update
        self._last_topic = ""
        self._carry = IDENTITY  # from odometry's poses to the map
        self._row_stamp = 0
        self._path: list[Transform] = []  # odometry from the last update to the last row
        self._initial_poses.clear()

    def _time_jumped_back(self) -> None:
        self.counters["time_jumps"] += 1
        if self._last:
            self.estimator.forget_pose()
        self._forget_run()
        self._first_scan = None
        for sensor in self._sensors:
            while sensor.queue and sensor.queue[0].stamp > self.odometry.newest + self._max_wait:
                sensor.drop("expired_scans")

    def _run(self, final: bool) -> list[Output]:
        rows: list[Output] = []
        while sensor := self._next_sensor():
            if not self._try_reading(sensor, final, rows):
                if not final:
                    break
                sensor.drop("expired_scans")
        if self._last:
            # Until then a scan may still arrive, and the rows after it must take it in.
            certain = self.odometry.newest + 1 - (0 if final else PATIENCE)
            if certain > self._row_stamp + ROW_PERIOD:
                waiting = self._next_sensor()
                self._fill_in(min(certain, waiting.queue[0].stamp) if waiting else certain, rows)
        return rows

    def _next_sensor(self) -> Sensor | None:
        first = None
        for sensor in self._sensors:
            if sensor.queue and (first is None or sensor.queue[0].stamp < first.queue[0].stamp):
                first = sensor
        return first

    def _try_reading(self, sensor: Sensor, final: bool, rows: list[Output]) -> bool:
        """Use or drop the sensor's oldest reading. Return False if it has to wait."""
        odometry, reading = self.odometry, sensor.queue[0]
        stamp = reading.stamp
        since = self._row_stamp if self._last else stamp
        if not odometry.connect(reading.frame, since, bool(self._last), final):
            sensor.fault = odometry.obstacle
            return False
        now, heard = odometry.newest, sensor.pulse.last or 0
        if stamp < odometry.oldest or self._is_passed(stamp, sensor):
            if not final and stamp < now - JUMP and odometry.may_have_looped:
                return False
            sensor.fault = self._offset(sensor, min(heard - now, stamp - now, 0))
            sensor.drop("late_scans")
            return True
        if now < stamp or (now < stamp + self._awaited(reading.duration) and not final):
            if final or heard - now > self._max_wait + abs(reading.duration):
                sensor.fault = self._offset(sensor, heard - now)
            return False
        overdue = final or now - stamp > self._max_wait
        if not final and self._more_may_come(stamp, now):
            return False
        assert odometry.frames
        try:
            pose = odometry.spatial(stamp)
            mount = odometry.transforms.lookup(odometry.frames.base, reading.frame, stamp)
        except TransformError as error:
            return self._give_up_on_mount(sensor, error, overdue)
        if sensor.kind is BOXES:
            camera = self._cameras.get(reading.frame, "have not arrived")
            if isinstance(camera, str):
                return self._give_up_on_camera(sensor, camera, overdue)
            reading = reading._replace(data=(reading.data, camera))
        elif sensor.kind is TAGS:
            reading.data.sort()  # whatever order they came in
        sensor.queue.popleft()
        sensor.fault, sensor.unmounted = "", False
        sensor.used += 1
        self._update(sensor, reading, pose, mount, rows)
        return True

    def _is_passed(self, stamp: int, sensor: Sensor) -> bool:
        passed = self._row_stamp, self._last_topic
        return self._last is not None and (stamp, sensor.name) <= passed

    def _offset(self, sensor: Sensor, lead: int) -> str:
        source = "TF" if self.odometry.source == "tf" else self.parameters.odom_topic
        side = "ahead of" if lead > 0 else "behind"
        cause = "odometry lags or has stopped" if lead > 0 else f"the {sensor.kind.noun}s come late"
        return (
            f"the stamps on {sensor.topic} are {seconds(lead)} {side} odometry's on {source}: "
            f"{cause}, or the clocks differ"
        )

    def _more_may_come(self, stamp: int, now: int) -> bool:
        if self._first_scan is None:
            self._first_scan = stamp
        starting = now - self._first_scan <= self._max_wait
        if starting and self._tags_expected and not self._tag_cameras:
            return True
        for sensor in self._sensors:
            if sensor.pulse.last is not None:
                if sensor.may_precede(stamp, now):
                    return True
            elif sensor.expected and starting:
                return True
        return False

    def _give_up_on_mount(self, sensor: Sensor, error: TransformError, overdue: bool) -> bool:
        """Drop a reading whose transform is missing, unless it may still come."""
        assert self.odometry.frames
        reading = sensor.queue[0]
        slow = isinstance(error, NotYetError)
        if overdue or not slow:
            sensor.fault = (
                f"TF has no transform from {self.odometry.frames.base} to {reading.frame}"
                + (
                    f" at the stamps on {sensor.topic}"
                    if slow
                    else f", the frame of {sensor.topic}"
                )
                + ("" if slow else self._other_base(reading.frame))
            )
        return self._give_up(sensor, overdue, for_good=not slow)

    def _other_base(self, frame: str) -> str:
        above = self.odometry.transforms.ancestors(frame)
        hint = "check base_frame, and odometry's child_frame_id"
        return f": it hangs from {above[-1]}, so {hint}" if above else ""

    def _give_up_on_camera(self, sensor: Sensor, cause: str, overdue: bool) -> bool:
        topics = " or ".join(self._camera_topics) or "camera_info_topics"
        frame = sensor.queue[0].frame
        sensor.fault = (
            f"no usable CameraInfo on {topics} for {frame}, the frame of {sensor.topic}: "
            f"the messages {cause}"
        )
        return self._give_up(sensor, overdue, for_good=True)

    def _give_up(self, sensor: Sensor, overdue: bool, for_good: bool) -> bool:
        # Latched transforms can take seconds to arrive, and at the start nothing else is held up.
        starting = not self._last and self.odometry.newest - sensor.queue[0].stamp < PATIENCE // 2
        if not sensor.unmounted and (starting or not overdue):
            return False
        sensor.unmounted = for_good
        sensor.drop("unmounted_scans")
        return True

    def _update(
        self,
        sensor: Sensor,
        reading: Reading,
        spatial: Transform,
        mount: Transform,
        rows: list[Output],
    ) -> None:
        stamp, odometry = reading.stamp, self.odometry.flat(spatial)
        if self._last:
            self._fill_in(stamp, rows)
        self._apply_initial_poses(stamp, odometry)
        if sensor.name not in self._front_ends:
            self._front_ends[sensor.name] = self._new_front_end(sensor.kind)
        moment = Moment(mount, spatial, *self._step(sensor, reading, spatial))
        sighting = self._front_ends[sensor.name].sighting(reading.data, moment)
        observed = sighting._replace(sensor=sensor.name)
        estimate = self._estimate(stamp, [*self._path, odometry], observed)
        self._last = Output(stamp, estimate.pose, odometry, estimate)
        self._last_topic, self._row_stamp, self._path = sensor.name, stamp, [odometry]
        self._carry = estimate.pose @ odometry.inverse()
        rows.append(self._last)

    def _estimate(self, stamp: int, path: Sequence[Transform], observed: Any) -> Estimate:
        return self.estimator.update(stamp, path, observed)

    def _step(self, sensor: Sensor, reading: Reading, pose: Transform) -> tuple[Transform, float]:
        """Return the base's motion over a sweep or a look back, and the seconds that it took."""
        stamp, lookback = reading.stamp, sensor.kind.lookback
        with suppress(TransformError):
            if lookback:
                return self.odometry.spatial(stamp - lookback).inverse() @ pose, lookback / SECOND
            if reading.duration:
                awaited = self._awaited(reading.duration)
                step = pose.inverse() @ self.odometry.spatial(stamp + awaited)
                if awaited != reading.duration:
                    step = IDENTITY.towards(step, reading.duration / awaited)
                return step, reading.duration / SECOND
        return IDENTITY, 0.0

    def _awaited(self, sweep: int) -> int:
        return sweep - min(self._foresight, max(sweep, 0) * 2 // 3)

    def _fill_in(self, end: int, rows: list[Output]) -> None:
        """Add the rows before `end`. They are also the path that the next update gets."""
        while self._row_stamp + ROW_PERIOD < end:
            stamp = self.odometry.next_known(self._row_stamp + ROW_PERIOD)
            if stamp >= end:
                return
            self._row_stamp = stamp
            try:
                odometry = self.odometry.at(stamp)
            except TransformError:  # another link between odom and the base has stopped
                continue
            rows.append(Output(stamp, self._carry @ odometry, odometry, None))
            self._path.append(odometry)
            if len(self._path) > LONGEST_PATH:
                del self._path[1::2]

    def _apply_initial_poses(self, stamp: int, odometry: Transform) -> None:
        while self._initial_poses:
            given_at, pose, covariance = self._initial_poses[0]
            if stamp < given_at <= stamp + PATIENCE:
                return
            self._initial_poses.popleft()
            # A stamp that odometry cannot serve is zero or from another clock, and means now.
            in_reach = given_at and given_at <= stamp
            then = self._odometry_or(given_at, odometry) if in_reach else odometry
            step = then.inverse() @ (self._path[0] if self._path else odometry)
            self.estimator.set_pose(pose @ step, covariance)
            self.counters["initial_poses"] += 1

    def _odometry_or(self, stamp: int, otherwise: Transform) -> Transform:
        try:
            return self.odometry.at(stamp)
        except TransformError:
            return otherwise
