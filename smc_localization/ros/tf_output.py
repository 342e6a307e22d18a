"""Whether a node sends map -> odom, and what stands in the way."""

from typing import Any

from smc_localization.estimators.estimate import Status
from smc_localization.pipeline.odometry import Odometry
from smc_localization.pipeline.parameters import NodeParameters
from smc_localization.pipeline.pipeline import Pipeline
from smc_localization.ros.broadcaster import Broadcaster
from smc_localization.ros.rivals import Rivals


class TfOutput:
    """Applies `publish_tf` to a pipeline's correction."""

    def __init__(self, settings: NodeParameters, broadcaster: Broadcaster, rivals: Rivals) -> None:
        self._settings, self._broadcaster, self._rivals = settings, broadcaster, rivals
        self._wanted = {s for s in Status if settings.publish_tf in ("always", s.value)}
        self._wanted.discard(Status.WAITING)
        self._jumps, self._was_tracking = 0, False

    def correct(self, pipeline: Pipeline[Any], status: Status, news: bool) -> None:
        """Send the correction, or let it lapse. `news`: an update has changed it."""
        odometry, correction = pipeline.odometry, pipeline.correction
        jumps, self._jumps = self._jumps, pipeline.counters.get("odometry_jumps", 0)
        was_tracking, self._was_tracking = self._was_tracking, status is Status.TRACKING
        if status in self._wanted and correction and not self._obstacle(odometry):
            assert odometry.frames
            is_outdated = jumps != self._jumps or (self._was_tracking and not was_tracking)
            odom = odometry.frames.odom
            self._broadcaster.send(odom, correction, odometry.newest, news, is_outdated)
        else:
            self._broadcaster.withhold()

    def relay(self, odometry: Odometry) -> None:
        """Send odometry's newest sample, if TF cannot reach the base without it."""
        if (relayed := odometry.relayed()) and self._wanted and not self._obstacle(odometry):
            assert odometry.frames
            self._broadcaster.relay(odometry.frames.odom, *relayed, odometry.newest)

    def warning(self, odometry: Odometry) -> str:
        """Return why the transform is not sent, or is not the only one."""
        if not odometry.frames or not self._wanted:
            return ""
        return self._obstacle(odometry) or self._rivals.warning(odometry.frames.odom)

    def _obstacle(self, odometry: Odometry) -> str:
        name = self._settings.map_frame
        taken = odometry.base_hangs_from_map and odometry.source == "topic"
        if odometry.frames and (odometry.frames.odom == name or taken):
            return f"no TF is sent: odometry is in {name} too; set map_frame"
        return ""
