"""Whether the oldest reading is used, waits or is dropped, and the reason in words."""

from contextlib import suppress

from smc_localization.geometry.buffer import SECOND, NotYetError, TransformError
from smc_localization.geometry.sweeps import whole_step
from smc_localization.geometry.transform import IDENTITY, Transform, packed
from smc_localization.models.moment import Moment
from smc_localization.pipeline.kinds import BOXES
from smc_localization.pipeline.odometry import Odometry
from smc_localization.pipeline.roster import Arrival, Roster
from smc_localization.pipeline.sensors import TAGS, Reading, Sensor
from smc_localization.pipeline.timing import JUMP, PATIENCE, seconds
from smc_localization.pipeline.trail import ROW_PERIOD, Trail


class Schedule:
    """Puts the readings on the trail in the order of stamps, once odometry and TF cover them."""

    def __init__(self, sensors: Roster, odometry: Odometry, trail: Trail, foresight: int) -> None:
        """`foresight`: nanoseconds at a sweep's end for which odometry is not waited for."""
        self._sensors, self._odometry, self._trail = sensors, odometry, trail
        self._motion = odometry.motion
        self._max_wait, self._foresight = sensors.max_wait, foresight
        self.idle_until = 0  # the stamp that odometry must reach, unless a sensor speaks first

    def advance(self, final: bool) -> None:
        """Extend the trail as far as is certain. `final`: nothing more will come, so none waits."""
        trail, self.idle_until = self._trail, 0
        while sensor := self._sensors.first():
            if not self._try_reading(sensor, final):
                if not final:
                    break
                if sensor.queue:  # which a change of odometry's frames has emptied
                    sensor.drop("expired_scans")
        if trail.initial_poses and self._odometry.source:
            trail.pin_poses()
        if trail.has_begun:
            # Until then a scan may still arrive, and the rows after it must take it in.
            certain = self._odometry.stream.newest + 1 - (0 if final else PATIENCE)
            if certain > trail.stamp + ROW_PERIOD:
                trail.fill_in(min(certain, sensor.queue[0].stamp) if sensor else certain)
            if not sensor:
                self.idle_until = trail.stamp + ROW_PERIOD + PATIENCE
            if trail.initial_poses:
                self.idle_until = 0

    def add(self, arrival: Arrival, now: int | None) -> None:
        """Queue a reading, and end the idling unless it is next and just awaits odometry.

        `now` is odometry's newest stamp.
        """
        sensor = self._sensors.add(arrival, now)
        idle_until, self.idle_until = self.idle_until, 0
        if not sensor or not sensor.queue or now is None:
            return
        stamp, duration, _, _, _ = sensor.queue[-1]
        if len(sensor.queue) > 1:
            if stamp - now > JUMP:  # beside other sensors, such readings never have a turn
                sensor.fault = self._offset(sensor, stamp - now)
        elif (
            self._trail.stamp < stamp <= now + self._max_wait
            and self._odometry.is_settled
            and self._sensors.first() is sensor
        ):
            self.idle_until = min(idle_until, stamp + self.awaited(duration))

    def held_up(self) -> int | None:
        """Return the newest stamp among the readings that wait only for other readings."""
        now, newest = self._odometry.newest, None
        for sensor in self._sensors:
            for stamp, duration, *_ in reversed(sensor.queue):
                if stamp + max(self.awaited(duration), 0) <= now:
                    newest = stamp if newest is None else max(newest, stamp)
                    break
        return newest

    def pin_mounts(self) -> None:
        """Let the readings that wait keep the mounts that they were taken with."""
        for sensor in self._sensors if self._odometry.frames else ():
            for place, reading in enumerate(tuple(sensor.queue)):
                with suppress(TransformError):
                    sensor.queue[place] = reading._replace(mount=self._mount(reading))

    def _mount(self, reading: Reading) -> Transform:
        return reading.mount or self._motion.mount(reading.frame, reading.stamp)

    def _try_reading(self, sensor: Sensor, final: bool) -> bool:
        """Use or drop the sensor's oldest reading, unless it has to wait; say whether it went."""
        odometry, trail, reading = self._odometry, self._trail, sensor.queue[0]
        stamp = reading.stamp
        if not odometry.is_settled:
            since = trail.stamp if trail.has_begun else stamp
            if not odometry.connect(reading.frame, since, trail.has_begun, final):
                sensor.fault = odometry.obstacle
                return False
        stream, heard = odometry.stream, sensor.pulse.last or 0
        now = stream.newest
        has_passed = stamp <= trail.stamp and trail.has_passed(stamp, sensor.name)
        if has_passed or stamp < stream.track.stamps[0]:
            if not final and stamp < now - JUMP and stream.may_have_looped:
                return False
            sensor.fault = self._offset(sensor, min(heard - now, stamp - now, 0))
            sensor.drop("late_scans")
            return True
        awaited = self.awaited(reading.duration)
        if now < (ready := stamp + awaited if awaited > 0 and not final else stamp):
            if final or heard - now > self._max_wait + abs(reading.duration):
                sensor.fault = self._offset(sensor, heard - now)
                odometry.give_way(sensor.frame or "")
            elif trail.has_begun and odometry.is_settled:
                self.idle_until = min(ready, trail.stamp + ROW_PERIOD + PATIENCE)
            return False
        if stream.is_guesswork(stamp):
            sensor.drop("expired_scans")
            return True
        if not final and self._sensors.more_may_come(stamp, now):
            return False
        return self._complete(sensor, awaited, final or now - stamp > self._max_wait)

    def _complete(self, sensor: Sensor, awaited: int, overdue: bool) -> bool:
        motion, reading = self._motion, sensor.queue[0]
        try:
            pose = motion.spatial(reading.stamp)
            mount = self._mount(reading)
        except TransformError as error:
            return self._give_up_on_mount(sensor, error, overdue)
        if sensor.kind is BOXES:
            camera = self._sensors.cameras.get(reading.frame, "have not arrived")
            if isinstance(camera, str):
                return self._give_up_on_camera(sensor, camera, overdue)
            reading = reading._replace(data=(reading.data, camera))
        elif sensor.kind is TAGS:
            reading.data.sort()  # whatever order they came in
        sensor.use(mount)
        step, lasting = self._step(reading, pose, sensor.kind.lookback, awaited)
        is_blind = sensor.is_blind(motion.dimension) and self._sensors.are_blind(
            motion.dimension, self._odometry.newest
        )
        moment = packed(Moment, (mount, pose, step, lasting, sensor.name))
        self._trail.add_turn(sensor, reading, moment, is_blind)
        return True

    def _offset(self, sensor: Sensor, lead: int) -> str:
        odometry = self._odometry
        if lead > 0 and odometry.stream.complaint:
            return f"odometry {odometry.frames} on {odometry.origin} {odometry.stream.complaint}"
        side = "ahead of" if lead > 0 else "behind"
        cause = "odometry lags or has stopped" if lead > 0 else f"the {sensor.kind.noun}s come late"
        return (
            f"the stamps on {sensor.topic} are {seconds(lead)} {side} odometry's on "
            f"{odometry.origin}: {cause}, or the clocks differ (check use_sim_time, and that the "
            "computers' clocks are synchronised)"
        )

    def _give_up_on_mount(self, sensor: Sensor, error: TransformError, overdue: bool) -> bool:
        """Drop a reading whose transform is missing, unless it may still come."""
        assert self._odometry.frames
        frame, slow = sensor.queue[0].frame, isinstance(error, NotYetError)
        missing = f"TF has no transform from {self._odometry.frames.base} to {frame}"
        if not slow:
            above = self._odometry.transforms.ancestors(frame)
            sensor.fault = f"{missing}, the frame of {sensor.topic}: " + (
                f"it hangs from {above[-1]}, so check base_frame, and odometry's child_frame_id"
                if above
                else "publish its mount on /tf_static"
            )
        elif overdue:
            sensor.fault = (
                f"{missing} at the stamps on {sensor.topic}: its publisher lags or has stopped, "
                "and a fixed mount belongs on /tf_static"
            )
        return self._give_up(sensor, overdue, for_good=not slow)

    def _give_up_on_camera(self, sensor: Sensor, cause: str, overdue: bool) -> bool:
        topics = " or ".join(self._sensors.camera_topics) or "camera_info_topics"
        frame = sensor.queue[0].frame
        sensor.fault = (
            f"no usable CameraInfo on {topics} for {frame}, the frame of {sensor.topic}: "
            f"the messages {cause}"
        )
        return self._give_up(sensor, overdue, for_good=True)

    def _give_up(self, sensor: Sensor, overdue: bool, for_good: bool) -> bool:
        # Latched transforms can take seconds to arrive, and at the start nothing else is held up.
        waited = self._odometry.newest - sensor.queue[0].stamp
        starting = not self._trail.has_begun and waited < PATIENCE // 2
        if not sensor.unmounted and (starting or not overdue):
            return False
        sensor.unmounted = for_good
        sensor.drop("unmounted_scans")
        return True

    def _step(
        self, reading: Reading, pose: Transform, lookback: int, awaited: int
    ) -> tuple[Transform, float]:
        """Return the base's motion over a sweep or a look back, and the seconds that it took."""
        stamp = reading.stamp
        try:
            if lookback:
                return self._motion.spatial(stamp - lookback).step_to(pose), lookback / SECOND
            if reading.duration:
                end = self._motion.spatial(stamp + awaited)
                step = whole_step(pose, end, awaited, reading.duration)
                return step, reading.duration / SECOND
        except TransformError:
            pass
        return IDENTITY, 0.0

    def awaited(self, sweep: int) -> int:
        """Return the nanoseconds of a sweep that odometry must cover."""
        return sweep - min(self._foresight, sweep * 2 // 3) if sweep > 0 else sweep
