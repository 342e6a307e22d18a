"""Noting in a replay's journal why sensors are not in use, as a node's diagnostics would say."""

from collections.abc import Callable
from typing import Any

from smc_localization.geometry.buffer import SECOND
from smc_localization.offline.journal import Journal
from smc_localization.pipeline.pipeline import Pipeline


class FaultWatch:
    """Asks once a second, and after every message while a fault lasts, to tell when it ended."""

    def __init__(
        self, pipeline: Pipeline[Any], journal: Journal, catch_up: Callable[[], None]
    ) -> None:
        """`catch_up` must bring the journal's rows up to the last message."""
        self._pipeline, self._odometry, self._journal = pipeline, pipeline.odometry, journal
        self._catch_up = catch_up
        self._second = 0  # of odometry's stamp, when it last asked
        self._lasting: tuple[int, list[str]] | None = None  # the last stamp with faults, and those

    def look(self) -> None:
        """Call after a message or a cruise."""
        if not self._odometry.source:
            return
        now = self._odometry.stream.newest
        if self._lasting:
            (then, before), faults = self._lasting, self._pipeline.faults()
            if len(faults) < len(before):
                self._journal.note_faults(then, before)
            self._lasting = (now, faults) if faults else None
        if now // SECOND != self._second:
            self._second = now // SECOND
            if faults := self._pipeline.faults():
                self._catch_up()
                self._journal.note_faults(now, faults)
                self._lasting = now, faults
