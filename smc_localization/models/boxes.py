"""The front end for boxes in an image: bearings with a class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats
from smc_localization.base.parameters import Parameters, parameter
from smc_localization.models.camera import Camera
from smc_localization.models.detections import name
from smc_localization.models.moment import Moment
from smc_localization.models.observation import bearing_observations
from smc_localization.models.outlook import ALONG_Z, lengths, outlook
from smc_localization.models.sighting import Sighting

_EDGE = 2.0  # pixels; detectors clip a box to the image, give or take
_LEAST_SIGMA = 0.005  # rad
_OFF_CENTRE = 0.1  # of a box's width: how far from its middle the landmark's axis may be
_STEEPEST = math.radians(70.0)


@dataclass(frozen=True)
class BoxParameters(Parameters):
    """What a CameraInfo does not say."""

    rectified_boxes: bool = parameter(
        False, "2-D detections are in the rectified image, not the raw one."
    )


class Box(NamedTuple):
    """An object in an image, in pixels."""

    u: float
    v: float
    width: float
    height: float
    label: str = ""  # its class


class BoxFrontEnd:
    """Observes the bearings of one camera's boxes."""

    def __init__(self, parameters: BoxParameters, dimension: int) -> None:
        self._rectified, self._dimension = parameters.rectified_boxes, dimension
        self._boxes = self._cut = 0

    def sighting(self, data: tuple[Sequence[Box], Camera], moment: Moment) -> Sighting:
        """Return a bearing for each box that lies wholly in the image."""
        boxes, camera = data
        whole = [box for box in boxes if _is_whole(box, camera)]
        self._boxes, self._cut = self._boxes + len(boxes), self._cut + len(boxes) - len(whole)
        mount, turn = outlook(moment.mount, ALONG_Z, self._dimension)
        sides = np.reshape([self._sides(box, camera) for box in whole], (-1, 4, 3)) @ turn.T
        left, right, top, bottom = sides.transpose(1, 0, 2)
        # Off the camera's axis, a box's middle pixel is not the middle of its angle.
        rays = (left + right) / lengths(left + right)[:, None]
        width, height = lengths(right - left), lengths(top - bottom)
        variances = _LEAST_SIGMA**2 + (_OFF_CENTRE * width) ** 2
        level = lengths(rays[:, :2])
        kept = np.flatnonzero((level > math.cos(_STEEPEST)) & np.isfinite(height))
        if self._dimension == 2:
            observations = bearing_observations(rays[kept, :2], variances[kept] / level[kept] ** 2)
        else:
            observations = bearing_observations(rays[kept], variances[kept])
            up = (moment.odometry @ mount).matrix(3)[2, :3]
            slide = _across(rays[kept], up) * 0.5 * np.maximum(width, height)[kept, None]
            observations["noise"][:, 1:, 1:] += slide[:, :, None] * slide[:, None, :]
        labels = name(observations, "kind", [whole[k].label for k in kept])
        return Sighting(
            mount, observations, sensor=moment.sensor, guessed_noise=True, labels=labels
        )

    def notes(self) -> dict[str, str]:
        """Return the share of boxes that were no bearing."""
        share = self._cut / max(self._boxes, 1)
        return {"boxes cut by the image's edge": f"{share:.0%}"}

    def _sides(self, box: Box, camera: Camera) -> list[tuple[float, float, float]]:
        u, v, across, down = box.u, box.v, 0.5 * box.width, 0.5 * box.height
        pixels = (u - across, v), (u + across, v), (u, v - down), (u, v + down)
        return [camera.ray(*pixel, self._rectified) for pixel in pixels]


def _is_whole(box: Box, camera: Camera) -> bool:
    return (
        0.0 <= 0.5 * box.width < box.u - _EDGE
        and 0.0 <= 0.5 * box.height < box.v - _EDGE
        and box.u + 0.5 * box.width < camera.width - _EDGE
        and box.v + 0.5 * box.height < camera.height - _EDGE
    )


def _across(rays: Floats, direction: Floats) -> Floats:
    """Return the (N, 2) parts of a direction across unit rays: about z, and towards it."""
    x, y, z = rays.T
    parts = x * direction[1] - y * direction[0], direction[2] - z * (rays @ direction)
    return (np.array(parts) / np.hypot(x, y)).T
