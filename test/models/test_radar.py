import math

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from benchmarks.recordings import CASES
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.doppler import EgoMotion, sharpened
from smc_localization.models.moment import Moment
from smc_localization.models.radar import RadarFrontEnd, RadarParameters, Returns
from smc_localization.models.radar_targets import point_targets
from smc_localization.pipeline.clouds import is_radar, read_radar
from smc_localization.pipeline.messages import transform_of

AUTO, RECEDING = RadarParameters(), RadarParameters(doppler_sign="receding")
CORNER = Transform(3.0, 0.8, 0.5, *Rotation.from_euler("ZYX", (0.8, 0.1, math.pi)).as_quat())
SECONDS = 0.1


def arc(speed, rate=0.0):
    turn = rate * SECONDS
    chord = speed * SECONDS * np.sinc(turn / math.tau) * np.exp(0.5j * turn)
    return Transform.planar(chord.real, chord.imag, turn)


def driving(speed, rate=0.0, mount=IDENTITY):
    return Moment(mount, step=arc(speed, rate), seconds=SECONDS)


def scattered(rng, count):
    azimuths, elevations = rng.uniform(-1, 1, count), rng.uniform(-0.2, 0.2, count)
    rays = Rotation.from_euler("ZY", np.column_stack([azimuths, elevations])).apply((1, 0, 0))
    return rays * rng.uniform(5, 80, (count, 1))


def frame(rng, velocity, points=None, sign=1, clutter=0, noise=0.08):
    """Return still points as a radar with this velocity sees them, and then the clutter."""
    points = scattered(rng, 30) if points is None else np.array(points, float)
    dopplers = rng.normal(-points @ velocity / np.linalg.norm(points, axis=1), noise)
    dopplers = np.append(dopplers, rng.uniform(-20, 20, clutter))
    points = np.vstack([points, scattered(rng, clutter)]) if clutter else points
    return Returns(points, sign * dopplers, np.zeros(len(points)))


@pytest.mark.parametrize("dimension", [2, 3])
def test_velocity_and_targets_are_right_for_a_tilted_radar_on_a_turning_car(dimension):
    in_base, turn = (
        np.array((8 - 0.5 * CORNER.y, 0.5 * CORNER.x, 0)),
        Rotation.from_quat(CORNER[3:]),
    )
    points = [(10, 1, 1), (20, -9, -2), (15, 12, 3), (40, 5, -6), (30, -20, 5), (50, 30, 0)]
    returns = frame(np.random.default_rng(0), turn.inv().apply(in_base), points, noise=0)
    seen = RadarFrontEnd(RECEDING, dimension).sighting(returns, driving(8.5, 0.5, CORNER))
    mount = seen.mount.matrix(dimension)
    assert mount[:, :-1] @ seen.velocity.value == pytest.approx(in_base[:dimension], abs=1e-4)
    expected = (turn.apply(points) + CORNER[:3])[np.argsort(np.linalg.norm(points, axis=1))]
    found = seen.observations["point"] @ mount[:, :-1].T + mount[:, -1]
    assert found == pytest.approx(expected[:, :dimension])
    assert seen.guessed_noise


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize(("sign", "meaning"), [(1, "receding"), (-1, "approaching")])
@pytest.mark.parametrize(("speed", "scale"), [(10, 1.03), (10, 1.5), (-5, 0.6), (0.5, 1.0)])
def test_sign_and_velocity_come_out_of_clutter_and_bad_odometry(
    dimension, sign, meaning, speed, scale
):
    rng, front, squares = np.random.default_rng(1), RadarFrontEnd(AUTO, dimension), []
    velocity = np.array((speed, 0, 0))
    for _ in range(100):
        seen = front.sighting(frame(rng, velocity, sign=sign, clutter=30), driving(scale * speed))
        if seen.velocity:
            error = seen.velocity.value - velocity[:dimension]
            squares.append(error @ np.linalg.solve(seen.velocity.covariance, error))
            assert seen.velocity.covariance[0, 0] < 0.15**2
    assert meaning in front.notes()["Doppler"]
    assert len(squares) > 65
    assert np.quantile(squares, 0.95) < 6


@pytest.mark.parametrize(("speed", "still", "clutter"), [(0, 30, 10), (10, 0, 40)])
def test_doppler_is_unused_while_nothing_shows_its_sign(speed, still, clutter):
    rng, front = np.random.default_rng(2), RadarFrontEnd(AUTO, 2)
    for _ in range(200):
        returns = frame(rng, (speed, 0, 0), scattered(rng, still + 1), clutter=clutter)
        assert front.sighting(returns, driving(speed)).velocity is None
    assert "unused" in front.notes()["Doppler"]
    assert front.notes()["returns"].startswith("0% moving")


def test_a_given_sign_that_the_data_contradict_is_reported():
    rng, front = np.random.default_rng(3), RadarFrontEnd(RECEDING, 2)
    for _ in range(10):
        assert front.sighting(frame(rng, (8, 0, 0), sign=-1), driving(8)).velocity is None
    assert "doppler_sign is wrong" in front.notes()["Doppler"]


@pytest.mark.parametrize("lorry_speed", [3.0, 10.0, -10.0])
def test_traffic_that_outnumbers_the_street_is_removed(lorry_speed):
    rng = np.random.default_rng(4)
    street = frame(rng, (10, 0, 0), [(8 + 5 * k, 6 * (-1) ** k, 0) for k in range(10)])
    traffic = frame(rng, (10 - lorry_speed, 0, 0), scattered(rng, 25))
    returns = Returns(
        *(np.concatenate(parts) for parts in zip(street[:3], traffic[:3], strict=True))
    )
    seen = RadarFrontEnd(RECEDING, 2).sighting(returns, driving(10.3))
    assert seen.velocity.value == pytest.approx((10, 0), abs=0.2)
    assert seen.observations["range"] == pytest.approx(np.linalg.norm(street.points, axis=1))
    assert seen.observations["point"] == pytest.approx(street.points[:, :2], abs=0.15)


def test_doppler_sharpens_azimuths_by_as_much_as_it_claims():
    random, velocity = np.random.default_rng(0), np.array([10.0, 1.0])
    true = random.uniform(-1.0, 1.0, 4000)
    seen = random.normal(true, 0.02)
    closing = random.normal(np.column_stack([np.cos(true), np.sin(true)]) @ velocity, 0.05)
    closing[:10] = np.nan
    points = 30.0 * np.column_stack([np.cos(seen), np.sin(seen), np.zeros(4000)])
    points, sigmas = sharpened(points, np.full(4000, 0.02), closing, np.full(4000, 0.05), velocity)
    misses = np.arctan2(points[:, 1], points[:, 0]) - true
    assert misses[np.abs(true) > 0.5].std() < 0.008
    assert (misses / sigmas).std() == pytest.approx(1.0, abs=0.05)
    assert misses[:10] == pytest.approx((seen - true)[:10])


def test_a_radar_without_elevation_says_nothing_of_climbing():
    rng = np.random.default_rng(5)
    returns = frame(rng, (3, 0, 1), scattered(rng, 30) * (1, 1, 0))
    covariance = RadarFrontEnd(RECEDING, 3).sighting(returns, driving(3)).velocity.covariance
    assert covariance[2, 2] > 100 > 0.01 > covariance[0, 0]


def test_walls_and_double_bounces_give_nothing_and_a_cluster_its_strongest():
    wall = [(10 + 0.5 * k, -6, 0, 5) for k in range(20)]
    post_by_the_wall, pole, bounce = (15, -5.2, 0, 20), (8, 4, 0, 20), (16.1, 8, 0, 8)
    cluster = [(30, 10, 0, 9), (30.3, 10.1, 0, 12), (30.1, 10.4, 0, 11)]
    rows = np.array([*wall, post_by_the_wall, pole, bounce, *cluster], float)
    returns = Returns(rows[:, :3], np.full(len(rows), np.nan), rows[:, 3])
    front = RadarFrontEnd(AUTO, 2)
    found = front.sighting(returns, driving(5)).observations["point"]
    assert found.tolist() == [[8, 4], [15, -5.2], [30.3, 10.1]]
    assert front.notes()["Doppler"] == "none in the messages"


@pytest.mark.parametrize("dimension", [2, 3])
def test_damaged_returns_are_left_out(dimension):
    front = RadarFrontEnd(RECEDING, dimension)
    points = np.array([(0, 0, 0), (np.nan, 1, 0), (np.inf, 0, 0), (9, 0, 0), (0, 9, 0)])
    returns = Returns(points, np.array((0, 1, 2, np.inf, 0.1)), np.full(5, np.nan))
    assert front.sighting(returns, driving(1)).observations["range"].tolist() == [9, 9]
    nothing = Returns(np.zeros((0, 3)), np.zeros(0), np.zeros(0))
    assert len(front.sighting(nothing, driving(1)).observations) == 0


@pytest.mark.parametrize("name", ["nuscenes_0061_spoilt", "nuscenes_0916_spoilt"])
def test_nuscenes_doppler_gives_the_true_velocity(data_folder, name):
    case = CASES[name](data_folder)
    odometry, errors, squares, speeds, frames = case.odometry(), [], [], [], 0

    def step(trajectory, start, end):
        before, after = trajectory.at(np.array((start, end))).planar().tolist()
        return Transform.planar(*before).inverse() @ Transform.planar(*after)

    for link in case.messages[0].body.transforms:
        mount = transform_of(link.transform.translation, link.transform.rotation, {})
        front = RadarFrontEnd(AUTO, 2)
        for _, kind, stamp, body in case.messages:
            inside = 2e8 < stamp < case.truth.stamps[-1] - 2e8
            if not ("Cloud" in kind and body.header.frame_id == link.child_frame_id and inside):
                continue
            moment = Moment(mount, step=step(odometry, stamp - 10**8, stamp), seconds=0.1)
            seen, frames = front.sighting(read_radar(body)[0], moment), frames + 1
            if seen.velocity:
                before, after = (step(case.truth, stamp, stamp + k * 10**8) for k in (-1, 1))
                ends = [seen.mount.inverse() @ end @ seen.mount for end in (before, after)]
                true = np.subtract(ends[1][:2], ends[0][:2]) / 0.2
                error = seen.velocity.value - true
                errors.append(np.linalg.norm(error))
                squares.append(error @ np.linalg.solve(seen.velocity.covariance, error))
                weights = np.linalg.solve(seen.velocity.covariance, true)
                speeds.append((seen.velocity.value @ weights, true @ weights))
        assert "receding" in front.notes()["Doppler"]
    assert len(errors) > 0.9 * frames
    assert np.median(errors) < 0.15
    assert 0.9 < np.mean(np.array(squares) < 5.99) < 0.995
    assert np.divide(*np.sum(speeds, axis=0)) == pytest.approx(1, abs=0.01)


def test_the_ti_bag_is_read_and_its_clusters_are_thinned(data_folder):
    with AnyReader([data_folder / "ti_mmwave" / "ti_mmwave_rospkg_demo.bag"]) as bag:
        links = [link for link in bag.connections if link.msgtype.endswith("PointCloud2")]
        clouds = [bag.deserialize(data, link.msgtype) for link, _, data in bag.messages(links)]
    frames, front = [read_radar(cloud)[0] for cloud in clouds], RadarFrontEnd(AUTO, 3)
    counts = [len(returns.points) for returns in frames]
    kept = [len(front.sighting(returns, Moment()).observations) for returns in frames]
    assert all(map(is_radar, clouds))
    assert (len(counts), min(counts), max(counts)) == (412, 19, 87)
    assert 0.2 < sum(kept) / sum(counts) < 0.7
    assert "unused" in front.notes()["Doppler"]


def plain_fit(rays, closing, doubts, odometry, scale):
    """What `EgoMotion.fit` does to its first frame, in numpy."""
    size, speed, expected = len(odometry), np.linalg.norm(odometry), scale * odometry
    usual, wide, unit = 0.15 + 0.05 * speed, 0.15 + 0.3 * speed, np.eye(size)
    sigmas = np.sqrt(0.01 + 0.015**2 * (expected @ expected - (rays @ expected) ** 2) + doubts**2)
    A, misses = rays / sigmas[:, None], (closing - rays @ expected) / sigmas
    picks = (np.random.default_rng(0).random((48, 3))[:, :size] * len(A)).astype(int)
    changes = np.array(
        [np.linalg.solve(A[p].T @ A[p] + unit / wide**2, A[p].T @ misses[p]) for p in picks]
    )
    changes[:7] = np.outer(np.linspace(-0.06, 0.06, 7), expected)
    support = np.maximum(1 - ((misses - changes @ A.T) / 3) ** 2, 0).sum(axis=1)
    odds = np.maximum(
        np.exp(-0.5 * (changes**2).sum(axis=1) / usual**2),
        0.3 * np.exp(-0.5 * ((changes + expected - odometry) ** 2).sum(axis=1) / wide**2),
    )
    change = changes[np.argmax(support * odds)]
    for _ in range(3):
        kept = A[still := np.abs(misses - A @ change) < 3]
        covariance = np.linalg.inv(kept.T @ kept + unit / 100**2)
        change = covariance @ kept.T @ misses[still]
    velocity, bias = expected + change, covariance @ kept.T @ (doubts / sigmas)[still]
    across = velocity @ velocity * unit - np.outer(velocity, velocity)
    common = (0.04 + 0.005 * np.linalg.norm(velocity)) ** 2 * unit + 0.02**2 * across
    return still, velocity, 2 * covariance + common + np.outer(bias, bias)


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("seed", range(5))
def test_the_fit_of_the_velocity_equals_a_plain_one(dimension, seed):
    rng = np.random.default_rng(seed)
    points, dopplers, *_ = frame(rng, np.array((8.0, 0.5, 0.0)), clutter=15)
    rays = (points / np.linalg.norm(points, axis=1, keepdims=True))[:, :dimension]
    given = rays, -dopplers, rng.uniform(0, 0.1, 45), np.array((9.0, 0.2, 0.0))[:dimension], 0.97
    still, fit = EgoMotion().fit(*given)
    for ours, theirs in zip((still, *fit), plain_fit(*given), strict=True):
        assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("seed", range(3))
def test_point_targets_are_those_of_a_comparison_of_all_pairs(seed):
    random = np.random.default_rng(seed)
    points = random.uniform((1, -15), (30, 15), (200, 2))
    points = np.vstack([points, 2.0 * points[:40] + random.normal(0.0, 0.2, (40, 2))])
    strengths, ranges = random.normal(0.0, 6.0, len(points)), np.hypot(*points.T)
    cells, louder = 0.4 + 0.015 * ranges[:, None], strengths - strengths[:, None]
    apart = np.linalg.norm(points[:, None] - points, axis=2) / cells
    counted = (louder >= -6.0) & (apart > 0.0)
    same, rivals = counted & (apart < 1.0), counted & (apart >= 1.0) & (apart < 2.5)
    alone = ~(same & (louder > 0.0)).any(axis=1) & (same.any(axis=1) + rivals.sum(axis=1) < 2)
    rays = points / ranges[:, None]
    in_line = np.linalg.norm(rays[:, None] - rays, axis=2) < 0.03
    echoes = in_line & (np.abs(2.0 * ranges - ranges[:, None]) < cells) & (louder >= 0.0)
    assert (alone & echoes.any(axis=1)).any()
    assert set(point_targets(points, strengths)) == set(np.flatnonzero(alone & ~echoes.any(axis=1)))
