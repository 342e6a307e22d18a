"""The localizer in made-up buildings, whose scans are cast at the walls' true lines."""

import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.lidar_logs import Frame, crowded, follow, resets, spliced, started
from smc_localization.base.errors import InputError
from smc_localization.estimators.estimate import Status
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.models.scan import Scan
from smc_localization.sim.floor_plan import floor_plan
from smc_localization.sim.world import Rays, World, box

ANGLES = np.radians(np.arange(-135.0, 135.0))
STEP = Transform(0.08)


def world(*boxes):
    sides = [side for each in boxes for side in box(*each, 1.0)]
    return World(np.zeros((0, 4)), np.array(sides))


HALL = (6.01, 1.02, 20.0, 9.03, 0.02)
FURNITURE = (2, 3, 1.5, 1, 0.3), (7, -2, 3, 0.7, 0), (11, 2.5, 0.6, 2, 1), (-2, -2, 1, 1, 0.6)
ROOM = world(HALL, *FURNITURE)
GRID = floor_plan(ROOM)


def drive(place, start, count, step=STEP, reach=12.0, told=None):
    """Return frames whose odometry is 3 % long and bends, and the true positions."""
    random, frames, truth, pose, odometry = np.random.default_rng(0), [], [], start, IDENTITY
    told = told or Transform.planar(1.03 * step.x, 0.0, step.yaw + 0.02 * step.x)
    for k in range(count):
        rays = Rays(*np.outer(pose[:2], np.ones(len(ANGLES))), ANGLES + pose.yaw, reach)
        ranges = place.cast(rays, np.zeros((0, 4)))[0] + random.normal(0, 0.01, len(ANGLES))
        ends = ranges[seen := np.isfinite(ranges)] * np.exp(1j * ANGLES[seen])
        frames.append(Frame(k * 10**8, odometry, Scan(np.column_stack([ends.real, ends.imag]))))
        truth.append(pose[:2])
        pose, odometry = pose @ step, odometry @ told
    return frames, np.array(truth)


def errors(track, truth):
    return np.hypot(*(track.poses[-len(truth) :, :2] - truth).T)


FRAMES, TRUTH = drive(ROOM, IDENTITY, 150)


@pytest.mark.parametrize(
    "start",
    [IDENTITY, Transform.planar(0.4, -0.3, 0.2), Transform.planar(12, 0, 3), Transform(1e4), None],
)
def test_any_initial_pose_or_none_ends_at_the_true_one(start):
    track = follow(started(GRID, start), FRAMES)
    assert track.tracking[20:].all()
    assert errors(track, TRUTH)[track.tracking].max() < 0.06


def test_the_origins_yaw_and_size_change_nothing():
    placed = Transform.planar(5e5, 4e6, 2.0)
    origin = placed @ Transform.planar(*GRID.origin)
    track = follow(started(replace(GRID, origin=(origin.x, origin.y, origin.yaw)), placed), FRAMES)
    assert errors(track, placed.moved(TRUTH)).max() < 0.06


def test_filled_walls_do_not_draw_the_scan_in():
    filled = replace(GRID, cells=np.where(GRID.cells == 0, 0, 100).astype(np.int8))
    assert errors(follow(started(filled, None), FRAMES), TRUTH)[20:].max() < 0.06


def test_look_alikes_stay_open_until_the_scans_decide():
    corridor = world(
        (10, 0, 24.0, 3.0, 0),
        (20.5, 1.0, 1.0, 1.0, 0),
        *[(x, y, 0.4, 0.4, 0) for x in range(1, 20, 3) for y in (-1.3, 1.3)],
    )
    frames, truth = drive(corridor, Transform(6.0), 180, reach=4.0)
    localizer = started(floor_plan(corridor), None)
    assert not follow(localizer, frames[:80]).tracking.any()
    assert localizer.carried_covariance(IDENTITY, 0.0)[0, 0] > 4.0
    poses, weights = localizer.particles()
    assert np.ptp(poses[:, 0]) > 6.0
    assert weights.sum() == pytest.approx(1.0)
    track = follow(localizer, frames[79:])
    assert track.tracking[-1]
    assert errors(track, truth[79:])[track.tracking].max() < 0.1


def aisles(seed):
    """Return three aisles between loads whose sides differ by up to 20 cm."""
    sizes = np.random.default_rng(seed).uniform((1.2, 0.8), (1.6, 1.2), (4, 16, 2))
    loads = [(2.5 * k, 4.0 * row - 2.0, *sizes[row, k], 0) for row in range(4) for k in range(16)]
    return world((18.75, 4.0, 44.0, 16.0, 0), *loads)


@pytest.mark.parametrize("seed", range(4))
def test_a_kidnap_between_aisles_that_hardly_differ_is_mended_within_3_m(seed):
    place = aisles(seed)
    before, _ = drive(place, Transform(10.0), 50, reach=8.0)
    frames, truth = drive(place, Transform(21.5, 4.0), 60, reach=8.0)
    track = follow(started(floor_plan(place), Transform(10.0)), spliced(before, frames))
    assert track.lost.any()
    assert track.tracking[-23:].all()
    assert errors(track, truth)[-23:].max() < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_rooms_that_differ_only_in_how_their_walls_round_to_cells_stay_open(seed):
    random = np.random.default_rng(seed)
    width, height = random.uniform(4.0, 7.0, 2)
    middles = random.uniform(0, 0.05, (3, 2)) + np.outer((0, 8, 16), (1, 0))
    parts = (0, 0, width, height, 0), (width / 2 - 0.6, height / 2 - 0.8, 0.8, 1.2, 0)
    place = world(*[(x + u, y + v, *rest) for x, y in middles for u, v, *rest in parts])
    grid = floor_plan(place)
    frames, _ = drive(place, Transform(0, -1.0), 150, Transform.planar(0.08, 0, 0.08))
    all_open = replace(grid, cells=grid.cells.clip(0))
    assert not follow(started(all_open, None), frames).tracking.any()


def wing(*more):
    """Return three like bays off a hall, in which a few screens and posts tell them apart."""
    sides = [(x, 3.0, 0.02, 8.0, 0) for x in (-2.5, 2.5, 7.5, 12.5)]
    fronts = [(x + side, -1.0, 1.9, 0.02, 0) for x in (0, 5, 10) for side in (-1.55, 1.55)]
    desks = [(x + 1.6, 5.0, 0.8, 1.5, 0) for x in (0, 5, 10)]
    hall = (5, -2, 15, 18, 0), (2.2, -6, 0.02, 5, 0), (12.0, -6, 0.02, 4, 0)
    posts = (6.3, -4, 0.4, 0.4, 0), (3.9, -6, 0.4, 0.4, 0), (9, -5, 0.4, 0.4, 0)
    return world(*hall, *posts, *sides, *fronts, *desks, *more)


def leave_bay(place, x, count=170):
    return drive(place, Transform.planar(x, 6.0, -math.pi / 2), count, reach=6.0)


@pytest.mark.parametrize("given", [0.0, 5.0, 10.0])
def test_a_pose_given_in_a_twin_room_is_mended_once_the_scans_differ(given):
    frames, truth = leave_bay(wing(), 0.0)
    track = follow(started(floor_plan(wing()), Transform.planar(given, 6, -math.pi / 2)), frames)
    assert track.tracking[140:].all()
    assert errors(track, truth)[140:].max() < 0.1
    assert resets(track) == (given != 0.0)


def test_a_kidnap_into_a_twin_room_is_mended_once_the_scans_differ():
    entry, _ = drive(wing(), Transform.planar(10, -5, math.pi / 2), 138, reach=6.0)
    stay = drive(wing(), Transform.planar(0, 6, math.pi / 2), 32, Transform.planar(0, 0, 0.1), 6.0)
    frames, truth = leave_bay(wing(), 0.0)
    localizer = started(floor_plan(wing()), Transform.planar(10, -5, math.pi / 2))
    track = follow(localizer, spliced(spliced(entry, stay[0]), frames))
    assert track.lost.any()
    assert track.tracking[-20:].all()
    assert errors(track, truth)[-20:].max() < 0.1


def test_a_room_that_was_cleared_is_not_left_for_its_empty_twin():
    start = Transform.planar(0, -5, math.pi / 2)
    frames, truth = drive(wing(), start, 140, reach=6.0)
    track = follow(started(floor_plan(wing((-1.7, 3.0, 1.0, 2.0, 0))), start), frames)
    assert resets(track) == 0
    assert errors(track, truth).max() < 0.1


def test_in_the_wrong_building_the_covariance_spans_the_map():
    localizer = started(GRID, None)
    for stamp, odometry, scan in drive(world((6, 1, 20.0, 6.5, 0)), IDENTITY, 60)[0]:
        estimate = localizer.update(stamp, [odometry], scan)
        assert estimate.status is Status.SEARCHING
        assert (estimate.covariance.diagonal() > (9.0, 2.0, 1.0)).all()


@pytest.mark.parametrize(("yaw", "least", "most"), [(0.0, 0.01, 0.02), (0.4, 0.005, 0.01)])
def test_walls_along_the_grid_share_their_rounding_and_oblique_ones_do_not(yaw, least, most):
    room = world((0.018, 0.018, 8.0, 5.0, yaw))
    frames, truth = drive(room, Transform.planar(0, 0, yaw), 30)
    localizer = started(floor_plan(room), Transform.planar(0, 0, yaw))
    error = follow(localizer, frames).poses[-1, :2] - truth[-1]
    covariance = localizer.carried_covariance(IDENTITY, 0.0)[:2, :2]
    assert error @ np.linalg.solve(covariance, error) < 5.99
    assert least < covariance[1, 1] ** 0.5 < most


@pytest.mark.parametrize("step", [STEP, IDENTITY])
def test_a_kidnap_is_noticed_and_mended_even_when_parked(step):
    after, truth = drive(ROOM, Transform.planar(13, -1, 2.8), 40, step)
    track = follow(started(GRID, IDENTITY), spliced(FRAMES[:40], after))
    assert track.lost[40:43].any()
    assert track.tracking[-1]
    assert errors(track, truth)[-1] < 0.06


def test_a_parked_robot_is_lost_in_a_closet_where_every_beam_ends_short():
    closet = (6.0, 8.0, 2.2, 1.7, 0.1), (6.7, 8.5, 0.5, 0.4, 0.0)
    place = world(HALL, *FURNITURE, *closet)
    inside, truth = drive(place, Transform.planar(5.8, 7.9, 0.5), 20, IDENTITY)
    grid = replace(floor_plan(place), cells=floor_plan(place).cells.clip(0))  # it has no door
    track = follow(started(grid, IDENTITY), spliced(FRAMES[:60], inside))
    assert track.tracking[10:60].all()
    assert track.lost[60:65].any()
    assert errors(track, truth)[-1] < 0.05


def test_a_lorry_that_pulls_up_is_not_taken_for_a_wall():
    hidden = world(HALL, *FURNITURE, (TRUTH[59, 0] + 1.0, 0.5, 1.0, 5.0, 0.0))
    parked, truth = drive(hidden, Transform(*TRUTH[59]), 40, IDENTITY)
    frames = spliced(FRAMES[:60], parked)
    ahead = [f._replace(scan=Scan(f.scan.hits[f.scan.hits[:, 0] > 0])) for f in frames]
    track = follow(started(GRID, IDENTITY), ahead)
    assert track.tracking[10:].all()
    assert errors(track, truth).max() < 0.05


def test_leaving_the_map_is_lost_and_stays_so():
    elsewhere = world((0, 0, 45, 31, 0.4), (5, 6, 2, 2, 0), (3, -7, 4, 1, 1), (9, -3, 1, 1, 0))
    after, _ = drive(elsewhere, IDENTITY, 60, reach=30.0)
    assert follow(started(GRID, IDENTITY), spliced(FRAMES[:30], after)).lost[40:].all()


@pytest.mark.parametrize(("width", "seed"), [(1, 0), (20, 0), (70, 0), (70, 1), (70, 2)])
def test_a_crowd_is_no_reason_to_jump(width, seed):
    track = follow(started(GRID, IDENTITY), FRAMES[:10] + crowded(FRAMES[10:], 0.6, width, seed))
    assert track.tracking[2:].all()
    assert errors(track, TRUTH).max() < 0.15


@pytest.mark.parametrize("radius", [0.1, 0.5, math.nan])
def test_a_covered_lidar_leaves_it_to_odometry(radius):
    cover = Scan(radius * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]))
    frames = [f._replace(scan=cover) if 60 <= k < 110 else f for k, f in enumerate(FRAMES)]
    track = follow(started(GRID, IDENTITY), frames)
    assert track.tracking[2:].all()
    assert errors(track, TRUTH).max() < 0.2


def test_moved_furniture_is_no_reason_to_jump():
    moved = world(HALL, (2.4, 3.3, 1.5, 1, 0.3), (6.5, -1.6, 3, 0.7, 0), FURNITURE[3])
    frames, truth = drive(moved, IDENTITY, 150)
    track = follow(started(GRID, IDENTITY), frames)
    assert resets(track) == 0
    assert np.sqrt(np.mean(errors(track, truth) ** 2)) < 0.1
    assert errors(track, truth)[-1] < 0.03


@pytest.mark.parametrize("step", [Transform(-0.08), IDENTITY])
def test_odometry_that_runs_backwards_or_spins_is_overruled(step):
    after, truth = drive(ROOM, Transform(*TRUTH[59]), 30, step, told=STEP)
    track = follow(started(GRID, IDENTITY), spliced(FRAMES[:60], after))
    assert errors(track, truth)[-10:].max() < 0.15


def test_parked_it_neither_drifts_nor_grows_sure():
    still, _ = drive(ROOM, IDENTITY, 20, IDENTITY)
    jitter = np.random.default_rng(1).normal(0, 0.002, (3000, 3))
    frames = [
        Frame(k * 10**8, Transform.planar(*off), still[k % 20].scan) for k, off in enumerate(jitter)
    ]
    localizer = started(GRID, IDENTITY)
    track = follow(localizer, frames)
    assert np.hypot(*track.poses[:, :2].T).max() < 0.04
    assert 0.005 < localizer.carried_covariance(IDENTITY, 0.0)[0, 0] ** 0.5 < 0.03
    rest = 10**12, [frames[-1].odometry] * 2, still[0].scan
    localizer.update(*rest)
    assert localizer.update(*rest).observations == 0
    localizer.request_update()
    assert localizer.update(*rest).observations == 120


@pytest.mark.parametrize("yaw", [0.0, 0.06, 0.16, 0.7])
def test_a_corridor_widens_the_covariance_along_it_only_at_any_angle_to_the_cells(yaw):
    start = Transform.planar(0, 0, yaw)
    corridor = world((30 * math.cos(yaw), 30 * math.sin(yaw), 80.0, 2.5, yaw))
    frames, truth = drive(corridor, start, 400, reach=6.0)
    localizer = started(floor_plan(corridor), start)
    error = errors(follow(localizer, frames), truth)[-1]
    across, along = np.linalg.eigvalsh(localizer.carried_covariance(IDENTITY, 0.0)[:2, :2]) ** 0.5
    assert across < 0.03
    assert along > max(0.2, error / 2.5)


def test_a_map_swap_keeps_the_pose_or_mends_it():
    localizer = started(GRID, IDENTITY)
    follow(localizer, FRAMES[:50])
    localizer.set_map(replace(GRID, origin=(GRID.origin[0] + 7.0, *GRID.origin[1:])))
    track = follow(localizer, FRAMES[49:])
    assert errors(track, Transform(7.0).moved(TRUTH[49:]))[track.tracking].max() < 0.06
    assert track.tracking[20:].all()


def test_a_seed_gives_the_same_bytes_with_any_threads():
    def cloud(**values):
        localizer = started(GRID, IDENTITY, particles=30_000, **values)
        return follow(localizer, FRAMES[:30]).poses.tobytes() + localizer.particles()[0].tobytes()

    assert cloud(threads=1) == cloud(threads=2) != cloud(seed=1)


@pytest.mark.parametrize("value", [-1, 0, 100])
@pytest.mark.parametrize("start", [None, IDENTITY])
def test_a_map_without_a_room_gives_finite_estimates_and_no_claim(value, start):
    localizer = started(OccupancyGrid(np.full((1, 3), value, np.int8), 0.05), start)
    for stamp, odometry, scan in FRAMES[:10]:
        estimate = localizer.update(stamp, [odometry], scan)
        assert estimate.status is Status.SEARCHING
        assert np.isfinite([*estimate.pose, *estimate.covariance.flat]).all()


def test_odometry_that_is_no_number_is_refused():
    with pytest.raises(InputError, match="finite"):
        started(GRID, None).update(0, [IDENTITY, Transform(math.nan)], FRAMES[0].scan)


@pytest.mark.parametrize("times", [5, 6, 11, 300])
def test_a_dense_scan_is_thinned_evenly(times):
    dense = [f._replace(scan=Scan(f.scan.hits.repeat(times, 0))) for f in FRAMES[:40]]
    track = follow(started(GRID, None), dense)
    assert track.tracking[20:].all()
    assert errors(track, TRUTH[:40])[20:].max() < 0.06


def test_a_lidar_that_is_not_where_it_was_said_to_be_does_not_lag_in_turns():
    ahead, turn = Transform(0.15), Transform.planar(0.0, 0.0, 0.1)
    straight, _ = drive(ROOM, IDENTITY, 60)
    start = Transform(59 * STEP.x)
    frames, truth = drive(ROOM, start, 40, ahead.inverse() @ turn @ ahead, told=turn)
    track = follow(started(GRID, IDENTITY), spliced(straight, frames))
    assert errors(track, truth).max() < 0.03
