"""A straight drive through a wood, long enough to map 10,000 landmarks."""

from benchmarks import fields
from benchmarks.fields import Frame
from smc_localization.estimators.fastslam.filter import FastSlam

LANDMARKS = 10_000
SENSES = fields.Senses(reach=20.0)
SPACING, STEP = 9.0, 2.0  # metres between landmarks, and between frames
_WIDTH = 18.0
_SPARE = 1.01  # a few landmarks are hidden, or never confirmed


def long_drive(more: int = 0) -> tuple[list[Frame], list[Frame]]:
    """Return the frames that pass the landmarks, and `more` frames after those."""
    route = fields.line(3.0 * LANDMARKS + more * STEP, STEP)
    landmarks = fields.scatter(route, SPACING, _WIDTH, seed=0)
    count = round(sorted(landmarks[:, 0])[round(_SPARE * LANDMARKS)] / STEP)
    frames = fields.drive(route[: count + more], landmarks, SENSES, seed=0)
    return frames[:count], frames[count:]


def mapped_count(estimator: FastSlam) -> int:
    """Return the size of the map after that drive. Fail if landmarks were lost or doubled."""
    count = len(estimator.landmarks().ids)
    assert LANDMARKS <= count <= _SPARE**2 * LANDMARKS, f"the map holds {count} landmarks"
    return count
