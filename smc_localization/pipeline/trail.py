"""The last update, and odometry's way since: the rows between updates, and poses given on it."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from smc_localization.base.arrays import Floats
from smc_localization.estimators.estimate import Estimate
from smc_localization.geometry.buffer import SECOND, TransformError
from smc_localization.geometry.transform import IDENTITY, Transform, packed
from smc_localization.pipeline.odometry import Odometry
from smc_localization.pipeline.timing import PATIENCE

ROW_PERIOD = SECOND // 10
LONGEST_PATH = 4096  # poses between two updates; more are thinned


class Output(NamedTuple):
    """One row of the trajectory."""

    stamp: int
    pose: Transform  # the base in the map, as known then
    odometry: Transform  # the base in the odom frame
    estimate: Estimate | None  # None on a row that odometry alone has filled in


class GivenPose(NamedTuple):
    """An initial pose that awaits the next update."""

    stamp: int
    pose: Transform
    covariance: Floats
    odometry: Transform | None = None  # at its stamp, once that is known


class Trail:
    """What has been handed out, which no later reading may precede."""

    def __init__(self, odometry: Odometry) -> None:
        self._odometry = odometry
        self.initial_poses: deque[GivenPose] = deque(maxlen=8)
        self.clear()

    def clear(self) -> None:
        """Take the next update as the first."""
        self.last: Output | None = None  # the last update
        self._carry: Transform | None = IDENTITY
        self.stamp = 0  # of the last row
        self.path: list[Transform] = []  # odometry from the last update to the last row
        self._last_topic = ""
        self.initial_poses.clear()

    @property
    def carry(self) -> Transform:
        """What takes odometry's poses to the map."""
        if self._carry is None:
            assert self.last
            self._carry = self.last.pose @ self.last.odometry.inverse()
        return self._carry

    def has_passed(self, stamp: int, topic: str) -> bool:
        """Say whether a reading comes too late."""
        return self.last is not None and (stamp, topic) <= (self.stamp, self._last_topic)

    def add_update(self, stamp: int, topic: str, odometry: Transform, estimate: Estimate) -> Output:
        """Go on from an update, and return its row."""
        self.last = packed(Output, (stamp, estimate.pose, odometry, estimate))
        self._last_topic, self.stamp, self.path = topic, stamp, [odometry]
        self._carry = None
        return self.last

    def fill_in(self, end: int, rows: list[Output]) -> None:
        """Add the rows before `end`. They are also the path that the next update gets."""
        while self.stamp + ROW_PERIOD < end:
            stamp = self._odometry.stream.next_known(self.stamp + ROW_PERIOD)
            if stamp >= end:
                return
            self.stamp = stamp
            try:
                odometry = self._odometry.at(stamp)
            except TransformError:  # another link between odom and the base has stopped
                continue
            rows.append(Output(stamp, self.carry @ odometry, odometry, None))
            self.path.append(odometry)
            if len(self.path) > LONGEST_PATH:
                del self.path[1::2]

    def pin_poses(self) -> None:
        """Note odometry at each initial pose: the next update may come after its history ends."""
        for place, given in enumerate(tuple(self.initial_poses)):
            if given.stamp and not given.odometry:
                with suppress(TransformError):
                    then = self._odometry.at(given.stamp)
                    self.initial_poses[place] = given._replace(odometry=then)

    def poses_due(self, stamp: int, odometry: Transform) -> Iterator[tuple[Transform, Floats]]:
        """Take the initial poses given up to an update, each moved to the start of its path."""
        self.pin_poses()
        while self.initial_poses:
            given_at, pose, covariance, then = self.initial_poses[0]
            if stamp < given_at <= stamp + PATIENCE:
                return
            self.initial_poses.popleft()
            # A stamp that odometry cannot serve is zero or from another clock, and means now.
            then = then if then and given_at <= stamp else odometry
            yield pose @ (then.inverse() @ (self.path[0] if self.path else odometry)), covariance
