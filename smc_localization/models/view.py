"""Where a sensor looked and found nothing: the evidence against a landmark."""

import math
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.kernels import inner
from smc_localization.base.matrices import Mat, dot


class View(NamedTuple):
    """A fan of rays in the sensor's frame, each clear up to some distance."""

    first_bearing: float
    bearing_step: float  # negative if the rays run clockwise
    clear: Floats
    lowest: float = -0.5 * math.pi  # elevation; used in space only
    highest: float = 0.5 * math.pi
    # What a miss is worth: less than 1 for a sensor that cannot tell what hides a landmark.
    certainty: float = 1.0


NO_VIEW = View(0.0, 1.0, np.zeros(0))


@inner
def sees_through(view: View, point: Mat, margin: float) -> bool:
    """Say whether every ray within `margin` of a point in the sensor's frame went past it."""
    distance = math.sqrt(dot(point, point))
    if len(point) == 3:
        floor, ceiling = distance * math.sin(view.lowest), distance * math.sin(view.highest)
        if not floor + margin < point[2, 0] < ceiling - margin:
            return False
    step = abs(view.bearing_step)
    turned = (math.atan2(point[1, 0], point[0, 0]) - view.first_bearing) * step / view.bearing_step
    ray = turned % (2.0 * math.pi) / step
    width = margin / max(distance, margin) / step
    if not (ray - width >= 0.0 and ray + width + 1.0 < len(view.clear)):
        return False
    nearest = math.inf
    for k in range(int(ray - width), int(ray + width) + 2):
        nearest = min(nearest, view.clear[k])
    return nearest > distance + margin
