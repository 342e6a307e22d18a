"""The node that every estimator is: subscriptions in, a pipeline, publishers out."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, Generic, TypeVar

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from smc_localization.base.errors import InputError
from smc_localization.base.kernels import announcing_compilation
from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.geometry.buffer import SECOND
from smc_localization.pipeline.messages import Message
from smc_localization.pipeline.pacing import Pacer
from smc_localization.pipeline.pipeline import Pipeline
from smc_localization.pipeline.timing import Pulse, seconds
from smc_localization.ros import process, qos
from smc_localization.ros.broadcaster import Broadcaster
from smc_localization.ros.inputs import Inputs
from smc_localization.ros.listener import Listener
from smc_localization.ros.managed_node import ManagedNode, Settings
from smc_localization.ros.names import with_full_names
from smc_localization.ros.outputs import ODOMETRY_TOPIC, Contract, Outputs
from smc_localization.ros.rivals import Rivals
from smc_localization.ros.tf_output import TfOutput

AnyPipeline = TypeVar("AnyPipeline", bound=Pipeline[Any])

NOT_CONFIGURED = "the node is not configured"
_WATCH_PERIOD = 0.25  # seconds
_HICCUP = SECOND // 2  # on top of a few periods, before a silence counts
_OVERVIEW_PERIOD = SECOND


class EstimatorNode(ManagedNode[Settings], Generic[Settings, AnyPipeline]):
    """Topics exist from configure to cleanup; sensors are used only while it is active."""

    contract = Contract()
    pipeline: AnyPipeline  # while it is configured

    def __init__(self, name: str, settings: type[Settings]) -> None:
        self._overview_at = self._surveyed_at = 0
        super().__init__(name, settings)
        self.create_service(Trigger, "~/reset", self._on_reset)
        process.wall_timer(self, _WATCH_PERIOD, self._watch)

    def new_pipeline(self, settings: Settings) -> AnyPipeline:
        """Return the pipeline, with its kernels compiled."""
        raise NotImplementedError

    def add_interfaces(self) -> None:
        """Create the estimator's own topics and services. They are destroyed at cleanup."""

    def note(self, estimate: Estimate) -> None:
        """Take the newest update, once its pose has been published."""

    def publish_overview(self, estimate: Estimate) -> None:
        """Publish what is large and changes slowly. Called once a second, after an update."""
        self._outputs.publish_path()

    def keep_up(self) -> None:
        """Start whatever work in the background is due. Called a few times a second."""

    def unsaved(self) -> str:
        """Return why the last save failed, if it did. A full disk may have stopped the log too."""
        return ""

    def reset(self) -> None:
        """Forget all that was estimated."""
        self.pipeline.reset()
        self._outputs.clear_path()
        self.restart("nothing has been used since the reset")

    def restart(self, reason: str) -> None:
        """Also forget the rhythm of the updates, and the stamps that were published."""
        self._updates, self._updated, self._pacer = Pulse(), False, Pacer()
        self._followed = -1  # the stamp of the last odometry
        super().restart(reason)

    def listen(
        self, kind: Any, topic: str, take: Callable[[Message], None], usual: QoSProfile
    ) -> Listener:
        """Subscribe until cleanup, with less than the `usual` QoS if a publisher offers less."""
        listener = self.resources.enter_context(closing(Listener(self, kind, topic, take, usual)))
        self._listeners.append(listener)
        return listener

    def configure(self) -> None:
        """Create the topics first, so that discovery goes on while the kernels load."""
        settings, own = self.settings, self.resources.enter_context
        self.resources.callback(vars(self).pop, "pipeline", None)  # it may hold a large map
        in_full = with_full_names(self, settings)
        if self.resolve_topic_name(settings.odom_topic) == self.resolve_topic_name(ODOMETRY_TOPIC):
            raise InputError(
                f"parameter odom_topic must not be {ODOMETRY_TOPIC}, the node's output"
            )
        self._listeners: list[Listener] = []
        static = self.listen(TFMessage, "/tf_static", partial(self._on_tf, True), qos.ALL_LATCHED)
        moving = self.listen(TFMessage, "/tf", partial(self._on_tf, False), qos.STREAM)
        # Reliable, as in AMCL: a pose is sent once, perhaps over a poor link.
        self.listen(PoseWithCovarianceStamped, "initialpose", self._on_initial_pose, qos.STREAM)
        self._odometry: Any = None
        self._hear_odometry(settings.odom_source != "tf")
        self.resources.callback(self._hear_odometry, False)
        self._inputs = own(
            closing(Inputs(self, settings, in_full, self._on_message, self._on_skip))
        )
        self._outputs = Outputs(self, settings.map_frame, self.contract)
        self._broadcaster = own(closing(Broadcaster(self, settings)))
        self._rivals = Rivals(self, moving, static, self._broadcaster.is_own)
        self._tf = TfOutput(settings, self._broadcaster, self._rivals)
        self.add_interfaces()
        with process.ended_by_signals(), announcing_compilation(self.get_logger().info):
            self.pipeline = self.new_pipeline(in_full)
        self._survey()

    def _on_message(self, topic: str, message: Message) -> None:
        if self.active:
            self.pipeline.add_message(topic, message)
            self._advance()

    def _on_skip(self, topic: str, count: int) -> None:
        if self.active:
            self.pipeline.skip(topic, count)

    def _on_odometry(self, message: Message) -> None:
        self.pipeline.add_odometry(message)
        self._advance()

    def _on_tf(self, static: bool, message: Message) -> None:
        if static or not self._broadcaster.is_echo(message):
            frames = self.pipeline.odometry.frames
            self._rivals.hear(message, static, frames.odom if frames else "")
            self.pipeline.add_transforms(message, static, sensing=self.active)
            self._advance()

    def _on_initial_pose(self, message: Message) -> None:
        if refusal := self.pipeline.add_initial_pose(message):
            self.health.warn(f"ignored an initial pose: {refusal}")

    def _on_reset(self, request: Message, response: Message) -> Message:
        if not self.configured:
            return Trigger.Response(success=False, message=NOT_CONFIGURED)
        self.reset()
        return Trigger.Response(success=True, message="started again")

    def _advance(self) -> None:
        """Run the updates that a message has made possible, and publish: the pose first."""
        pipeline = self.pipeline
        with self._broadcaster.kept_alive:
            estimates = [row.estimate for row in pipeline.release() if row.estimate]
        if not self.active or not pipeline.odometry.source:
            self._broadcaster.withhold()
            return
        poses = self._pacer.due(pipeline, estimates)
        for pose in poses:
            self._outputs.publish_pose(pose)
        for estimate in estimates or poses:
            self.health.note(estimate)
        self._tf.correct(pipeline, self.health.status, news=bool(estimates))
        if pipeline.odometry.newest != self._followed:
            self._follow_odometry()
        if estimates or poses:
            self._updates.beat(time.monotonic_ns())
            self._updated = True
        if estimates:
            self._publish_the_rest(estimates)

    def _follow_odometry(self) -> None:
        """Publish what goes with each new sample of odometry."""
        odometry = self.pipeline.odometry
        assert odometry.frames
        self._followed = odometry.newest
        # An autopilot would fly by a guess.
        wanted = self.health.status is Status.TRACKING and self._outputs.odometry_is_wanted
        if wanted and (carried := self.pipeline.carried(self._followed)):
            self._outputs.publish_odometry(carried, odometry.frames.base, odometry.twist())
        self._tf.relay(odometry)

    def _publish_the_rest(self, estimates: list[Estimate]) -> None:
        for estimate in estimates:
            self._outputs.publish_ess(estimate)
        self._outputs.publish_particles(estimate.stamp, self.pipeline.estimator.particles)
        self.note(estimate)
        # Here and not on a timer: right after one scan is when the next is furthest away.
        if (now := time.monotonic_ns()) - self._overview_at >= _OVERVIEW_PERIOD:
            self._overview_at = now
            self.publish_overview(estimate)

    def _watch(self) -> None:
        if self.configured:
            is_due = time.monotonic_ns() - self._surveyed_at >= SECOND
            if is_due or self.health.status is Status.WAITING:
                self._survey()
            self._outputs.publish_status(self.health.status)
            self.keep_up()
        if not self.active:
            self.health.report([], dict, Counter())
            return
        pipeline, unread = self.pipeline, self._inputs.faults
        if not self._updated and (reason := pipeline.waiting_for() or self._silence()):
            self.health.wait("; ".join((reason, *unread, *self._likely_causes())))
        self._updated = False
        faults = [*pipeline.faults(), *pipeline.warnings(), *unread, *self._inputs.overloads()]
        faults += filter(None, [self._tf.warning(pipeline.odometry), self.unsaved()])
        self.health.report(faults, pipeline.details, pipeline.counters)

    def _survey(self) -> None:
        """Follow the graph."""
        self._surveyed_at, odometry = time.monotonic_ns(), self.pipeline.odometry
        for listener in self._listeners:
            listener.survey()
        for topic in self._inputs.survey():
            self.pipeline.expect(topic)
        # Each message costs, so the topic is heard only as long as TF may not do.
        tf_serves = odometry.source == "tf" and not odometry.topic_stands_in
        is_spare = tf_serves and self.health.status is not Status.WAITING
        self._hear_odometry(self.settings.odom_source != "tf" and not is_spare)

    def _hear_odometry(self, wanted: bool) -> None:
        if wanted and not self._odometry:
            topic = self.settings.odom_topic
            self._odometry = self.create_subscription(
                Odometry, topic, self._on_odometry, qos.ODOMETRY
            )
        elif self._odometry and not wanted:
            self.destroy_subscription(self._odometry)
            self._odometry = None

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
