"""The front end for tags, whose whole pose a camera measures."""

from collections.abc import Sequence

import numpy as np

from smc_localization.base.parameters import Parameters
from smc_localization.geometry.headings import tag_headings
from smc_localization.geometry.transform import Transform
from smc_localization.models.detections import Gaze, name
from smc_localization.models.moment import Moment
from smc_localization.models.outlook import in_reach, lengths, outlook, ranged_observations
from smc_localization.models.sighting import Sighting


class FiducialFrontEnd:
    """Observes the tags of one camera."""

    def __init__(self, _: Parameters, dimension: int) -> None:
        self._dimension, self._gaze = dimension, Gaze()

    def sighting(self, tags: Sequence[tuple[str, Transform]], moment: Moment) -> Sighting:
        """Return the observations of tags, each given by its name and its pose in the camera."""
        poses = np.reshape([pose.matrix(3) for _, pose in tags], (-1, 3, 4))
        kept = np.flatnonzero(in_reach(poses[:, :, 3]))
        ranges = lengths(poses[kept, :, 3])
        forward = self._gaze.follow(poses[kept, :, 3] / ranges[:, None])
        mount, turn = outlook(moment.mount, forward, self._dimension)
        poses = turn @ poses[kept]
        # Depth comes from a tag's size in the image, so its error grows with the range squared.
        angle = 0.005 + 0.005 / ranges
        sigmas = np.array((0.01 + 0.01 * ranges**2, angle, angle)).T
        observations = ranged_observations(poses[:, :, 3], sigmas, self._dimension)
        rotations = poses[:, :, :3]
        observations["rotation"] = rotations if self._dimension == 3 else tag_headings(rotations)
        observations["turn_variance"] = (0.03 + 0.02 * ranges) ** 2
        return Sighting(
            mount,
            observations,
            self._gaze.coverage.view_with(observations["point"]),
            moment.sensor,
            guessed_noise=True,
            labels=name(observations, "tag", [tags[k][0] for k in kept.tolist()]),
        )

    def notes(self) -> dict[str, str]:
        """Return the axis that the camera looks along."""
        return self._gaze.notes()
