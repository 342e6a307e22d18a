"""Odometry's way from one update to the next: the rows between them, and poses given on it."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from smc_localization.base.arrays import Floats
from smc_localization.estimators.estimate import Estimate
from smc_localization.geometry.buffer import SECOND, TransformError
from smc_localization.geometry.transform import Transform, packed
from smc_localization.models.moment import Moment
from smc_localization.pipeline.odometry import Odometry
from smc_localization.pipeline.sensors import Reading, Sensor
from smc_localization.pipeline.timing import PATIENCE

ROW_PERIOD = SECOND // 10
LONGEST_PATH = 4096  # poses between two updates; more are thinned


class Output(NamedTuple):
    """One row of the trajectory."""

    stamp: int
    pose: Transform  # the base in the map, as known then
    odometry: Transform  # the base in the odom frame
    estimate: Estimate | None  # None on a row that odometry alone has filled in


class Turn(NamedTuple):
    """A reading that is due, with all that its front end and the estimator have to know."""

    stamp: int
    sensor: Sensor
    data: Any
    moment: Moment
    path: list[Transform]  # odometry's, from the last update to this one
    poses: Sequence[tuple[Transform, Floats]]  # given for the start of that path, with covariances
    is_blind: bool  # no sensor sees anything


class Waypoint(NamedTuple):
    """A row that is due between two updates."""

    stamp: int
    odometry: Transform


class GivenPose(NamedTuple):
    """An initial pose that awaits the next update."""

    stamp: int
    pose: Transform
    covariance: Floats
    odometry: Transform | None = None  # at its stamp, once that is known


class Trail:
    """What has been handed out, which no later reading may precede."""

    def __init__(self, odometry: Odometry, counters: Counter[str]) -> None:
        self._odometry, self._motion, self._counters = odometry, odometry.motion, counters
        self.due: deque[Turn | Waypoint | None] = deque()  # None where odometry broke
        self.initial_poses: deque[GivenPose] = deque(maxlen=8)
        self.start: GivenPose | None = None  # where the vehicle set off, until the first update
        self.clear()

    def clear(self) -> None:
        """Take the next update as the first."""
        self.has_begun = False
        self.stamp = 0  # of the last row
        self._path: list[Transform] = []  # odometry from the last update to the last row
        self._last_topic = ""
        self.initial_poses.clear()

    def break_off(self) -> None:
        """Note that nothing joins what follows to the past."""
        if self.has_begun:
            self.due.append(None)
        self.clear()

    def has_passed(self, stamp: int, topic: str) -> bool:
        """Say whether a reading comes too late."""
        return self.has_begun and (stamp, topic) <= (self.stamp, self._last_topic)

    def add_turn(self, sensor: Sensor, reading: Reading, moment: Moment, is_blind: bool) -> None:
        """Go on to a reading."""
        stamp, odometry = reading.stamp, self._motion.flat(moment.odometry)
        if self.stamp + ROW_PERIOD < stamp and self.has_begun:
            self.fill_in(stamp)
        is_given = self.start or self.initial_poses
        poses = list(self._poses_due(sensor, stamp, odometry)) if is_given else ()
        self._path.append(odometry)
        turn = stamp, sensor, reading.data, moment, self._path, poses, is_blind
        self.due.append(packed(Turn, turn))
        self.has_begun, self.stamp = True, stamp
        self._last_topic, self._path = sensor.name, [odometry]

    def fill_in(self, end: int) -> None:
        """Add the rows before `end`. They are also the path that the next update gets."""
        while self.stamp + ROW_PERIOD < end:
            stamp = self._odometry.stream.next_known(self.stamp + ROW_PERIOD)
            if stamp >= end:
                return
            self.stamp = stamp
            try:
                odometry = self._motion.at(stamp)
            except TransformError:  # another link between odom and the base has stopped
                continue
            self.due.append(packed(Waypoint, (stamp, odometry)))
            self._path.append(odometry)
            if len(self._path) > LONGEST_PATH:
                del self._path[1::2]

    def pin_poses(self) -> None:
        """Note odometry at each initial pose: the next update may come after its history ends."""
        for place, given in enumerate(tuple(self.initial_poses)):
            if given.stamp and not given.odometry:
                with suppress(TransformError):
                    then = self._motion.at(given.stamp)
                    self.initial_poses[place] = given._replace(odometry=then)

    def _poses_due(
        self, sensor: Sensor, stamp: int, odometry: Transform
    ) -> Iterator[tuple[Transform, Floats]]:
        """Take the poses given up to an update, each moved to the start of its path."""
        start, self.start = self.start, None
        if start and sensor.intermittent:  # the first tag may be far from where the vehicle set off
            way = (start.odometry or self._motion.first(stamp)).step_to(odometry)
            yield start.pose @ way, start.covariance
        self.pin_poses()
        while self.initial_poses:
            given_at, pose, covariance, then = self.initial_poses[0]
            if stamp < given_at <= stamp + PATIENCE:
                return
            self.initial_poses.popleft()
            self._counters["initial_poses"] += 1
            # A stamp that odometry cannot serve is zero or from another clock, and means now.
            then = then if then and given_at <= stamp else odometry
            yield pose @ then.step_to(self._path[0] if self._path else odometry), covariance
