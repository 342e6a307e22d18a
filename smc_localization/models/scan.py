"""A planar scan as the grid estimators take it."""

from typing import NamedTuple

from smc_localization.base.arrays import Floats


class Scan(NamedTuple):
    """The returns of one lidar, in the base frame at the scan's stamp."""

    hits: Floats  # (B, 2) end points in the order of the sweep; beams without a return left out
    origin: tuple[float, float] = (0.0, 0.0)  # where the lidar is
    sensor: str = ""
