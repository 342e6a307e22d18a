"""What the grid estimators' pipelines share: lidars' messages become end points."""

from collections.abc import Callable, Sequence

from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.geometry.transform import Transform
from smc_localization.models.lidar_hits import CloudHits, HitParameters
from smc_localization.models.moment import FrontEnd
from smc_localization.models.scan import Scan
from smc_localization.models.sweep_order import OrderedScanHits, Walls
from smc_localization.pipeline.kinds import SCANS, Kind
from smc_localization.pipeline.pipeline import AnyEstimator, Pipeline


class LidarPipeline(Pipeline[AnyEstimator]):
    """Feeds an estimator that takes a `Scan`. Its parameters must be `HitParameters` too."""

    _foresight = 12_000_000  # so odometry at 100 Hz has always arrived when a scan does
    onlooker: Callable[[Estimate, Scan], None] | None = None  # told of every update

    def _walls(self) -> Walls | None:
        """Return what the last scan can be checked against, if anything."""
        raise NotImplementedError

    def _front_end_for(self, kind: Kind) -> FrontEnd:
        assert isinstance(self.parameters, HitParameters)
        return (OrderedScanHits if kind is SCANS else CloudHits)(self.parameters)

    def _estimate(self, stamp: int, path: Sequence[Transform], observed: Scan) -> Estimate:
        estimate = super()._estimate(stamp, path, observed)
        front_end, is_sure = self._front_ends[observed.sensor], estimate.status is Status.TRACKING
        if is_sure and type(front_end) is OrderedScanHits and (walls := self._walls()):
            front_end.check(walls, estimate.pose)
        if self.onlooker:
            self.onlooker(estimate, observed)
        return estimate
