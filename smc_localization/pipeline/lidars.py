"""What the grid estimators' pipelines share: lidars' messages become end points."""

from collections.abc import Sequence

from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.geometry.transform import Transform
from smc_localization.models.lidar_hits import CloudHits, HitParameters
from smc_localization.models.moment import FrontEnd
from smc_localization.models.scan import Scan
from smc_localization.models.standstill import Standstill
from smc_localization.models.sweep_order import OrderedScanHits, Walls
from smc_localization.pipeline.kinds import SCANS, Kind
from smc_localization.pipeline.pipeline import AnyEstimator, Pipeline

_SPINNING = "odometry moves but the scans stand still, so the pose is held: is the robot stuck?"


class LidarPipeline(Pipeline[AnyEstimator]):
    """Feeds an estimator that takes a `Scan`. Its parameters must be `HitParameters` too."""

    _foresight = 12_000_000  # so odometry at 100 Hz has always arrived when a scan does

    def warnings(self) -> list[str]:
        """Also say if the wheels spin."""
        return super().warnings() + [_SPINNING] * self._standstill.spinning

    def _start(self, estimator: AnyEstimator) -> None:
        super()._start(estimator)
        self._standstill = Standstill()

    def _walls(self) -> Walls | None:
        """Return what the last scan can be checked against, if anything."""
        raise NotImplementedError

    def _front_end_for(self, kind: Kind) -> FrontEnd:
        assert isinstance(self.parameters, HitParameters)
        return (OrderedScanHits if kind is SCANS else CloudHits)(self.parameters)

    def _believed(self, path: Sequence[Transform], observed: Scan) -> Sequence[Transform]:
        return self._standstill.without_spin(path, observed)

    def _needs_estimates(self, front_end: FrontEnd) -> bool:
        is_on_trial = type(front_end) is OrderedScanHits and front_end.trial is not None
        return is_on_trial or self._standstill.is_wary

    def _learn(self, estimates: Sequence[Estimate]) -> None:
        self._standstill.note([estimate.pose for estimate in estimates])
        last = estimates[-1]
        for front_end in self._front_ends.values():
            if type(front_end) is OrderedScanHits:
                front_end.check(self._walls, last.pose if last.status is Status.TRACKING else None)
