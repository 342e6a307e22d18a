from collections import defaultdict

import numpy as np
import pytest
from scipy.io import loadmat

from benchmarks.recordings import CASES, victoria_park_distances, victoria_park_messages
from smc_localization.geometry.transform import Transform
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


def detections(case):
    return [m for m in case.messages if m.topic == "detections_3d"]


def in_the_world(case):
    """Return each id's sightings from the true pose, with their stated covariances."""
    mount = case.messages[0].body.transforms[0].transform
    mount = Transform(*vars(mount.translation).values(), *vars(mount.rotation).values())
    frames, seen = detections(case), defaultdict(list)
    poses = case.truth.at(np.array([frame.stamp for frame in frames])).poses
    for frame, pose in zip(frames, poses, strict=True):
        matrix = (Transform(*pose) @ mount).matrix(3)
        for item in frame.body.detections:
            point = matrix @ [*vars(item.bbox.center.position).values(), 1]
            stated = [r.pose.covariance.reshape(6, 6)[:3, :3] for r in item.results]
            seen[item.id].append((point, [matrix[:, :3] @ c @ matrix[:, :3].T for c in stated]))
    return seen


@pytest.mark.parametrize(
    ("name", "documented"),
    [
        ("mrclam_4", "1.29"),
        ("starry_night", "0.927"),
        ("euroc_V2_02", "0.102"),
        ("euroc_MH_01_no_ids", "0.204"),
        ("nuscenes_0061", "0.13"),
        ("nuscenes_0916", "0.25"),
    ],
)
def test_odometry_alone_scores_as_documented(data_folder, name, documented):
    case = CASES[name](data_folder)
    assert f"{case.error(case.odometry()):.{len(documented) - 2}f}" == documented
    assert np.all(np.diff([message.stamp for message in case.messages]) >= 0)


def test_mrclam_sightings_fall_on_the_surveyed_barcodes(data_folder):
    seen = in_the_world(CASES["mrclam_4_movers"](data_folder))
    codes = dict(np.loadtxt(data_folder / "mrclam6/Barcodes.dat", int))
    for subject, x, y, *_ in np.loadtxt(data_folder / "mrclam6/Landmark_Groundtruth.dat"):
        points, stated = zip(*seen[str(codes[subject])], strict=True)
        assert np.median(points, axis=0) == pytest.approx((x, y, 0), abs=0.3)
        assert not any(stated)
    without = in_the_world(CASES["mrclam_4"](data_folder))
    assert set(seen) - set(without) == {str(codes[robot]) for robot in (1, 2, 3, 5)}


def test_starry_night_sightings_fall_on_the_markers_and_carry_the_pixels_noise(data_folder):
    data = loadmat(data_folder / "starry_night/dataset3.mat", squeeze_me=True)
    case = CASES["starry_night"](data_folder)
    seen = in_the_world(case)
    centres = [np.median([point for point, _ in seen[str(j)]], axis=0) for j in range(20)]
    assert centres == pytest.approx(data["rho_i_pj_i"].T, abs=0.05)

    first = detections(case)[0].body.detections[0]
    pixels = data["y_k_j"][:, 0, int(first.id)]
    small = np.random.default_rng(0).normal(pixels, np.sqrt(data["y_var"]) / 100, (50_000, 4))
    ul, vl, ur, vr = small.T
    z = data["fu"] * data["b"] / (ul - ur)
    points = (ul - data["cu"]) * z / data["fu"], ((vl + vr) / 2 - data["cv"]) * z / data["fv"], z
    stated = first.results[0].pose.covariance.reshape(6, 6)[:3, :3]
    ratios = np.linalg.eigvals(np.linalg.solve(stated, np.cov(points) * 100**2))
    assert ratios == pytest.approx([1, 1, 1], abs=0.03)


def test_euroc_tags_scatter_as_their_covariances_say(data_folder):
    distances = []
    for sightings in in_the_world(CASES["euroc_V2_02"](data_folder)).values():
        centre = np.median([point for point, _ in sightings], axis=0)
        distances += [(p - centre) @ np.linalg.solve(c, p - centre) for p, (c,) in sightings]
    assert np.mean(distances) == pytest.approx(3, abs=0.1)  # chi-squared of three degrees


def test_nuscenes_doppler_agrees_with_mounts_and_odometry(data_folder):
    case = CASES["nuscenes_0061"](data_folder)
    mounts = {t.child_frame_id: t.transform for t in case.messages[0].body.transforms}
    speed, residuals = None, defaultdict(list)
    for topic, _, _, body in case.messages[1:]:
        if topic == "odom":
            speed, rate = body.twist.twist.linear.x, body.twist.twist.angular.z
        elif speed and body.width:
            offsets = {field.name: field.offset for field in body.fields}
            x, y, vx, vy = (
                np.ndarray(body.width, "<f4", body.data, offsets[name], body.point_step)
                for name in ("x", "y", "vx", "vy")
            )
            at, turn = vars(mounts[body.header.frame_id]).values()
            own = complex(speed - rate * at.y, rate * at.x) / complex(turn.w, turn.z) ** 2
            residuals[topic] += [*((x * (vx + own.real) + y * (vy + own.imag)) / np.hypot(x, y))]
    assert len(residuals) == 5
    assert max(np.median(np.abs(values)) for values in residuals.values()) < 0.2
