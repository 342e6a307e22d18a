"""The `fastslam` node."""

from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from smc_localization.base.errors import InputError
from smc_localization.base.paths import user_path
from smc_localization.estimators.estimate import Estimate
from smc_localization.maps.landmark_file import write_landmarks
from smc_localization.pipeline.fastslam import FastSlamPipeline, FastSlamSettings, warm_up
from smc_localization.pipeline.messages import Message
from smc_localization.ros import process, qos
from smc_localization.ros.estimator_node import EstimatorNode
from smc_localization.ros.markers import landmark_markers
from smc_localization.ros.saving import MapFiles, in_background


class FastSlamNode(EstimatorNode[FastSlamSettings, FastSlamPipeline]):
    """Landmark SLAM, or localization in a saved landmark map."""

    changeable = ("save_path", "replace_map")

    def __init__(self) -> None:
        super().__init__("fastslam", FastSlamSettings)
        # It outlives cleanup, because a save that is under way still has to be answered.
        # In the default group, no scan would be taken until the service had answered.
        group = ReentrantCallbackGroup()
        self.create_service(Trigger, "~/save_map", self._on_save_map, callback_group=group)

    def new_pipeline(self) -> FastSlamPipeline:
        """Load the map, if there is one, and then the kernels."""
        pipeline = FastSlamPipeline(self.settings)
        warm_up(self.settings.dimension)
        return pipeline

    def add_interfaces(self) -> None:
        """Add the landmarks."""
        self._files = MapFiles()
        self._markers = self.create_publisher(MarkerArray, "landmarks", qos.NEWEST)

    def publish_overview(self, estimate: Estimate) -> None:
        """Publish the path and the landmarks."""
        super().publish_overview(estimate)
        if self._markers.get_subscription_count():
            landmarks = self.pipeline.estimator.landmarks()
            self._markers.publish(landmark_markers(landmarks, estimate, self.settings.map_frame))

    def reset(self) -> None:
        """Start a new map, which must not replace the one before."""
        super().reset()
        self._files = MapFiles()

    async def _on_save_map(self, request: Message, response: Message) -> Message:
        if not self.configured:
            return Trigger.Response(success=False, message="the node is not configured")
        settings, files = self.parameters.current(), self._files
        history = self.pipeline.estimator.history()

        def save() -> str:
            from smc_localization.estimators.fastslam.smoother import smooth  # scipy loads slowly

            landmarks = smooth(history).landmarks
            if not len(landmarks.ids):
                raise InputError("there are no landmarks to save yet")
            wanted = user_path(settings.save_path).absolute()
            if wanted.is_dir():
                raise InputError(f"save_path must name a file, but {wanted} is a folder")
            replace = settings.replace_map
            return str(files.save(wanted, replace, lambda to: write_landmarks(to, landmarks)))

        try:
            path = await in_background(self.executor, save)
        except Exception as error:  # whatever went wrong, the map in memory must live on
            cause = str(error) if isinstance(error, InputError) else repr(error)
            self.get_logger().error(f"the map was not saved: {cause}")
            return Trigger.Response(success=False, message=cause)
        self.get_logger().info(f"saved the map to {path}")
        return Trigger.Response(success=True, message=path)


def main(argv: list[str]) -> int:
    """Run the node with these ROS arguments, and return the exit status."""
    return process.run(FastSlamNode, argv)
