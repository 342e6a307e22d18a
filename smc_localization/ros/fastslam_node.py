"""The `fastslam` node."""

from collections.abc import Callable
from pathlib import Path

from visualization_msgs.msg import MarkerArray

from smc_localization.base.errors import InputError
from smc_localization.estimators.estimate import Estimate
from smc_localization.maps.landmark_file import write_landmarks
from smc_localization.pipeline.fastslam import FastSlamPipeline, FastSlamSettings, warm_up
from smc_localization.ros import process, qos
from smc_localization.ros.estimator_node import EstimatorNode
from smc_localization.ros.markers import landmark_markers
from smc_localization.ros.saving import MapFiles, add_save_service, wanted_file


class FastSlamNode(EstimatorNode[FastSlamSettings, FastSlamPipeline]):
    """Landmark SLAM, or localization in a saved landmark map."""

    changeable = ("save_path", "replace_map")

    def __init__(self) -> None:
        super().__init__("fastslam", FastSlamSettings)
        add_save_service(self, lambda: self._saving() if self.configured else None)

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

    def _saving(self) -> Callable[[], Path]:
        settings, files = self.parameters.current(), self._files
        history = self.pipeline.estimator.history()

        def save() -> Path:
            from smc_localization.estimators.fastslam.smoother import smooth  # scipy loads slowly

            landmarks = smooth(history).landmarks
            if not len(landmarks.ids):
                raise InputError("there are no landmarks to save yet")
            wanted, replace = wanted_file(settings.save_path), settings.replace_map
            return files.save(wanted, replace, lambda to: write_landmarks(to, landmarks))

        return save


def main(argv: list[str]) -> int:
    """Run the node with these ROS arguments, and return the exit status."""
    return process.run(FastSlamNode, argv)
