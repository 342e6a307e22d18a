"""A tiny run that calls every kernel."""

import numpy as np

from smc_localization.estimators.mapper.filter import Mapper
from smc_localization.estimators.mapper.hindsight import refined
from smc_localization.estimators.mapper.parameters import MapperParameters
from smc_localization.estimators.mapper.rendering import rendered
from smc_localization.estimators.mapper.search import Search, recent_view
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.scan import Scan
from smc_localization.smc.resampling import resample


def warm_up() -> None:
    """Load every kernel from the cache, or compile it, so that no update has to."""
    side = np.column_stack([np.full(20, 2.0), np.linspace(-2.0, 2.0, 20, endpoint=False)])
    room = np.vstack([Transform.planar(0.0, 0.0, k * np.pi / 2).moved(side) for k in range(4)])
    mapper, before = Mapper(MapperParameters(particles=2)), IDENTITY
    for k in range(8):
        pose = Transform.planar(0.0, 0.0, 0.5 * k)
        mapper.update(k, [before, pose], Scan(pose.inverse().moved(room)))
        before = pose
    mapper.on_walls(room)
    resample(np.ones(1), 0, 0, np.zeros(1, np.int64))
    scans = refined(mapper.history())
    rendered(scans, 0.1)
    Search().link(scans, 1, recent_view(scans, [1]), 0, np.arange(1), 0.1 * np.eye(3))
