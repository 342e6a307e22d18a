"""The front end of a 3-D lidar: a point cloud becomes observations of poles."""

import math

import numpy as np

from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.cloud_blocks import Cloud, Turn, new_block, turn_of
from smc_localization.models.cloud_columns import COLUMN, RAISED, keep_tall, slice_cloud
from smc_localization.models.cloud_ground import Ground, find_ground
from smc_localization.models.lidar import LidarParameters
from smc_localization.models.lidar_beams import BEAM, ring_of
from smc_localization.models.lidar_landmarks import find_landmarks
from smc_localization.models.moment import Moment
from smc_localization.models.observation import OBSERVATION
from smc_localization.models.poles import upright
from smc_localization.models.sighting import Sighting
from smc_localization.models.view import NO_VIEW, View

__all__ = ["Cloud", "CloudFrontEnd", "warm_up"]

_BEAMS = 900  # no finer than the columns of common lidars
_STEP = math.tau / _BEAMS
_CONTEXT = 1.5  # times landmark_range: a pole is told from a wall by what lies beyond it
_VIEW_ELEVATION = 0.25  # rad; in space, what lies farther above or below is not counted as missed


class CloudFrontEnd:
    """Finds the poles in the clouds of one lidar. A result depends on its own cloud alone."""

    def __init__(self, parameters: LidarParameters, dimension: int) -> None:
        self._parameters, self._dimension = parameters, dimension
        self._beams, self._raised = np.zeros(_BEAMS, BEAM), np.zeros(0, RAISED)
        self._poles = np.zeros(_BEAMS, OBSERVATION)
        self._ground_note = "not in view"

    def sighting(self, cloud: Cloud, moment: Moment) -> Sighting:
        """Return a cloud's poles and clear space, as they were at its stamp."""
        parameters, tilt = self._parameters, moment.tilt
        turn = turn_of(tilt @ moment.mount)
        half_side = _CONTEXT * parameters.landmark_range
        ground = find_ground(cloud.points, turn, parameters.body_reach, half_side)
        self._ground_note = f"{-ground.plane[2]:.2f} m below" if ground else "not in view"
        # Planar odometry knows of no tilt, and then the ground is the best guess of level.
        is_flat = self._dimension == 2 and math.hypot(tilt.qx, tilt.qy) < 1e-6
        levelling = _levelling(ground) if ground and is_flat else IDENTITY
        tilt = levelling @ tilt
        frame = Transform(*(tilt @ moment.mount)[:3])
        mount = tilt.inverse() @ frame
        flat = Sighting(frame.flattened(), self._poles[:0], NO_VIEW, moment.sensor)
        if ground:
            sweep = mount.inverse() @ moment.step @ mount
            flat = self._from_above(flat, cloud, (turn, turn_of(levelling)), sweep, ground)
        return flat if self._dimension == 2 else upright(flat, mount)

    def notes(self) -> dict[str, str]:
        """Return where the ground was in the last cloud."""
        return {"ground": self._ground_note}

    def _from_above(
        self,
        flat: Sighting,
        cloud: Cloud,
        turns: tuple[Turn, Turn],
        sweep: Transform,
        ground: Ground,
    ) -> Sighting:
        parameters, beams, poles = self._parameters, self._beams, self._poles
        if len(self._raised) < cloud.points.shape[1]:
            self._raised = np.zeros(2 * cloud.points.shape[1], RAISED)
        x, y, z, qx, qy, qz, qw = map(float, sweep)
        twice = math.copysign(2.0, qw)
        motion, clear = ((x, y, z), (twice * qx, twice * qy, twice * qz)), np.empty(_BEAMS)
        body, block = parameters.body_reach, new_block()
        raised = slice_cloud(cloud, turns, motion, ground, body, block, beams, clear, self._raised)
        reach, diameter = parameters.landmark_range, parameters.pole_diameter
        settings = _STEP, reach, diameter, parameters.range_sigma
        found = find_landmarks(ring_of(beams), settings, np.zeros(0), poles)
        found = keep_tall(
            beams,
            self._raised[:raised],
            0.5 * diameter + 3.0 * parameters.range_sigma,
            np.full(_BEAMS, -1),
            np.zeros(found, COLUMN),
            poles[:found],
        )
        clear = np.minimum(clear, np.minimum(beams["range"], reach))
        view = View(0.5 * _STEP - math.pi, _STEP, clear, -_VIEW_ELEVATION, _VIEW_ELEVATION)
        return flat._replace(observations=poles[:found].copy(), view=view)


def _levelling(ground: Ground) -> Transform:
    """Return the least turn that makes the ground level."""
    a, b, _ = ground.plane
    parts = -b, a, 0.0, 1.0 + math.sqrt(1.0 + a * a + b * b)
    return Transform(0.0, 0.0, 0.0, *(part / math.hypot(*parts) for part in parts))


def warm_up() -> None:
    """Load or compile the kernels."""
    floor = np.mgrid[-5:5, -5:5, -1:0].reshape(3, -1).astype(np.float32)
    cloud = Cloud(floor, np.zeros(0, np.float32))
    CloudFrontEnd(LidarParameters(), 2).sighting(cloud, Moment())
