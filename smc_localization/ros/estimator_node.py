"""The lifecycle node that every estimator is: subscriptions in, a pipeline, publishers out."""

import gc
import time
import traceback
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Generic, TypeVar

from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.srv import ChangeState
from nav_msgs.msg import Odometry
from rclpy.exceptions import NameValidationException
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from sensor_msgs.msg import LaserScan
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
from smc_localization.ros import qos
from smc_localization.ros.broadcaster import Broadcaster
from smc_localization.ros.health import Health
from smc_localization.ros.outputs import Outputs
from smc_localization.ros.parameters import DeclaredParameters
from smc_localization.ros.process import wall_timer

Settings = TypeVar("Settings", bound=NodeParameters)
AnyPipeline = TypeVar("AnyPipeline", bound=Pipeline[Any])

_WATCH_PERIOD = 0.25  # seconds
_HICCUP = SECOND // 2  # on top of a few periods, before a silence counts
_OVERVIEW_PERIOD = SECOND
_INACTIVE = "the node has not been activated"


class EstimatorNode(LifecycleNode, Generic[Settings, AnyPipeline]):
    """Topics exist from configure to cleanup; scans are used only while it is active."""

    changeable: tuple[str, ...] = ()  # the parameters that may change once it is configured

    def __init__(self, name: str, settings: type[Settings]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.parameters = DeclaredParameters(self, settings, self._objection)
        self.settings = self.parameters.current()
        self._pipeline: AnyPipeline | None = None
        self._entities: list[Any] = []
        self._threads = ExitStack()
        self._active = self._updated = False
        self._updates = Pulse()
        self._overview_at = 0
        self._failure: Exception | None = None
        self._starting = self.settings.autostart
        self._health = Health(self)
        self._health.restart(_INACTIVE)
        self._refuse_impossible_transitions()
        wall_timer(self, _WATCH_PERIOD, self._watch)
        if self._starting:
            self.trigger_configure()
            if self._failure:
                raise self._failure
            self.trigger_activate()
            self._starting = False

    def new_pipeline(self) -> AnyPipeline:
        """Return the pipeline for `settings`, with its kernels compiled."""
        raise NotImplementedError

    def add_interfaces(self) -> None:
        """Create the estimator's own topics and services. They are destroyed at cleanup."""

    def publish_overview(self, estimate: Estimate) -> None:
        """Publish what is large and changes slowly. Called once a second, after an update."""
        self._outputs.publish_path()

    def reset(self) -> None:
        """Forget all that was estimated."""
        self.pipeline.reset()
        self._outputs.clear_path()
        self._restart("no scan has been used since the reset")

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
            self._add_common_interfaces()
            self.add_interfaces()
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
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Start using scans."""
        self._active = True
        self._restart("no scan has been used yet")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Stop using scans. Odometry is still followed, so the pose survives the pause."""
        self._active = False
        self._restart(_INACTIVE)
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Drop the estimator and its topics."""
        self._threads.close()
        for destroy, entity in self._entities:
            destroy(entity)
        self._entities, self._pipeline = [], None
        gc.unfreeze()
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Deactivate and clean up."""
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def _all_entities(self) -> list[Any]:
        return [
            *((self.destroy_subscription, entity) for entity in self.subscriptions),
            *((self.destroy_publisher, entity) for entity in self.publishers),
            *((self.destroy_service, entity) for entity in self.services),
        ]

    def _objection(self, name: str) -> str:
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

    def _add_common_interfaces(self) -> None:
        settings, subscribe = self.settings, self.create_subscription
        subscribe(TFMessage, "/tf_static", partial(self._on_tf, True), qos.ALL_LATCHED)
        subscribe(TFMessage, "/tf", partial(self._on_tf, False), qos.STREAM)
        subscribe(PoseWithCovarianceStamped, "initialpose", self._on_initial_pose, qos.SENSOR)
        try:
            if settings.odom_source != "tf":
                subscribe(Odometry, settings.odom_topic, self._on_odometry, qos.ODOMETRY)
            for topic in settings.scan_topic_names:
                subscribe(LaserScan, topic, partial(self._on_scan, topic), qos.SENSOR)
        except NameValidationException as error:
            cause = " ".join(str(error).replace("^", "").split())
            raise InputError(f"parameter scan_topics or odom_topic: {cause}") from error
        self._outputs = Outputs(self, settings.map_frame)
        self._broadcaster = self._threads.enter_context(closing(Broadcaster(self, settings)))
        self.create_service(Trigger, "~/reset", self._on_reset)

    def _on_scan(self, topic: str, message: Message) -> None:
        if self._active:
            self.pipeline.add_message(topic, message)
            self._advance()

    def _on_odometry(self, message: Message) -> None:
        self.pipeline.add_odometry(message)
        self._advance()

    def _on_tf(self, static: bool, message: Message) -> None:
        self.pipeline.add_transforms(message, static)
        self._advance()

    def _on_initial_pose(self, message: Message) -> None:
        if refusal := self.pipeline.add_initial_pose(message):
            self.get_logger().warning(f"ignored an initial pose: {refusal}")

    def _on_reset(self, request: Message, response: Message) -> Message:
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
        for estimate in estimates:
            outputs.publish_pose(estimate)
        for estimate in estimates:
            self._health.note(estimate)
        self._publish_correction(news=bool(estimates))
        if not estimates:
            return
        for estimate in estimates:
            outputs.publish_ess(estimate)
        outputs.publish_particles(estimate.stamp, pipeline.estimator.particles)
        now = time.monotonic_ns()
        self._updates.beat(now)
        self._updated = True
        # Here and not on a timer: right after one scan is when the next is furthest away.
        if now - self._overview_at >= _OVERVIEW_PERIOD:
            self._overview_at = now
            self.publish_overview(estimate)

    def _publish_correction(self, news: bool) -> None:
        status, odometry = self._health.status, self.pipeline.odometry
        frames, correction = odometry.frames, self.pipeline.correction
        wanted = status is not Status.WAITING and self.settings.publish_tf in (
            "always",
            status.value,
        )
        if wanted and correction and frames and frames.odom != self.settings.map_frame:
            self._broadcaster.send(frames.odom, correction, odometry.newest, news)
        else:
            self._broadcaster.withhold()

    def _restart(self, reason: str) -> None:
        self._updates, self._updated = Pulse(), False
        self._health.restart(reason)

    def _watch(self) -> None:
        if not self._active:
            self._health.report([], {}, Counter())
            return
        pipeline = self.pipeline
        if not self._updated and (reason := pipeline.waiting_for() or self._silence()):
            self._health.wait(reason)
        self._updated = False
        faults, details = pipeline.faults(), {}
        if frames := pipeline.odometry.frames:
            details = {"odometry": f"{frames} from {pipeline.odometry.source}"}
            if frames.odom == self.settings.map_frame and self.settings.publish_tf != "never":
                faults.append(f"no TF is sent: odometry is in {frames.odom} too; set map_frame")
        self._health.report(faults, details, pipeline.counters)

    def _silence(self) -> str:
        """Stamps cannot show that every topic has stopped, so this goes by the wall clock."""
        now, last = time.monotonic_ns(), self._updates.last
        if last is None or not self._updates.silent(now - _HICCUP):
            return ""
        topics = " or ".join(self.settings.scan_topic_names)
        return f"no scan with odometry has arrived on {topics} for {seconds(now - last)}"
