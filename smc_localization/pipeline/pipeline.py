"""Messages in any order of arrival go in; estimates in the order of their stamps come out."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.estimators.estimate import Estimate
from smc_localization.geometry.buffer import SECOND, NotYetError, TransformError
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.lidar import Scan
from smc_localization.models.moment import Moment
from smc_localization.pipeline.messages import (
    MOST_BEAMS,
    Message,
    bare,
    covariance_of,
    scan_of,
    stamp_of,
    transform_of,
)
from smc_localization.pipeline.odometry import Odometry
from smc_localization.pipeline.parameters import PipelineParameters
from smc_localization.pipeline.sensors import Reading, Sensor
from smc_localization.pipeline.timing import PATIENCE, seconds

ROW_PERIOD = SECOND // 10
LONGEST_PATH = 4096  # poses between two updates; more are thinned

# From a scan, its mount and the base's motion during it to what the estimator observes.
FrontEnd = Callable[[Scan, Moment], Any]


class Estimator(Protocol):
    """What a pipeline asks of a filter."""

    def update(self, stamp: int, path: Sequence[Transform], observed: Any, /) -> Estimate:
        """Move along odometry's path since the last update, and weigh what was observed."""

    def set_pose(self, pose: Transform, covariance: Floats, /) -> None:
        """Take a pose for the last update, or for the first if there was none."""

    def forget_pose(self) -> None:
        """Keep the map, and expect the next update anywhere and at any stamp."""

    def particles(self) -> tuple[Floats, Floats]:
        """Return the (N, 3) x, y and yaw of the particles, and their (N,) weights."""


AnyEstimator = TypeVar("AnyEstimator", bound=Estimator)


class Output(NamedTuple):
    """One row of the trajectory."""

    stamp: int
    pose: Transform  # the base in the map, as known then
    odometry: Transform  # the base in the odom frame
    estimate: Estimate | None  # None on a row that odometry alone has filled in


class Pipeline(Generic[AnyEstimator]):
    """Feeds one estimator. Queues are bounded, so call `release` after every message."""

    def __init__(
        self,
        parameters: PipelineParameters,
        new_estimator: Callable[[], AnyEstimator],
        new_front_end: Callable[[], FrontEnd],
    ) -> None:
        self.counters: Counter[str] = Counter()
        self.odometry = Odometry(parameters, self.counters, self._time_jumped_back)
        self._parameters = parameters
        self._new_estimator, self._new_front_end = new_estimator, new_front_end
        self._max_wait = round(parameters.max_wait * SECOND)
        self._sensors = {bare(t): Sensor(t, self.counters) for t in parameters.scan_topic_names}
        self._first_scan: int | None = None
        self._initial_poses: deque[tuple[int, Transform, Floats]] = deque(maxlen=8)
        self.reset()

    def reset(self) -> None:
        """Start again with a new estimator. Transforms and odometry are kept."""
        self.estimator = self._new_estimator()
        self._front_ends = {s.topic: self._new_front_end() for s in self._sensors.values()}
        self._forget_run()
        if pose := self._parameters.first_pose():
            self.estimator.set_pose(pose, np.zeros((3, 3)))

    def add_scan(self, topic: str, message: Message) -> None:
        """Take a sensor_msgs/LaserScan from one of `scan_topics`."""
        sensor, converted = self._sensors[bare(topic)], scan_of(message)
        if converted is None:
            self.counters["invalid_scans"] += 1
            sensor.fault = (
                f"the scans on {sensor.topic} have unusable angles or over {MOST_BEAMS:,} beams"
            )
            return
        scan, duration = converted
        stamp = stamp_of(message)
        sensor.add(Reading(stamp, duration, bare(message.header.frame_id), scan))
        if self._first_scan is None:
            self._first_scan = stamp

    def add_odometry(self, message: Message) -> None:
        """Take a nav_msgs/Odometry."""
        self.odometry.add_message(message)

    def add_transforms(self, message: Message, static: bool) -> None:
        """Take a tf2_msgs/TFMessage."""
        self.odometry.add_transforms(message, static)

    def add_initial_pose(self, message: Message) -> str:
        """Take a geometry_msgs/PoseWithCovarianceStamped; return why it is refused, if it is."""
        frame, map_frame = bare(message.header.frame_id), self._parameters.map_frame
        body = message.pose.pose
        pose = transform_of(body.position, body.orientation, self.counters)
        if pose is None or frame not in ("", map_frame):
            self.counters["refused_initial_poses"] += 1
            return f"it is in {frame}, not {map_frame}" if pose else "it is not a valid pose"
        covariance = covariance_of(message.pose.covariance, self.counters)
        self._initial_poses.append((stamp_of(message), pose.flattened(), covariance))
        return ""

    def release(self) -> list[Output]:
        """Run every update that is ready, and return the rows that have become certain."""
        return self._run(final=False)

    def finish(self) -> list[Output]:
        """Run what is left at the end of a recording, and fill in rows to odometry's end."""
        return self._run(final=True)

    def faults(self) -> list[str]:
        """Return, for each sensor that is not being used, the reason."""
        return [fault for sensor in self._sensors.values() if (fault := self._fault(sensor))]

    def waiting_for(self) -> str:
        """Return what holds up every sensor, in words; empty while any is being used."""
        faults = self.faults()
        return "; ".join(dict.fromkeys(faults)) if len(faults) == len(self._sensors) else ""

    def _fault(self, sensor: Sensor) -> str:
        if sensor.fault or sensor.pulse.last is None or not self.odometry.source:
            return sensor.fault
        now = self.odometry.newest
        if sensor.pulse.silent(now - self._max_wait):
            return f"no scan has arrived on {sensor.topic} for {seconds(now - sensor.pulse.last)}"
        return ""

    def _forget_run(self) -> None:
        self.correction: Transform | None = None  # map -> odom, as of the last update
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
        for sensor in self._sensors.values():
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
        for sensor in self._sensors.values():
            if sensor.queue and (first is None or sensor.queue[0].stamp < first.queue[0].stamp):
                first = sensor
        return first

    def _try_reading(self, sensor: Sensor, final: bool, rows: list[Output]) -> bool:
        """Use or drop the sensor's oldest reading. Return False if it has to wait."""
        odometry, reading = self.odometry, sensor.queue[0]
        stamp = reading.stamp
        if not reading.frame:
            sensor.fault = f"the scans on {sensor.topic} have no frame_id"
            sensor.drop("invalid_scans")
            return True
        since = self._row_stamp if self._last else stamp
        if not odometry.connect(reading.frame, since, bool(self._last), final):
            sensor.fault = odometry.obstacle
            return False
        now, heard = odometry.newest, sensor.pulse.last or 0
        if stamp < odometry.oldest or self._is_passed(stamp, sensor):
            sensor.fault = self._offset(sensor, min(heard - now, stamp - now, 0))
            sensor.drop("late_scans")
            return True
        if now < stamp or (now < stamp + reading.duration and not final):
            if final or heard - now > self._max_wait + abs(reading.duration):
                sensor.fault = self._offset(sensor, heard - now)
            return False
        overdue = final or now - stamp > self._max_wait
        if not overdue and not self._others_have_passed(sensor, stamp, now):
            return False
        assert odometry.frames
        try:
            pose = odometry.at(stamp)
            mount = odometry.transforms.lookup(odometry.frames.base, reading.frame, stamp)
        except TransformError as error:
            return self._give_up_on_mount(sensor, error, overdue)
        sensor.queue.popleft()
        sensor.fault, sensor.unmounted = "", False
        self._update(sensor, reading, pose, mount, rows)
        return True

    def _is_passed(self, stamp: int, sensor: Sensor) -> bool:
        passed = self._row_stamp, self._last_topic
        return self._last is not None and (stamp, bare(sensor.topic)) <= passed

    def _offset(self, sensor: Sensor, lead: int) -> str:
        source = "TF" if self.odometry.source == "tf" else self._parameters.odom_topic
        side = "ahead of" if lead > 0 else "behind"
        cause = "odometry lags or has stopped" if lead > 0 else "the scans come late"
        return (
            f"the stamps on {sensor.topic} are {seconds(lead)} {side} odometry's on {source}: "
            f"{cause}, or the clocks differ"
        )

    def _others_have_passed(self, sensor: Sensor, stamp: int, now: int) -> bool:
        for other in self._sensors.values():
            if other is sensor:
                continue
            if other.pulse.last is None:
                if now - (self._first_scan or 0) <= self._max_wait:
                    return False
            elif other.pulse.last < stamp and not other.pulse.silent(now - self._max_wait):
                return False
        return True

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
            )
        # Latched transforms can take seconds to arrive, and at the start nothing else is held up.
        starting = not self._last and self.odometry.newest - reading.stamp < PATIENCE // 2
        if not sensor.unmounted and (starting or not overdue):
            return False
        sensor.unmounted = not slow
        sensor.drop("unmounted_scans")
        return True

    def _update(
        self,
        sensor: Sensor,
        reading: Reading,
        odometry: Transform,
        mount: Transform,
        rows: list[Output],
    ) -> None:
        stamp = reading.stamp
        if self._last:
            self._fill_in(stamp, rows)
        self._apply_initial_poses(stamp, odometry)
        sweep = IDENTITY
        if reading.duration:
            sweep = odometry.inverse() @ self._odometry_or(stamp + reading.duration, odometry)
        observed = self._front_ends[sensor.topic](reading.scan, Moment(mount, odometry, sweep))
        estimate = self.estimator.update(stamp, [*self._path, odometry], observed)
        self._last = Output(stamp, estimate.pose, odometry, estimate)
        self._last_topic, self._row_stamp, self._path = bare(sensor.topic), stamp, [odometry]
        self._carry = estimate.pose @ odometry.inverse()
        self.correction = self.odometry.correction(self._carry)
        rows.append(self._last)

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
