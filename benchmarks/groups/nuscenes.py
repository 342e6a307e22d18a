"""Two drives with five radars, with the car's odometry and with a spoilt one."""

from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.recordings.nuscenes import SCENES
from benchmarks.replays import figures, scores


def measure(seeds: int | None) -> Iterator[Figure]:
    """Score each scene against its own odometry."""
    for scene in SCENES:
        result = scores([f"nuscenes_{scene}"], seeds)
        alone, title = result.odometry, f"nuScenes {scene}"
        yield from figures(title, result, alone + 0.1, alone, smoothed=None, speed=5)
        result = scores([f"nuscenes_{scene}_spoilt"], seeds)
        alone, title = result.odometry, f"nuScenes {scene}, spoilt odometry"
        yield from figures(title, result, alone / 2, alone / 4, smoothed=None, speed=5)
