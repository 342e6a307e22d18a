"""What the nodes that make a map share."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from smc_localization.pipeline.parameters import NodeParameters
from smc_localization.pipeline.pipeline import Pipeline
from smc_localization.pipeline.saving import SavingParameters
from smc_localization.ros.estimator_node import EstimatorNode
from smc_localization.ros.process import wall_timer
from smc_localization.ros.saving import WORKER, MapSaver, Writer, add_save_service

Settings = TypeVar("Settings", bound=NodeParameters)
AnyPipeline = TypeVar("AnyPipeline", bound=Pipeline[Any])

_TICK = 0.25  # seconds


class SavingNode(EstimatorNode[Settings, AnyPipeline]):
    """Saves its map on request, as it grows, and before a reset, a cleanup or the end."""

    changeable = tuple(SavingParameters.declarations())
    companion: ClassVar[str] = ""  # the suffix of the map's second file, if it has one

    def __init__(self, name: str, group: type[Settings]) -> None:
        super().__init__(name, group)
        add_save_service(self, lambda: self._saver.saving() if self.configured else None)
        wall_timer(self, _TICK, lambda: self.keep_up() if self.configured else None)

    def revision(self) -> int:
        """Return a number that is 0 until the map changes, and grows whenever it does."""
        raise NotImplementedError

    def snapshot(self) -> Callable[[], Writer]:
        """Copy the map, and return the slow work that makes a writer of the copy."""
        raise NotImplementedError

    def add_interfaces(self) -> None:
        """Begin a map's files."""
        self._saver = self._new_saver()
        self._resources.callback(self._finish_saving)

    def keep_up(self) -> None:
        """Start whatever work on the map is due."""
        self._saver.keep_up()

    def reset(self) -> None:
        """Save the map so far, and start a new one, which must not replace it."""
        self._saver.save_the_rest()
        super().reset()
        self._saver = self._new_saver()

    def _new_saver(self) -> MapSaver:
        settings: Callable[[], Any] = self.parameters.current
        return MapSaver(self, settings, self.revision, self.snapshot, self.companion)

    def _finish_saving(self) -> None:
        if self.configured:
            self._saver.save_the_rest()
        WORKER.submit(int).result()
