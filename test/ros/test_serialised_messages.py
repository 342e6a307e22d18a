"""The bytes that we write, as ROS's own deserialiser reads them."""

import math

import numpy as np
import pytest
from geometry_msgs.msg import PoseArray
from nav_msgs.msg import Path
from rclpy.serialization import deserialize_message
from support import unavailable
from visualization_msgs.msg import Marker, MarkerArray

from smc_localization.estimators.estimate import Estimate
from smc_localization.geometry.transform import Transform
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import cdr
from smc_localization.ros.markers import MOST_OUTLINES, landmark_markers

STAMP = 1_700_000_000_123_456_789
FRAMES = ["m" * length for length in range(1, 9)] + ["é/map"]  # every padding
ESTIMATE = Estimate(STAMP, Transform(2000.0, 0.0), *[None] * 11)


def some_poses(count):
    return np.random.default_rng(count).uniform(-3, 3, (count, 3))


def planar(poses):
    return [
        (p.position.x, p.position.y, 2 * math.atan2(p.orientation.z, p.orientation.w))
        for p in poses
    ]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("count", [1, 2, 7])
def test_pose_arrays_and_paths(frame, count):
    poses, stamps = some_poses(count), STAMP + 700_000_001 * np.arange(count)
    array = deserialize_message(cdr.pose_array(STAMP, frame, poses), PoseArray)
    assert (stamp_of(array), array.header.frame_id) == (STAMP, frame)
    np.testing.assert_allclose(planar(array.poses), poses)
    path = deserialize_message(cdr.path(frame, stamps, poses), Path)
    assert [stamp_of(item) for item in (*path.poses, path)] == [*stamps, stamps[-1]]
    assert {item.header.frame_id for item in (*path.poses, path)} == {frame}
    np.testing.assert_allclose(planar(item.pose for item in path.poses), poses)


@pytest.mark.parametrize("frame", FRAMES)
def test_particle_clouds(frame):
    try:
        from nav2_msgs.msg import ParticleCloud
    except ImportError:
        unavailable("nav2_msgs is not installed")
    poses, weights = some_poses(3), np.array([0.2, 0.3, 0.5])
    cloud = deserialize_message(cdr.particle_cloud(STAMP, frame, poses, weights), ParticleCloud)
    np.testing.assert_allclose(planar(item.pose for item in cloud.particles), poses)
    assert [item.weight for item in cloud.particles] == weights.tolist()


def markers_of(positions, covariance, frame="map"):
    count = len(positions)
    landmarks = LandmarkMap.of(np.arange(count), positions, np.tile(covariance, (count, 1, 1)))
    return deserialize_message(landmark_markers(landmarks, ESTIMATE, frame), MarkerArray).markers


def points_of(marker):
    return np.array([(point.x, point.y) for point in marker.points])


@pytest.mark.parametrize("frame", FRAMES)
def test_markers_outline_the_95_percent_region(frame):
    covariance, positions = np.array([[0.5, 0.2], [0.2, 0.1]]), np.array([[3.0, -4.0]])
    dots, outlines = markers_of(positions, covariance, frame)
    assert (dots.header.frame_id, outlines.header.frame_id) == (frame, frame)
    assert (dots.type, outlines.type) == (Marker.SPHERE_LIST, Marker.LINE_LIST)
    np.testing.assert_array_equal(points_of(dots), positions)
    offsets = points_of(outlines) - positions
    distances = np.sum(offsets @ np.linalg.inv(covariance) * offsets, axis=1)
    np.testing.assert_allclose(distances, 5.991, atol=1e-3)
    np.testing.assert_allclose(offsets[1::2], np.roll(offsets[::2], -1, axis=0), atol=1e-9)


def test_only_the_nearest_landmarks_get_outlines():
    positions = np.column_stack([np.arange(MOST_OUTLINES + 200.0), np.zeros(MOST_OUTLINES + 200)])
    dots, outlines = markers_of(positions, np.zeros((2, 2)))
    assert len(dots.points) == len(positions)
    assert set(points_of(outlines)[:, 0]) == set(positions[200:, 0])


def test_an_empty_map_clears_the_markers():
    (marker,) = markers_of(np.zeros((0, 2)), np.eye(2))
    assert marker.action == Marker.DELETEALL
