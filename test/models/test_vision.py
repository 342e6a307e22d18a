"""Detections, tags and boxes, from their messages to a sighting."""

import math
from copy import deepcopy

import numpy as np
import pytest
from scipy.io import loadmat
from scipy.spatial.transform import Rotation

from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.labels import label_code
from smc_localization.models.boxes import BoxFrontEnd
from smc_localization.models.detections import DetectionFrontEnd
from smc_localization.models.fiducials import FiducialFrontEnd
from smc_localization.models.moment import Moment
from smc_localization.pipeline.detections import camera_of, read_boxes, read_detections
from smc_localization.pipeline.kinds import SensorParameters
from smc_localization.sim.messages import (
    Box,
    Detection,
    boxes_message,
    camera_info_message,
    detections_message,
)

DEFAULTS = SensorParameters()
OPTICAL = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
TURNED = Rotation.from_euler("ZYX", (0.7, 0.2, 0.1))
LEVEL_CAMERA = Transform(0, 0, 1, *OPTICAL.as_quat())
CAMERA = Transform(0.3, -0.1, 0.8, *(TURNED * OPTICAL).as_quat())
SIZE, INTRINSICS = (752, 480), (458.654, 457.296, 367.215, 248.375)
both_dimensions = pytest.mark.parametrize("dimension", [2, 3])


def detect(front, detections, mount=CAMERA, change=lambda items: None):
    message = detections_message(0, detections).body
    change(message.detections)
    return front.sighting(read_detections(message)[0], Moment(mount))


def in_base(sighting):
    points = sighting.observations["point"]
    frame = sighting.mount.matrix(points.shape[1])
    return points @ frame[:, :-1].T + frame[:, -1]


def placed(points, mount=CAMERA):
    return Rotation.from_quat(mount[3:]).apply(points) + mount[:3]


@both_dimensions
@pytest.mark.parametrize(
    ("axes", "ahead"),
    [(OPTICAL, (0.5, 0.2, 4)), (Rotation.identity(), (4, -0.5, -0.2))],
    ids=["optical", "body"],
)
def test_a_detection_keeps_its_place_and_labels_in_a_frame_that_faces_it(dimension, axes, ahead):
    mount = Transform(0.3, -0.1, 0.8, *(TURNED * axes).as_quat())
    seen = detect(DetectionFrontEnd(DEFAULTS, dimension), [Detection(ahead, "7", "cone")], mount)
    assert in_base(seen)[0] == pytest.approx(placed(ahead, mount)[:dimension])
    (one,) = seen.observations
    assert one["point"][0] > 0.95 * one["range"]
    assert (seen.labels[one["tag"]], seen.labels[one["kind"]]) == ("7", "cone")
    assert seen.guessed_noise
    assert one["polar"]
    assert not one["rotation"].any()


def test_the_position_is_the_results_if_it_has_one_and_the_class_is_the_likeliest():
    def change(items):
        items[0].bbox.center.position.x = 320.0
        items[1].results[0].pose.pose.position.z = 0.0
        likelier = deepcopy(items[1].results[0])
        likelier.hypothesis.class_id, likelier.hypothesis.score = "tree", 0.95
        items[1].results.append(likelier)

    detections = [Detection((0, 0, 2), label="cone"), Detection((0, 0, 3), label="pole")]
    seen = detect(DetectionFrontEnd(DEFAULTS, 3), detections, change=change)
    assert seen.observations["range"] == pytest.approx((2, 3))
    assert [seen.labels[kind] for kind in seen.observations["kind"]] == ["cone", "tree"]


@both_dimensions
def test_a_covariance_is_turned_with_its_point(dimension):
    root = np.array([[0.02, 0, 0.01], [0, 0.03, -0.05], [0, 0, 0.3]])
    seen = detect(
        DetectionFrontEnd(DEFAULTS, dimension), [Detection((1, 0, 4), "", "", root @ root.T)]
    )
    turn, expected = seen.mount.matrix(dimension)[:, :-1], (TURNED * OPTICAL).as_matrix() @ root
    noise = turn @ seen.observations["noise"][0] @ turn.T
    assert noise == pytest.approx((expected @ expected.T)[:dimension, :dimension])
    assert not seen.guessed_noise
    assert not seen.observations["polar"][0]


@both_dimensions
@pytest.mark.parametrize("diagonal", [0.0, -1.0, math.nan, math.inf, 1e300])
def test_what_is_no_covariance_gives_way_to_a_guess_that_grows_with_range(dimension, diagonal):
    detections = [Detection((0, 0, z), covariance=np.diag([diagonal] * 3)) for z in (2, 20)]
    seen = detect(DetectionFrontEnd(DEFAULTS, dimension), detections)
    near, far = seen.observations["noise"][:, 0, 0]
    assert seen.guessed_noise
    assert 0 < 4 * near < far < 4


@both_dimensions
def test_placeholders_and_empty_frames_give_nothing(dimension):
    front = DetectionFrontEnd(DEFAULTS, dimension)
    assert len(detect(front, []).observations) == 0
    points = (0, 0, 0), (math.nan, 0, 1), (0, math.inf, 1), (0, 0, 1e200), (0, 0, 2)
    seen = detect(front, [Detection(point, str(k)) for k, point in enumerate(points)])
    assert seen.observations["tag"].tolist() == [label_code("4")]
    assert len(FiducialFrontEnd(DEFAULTS, dimension).sighting([], Moment()).observations) == 0
    assert len(bearings([], dimension).observations) == 0


def test_a_point_overhead_has_no_bearing_in_the_plane():
    seen = detect(DetectionFrontEnd(DEFAULTS, 2), [Detection((0, 0, 3))], IDENTITY)
    (one,) = seen.observations
    assert not one["polar"]
    assert 0.01 < math.sqrt(one["noise"][0, 0]) < 0.2


def test_the_view_is_where_detections_have_been_usual():
    rng, front = np.random.default_rng(0), DetectionFrontEnd(DEFAULTS, 3)
    assert not detect(front, [Detection((0, 0, 90))]).view.clear.any()
    for _ in range(300):
        rays = np.column_stack([rng.uniform(-0.6, 0.6, 5), rng.uniform(-0.1, 0.4, 5), np.ones(5)])
        points = rays / np.linalg.norm(rays, axis=1)[:, None] * rng.uniform(1, 8, (5, 1))
        view = detect(front, [Detection(point) for point in points]).view
    angles = abs(view.first_bearing + view.bearing_step * np.arange(len(view.clear)))
    assert not view.clear[angles > math.atan(0.6)].any()
    assert view.clear[angles < 0.45] == pytest.approx(7, abs=1)
    assert (view.lowest, view.highest) == pytest.approx((-0.34, 0.08), abs=0.04)
    assert view.certainty < 0.5


def test_starry_nights_landmarks_land_on_their_survey_within_the_guess(data_folder):
    data = loadmat(data_folder / "starry_night" / "dataset3.mat", squeeze_me=True)
    mount = Transform.from_matrix(np.column_stack([data["C_c_v"].T, data["rho_v_c_v"]]))
    front, misses = DetectionFrontEnd(DEFAULTS, 3), []
    for k in range(0, 1900, 5):
        visible = data["y_k_j"][0, k] >= 0
        ul, vl, ur, vr = data["y_k_j"][:, k, visible]
        z = data["fu"] * data["b"] / (ul - ur)
        x, y = (ul - data["cu"]) * z / data["fu"], ((vl + vr) / 2 - data["cv"]) * z / data["fv"]
        seen = detect(front, [Detection(point) for point in zip(x, y, z, strict=True)], mount)
        world = Rotation.from_rotvec(data["theta_vk_i"][:, k]).as_matrix() @ in_base(seen).T
        miss = world + data["r_i_vk_i"][:, [k]] - data["rho_i_pj_i"][:, visible]
        misses.extend(np.linalg.norm(miss, axis=0) / np.sqrt(seen.observations["noise"][:, 0, 0]))
    assert front.notes()["viewing axis"] == "z"
    assert len(misses) > 1000
    assert np.quantile(misses, 0.95) < 2


@both_dimensions
def test_a_tag_gives_its_whole_pose(dimension):
    facing = Rotation.from_euler("ZYZ", (3.5, math.pi / 2, math.pi / 2))
    tags = [Transform(k * 2.0, k * 1.5, 0.5, *facing.as_quat()) for k in (1, 3)]
    named = [(f"tag36h11:{k}", CAMERA.inverse() @ tag) for k, tag in enumerate(tags)]
    seen = FiducialFrontEnd(DEFAULTS, dimension).sighting(named, Moment(CAMERA))
    assert in_base(seen) == pytest.approx(np.array(tags)[:, :dimension])
    expected = facing if dimension == 3 else Rotation.from_euler("z", 3.5)
    near, far = seen.observations
    turned = seen.mount.matrix(dimension)[:, :-1] @ near["rotation"]
    assert turned == pytest.approx(expected.as_matrix()[:dimension, :dimension])
    assert (far["tag"], seen.labels[far["tag"]]) == (label_code("1"), "tag36h11:1")
    assert math.sqrt(far["noise"][0, 0] / near["noise"][0, 0]) > 2 * far["range"] / near["range"]
    assert 0 < near["turn_variance"] < far["turn_variance"]


def info(distortion=(), model="plumb_bob"):
    message = camera_info_message(0, SIZE, INTRINSICS, distortion).body
    message.distortion_model = model
    return message


def bearings(boxes, dimension, camera=None, moment=None, parameters=DEFAULTS):
    data = read_boxes(boxes_message(0, boxes).body)[0], camera_of(camera or info())
    return BoxFrontEnd(parameters, dimension).sighting(data, moment or Moment(CAMERA))


def projected(point, d, model):
    """OpenCV's documented projections."""
    x, y = point[0] / point[2], point[1] / point[2]
    s = x * x + y * y
    if model == "equidistant":
        angle = math.atan(math.sqrt(s))
        gain = angle * np.polyval([*d[::-1], 1], angle**2) / math.sqrt(s)
        x, y = gain * x, gain * y
    else:
        k1, k2, p1, p2, k3, k4, k5, k6 = np.pad(d, (0, 8 - len(d)))
        gain = np.polyval([k3, k2, k1, 1], s) / np.polyval([k6, k5, k4, 1], s)
        x, y = (
            gain * x + 2 * p1 * x * y + p2 * (s + 2 * x * x),
            gain * y + p1 * (s + 2 * y * y) + 2 * p2 * x * y,
        )
    return np.multiply((x, y), INTRINSICS[:2]) + INTRINSICS[2:]


@both_dimensions
@pytest.mark.parametrize(
    ("d", "model"),
    [
        ((), "plumb_bob"),
        ((-0.2834, 0.0740, 0.002, -0.003, 0.0), "plumb_bob"),
        ((0.4, 0.2, 0.0, 0.0, 0.0), "plumb_bob"),
        ((0.5, -2.7, 0.001, 0.0, 1.6, 0.4, -2.5, 1.5), "rational_polynomial"),
        ((-0.013, 0.02, -0.012, 0.002), "equidistant"),
    ],
)
def test_a_box_points_at_its_object_through_any_lens(dimension, d, model):
    points = np.array([(0.1, 0.1, 5), (-3, 1.8, 5), (3.1, -1.9, 5)])
    boxes = [Box(*projected(point, d, model), 4, 4, "sign") for point in points]
    seen = bearings(boxes, dimension, info(d, model))
    rays = (placed(points) - CAMERA[:3])[:, :dimension]
    rays /= np.linalg.norm(rays, axis=1)[:, None]
    assert in_base(seen) - CAMERA[:dimension] == pytest.approx(rays, abs=1e-4)
    assert seen.observations["bearing_only"].all()
    assert seen.observations["kind"].tolist() == [label_code("sign")] * 3


def test_rectified_boxes_use_the_projection_and_binning_scales_it():
    camera = info((-0.3, 0.1, 0, 0, 0))
    camera.p[[0, 5, 2, 6]] = 400, 400, 380, 240
    camera.binning_x = camera.binning_y = 2
    rectified = SensorParameters(rectified_boxes=True)
    seen = bearings([Box(90, 120, 0, 0)], 2, camera, Moment(LEVEL_CAMERA), rectified)
    assert in_base(seen)[0] == pytest.approx(np.array((2, 1)) / math.sqrt(5))


def test_boxes_that_are_cut_or_damaged_are_no_bearings():
    cut = [Box(20, 200, 40, 40), Box(731, 200, 40, 40), Box(300, 20, 40, 40), Box(300, 470, 9, 40)]
    damaged = [Box(math.nan, 200, 4, 4), Box(300, 200, math.inf, 4), Box(300, 200, -4, 4)]
    beyond_the_lens = Box(740, 470, 4, 4)
    boxes = [*cut, *damaged, beyond_the_lens, Box(300, 200, 40, 40, "whole")]
    seen = bearings(boxes, 3, info((-0.5, 0, 0, 0, 0)))
    assert seen.observations["kind"].tolist() == [label_code("whole")]


@pytest.mark.parametrize(("roll", "loose"), [(0, 2), (math.pi / 2, 1)])
def test_in_space_a_box_says_little_of_height(roll, loose):
    odometry = Transform(0, 0, 0, *Rotation.from_euler("x", roll).as_quat())
    box = Box(*INTRINSICS[2:], 20, 200)
    noise = bearings([box], 3, moment=Moment(LEVEL_CAMERA, odometry)).observations["noise"][0]
    assert math.sqrt(noise[loose, loose]) == pytest.approx(100 / INTRINSICS[1], rel=0.05)
    assert math.sqrt(noise[3 - loose, 3 - loose]) < 0.01


def test_a_camera_that_cannot_be_used_is_refused_with_the_reason():
    blank = info()
    blank.k[:] = 0
    assert "not calibrated" in camera_of(blank)
    assert "double_sphere" in camera_of(info((0.1, 0.5), "double_sphere"))
