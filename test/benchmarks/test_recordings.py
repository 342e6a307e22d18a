import numpy as np
import pytest

from benchmarks.recordings import victoria_park_distances, victoria_park_messages
from smc_localization.offline.trajectory import Trajectory


def test_victoria_park_has_its_documented_size_and_odometry_error(data_folder):
    messages = list(victoria_park_messages(data_folder))
    scans = [message for message in messages if message.topic == "scan"]
    assert (len(scans), scans[0].stamp) == (7230, 852_000_000)
    assert np.all(np.diff([message.stamp for message in messages]) >= 0)
    ranges = np.array([scan.body.ranges for scan in scans])
    assert ranges[np.isfinite(ranges)].max() <= 80 < ranges.max()

    odometry = [message for message in messages if message.topic == "odom"]
    poses = (message.body.pose.pose for message in odometry)
    trajectory = Trajectory.of(
        [message.stamp for message in odometry],
        [(*vars(pose.position).values(), *vars(pose.orientation).values()) for pose in poses],
    )
    distances = victoria_park_distances(trajectory, data_folder)
    assert np.sqrt(np.mean(distances**2)) == pytest.approx(93, abs=0.5)
