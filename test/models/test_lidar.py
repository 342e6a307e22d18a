import bz2
import dataclasses
import math
import zipfile

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.lidar import LidarFrontEnd, LidarParameters, Scan
from smc_localization.models.moment import Moment
from smc_localization.sim.scenes import scene_named

INDOOR = LidarParameters()
OUTDOOR = LidarParameters(landmark_range=30.0, pole_diameter=1.2, range_sigma=0.04, body_reach=2.0)
HALF_TURN = np.radians(np.linspace(-90, 90, 361))
FULL_TURN = np.radians(np.arange(-180, 180, 0.5))
POLES = [(3.0, 1.0, 0.1), (4.0, -2.0, 0.15), (1.5, 4.0, 0.2)]
DULL, BRIGHT = 100.0, 900.0
NONE = np.zeros(0, np.float32)


def room(x0, y0, x1, y1):
    return [(x0, y0, x1, y0), (x1, y0, x1, y1), (x1, y1, x0, y1), (x0, y1, x0, y0)]


def cast(poles=(), walls=(), angles=HALF_TURN, mount=IDENTITY, motion=(0, 0, 0), range_max=30.0):
    """Scan upright cylinders (x, y, radius[, glow]) and walls (x0, y0, x1, y1[, glow])."""
    share = np.linspace(0, 1, len(angles))[:, None]
    turn = Rotation.from_rotvec(share * (0, 0, motion[2]))
    own = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    rays = turn.apply(Rotation.from_quat(mount[3:]).apply(own)) @ (1, 1j, 0)
    origins = (turn.apply(mount[:3]) + share * (*motion[:2], 0)) @ (1, 1j, 0)
    hits, glows = [np.full(len(angles), np.inf)], [0.0]
    with np.errstate(invalid="ignore", divide="ignore"):
        for x, y, radius, *glow in poles:
            centre = (complex(x, y) - origins) / rays
            hits.append(centre.real - np.sqrt((radius / abs(rays)) ** 2 - centre.imag**2))
            glows.append(glow[0] if glow else DULL)
        for x0, y0, x1, y1, *glow in walls:
            a, b = (complex(x0, y0) - origins) / rays, (complex(x1, y1) - origins) / rays
            crossing = a + (b - a) * a.imag / (a.imag - b.imag)
            hits.append(np.where(a.imag * b.imag <= 0, crossing.real, np.inf))
            glows.append(glow[0] if glow else DULL)
    hits = np.where((np.array(hits) > 0) & (np.array(hits) < range_max), hits, np.inf)
    ranges, intensities = np.float32(hits.min(0)), np.float32(glows)[hits.argmin(0)]
    return Scan(ranges, intensities, angles[0], angles[1] - angles[0], 0.1, range_max)


def noisy(scan, rng, sigma=INDOOR.range_sigma):
    return scan._replace(ranges=np.float32(rng.normal(scan.ranges, sigma)))


def sight(scan, parameters=INDOOR, mount=IDENTITY, sweep=IDENTITY):
    return LidarFrontEnd(parameters).sighting(scan, Moment(mount, step=sweep))


def assert_finds(sighting, things, within=0.03):
    frame = sighting.mount.matrix()
    found = sighting.observations["point"] @ frame[:, :2].T + frame[:, 2]
    assert len(found) == len(things), found
    for thing in things:
        assert np.linalg.norm(found - thing[:2], axis=1).min() < within, found


def clear_towards(view, x, y):
    turned = math.copysign(1, view.bearing_step) * (math.atan2(y, x) - view.first_bearing)
    return view.clear[round(turned % math.tau / abs(view.bearing_step))]


@pytest.mark.parametrize("walls", [[], room(-6, -6, 7, 6)], ids=["open", "room"])
@pytest.mark.parametrize("angles", [HALF_TURN, HALF_TURN[::-1], FULL_TURN, FULL_TURN + math.pi])
def test_poles_are_found_at_their_centres(walls, angles):
    assert_finds(sight(cast(POLES, walls, angles)), POLES)


@pytest.mark.parametrize("distances", [(2.5, 6), (6, 15), (15, 25), (25, 39)])
def test_covariance_is_honest_at_every_range(distances):
    rng = np.random.default_rng(1)
    squares = []
    for _ in range(300):
        distance, bearing = rng.uniform(*distances), rng.uniform(-1, 1)
        pole = distance * math.cos(bearing), distance * math.sin(bearing), rng.uniform(0.05, 0.4)
        scan = noisy(cast([pole], range_max=80.0), rng, OUTDOOR.range_sigma)
        for seen in sight(scan, dataclasses.replace(OUTDOOR, landmark_range=40.0)).observations:
            error = np.array([seen["range"] - distance, math.atan2(*seen["point"][::-1]) - bearing])
            squares.append(error @ np.linalg.solve(seen["noise"], error))
    assert len(squares) > 250
    assert np.mean(np.array(squares) < 5.99) > 0.93
    assert np.mean(squares) > 0.1  # perfect cylinders do not use the allowance for shape


@pytest.mark.parametrize("lost", [0.0, 0.03])
def test_walls_and_their_corners_give_no_landmarks(lost):
    rng = np.random.default_rng(2)
    walls = [*room(-14, -5, 14, 5), *room(2, 1, 6, 3), *room(-7, -3.5, -4, -2)]
    false = 0
    for _ in range(200):
        mount = Transform.planar(rng.uniform(-12, 12), rng.uniform(-1.4, 0.4), rng.uniform(-3, 3))
        scan = noisy(cast([], walls, FULL_TURN, mount, range_max=12.0), rng)
        scan.ranges[rng.random(len(scan.ranges)) < lost] = np.inf
        false += len(sight(scan, mount=mount).observations)
    assert false <= (2 if lost else 0)


def test_in_space_a_pole_is_a_line_along_odometrys_vertical():
    base, mount = Transform.from_angles(0, 0, 2, 0.3, -0.2, 0.4), Transform(0.2, 0.0, 0.1)
    scan = cast(POLES, angles=FULL_TURN, mount=base @ mount)
    seen = LidarFrontEnd(INDOOR, 3).sighting(scan, Moment(mount, base))
    frame = (base @ seen.mount).matrix(3)
    found = seen.observations["point"] @ frame[:2, :3].T + frame[:2, 3]
    assert np.sort(found, axis=0) == pytest.approx(np.sort(POLES, axis=0)[:, :2], abs=0.03)
    variances, axes = np.linalg.eigh(frame[:, :3] @ seen.observations["noise"] @ frame[:, :3].T)
    assert abs(axes[:, 2, 2]) == pytest.approx(1)
    assert variances[:, 2].min() > 25 > 0.01 > variances[:, 1].max()
    assert len(LidarFrontEnd(INDOOR, 3).sighting(cast(), Moment()).observations) == 0


def test_the_near_end_of_a_wall_seen_edge_on_is_no_pole():
    for offset in np.linspace(0.2, 0.6, 20):
        assert_finds(sight(cast(walls=[(5, offset, 25, offset)])), [])


def test_a_wall_seen_through_a_gap_is_no_pole():
    assert_finds(sight(cast(walls=[(3, -5, 3, -0.05), (3, 0.05, 3, 5), (6, -5, 6, 5)])), [])


def test_a_wall_that_just_enters_the_range_is_no_pole():
    scan = cast(walls=[(7.998, -5, 7.998, 5)], range_max=8.0)
    assert np.isfinite(scan.ranges).any()
    assert_finds(sight(scan), [])


@pytest.mark.parametrize(
    "other",
    [(6.0, 0.35, 0.15), (0.0, 3.0, 0.15), (4.0, 3.0, 0.5), (3.0, 13.0, 0.2)],
    ids=["half hidden", "at the edge of view", "too wide", "too far"],
)
def test_doubtful_poles_are_left_out(other):
    plain = (3.0, 0.0, 0.15)
    assert_finds(sight(cast([plain, other])), [plain])


def test_a_bush_gives_no_landmarks():
    rng = np.random.default_rng(3)
    for _ in range(20):
        leaves = [(*rng.uniform((9, -1), (11, 1)), 0.04) for _ in range(40)]
        assert_finds(sight(cast(leaves), OUTDOOR), [])


def test_a_small_ragged_shrub_is_no_trunk():
    scan = cast([(6.0, 0.0, 0.4)])
    assert_finds(sight(scan, OUTDOOR), [(6.0, 0.0)])
    scan.ranges[::2] += 0.25
    assert_finds(sight(scan, OUTDOOR), [])


def test_the_body_is_no_landmark_and_blocks_the_view():
    sighting = sight(cast([*POLES, (0.3, 0.0, 0.02)]))
    assert_finds(sighting, POLES)
    assert clear_towards(sighting.view, 1, 0) == 0


@pytest.mark.parametrize("angles", [FULL_TURN, np.radians(np.linspace(-180, 180, 721))])
def test_a_full_turn_has_no_seam(angles):
    pole = (-3.0, 0.02, 0.15)
    assert_finds(sight(cast([pole], room(-6, -6, 7, 6), angles)), [pole])


def test_a_pole_that_a_turning_lidar_passes_twice_counts_once():
    pole = (-4.0, -0.3, 0.1)
    scan = cast([pole], angles=FULL_TURN, motion=(0, 0, 0.15))
    assert np.isfinite(scan.ranges[:20]).any()
    assert np.isfinite(scan.ranges[-20:]).any()
    assert_finds(sight(scan, sweep=Transform.planar(0, 0, 0.15)), [pole])


def test_a_lost_beam_does_not_split_a_pole():
    scan = cast([(3.0, 0.0, 0.15)])
    scan.ranges[181] = np.inf
    assert_finds(sight(scan), [(3.0, 0.0)])


@pytest.mark.parametrize(
    "degrees", [(0, 0, 90), (180, 0, 0), (0, 180, 30), (0, 12, 0), (170, -8, -100)]
)
def test_any_level_or_tilted_mount_gives_the_same_landmarks(degrees):
    mount = Transform(0.4, -0.2, 0.5, *Rotation.from_euler("xyz", degrees, degrees=True).as_quat())
    sighting = sight(cast(POLES, room(-6, -6, 7, 6), FULL_TURN, mount), mount=mount)
    assert_finds(sighting, POLES)
    for seen in sighting.observations:
        assert 0 < seen["range"] - clear_towards(sighting.view, *seen["point"]) < 0.25


def test_a_vertical_scan_gives_nothing():
    mount = Transform(0, 0, 0, *Rotation.from_euler("x", 90, degrees=True).as_quat())
    sighting = sight(cast(POLES), mount=mount)
    assert len(sighting.observations) == len(sighting.view.clear) == 0


@pytest.mark.parametrize("motion", [(0.6, 0.0, 0.0), (0.0, 0.0, -0.15), (0.4, 0.1, 0.1)])
def test_motion_during_the_sweep_is_taken_out(motion):
    mount = Transform.planar(0.8, 0.3, 0.5)
    scan = cast(POLES, room(-6, -6, 7, 6), FULL_TURN, mount, motion)
    sighting = sight(scan, mount=mount, sweep=Transform.planar(*motion))
    assert_finds(sighting, POLES)
    for seen in sighting.observations:
        assert clear_towards(sighting.view, *seen["point"]) < seen["range"]
    with pytest.raises(AssertionError):
        assert_finds(sight(scan, mount=mount), POLES, within=0.1)


@pytest.mark.parametrize("dull", [DULL, 0.0])
def test_reflectors_are_found_on_walls(dull):
    tapes = [(6.999, 1.0, 6.999, 1.2, BRIGHT), (2.0, -5.999, 2.2, -5.999, BRIGHT)]
    scan = cast(walls=[*((*wall, dull) for wall in room(-6, -6, 7, 6)), *tapes])
    assert_finds(sight(scan), [(7.0, 1.1), (2.1, -6.0)], within=0.04)
    assert_finds(sight(scan._replace(intensities=NONE)), [])


@pytest.mark.parametrize("x", [4.0, 6.75], ids=["free", "by a wall"])
def test_a_reflective_pole_gives_one_landmark(x):
    pole = (x, 1.0, 0.12, BRIGHT)
    assert_finds(sight(cast([pole], room(-6, -6, 7, 6))), [pole], within=0.04)


def test_bright_walls_and_glints_are_no_reflectors():
    scan = cast(walls=[*room(-6, -6, 7, 6), (6.999, 2.0, 6.999, 4.0, BRIGHT)])
    assert_finds(sight(scan), [])
    glint = DULL + 1.6 * DULL * np.exp(-((HALF_TURN / 0.05) ** 2))
    assert_finds(sight(scan._replace(intensities=np.float32(glint))), [])


@pytest.mark.parametrize("nothing", [np.inf, 0.0, 30.0, 81.91, np.nan])
def test_every_spelling_of_no_return(nothing):
    scan = cast(POLES)
    scan.ranges[np.isinf(scan.ranges)] = nothing
    sighting = sight(scan)
    assert_finds(sighting, POLES)
    expected = 0 if math.isnan(nothing) else INDOOR.landmark_range
    assert clear_towards(sighting.view, 1, 0) == expected


@pytest.mark.parametrize("too_close", [-np.inf, -1.0, 0.05])
def test_a_beam_that_is_too_close_hides_what_is_behind_it(too_close):
    scan = cast([(3.0, 0.0, 0.15)])
    scan.ranges[181:190] = too_close
    sighting = sight(scan)
    assert_finds(sighting, [])
    assert not sighting.view.clear[181:190].any()


@pytest.mark.parametrize(
    "damage",
    [
        {"ranges": NONE},
        {"ranges": np.float32([3.0])},
        {"angle_increment": 0.0},
        {"angle_increment": math.nan},
        {"angle_min": math.inf},
        {"range_max": math.nan},
    ],
)
def test_an_unusable_scan_gives_nothing(damage):
    sighting = sight(cast(POLES)._replace(**damage))
    assert len(sighting.observations) == len(sighting.view.clear) == 0


def test_random_scans_give_finite_results_that_depend_on_nothing_else():
    rng = np.random.default_rng(4)
    front, results = LidarFrontEnd(INDOOR), []
    values = np.float32([np.inf, np.inf, -np.inf, np.nan, 0, 0.2, 1, 1.1, 3, 3.05, 9, 1e30])
    for _ in range(500):
        count = rng.choice([6, 7, 50, 360, 361])
        step = rng.choice([math.tau / count, -math.tau / (count - 1), 0.01, 0.3])
        ranges = np.repeat(rng.choice(values, count), rng.integers(1, 6))[:count]
        scan = Scan(ranges, rng.choice(values, rng.choice([0, 3, count])), -1.0, step, 0.1, 20.0)
        sweep = Transform.planar(*rng.normal(0, rng.choice([0, 0.2]), 3))
        results.append((front.sighting(scan, Moment(step=sweep)), sight(scan, sweep=sweep)))
    assert sum(len(reused.observations) for reused, _ in results) > 100
    for reused, fresh in results:
        assert np.array_equal(reused.observations, fresh.observations)
        assert np.array_equal(reused.view.clear, fresh.view.clear)
        assert (np.linalg.det(reused.observations["noise"]) > 0).all()
        assert np.isfinite(reused.observations["noise"]).all()


@pytest.mark.parametrize("name", ["park", "car_park", "hall"])
def test_simulated_scenes_give_their_landmarks_and_nothing_else(name):
    scene, rng = scene_named(name), np.random.default_rng(5)
    lidar, parameters = scene.sensor("lidar"), OUTDOOR if scene.preset == "car" else INDOOR
    sweep = Transform.planar(scene.route.speed * lidar.sweep_seconds, 0, 0.1 * lidar.sweep_seconds)
    squares, misses = [], []
    for distance in np.linspace(0, scene.route.length, 200):
        pose = Transform.planar(*scene.route.pose_at(distance))
        readings = lidar.scan(scene.world, np.zeros((0, 4)), pose, sweep, rng)
        fan = lidar.angle_min, lidar.angle_increment, lidar.range_min, lidar.range_max
        sighting = sight(Scan(*readings, *fan), parameters, lidar.mount, sweep)
        frame = (pose @ sighting.mount).matrix()
        truth = (scene.landmarks - frame[:, 2]) @ frame[:, :2] @ (1, 1j)
        for seen in sighting.observations:
            point = seen["point"] @ (1, 1j)
            true = truth[abs(truth - point).argmin()]
            error = np.array([abs(point) - abs(true), np.angle(point / true)])
            squares.append(error @ np.linalg.solve(seen["noise"], error))
            misses.append(abs(point - true))
    assert max(misses) < 0.5
    assert len(misses) > 200 * 6
    assert np.mean(np.array(squares) < 5.99) > 0.95
    assert np.median(squares) > 0.3


def test_victoria_park_agrees_with_the_published_trees(data_folder):
    folder = data_folder / "victoria_park"
    with zipfile.ZipFile(folder / "victoria_park_ascii.zip") as archive:
        rows = np.array(archive.read("LASER.txt").split(), np.float32).reshape(-1, 362)
    trees = np.loadtxt(folder / "measurements.dat.gz")
    trees = trees[trees[:, 1] < OUTDOOR.landmark_range]
    to_ours, to_theirs = [], []
    for row in rows[::10]:
        scan = Scan(row[1:], NONE, 0.0, math.pi / 360, 0.0, 80.0)
        ours = sight(scan, OUTDOOR).observations["point"] @ (1, 1j)
        _, distance, bearing, _ = trees[abs(trees[:, 0] - row[0]) < 0.05].T
        apart = abs(ours[:, None] - distance * np.exp(1j * bearing))
        to_ours.extend(apart.min(0, initial=np.inf))
        to_theirs.extend(apart.min(1, initial=np.inf))
    assert np.mean(np.array(to_ours) < 0.5) > 0.95
    assert np.mean(np.array(to_theirs) < 0.5) > 0.75
    assert np.median(to_ours) < 0.06


def test_the_walls_of_an_office_give_few_landmarks(data_folder):
    with bz2.open(data_folder / "intel" / "intel.clf.bz2", "rt") as log:
        lines = [line for line in log if line.startswith("FLASER")][::10]
    scans = [
        Scan(np.float32(line.split()[2:182]), NONE, 0.0, math.pi / 180, 0.0, 80.0) for line in lines
    ]
    assert np.mean([len(sight(scan).observations) for scan in scans]) < 1.0
