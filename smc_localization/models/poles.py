"""Poles in space: vertical lines, which say nothing of height."""

import numpy as np

from smc_localization.geometry.transform import Transform
from smc_localization.models.observation import cartesian_observations
from smc_localization.models.sighting import Sighting

_HEIGHT_SIGMA = 10.0  # m; taller than a pole


def upright(flat: Sighting, mount: Transform) -> Sighting:
    """Return a planar sighting of poles as one in space, from a level frame at `mount`."""
    seen = flat.observations
    x, y = seen["point"].T
    by_polar = np.array(((x / seen["range"], -y), (y / seen["range"], x))).transpose(2, 0, 1)
    noise = np.zeros((len(seen), 3, 3))
    noise[:, :2, :2] = by_polar @ seen["noise"] @ by_polar.transpose(0, 2, 1)
    noise[:, 2, 2] = _HEIGHT_SIGMA**2
    points = np.column_stack((x, y, np.zeros(len(seen))))
    return flat._replace(mount=mount, observations=cartesian_observations(points, noise))
