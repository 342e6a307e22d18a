"""Which poses a live node publishes, so that none waits for a slow sensor or steps back."""

from typing import Any

from smc_localization.estimators.estimate import Estimate
from smc_localization.pipeline.pipeline import Pipeline
from smc_localization.pipeline.trail import ROW_PERIOD


class Pacer:
    """Remembers the stamp of the last pose."""

    def __init__(self) -> None:
        self._posed = -1

    def due(self, pipeline: Pipeline[Any], estimates: list[Estimate]) -> list[Estimate]:
        """Return the new ones among the estimates, and the last carried forward if that is due."""
        now = pipeline.odometry.newest
        if now < self._posed:
            self._posed = -1  # a bag has looped
        due = pipeline.held_up()
        if (estimates or now - self._posed >= ROW_PERIOD) and pipeline.coasting():
            due = now
        if due is None and not estimates:
            return []
        # Of several updates at one stamp, the last knows most.
        by_stamp = {each.stamp: each for each in estimates if each.stamp > self._posed}
        if due is not None and due > max(by_stamp, default=self._posed):
            by_stamp |= {due: carried} if (carried := pipeline.carried(due)) else {}
        self._posed = max(by_stamp, default=self._posed)
        return list(by_stamp.values())
