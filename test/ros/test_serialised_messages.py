"""The bytes that we write, as ROS's own deserialiser reads them."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseArray
from nav_msgs.msg import Path
from rclpy.serialization import deserialize_message
from support import unavailable
from visualization_msgs.msg import Marker, MarkerArray

from smc_localization.estimators.estimate import Estimate, Status
from smc_localization.geometry.transform import Transform
from smc_localization.maps.landmark_file import LandmarkMap
from smc_localization.pipeline.messages import stamp_of
from smc_localization.ros import cdr
from smc_localization.ros.markers import (
    MOST_LABELS,
    MOST_OUTLINES,
    MOST_PARTICLES,
    landmark_markers,
    particle_marker,
    status_marker,
)

STAMP = 1_700_000_000_123_456_789
FRAMES = ["m" * length for length in range(1, 9)] + ["é/map"]  # every padding
ESTIMATE = Estimate(STAMP, Transform(2000.0, 0.0), *[None] * 11)
PLANAR = ESTIMATE._replace(covariance=np.eye(3), ess=41.2, particles=100)


def some_poses(count):
    return np.random.default_rng(count).uniform(-3, 3, (count, 7))


def rows(poses):
    return [
        [*(getattr(p.position, n) for n in "xyz"), *(getattr(p.orientation, n) for n in "xyzw")]
        for p in poses
    ]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("count", [1, 2, 7])
def test_pose_arrays_and_paths(frame, count):
    poses, stamps = some_poses(count), STAMP + 700_000_001 * np.arange(count)
    array = deserialize_message(cdr.pose_array(STAMP, frame, poses), PoseArray)
    assert (stamp_of(array), array.header.frame_id) == (STAMP, frame)
    np.testing.assert_allclose(rows(array.poses), poses)
    path = deserialize_message(cdr.path(frame, stamps, poses), Path)
    assert [stamp_of(item) for item in (*path.poses, path)] == [*stamps, stamps[-1]]
    assert {item.header.frame_id for item in (*path.poses, path)} == {frame}
    np.testing.assert_allclose(rows(item.pose for item in path.poses), poses)


@pytest.mark.parametrize("frame", FRAMES)
def test_particle_clouds(frame):
    try:
        from nav2_msgs.msg import ParticleCloud
    except ImportError:
        unavailable("nav2_msgs is not installed")
    poses, weights = some_poses(3), np.array([0.2, 0.3, 0.5])
    cloud = deserialize_message(cdr.particle_cloud(STAMP, frame, poses, weights), ParticleCloud)
    np.testing.assert_allclose(rows(item.pose for item in cloud.particles), poses)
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


@pytest.mark.parametrize("frame", FRAMES)
def test_markers_in_space_have_three_ellipses_and_names(frame):
    covariance = np.array([[0.5, 0.2, 0.0], [0.2, 0.3, 0.1], [0.0, 0.1, 0.2]])
    positions = np.array([[3.0, -4.0, 5.0], [2.0, 0.0, 1.0], [1.0, 0.0, 2.0]])
    landmarks = LandmarkMap.of(np.arange(3), positions, np.tile(covariance, (3, 1, 1)))
    landmarks.tags[0], landmarks.classes[0], landmarks.classes[2] = "7", "door", "cône"
    message = deserialize_message(landmark_markers(landmarks, ESTIMATE, frame), MarkerArray)
    dots, outlines, *labels = message.markers
    assert [(p.x, p.y, p.z) for p in dots.points] == list(map(tuple, positions))
    offsets = np.array([(p.x, p.y, p.z) for p in outlines.points[:96]]) - positions[0]
    distances = np.sum(offsets @ np.linalg.inv(covariance) * offsets, axis=1)
    np.testing.assert_allclose(distances, 7.815, atol=1e-3)
    assert np.linalg.matrix_rank(offsets) == 3
    assert [(m.text, m.pose.position.x, m.header.frame_id) for m in labels] == [
        ("door 7", 3.0, frame),
        ("cône", 1.0, frame),
    ]
    assert labels[0].pose.position.z > 5.0


def test_only_the_nearest_landmarks_get_names():
    positions = np.column_stack([np.arange(200.0), np.zeros(200)])
    landmarks = LandmarkMap.of(np.arange(200), positions, np.zeros((200, 2, 2)))
    landmarks.tags[:] = [str(k) for k in range(200)]
    message = deserialize_message(landmark_markers(landmarks, ESTIMATE, "map"), MarkerArray)
    assert {int(m.text) for m in message.markers[2:]} == set(range(200 - MOST_LABELS, 200))


def test_an_empty_map_clears_the_markers():
    (marker,) = markers_of(np.zeros((0, 2)), np.eye(2))
    assert marker.action == Marker.DELETEALL


@pytest.mark.parametrize("frame", FRAMES)
def test_particles_are_strokes_that_turn_from_blue_to_yellow_with_their_weight(frame):
    poses = np.array([Transform.planar(1.0, 2.0, np.pi / 2), Transform(5.0), Transform(7.0)])
    data = particle_marker(poses, np.array([0.8, 0.0, 0.2]), PLANAR, frame)
    marker = deserialize_message(data, Marker)
    assert (marker.header.frame_id, marker.type) == (frame, Marker.LINE_LIST)
    ends = [(5, 0), (5.9, 0), (7, 0), (7.9, 0), (1, 2), (1, 2.9)]
    np.testing.assert_allclose(points_of(marker), ends, atol=1e-9)
    np.testing.assert_allclose([c.b for c in marker.colors[::2]], [1.0, 0.775, 0.1], atol=1e-6)
    assert marker.mesh_resource == marker.text == ""


def test_a_sample_of_many_particles_has_the_heaviest():
    weights = np.full(20_000, 1e-6)
    weights[12_345] = 0.9
    poses = np.array([Transform(float(k)) for k in range(len(weights))])
    marker = deserialize_message(particle_marker(poses, weights, PLANAR, "map"), Marker)
    assert len(marker.points) == len(marker.colors) == 2 * MOST_PARTICLES
    assert marker.points[-2].x == 12_345


def test_the_status_text_has_no_stale_figures():
    assert status_marker(Status.LOST, PLANAR, "map").text == "lost ESS 41/100"
    assert status_marker(Status.WAITING, PLANAR, "map").text == "waiting"
    assert status_marker(Status.WAITING, None, "map").text == "waiting"
