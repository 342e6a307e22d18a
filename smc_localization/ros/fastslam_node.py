"""The `fastslam` node."""

from collections.abc import Callable
from functools import partial

from visualization_msgs.msg import MarkerArray

from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.maps.landmark_file import write_landmarks
from smc_localization.pipeline.fastslam import FastSlamPipeline, FastSlamSettings, warm_up
from smc_localization.ros import qos
from smc_localization.ros.map_files import Writer
from smc_localization.ros.markers import landmark_markers
from smc_localization.ros.saving import NoMapError
from smc_localization.ros.saving_node import SavingNode


class FastSlamNode(SavingNode[FastSlamSettings, FastSlamPipeline]):
    """Landmark SLAM, or localization in a saved landmark map."""

    def __init__(self) -> None:
        super().__init__("fastslam", FastSlamSettings)

    def new_pipeline(self, settings: FastSlamSettings) -> FastSlamPipeline:
        """Load the map, if there is one, and then the kernels."""
        pipeline = FastSlamPipeline(settings)
        warm_up(settings.dimension)
        return pipeline

    def add_interfaces(self) -> None:
        """Add the landmarks."""
        super().add_interfaces()
        self._revision = 0
        self._markers = self.create_publisher(MarkerArray, "landmarks", qos.NEWEST)

    def publish_overview(self, estimate: Estimate) -> None:
        """Publish the path and the landmarks."""
        super().publish_overview(estimate)
        if self._markers.get_subscription_count():
            landmarks = self.pipeline.estimator.landmarks()
            self._markers.publish(landmark_markers(landmarks, estimate, self.settings.map_frame))

    def note(self, estimate: Estimate) -> None:
        """Count the updates that can have changed the map."""
        super().note(estimate)
        is_mapping = self.pipeline.settings.mapping and estimate.status is Status.TRACKING
        self._revision += bool(is_mapping and estimate.observations)

    def reset(self) -> None:
        """Count anew."""
        super().reset()
        self._revision = 0

    def revision(self) -> int:
        """Return that count."""
        return self._revision

    def snapshot(self) -> Callable[[], Writer]:
        """Copy the history, to be smoothed."""
        history = self.pipeline.estimator.history()

        def finish() -> Writer:
            from smc_localization.estimators.fastslam.smoother import smooth  # scipy loads slowly

            landmarks = smooth(history).landmarks
            if not len(landmarks.ids):
                raise NoMapError("there are no landmarks to save yet")
            return partial(write_landmarks, landmarks=landmarks)

        return finish
