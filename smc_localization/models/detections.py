"""The front end for objects that a detector has placed in space."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.base.parameters import Parameters, parameter
from smc_localization.geometry.transform import Transform
from smc_localization.maps.labels import label_code
from smc_localization.models.coverage import Coverage
from smc_localization.models.moment import Moment
from smc_localization.models.outlook import (
    AGAINST_Z,
    ALONG_X,
    ALONG_Z,
    FARTHEST,
    in_reach,
    lengths,
    outlook,
    ranged_observations,
)
from smc_localization.models.sighting import Sighting
from smc_localization.models.warp import CAMERA_WARP, MOUNT_WARP

# A detector cannot tell what hides a landmark, and overlooks some in plain sight.
_CERTAINTY = 0.3
_AXES = {ALONG_X: "x", ALONG_Z: "z", AGAINST_Z: "-z"}
_LEAST_VARIANCE = 1e-10  # m²


@dataclass(frozen=True)
class DetectionParameters(Parameters):
    """What counts as a landmark among detections."""

    moving_classes: str = parameter(
        "person,pedestrian,car,truck,bus,vehicle,bicycle,cyclist,motorcycle,forklift,robot,dog,cat",
        "Classes that are never landmarks, separated by commas.",
    )


class Detections(NamedTuple):
    """The objects of one frame, in the sensor's frame."""

    points: Floats  # (N, 3)
    covariances: Floats  # (N, 3, 3); anything that is no covariance means unknown
    ids: Sequence[str]
    classes: Sequence[str]


class Gaze:
    """Learns which way a camera looks in its own frame, and how far and wide."""

    def __init__(self) -> None:
        self.coverage = Coverage(_CERTAINTY)
        self._forward, self._rise, self._count = ALONG_X, 0.0, 0

    def follow(self, rays: Floats) -> Transform:
        """Take in (N, 3) unit rays. Return a frame whose poles are away from them."""
        self._rise, self._count = self._rise + float(rays[:, 2].sum()), self._count + len(rays)
        forward = ALONG_X
        if abs(self._rise) > (0.6 if self._forward == ALONG_X else 0.5) * self._count:
            forward = ALONG_Z if self._rise > 0.0 else AGAINST_Z
        if forward != self._forward:
            self._forward, self.coverage = forward, Coverage(_CERTAINTY)
        return forward

    def notes(self) -> dict[str, str]:
        """Return the axis that it looks along, once that is known."""
        return {"viewing axis": _AXES[self._forward]} if self._count else {}


class DetectionFrontEnd:
    """Observes one detector's objects."""

    def __init__(self, parameters: DetectionParameters, dimension: int) -> None:
        self._dimension, self._gaze = dimension, Gaze()
        self._guessing = True
        classes = parameters.moving_classes.lower().split(",")
        self._moving = {name.strip() for name in classes} - {""}

    def sighting(self, detections: Detections, moment: Moment) -> Sighting:
        """Return the objects, with their own covariance where it is usable."""
        size = self._dimension
        stays = [text.strip().lower() not in self._moving for text in detections.classes]
        kept = np.flatnonzero(in_reach(detections.points) & np.array(stays, bool))
        points, covariances = detections.points[kept], detections.covariances[kept]
        ranges = lengths(points)
        forward = self._gaze.follow(points / ranges[:, None])
        mount, turn = outlook(moment.mount, forward, size)
        angle = 0.02 + 0.02 / ranges
        sigmas = np.array((0.05 + 0.03 * ranges, angle, angle)).T
        observations = ranged_observations(points @ turn.T, sigmas, size)
        if len(kept):
            self._guessing = not _take_covariances(observations, covariances, turn[:size])
        ids, classes = (
            [texts[k] for k in kept.tolist()] for texts in (detections.ids, detections.classes)
        )
        return Sighting(
            mount,
            observations,
            self._gaze.coverage.view_with(observations["point"]),
            moment.sensor,
            guessed_noise=self._guessing,
            warp=CAMERA_WARP if self._guessing else MOUNT_WARP,
            labels=name(observations, "kind", classes) | name(observations, "tag", ids),
        )

    def notes(self) -> dict[str, str]:
        """Return the axis that the sensor looks along, and where its noise comes from."""
        noise = "learnt" if self._guessing else "from the messages"
        return self._gaze.notes() | {"noise": noise}


def name(observations: Records, field: str, texts: Sequence[str]) -> dict[int, str]:
    """Write the codes of ids or classes into a field, and return the text of each code."""
    observations[field] = codes = [label_code(text) for text in texts]
    return {code: text.strip() for code, text in zip(codes, texts, strict=True) if code}


def _take_covariances(observations: Records, covariances: Floats, turn: Floats) -> bool:
    """Put each usable covariance in the place of the guess. Say whether there was one."""
    if not covariances.any():
        return False
    bounded = (np.abs(covariances) < FARTHEST**3).all(axis=(1, 2), keepdims=True)
    noise = turn @ np.where(bounded, covariances, 0.0) @ turn.T
    noise = 0.5 * (noise + noise.transpose(0, 2, 1))
    usable = np.linalg.eigvalsh(noise)[:, 0] > _LEAST_VARIANCE
    observations["noise"][usable], observations["polar"][usable] = noise[usable], False
    return bool(usable.any())
