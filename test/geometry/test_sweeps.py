"""The compiled sweeps, against a track's own lookups."""

import numpy as np
import pytest

from smc_localization.geometry.buffer import Track
from smc_localization.geometry.sweeps import sweeps, whole_step
from smc_localization.geometry.transform import IDENTITY, Transform


@pytest.mark.parametrize("seam", [IDENTITY, Transform.from_angles(1.0, 2.0, 3.0, 0.1, 0.2, 2.0)])
@pytest.mark.parametrize("tilt", [0.0, 1e-7, 1.0])
def test_they_agree_to_the_bit(seam, tilt):
    random, track = np.random.default_rng(0), Track(static=False)
    stamps = 1_700_000_000_123_456_789 + 1000 * random.integers(1, 9, 200).cumsum()
    walk = (
        random.normal(size=(200, 6)) * [1, 1, tilt, tilt, tilt, 2] * (random.random((200, 1)) < 0.8)
    )
    poses = [Transform.from_angles(*row) for row in walk.cumsum(axis=0).tolist()]
    for stamp, pose in zip(stamps.tolist(), poses, strict=True):
        track.add(stamp, "odom", pose)
    starts, known = stamps[0] + 500 * np.arange(1000), 250 * random.integers(0, 30, 1000)
    times = np.column_stack([starts, known, known * random.choice([4, 5], 1000) // 4])

    def at(stamp):
        return track.at(stamp)[1] if seam is IDENTITY else seam @ track.at(stamp)[1]

    found = sweeps(stamps, np.array(poses), seam, times.T.copy()).swapaxes(0, 1).tolist()
    for (stamp, known, duration), (pose, step) in zip(times.tolist(), found, strict=True):
        plain = whole_step(at(stamp), at(stamp + known), known, duration) if known else IDENTITY
        assert (tuple(pose), tuple(step)) == (at(stamp), plain)
