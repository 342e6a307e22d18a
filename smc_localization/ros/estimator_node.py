"""The lifecycle node that every estimator is: subscriptions in, a pipeline, publishers out."""

import gc
import time
import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.srv import ChangeState
from nav_msgs.msg import Odometry
from rclpy.exceptions import NameValidationException
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.qos import QoSProfile
from rclpy.validate_topic_name import validate_topic_name
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from smc_localization.base.errors import InputError
from smc_localization.base.kernels import announcing_compilation
from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.geometry.buffer import SECOND
from smc_localization.pipeline.messages import Message
from smc_localization.pipeline.parameters import NodeParameters
from smc_localization.pipeline.pipeline import Pipeline
from smc_localization.pipeline.timing import Pulse, seconds
from smc_localization.pipeline.trail import ROW_PERIOD
from smc_localization.ros import qos
from smc_localization.ros.broadcaster import Broadcaster
from smc_localization.ros.health import Health
from smc_localization.ros.inputs import Inputs
from smc_localization.ros.listener import Listener
from smc_localization.ros.outputs import ODOMETRY_TOPIC, Contract, Outputs
from smc_localization.ros.parameters import DeclaredParameters
from smc_localization.ros.process import wall_timer
from smc_localization.ros.rivals import Rivals

if TYPE_CHECKING:
    from smc_localization.ros.bond import Bond

Settings = TypeVar("Settings", bound=NodeParameters)
AnyPipeline = TypeVar("AnyPipeline", bound=Pipeline[Any])

_WATCH_PERIOD = 0.25  # seconds
_HICCUP = SECOND // 2  # on top of a few periods, before a silence counts
_OVERVIEW_PERIOD = SECOND
_INACTIVE = "the node has not been activated, by a lifecycle manager or by autostart"


class EstimatorNode(LifecycleNode, Generic[Settings, AnyPipeline]):
    """Topics exist from configure to cleanup; sensors are used only while it is active."""

    changeable: tuple[str, ...] = ()  # the parameters that may change once it is configured
    contract = Contract()

    def __init__(self, name: str, settings: type[Settings]) -> None:
        self._resources = ExitStack()  # first: Kilted also destroys a node that failed to start
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.parameters = DeclaredParameters(self, settings, self._objection, self.own_parameters)
        self.settings = self.parameters.current()
        self._pipeline: AnyPipeline | None = None
        self._entities: list[Any] = []
        self._bond: Bond | None = None
        self._active = self._updated = False
        self._updates = Pulse()
        self._overview_at = 0
        self._posed = self._followed = -1  # the stamps of the last pose, and of the last odometry
        self._jumps, self._was_tracking = 0, False
        self._failure: Exception | None = None
        self._starting = self.settings.autostart
        self._health = Health(self)
        self._health.restart(_INACTIVE)
        self._refuse_impossible_transitions()
        self.create_service(Trigger, "~/reset", self._on_reset)
        wall_timer(self, _WATCH_PERIOD, self._watch)
        if self._starting:
            self.trigger_configure()
            if self._failure:
                raise self._failure
            self.trigger_activate()
            self._starting = False

    def own_parameters(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values of `settings` that the node's parameters stand for."""
        return dict(given)

    def new_pipeline(self) -> AnyPipeline:
        """Return the pipeline for `settings`, with its kernels compiled."""
        raise NotImplementedError

    def add_interfaces(self) -> None:
        """Create the estimator's own topics and services. They are destroyed at cleanup."""

    def note(self, estimate: Estimate) -> None:
        """Take the newest update, once its pose has been published."""

    def publish_overview(self, estimate: Estimate) -> None:
        """Publish what is large and changes slowly. Called once a second, after an update."""
        self._outputs.publish_path()

    def reset(self) -> None:
        """Forget all that was estimated."""
        self.pipeline.reset()
        self._outputs.clear_path()
        self._restart("nothing has been used since the reset" if self._active else _INACTIVE)

    def listen(
        self, kind: Any, topic: str, take: Callable[[Message], None], usual: QoSProfile
    ) -> Listener:
        """Subscribe until cleanup, with less than the `usual` QoS if a publisher offers less."""
        listener = self._resources.enter_context(closing(Listener(self, kind, topic, take, usual)))
        self._listeners.append(listener)
        return listener

    @property
    def configured(self) -> bool:
        """Whether there is a pipeline."""
        return self._pipeline is not None

    @property
    def pipeline(self) -> AnyPipeline:
        """The pipeline of a configured node."""
        assert self._pipeline
        return self._pipeline

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Read the parameters and files, compile the kernels, and create the topics."""
        before = self._all_entities()
        try:
            self.settings = self.parameters.current()
            # First, so that discovery goes on while the kernels load.
            self._add_interfaces()
            with announcing_compilation(self.get_logger().info):
                self._pipeline = self.new_pipeline()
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
        self._survey()
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Start using the sensors."""
        self._active = True
        self._restart("no sensor has been used yet")
        if self._bond:
            self._bond.form()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Stop using them. Odometry is still followed, so the pose survives the pause."""
        self._active = False
        self._restart(_INACTIVE)
        if self._bond:
            self._bond.part()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Drop the estimator and its topics."""
        self._resources.close()
        for destroy, entity in self._entities:
            destroy(entity)
        self._entities, self._pipeline, self._bond = [], None, None
        gc.unfreeze()
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Deactivate and clean up."""
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def destroy_node(self) -> None:
        """End the threads, and save what is due, before the topics go."""
        self._resources.close()
        super().destroy_node()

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
                self._health.warn("refused a lifecycle transition that this state does not have")
                return ChangeState.Response(success=False)

        service.callback = change_or_refuse

    def _add_interfaces(self) -> None:
        settings, subscribe = self.settings, self.create_subscription
        self._listeners: list[Listener] = []
        static = self.listen(TFMessage, "/tf_static", partial(self._on_tf, True), qos.ALL_LATCHED)
        moving = self.listen(TFMessage, "/tf", partial(self._on_tf, False), qos.STREAM)
        subscribe(PoseWithCovarianceStamped, "initialpose", self._on_initial_pose, qos.SENSOR)
        self._outputs = Outputs(self, settings.map_frame, self.contract)
        self._broadcaster = self._resources.enter_context(closing(Broadcaster(self, settings)))
        self._rivals = Rivals(self, moving, static, self._broadcaster.is_own)
        try:
            for topic in settings.odom_topic, *settings.topics():
                validate_topic_name(topic)
            if settings.odom_source != "tf":
                topic = settings.odom_topic
                self._odometry = subscribe(Odometry, topic, self._on_odometry, qos.ODOMETRY)
            self._inputs = self._resources.enter_context(
                closing(Inputs(self, settings, self._on_message, self._on_skip))
            )
            self.add_interfaces()
        except NameValidationException as error:
            cause = " ".join(str(error).replace("^", "").split())
            raise InputError(f"a parameter names an impossible topic: {cause}") from error
        if self.resolve_topic_name(settings.odom_topic) == self.resolve_topic_name(ODOMETRY_TOPIC):
            raise InputError(
                f"parameter odom_topic must not be {ODOMETRY_TOPIC}, the node's output"
            )
        if settings.bond_heartbeat_period > 0:
            self._add_bond(settings.bond_heartbeat_period)

    def _add_bond(self, period: float) -> None:
        try:
            from smc_localization.ros.bond import Bond
        except ImportError:
            self.get_logger().info("bond is not installed, so Nav2's manager needs bond_timeout 0.")
        else:
            self._bond = self._resources.enter_context(closing(Bond(self, period)))

    def _survey(self) -> None:
        for listener in self._listeners:
            listener.survey()
        for topic in self._inputs.survey():
            self.pipeline.expect(topic)
        if self.pipeline.odometry.source == "tf" != self.settings.odom_source:
            self.destroy_subscription(self._odometry)  # TF is for good, and each message costs

    def _on_message(self, topic: str, message: Message) -> None:
        if self._active:
            self.pipeline.add_message(topic, message)
            self._advance()

    def _on_skip(self, topic: str, count: int) -> None:
        if self._active:
            self.pipeline.skip(topic, count)

    def _on_odometry(self, message: Message) -> None:
        self.pipeline.add_odometry(message)
        self._advance()

    def _on_tf(self, static: bool, message: Message) -> None:
        frames = self.pipeline.odometry.frames
        self._rivals.hear(message, static, frames.odom if frames else "")
        self.pipeline.add_transforms(message, static, sensing=self._active)
        self._advance()

    def _on_initial_pose(self, message: Message) -> None:
        if refusal := self.pipeline.add_initial_pose(message):
            self._health.warn(f"ignored an initial pose: {refusal}")

    def _on_reset(self, request: Message, response: Message) -> Message:
        if not self.configured:
            return Trigger.Response(success=False, message="the node is not configured")
        self.reset()
        return Trigger.Response(success=True, message="started again")

    def _advance(self) -> None:
        pipeline, outputs = self.pipeline, self._outputs
        with self._broadcaster.kept_alive():
            rows = pipeline.release()
        if not self._active:
            self._broadcaster.withhold()
            return
        estimates = [row.estimate for row in rows if row.estimate]
        poses = self._new_poses(estimates)
        for pose in poses:
            outputs.publish_pose(pose)
        for estimate in estimates or poses:
            self._health.note(estimate)
        self._publish_correction(news=bool(estimates))
        self._follow_odometry()
        now = time.monotonic_ns()
        if estimates or poses:
            self._updates.beat(now)
            self._updated = True
        if not estimates:
            return
        for estimate in estimates:
            outputs.publish_ess(estimate)
        outputs.publish_particles(estimate.stamp, pipeline.estimator.particles)
        self.note(estimate)
        # Here and not on a timer: right after one scan is when the next is furthest away.
        if now - self._overview_at >= _OVERVIEW_PERIOD:
            self._overview_at = now
            self.publish_overview(estimate)

    def _new_poses(self, estimates: list[Estimate]) -> list[Estimate]:
        """Return the poses that are due, so that none waits for a slow sensor or steps back."""
        pipeline = self.pipeline
        if not pipeline.odometry.source:
            return []
        now = pipeline.odometry.newest
        if now < self._posed:
            self._posed = -1  # a bag has looped
        due = pipeline.held_up()
        if (estimates or now - self._posed >= ROW_PERIOD) and pipeline.coasting():
            due = now
        # Of several updates at one stamp, the last knows most.
        by_stamp = {each.stamp: each for each in estimates if each.stamp > self._posed}
        if due is not None and due > max(by_stamp, default=self._posed):
            by_stamp |= {due: carried} if (carried := pipeline.carried(due)) else {}
        self._posed = max(by_stamp, default=self._posed)
        return list(by_stamp.values())

    def _follow_odometry(self) -> None:
        """Publish what goes with each new sample of odometry."""
        odometry = self.pipeline.odometry
        if not odometry.frames or odometry.newest == self._followed:
            return
        self._followed = now = odometry.newest
        # An autopilot would fly by a guess.
        wanted = self._health.status is Status.TRACKING and self._outputs.odometry_is_wanted
        if wanted and (carried := self.pipeline.carried(now)):
            self._outputs.publish_odometry(carried, odometry.frames.base, odometry.twist())
        relayed = odometry.relayed()
        if relayed and self.settings.publish_tf != "never" and not self._tf_obstacle():
            self._broadcaster.relay(odometry.frames.odom, *relayed, now)

    def _publish_correction(self, news: bool) -> None:
        status, odometry = self._health.status, self.pipeline.odometry
        frames, correction = odometry.frames, self.pipeline.correction
        wanted = status is not Status.WAITING and self.settings.publish_tf in (
            "always",
            status.value,
        )
        jumps, self._jumps = self._jumps, self.pipeline.counters["odometry_jumps"]
        was_tracking, self._was_tracking = self._was_tracking, status is Status.TRACKING
        if wanted and correction and frames and not self._tf_obstacle():
            is_outdated = jumps != self._jumps or (self._was_tracking and not was_tracking)
            self._broadcaster.send(frames.odom, correction, odometry.newest, news, is_outdated)
        else:
            self._broadcaster.withhold()

    def _tf_obstacle(self) -> str:
        odometry, name = self.pipeline.odometry, self.settings.map_frame
        taken = odometry.base_hangs_from_map and odometry.source == "topic"
        if odometry.frames and (odometry.frames.odom == name or taken):
            return f"no TF is sent: odometry is in {name} too; set map_frame"
        return ""

    def _restart(self, reason: str) -> None:
        self._updates, self._updated = Pulse(), False
        self._posed = self._followed = -1
        self._health.restart(reason)

    def _watch(self) -> None:
        if self.configured:
            self._survey()
            self._outputs.publish_status(self._health.status)
        if not self._active:
            self._health.report([], dict, Counter())
            return
        pipeline, unread = self.pipeline, self._inputs.faults
        if not self._updated and (reason := pipeline.waiting_for() or self._silence()):
            self._health.wait("; ".join((reason, *unread, *self._likely_causes())))
        self._updated = False
        faults = [*pipeline.faults(), *pipeline.warnings(), *unread, *self._inputs.overloads()]
        frames = pipeline.odometry.frames
        if frames and self.settings.publish_tf != "never":
            faults += filter(None, [self._tf_obstacle() or self._rivals.warning(frames.odom)])
        self._health.report(faults, pipeline.details, pipeline.counters)

    def _likely_causes(self) -> list[str]:
        """Return what does no harm in itself, but may be why nothing comes."""
        causes = [
            f"a publisher of {listener.topic} is volatile, so what it sent earlier is lost: "
            "make it transient local"
            for listener in self._listeners
            if listener.misses_the_past
        ]
        if not self.get_clock().now().nanoseconds:
            causes.append("use_sim_time is true, but nothing is heard on /clock")
        return causes

    def _silence(self) -> str:
        """Stamps cannot show that every topic has stopped, so this goes by the wall clock."""
        now, last = time.monotonic_ns(), self._updates.last
        if last is None or not self._updates.silent(now - _HICCUP):
            return ""
        topics = " or ".join(self.pipeline.sensor_names())
        return f"nothing with odometry has arrived on {topics} for {seconds(now - last)}"
