"""What the nodes that make a map share."""

from collections.abc import Callable
from typing import Any, ClassVar

from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger

from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.pipeline.messages import Message
from smc_localization.pipeline.saving import SavingParameters
from smc_localization.ros.background import WORKER, cause_of, in_background
from smc_localization.ros.estimator_node import NOT_CONFIGURED, AnyPipeline, EstimatorNode
from smc_localization.ros.managed_node import Settings
from smc_localization.ros.map_files import Writer
from smc_localization.ros.saving import MapSaver, not_saved


class SavingNode(EstimatorNode[Settings, AnyPipeline]):
    """Saves its map on request, as it grows, and before a reset, a cleanup or the end."""

    changeable = tuple(SavingParameters.declarations())
    companion: ClassVar[str] = ""  # the suffix of the map's second file, if it has one

    def __init__(self, name: str, group: type[Settings]) -> None:
        super().__init__(name, group)
        # It outlives cleanup, because a save that is under way still has to be answered.
        # In the default group, no scan would be taken until the service had answered.
        own_group = ReentrantCallbackGroup()
        self.create_service(Trigger, "~/save_map", self._on_save, callback_group=own_group)

    def revision(self) -> int:
        """Return a number that is 0 until the map changes, and grows whenever it does."""
        raise NotImplementedError

    def snapshot(self) -> Callable[[], Writer]:
        """Copy the map, and return the slow work that makes a writer of the copy."""
        raise NotImplementedError

    def add_interfaces(self) -> None:
        """Begin a map's files."""
        self._saver = self._new_saver()
        self.resources.callback(self._finish_saving)

    def note(self, estimate: Estimate) -> None:
        """Follow how far the map reaches."""
        if estimate.status is Status.TRACKING:
            self._saver.note(estimate.pose)

    def keep_up(self) -> None:
        """Start whatever work on the map is due."""
        self._saver.keep_up()

    def unsaved(self) -> str:
        """Return why the map was not saved."""
        return self._saver.failure

    def reset(self) -> None:
        """Save the map so far, and start a new one, which must not replace it."""
        self._saver.save_the_rest()
        super().reset()
        self._saver = self._new_saver()

    async def _on_save(self, request: Message, response: Message) -> Message:
        if not self.configured:
            return Trigger.Response(success=False, message=NOT_CONFIGURED)
        save = self._saver.saving()
        try:
            path = await in_background(self, save)
        except Exception as error:  # whatever went wrong, the map in memory must live on
            self.get_logger().error(not_saved(error))
            return Trigger.Response(success=False, message=cause_of(error))
        self.get_logger().info(f"saved the map to {path}")
        return Trigger.Response(success=True, message=str(path))

    def _new_saver(self) -> MapSaver:
        settings: Callable[[], Any] = self.parameters.current
        return MapSaver(self, settings, self.revision, self.snapshot, self.companion)

    def _finish_saving(self) -> None:
        if self.configured:
            self._saver.save_the_rest()
        WORKER.submit(int).result()
