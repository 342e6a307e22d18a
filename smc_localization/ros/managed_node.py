"""A lifecycle node as Nav2's manager expects one: parameters, transitions and the bond."""

import gc
import traceback
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from lifecycle_msgs.srv import ChangeState
from rclpy.exceptions import NameValidationException
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from smc_localization.base.errors import InputError
from smc_localization.pipeline.messages import Message
from smc_localization.pipeline.parameters import NodeParameters
from smc_localization.ros.health import Health
from smc_localization.ros.parameters import DeclaredParameters

if TYPE_CHECKING:
    from smc_localization.ros.bond import Bond

Settings = TypeVar("Settings", bound=NodeParameters)

_INACTIVE = "the node has not been activated, by a lifecycle manager or by autostart"


class ManagedNode(LifecycleNode, Generic[Settings]):
    """What `configure` creates, or puts on `resources`, lasts until cleanup."""

    changeable: tuple[str, ...] = ()  # the parameters that may change once it is configured

    def __init__(self, name: str, settings: type[Settings]) -> None:
        self.resources = ExitStack()  # first: Kilted also destroys a node that failed to start
        self.configured = self.active = False
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.parameters = DeclaredParameters(self, settings, self._objection, self.own_parameters)
        self.settings = self.parameters.current()
        self.health = Health(self)
        self.health.restart(_INACTIVE)
        self._entities: list[Any] = []
        self._bond: Bond | None = None
        self._failure: Exception | None = None
        self._starting = self.settings.autostart
        self._refuse_impossible_transitions()
        if self._starting:
            self.trigger_configure()
            if self._failure:
                raise self._failure
            self.trigger_activate()
            self._starting = False

    def own_parameters(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values of `settings` that the node's parameters stand for."""
        return dict(given)

    def configure(self) -> None:
        """Get ready to work by `settings`, or raise."""
        raise NotImplementedError

    def restart(self, reason: str) -> None:
        """Become `waiting`, as at the start."""
        self.health.restart(reason if self.active else _INACTIVE)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Read the parameters and files, compile the kernels, and create the topics."""
        before = self._all_entities()
        try:
            self._configure()
        except Exception as error:  # rclpy would swallow it without a word
            self._failure = error
            if not self._starting:
                text = str(error) if isinstance(error, InputError) else traceback.format_exc()
                self.get_logger().error(f"cannot configure: {text}")
        self._entities = [entity for entity in self._all_entities() if entity not in before]
        if not self.configured:
            self.on_cleanup(state)
            return TransitionCallbackReturn.FAILURE
        # A full collection would walk all that numba has loaded, and hold up a scan for 50 ms.
        gc.freeze()
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Start using the sensors."""
        self.active = True
        self.restart("no sensor has been used yet")
        if self._bond:
            self._bond.form()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Stop using them. Odometry is still followed, so the pose survives the pause."""
        self.active = False
        self.restart(_INACTIVE)
        if self._bond:
            self._bond.part()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Drop all that configure made."""
        try:
            self.resources.close()
        finally:
            for destroy, entity in self._entities:
                destroy(entity)
            self._entities, self._bond, self.configured = [], None, False
            gc.unfreeze()
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Deactivate and clean up."""
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def on_error(self, state: LifecycleState) -> TransitionCallbackReturn:
        """A transition has raised. rclpy says nothing, and then calls the node unconfigured."""
        self.get_logger().error(f"leaving the state {state.label} failed, so the node cleans up")
        ManagedNode.on_deactivate(self, state)
        return self.on_cleanup(state)

    def destroy_node(self) -> None:
        """End the threads, and save what is due, before the topics go."""
        self.resources.close()
        super().destroy_node()

    def _configure(self) -> None:
        self.settings = self.parameters.current()
        if (period := self.settings.bond_heartbeat_period) > 0:
            self._add_bond(period)
        try:
            self.configure()
        except NameValidationException as error:
            cause = " ".join(str(error).replace("^", "").split())
            raise InputError(f"a parameter names an impossible topic: {cause}") from error
        self.configured = True

    def _add_bond(self, period: float) -> None:
        try:
            from smc_localization.ros.bond import Bond
        except ImportError:
            self.get_logger().info("bond is not installed, so Nav2's manager needs bond_timeout 0.")
        else:
            self._bond = self.resources.enter_context(closing(Bond(self, period)))

    def _all_entities(self) -> list[Any]:
        return [
            *((self.destroy_subscription, entity) for entity in self.subscriptions),
            *((self.destroy_publisher, entity) for entity in self.publishers),
            *((self.destroy_service, entity) for entity in self.services),
        ]

    def _objection(self, name: str) -> str:
        if name in ("autostart", "autostart_node"):
            return "it is read when the process starts"
        if self.configured and name not in self.changeable:
            return "it is read at configure, so deactivate and clean up the node first"
        return ""

    def _refuse_impossible_transitions(self) -> None:
        """rclpy raises on them, which would end the process."""
        (service,) = (service for service in self.services if service.srv_type is ChangeState)
        change_state = service.callback

        def change_or_refuse(request: Message, response: Message) -> Message:
            try:
                return change_state(request, response)
            except RuntimeError:
                self.health.warn("refused a lifecycle transition that this state does not have")
                return ChangeState.Response(success=False)

        service.callback = change_or_refuse
