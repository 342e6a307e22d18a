"""Messages in any order of arrival go in; estimates in the order of their stamps come out."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.geometry.buffer import SECOND, TransformError
from smc_localization.geometry.transform import Transform, packed
from smc_localization.models.moment import FrontEnd
from smc_localization.pipeline.cruise import Cruise
from smc_localization.pipeline.interruption import Interruption
from smc_localization.pipeline.kinds import Kind
from smc_localization.pipeline.messages import (
    POSE_BLOCK,
    LinkFields,
    Message,
    bare,
    covariance_of,
    links_of,
    stamp_of,
    transform_of,
)
from smc_localization.pipeline.odometry import Odometry
from smc_localization.pipeline.parameters import InputParameters
from smc_localization.pipeline.roster import Arrival, Roster
from smc_localization.pipeline.schedule import Schedule
from smc_localization.pipeline.trail import GivenPose, Output, Trail, Waypoint

_BLIND = "no sensor sees anything, so the pose goes by odometry alone"

_Input = tuple[int, Sequence[Transform], Any]  # the arguments of an update
# A row's stamp, odometry's pose, and whether all sensors are blind; None between two updates.
_Place = tuple[int, Transform, bool | None]
_NEVER = Interruption()
_BATCH = 512  # updates; what more of them observe would not stay in the caches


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


class Rows(Protocol):
    """What takes a pipeline's rows, as a list does."""

    def extend(self, rows: Iterable[Output], /) -> None:
        """Take all of them."""


AnyEstimator = TypeVar("AnyEstimator", bound=Estimator)


class Pipeline(Generic[AnyEstimator]):
    """Feeds one estimator. Queues are bounded, so call `release` after every message.

    That is `schedule` and then `run`. Nothing that is scheduled depends on an estimate, so
    `run` gives the same rows whenever it is called. Nor does reading a message depend on those
    before it, so many can be read before the first is added.
    """

    # The end of a sweep, in nanoseconds, for which odometry is extrapolated and not waited for.
    _foresight = 0
    onlooker: Callable[[Estimate, Any], None] | None = None  # later told of each update's input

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
        self._used: Counter[str] = Counter()  # updates, by sensor
        self.dimension = dimension
        self.odometry = Odometry(parameters, dimension, self.counters, self._odometry_broke)
        self.parameters = parameters
        self._new_estimator, self._new_front_end = new_estimator, new_front_end
        self._sensors = Roster(parameters, known_tags, self.counters)
        self.read_message = self._sensors.read
        self._trail = Trail(self.odometry, self.counters)
        self.due = self._trail.due  # what `run` has to do
        self._schedule = Schedule(self._sensors, self.odometry, self._trail, self._foresight)
        self.cruise = Cruise(self._sensors, self.odometry, self._trail, self._schedule)
        self.reset()

    def reset(self) -> None:
        """Start again with a new estimator. Transforms and odometry are kept."""
        self._front_ends: dict[str, FrontEnd] = {}
        self._last: Output | None = None  # the last update
        self._carry: Transform | None = None
        self._trail.clear()
        self.due.clear()
        self._schedule.idle_until = 0
        self._start(self._new_estimator())

    def _start(self, estimator: AnyEstimator) -> None:
        self.estimator, self._trail.start = estimator, None
        if first := self.parameters.first_pose():
            unknown = np.zeros((6, 6))[POSE_BLOCK[self.dimension]]
            pose = self.odometry.motion.flat(first)
            self._trail.start = GivenPose(0, pose, unknown, self._odometry_now())
            estimator.set_pose(pose, unknown)

    def forget_pose(self) -> None:
        """Search the whole map, whatever poses have been given so far."""
        self._trail.initial_poses.clear()
        self._trail.start = None
        self.estimator.forget_pose()

    def expect(self, topic: str) -> None:
        """Let the start wait for a topic that is known to be there, even a default one."""
        self._sensors.expect(topic)

    def add_message(self, topic: str, message: Message) -> None:
        """Take a message from one of the parameters' `topics()`."""
        self.add_arrival(self.read_message(topic, message))

    def add_arrival(self, arrival: Arrival) -> None:
        """Take what `read_message` has given."""
        self._schedule.add(arrival, self._now())

    def skip(self, topic: str, count: int) -> None:
        """Count a sensor's messages for which there was no time."""
        self._sensors.skip(topic, count)

    def add_odometry(self, message: Message) -> None:
        """Take a nav_msgs/Odometry."""
        self.odometry.add_message(message)

    def add_transforms(self, message: Message, static: bool = False, sensing: bool = True) -> None:
        """Take a tf2_msgs/TFMessage: odometry, mounts and, if `sensing`, fiducials."""
        self.add_links(links_of(message), static, sensing)

    def add_links(
        self, links: list[LinkFields], static: bool = False, sensing: bool = True
    ) -> None:
        """Take what `links_of` has given."""
        if static:
            self._schedule.pin_mounts()
        for stamp, parent, child, pose in map(self.odometry.checked, links):
            if (parent, child) == self.odometry.plain_link and not static:  # as usual
                self.odometry.add_sample(stamp, parent, pose)
            elif static or not self._sensors.is_tag(child):
                self.odometry.add_transform(stamp, parent, child, pose, static)
                if not self.odometry.is_settled:
                    self._schedule.idle_until = 0
            elif sensing and parent != self.parameters.map_frame:
                self._schedule.idle_until = 0
                if pose:
                    self._sensors.add_tag(stamp, parent, (child, pose), self._now())

    def add_initial_pose(self, message: Message) -> str:
        """Take a geometry_msgs/PoseWithCovarianceStamped; return why it is refused, if it is."""
        frame, map_frame = bare(message.header.frame_id), self.parameters.map_frame
        body = message.pose.pose
        pose = transform_of(body.position, body.orientation, self.counters)
        if pose is None or frame not in ("", map_frame):
            self.counters["refused_initial_poses"] += 1
            if pose is None:
                return "it has a number that is huge or not finite, or a quaternion of zeros"
            return f"it is in {frame}, not {map_frame}: send it in that (RViz2's fixed frame)"
        covariance = covariance_of(message.pose.covariance, self.dimension, self.counters)
        given = GivenPose(stamp_of(message), self.odometry.motion.flat(pose), covariance)
        self._schedule.idle_until = 0
        self._trail.initial_poses.append(given)
        return ""

    def schedule(self) -> None:
        """Settle what the messages so far have made due."""
        if self.odometry.stream.newest >= self._schedule.idle_until:
            self._schedule.advance(False)

    def run(self, rows: Rows, interruption: Interruption = _NEVER) -> None:
        """Run the updates that are due, and add their rows, even if one fails.

        To be interrupted is to stop for good.
        """
        while self.due and not interruption.signal:
            (places, inputs), estimates = self._observe(), list[Estimate]()
            try:
                self._update(inputs, estimates, interruption)
            finally:
                rows.extend(self._rows(places, iter(estimates)))
                self._used.update([each[2].sensor for each in inputs[: len(estimates)]])
            if self.onlooker:
                for estimate, (_, _, observed) in zip(estimates, inputs, strict=False):
                    self.onlooker(estimate, observed)
            if estimates and not interruption.signal:
                self._learn(estimates)

    def release(self) -> list[Output]:
        """Run every update that is ready, and return the rows that have become certain."""
        self.schedule()
        self.run(rows := list[Output]())
        return rows

    def finish(self) -> list[Output]:
        """Run what is left at the end of a recording, and fill in rows to odometry's end."""
        self.odometry.stream.finish()
        self._schedule.advance(final=True)
        self.run(rows := list[Output]())
        return rows

    @property
    def correction(self) -> Transform | None:
        """map -> odom, as of the last update and of odometry's newest sample."""
        return self.odometry.motion.correction(self._to_map()) if self._last else None

    def carried(self, stamp: int) -> Estimate | None:
        """Return the last estimate, carried forward by odometry to a later stamp."""
        last = self._last
        if last is None or last.estimate is None:
            return None
        try:
            odometry = self.odometry.motion.at(stamp)
        except TransformError:
            return None
        covariance = self.estimator.carried_covariance(
            last.odometry.step_to(odometry), max(stamp - last.stamp, 0) / SECOND
        )
        pose = self._to_map() @ odometry
        return last.estimate._replace(stamp=stamp, pose=pose, covariance=covariance)

    def held_up(self) -> int | None:
        """Return the newest stamp among the readings that wait only for other readings."""
        return self._schedule.held_up() if self._last else None

    def coasting(self) -> bool:
        """Say whether there is a pose, and only sensors that are often silent keep it up."""
        if not self._last or not self._sensors.tag_cameras:
            return False
        now = self.odometry.newest
        in_use = [s.intermittent for s in self._sensors if s.required and not s.faults(now)]
        return bool(in_use) and all(in_use)

    def faults(self, grace: int = 0) -> list[str]:
        """Return why each sensor is not being used, unless it is only silent for `grace` ns."""
        now = self._now()
        faulty = [s for s in self._sensors if s.required and s.faults(now and now - grace)]
        return [fault for sensor in faulty for fault in sensor.faults(now)]

    def warnings(self) -> list[str]:
        """Return what is suspect about odometry and the sensors, although they are being used."""
        if (now := self._now()) is None:
            return []
        found = [sensor.warning(now, planar=self.dimension == 2) for sensor in self._sensors]
        return [text for text in (*found, self.odometry.warning()) if text]

    def waiting_for(self) -> str:
        """Return all that holds up every sensor, in words; empty while any is being used."""
        now, sensors = self._now(), [sensor for sensor in self._sensors if sensor.required]
        if not sensors:
            return self._sensors.nothing_has_arrived()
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
                details[f"sensor {sensor.name}"] = sensor.summary(self._used[sensor.name])
            if front_end := self._front_ends.get(sensor.name):
                details |= {f"{key} of {sensor.name}": v for key, v in front_end.notes().items()}
        learnt = self.estimator.learnt_noise()
        return details | {f"noise of {name}": text for name, text in learnt.items()}

    def _now(self) -> int | None:
        return self.odometry.stream.newest if self.odometry.source else None

    def _odometry_now(self) -> Transform | None:
        try:
            return self.odometry.motion.at(self.odometry.newest) if self.odometry.source else None
        except TransformError:
            return None

    def _odometry_broke(self) -> None:
        self._trail.break_off()
        self._schedule.idle_until = 0
        self._sensors.start_again(self._now())

    def _to_map(self) -> Transform:
        """Return what takes odometry's poses to the map, as of the last update."""
        if self._carry is None:
            assert self._last
            self._carry = self._last.pose @ self._last.odometry.inverse()
        return self._carry

    def _observe(self) -> tuple[list[_Place], list[_Input]]:
        """Take what is due through the front ends, until the estimator has to catch up."""
        due, places, inputs = self.due, list[_Place](), list[_Input]()
        while due and len(inputs) < _BATCH:
            if isinstance(item := due.popleft(), Waypoint):
                places.append((*item, None))
            elif places and (item is None or item.poses):
                due.appendleft(item)
                break
            elif item is None:  # keep the map and look for the pose
                self.estimator.forget_pose()
                self._last = None
            else:
                stamp, sensor, data, moment, path, poses, is_blind = item
                for pose, covariance in poses:
                    self.estimator.set_pose(pose, covariance)
                if not (front_end := self._front_ends.get(sensor.name)):
                    front_end = self._front_ends[sensor.name] = self._new_front_end(sensor.kind)
                observed = front_end.sighting(data, moment)
                inputs.append((stamp, self._believed(path, observed), observed))
                places.append((stamp, path[-1], is_blind))
                if self._needs_estimates(front_end):
                    break
        return places, inputs

    def _update(self, inputs: list[_Input], estimates: list[Estimate], stop: Interruption) -> None:
        """Do nothing else in between: an update drives all other code out of the caches."""
        for stamp, path, observed in inputs:
            estimates.append(self.estimator.update(stamp, path, observed))
            if stop.signal:
                break

    def _rows(self, places: list[_Place], estimates: Iterator[Estimate]) -> Iterator[Output]:
        """Yield a row for each place, as far as there are estimates."""
        for stamp, odometry, is_blind in places:
            if is_blind is None:
                yield packed(Output, (stamp, self._to_map() @ odometry, odometry, None))
            elif estimate := next(estimates, None):
                if is_blind:
                    estimate = estimate._replace(status=Status.LOST, reason=_BLIND)
                row = packed(Output, (stamp, estimate.pose, odometry, estimate))
                self._last, self._carry = row, None
                yield row
            else:
                return

    def _believed(self, path: Sequence[Transform], observed: Any) -> Sequence[Transform]:
        """Return odometry's path as the estimator is to take it."""
        return path

    def _needs_estimates(self, front_end: FrontEnd) -> bool:
        """Say whether the next reading must wait for `_learn`, after one of this front end's."""
        return False

    def _learn(self, estimates: Sequence[Estimate]) -> None:
        """Take the estimates of the readings since the last call."""
