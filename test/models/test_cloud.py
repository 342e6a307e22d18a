import math

import numpy as np
import pytest

from smc_localization.base.kernels import kernel
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.cloud import Cloud, CloudFrontEnd
from smc_localization.models.cloud_blocks import new_block, sector_of, turn_of
from smc_localization.models.cloud_columns import RAISED, slice_cloud
from smc_localization.models.cloud_ground import find_ground
from smc_localization.models.lidar import LidarParameters
from smc_localization.models.lidar_beams import BEAM, NO_RETURN
from smc_localization.models.moment import Moment

OUTDOOR = LidarParameters(landmark_range=30.0, pole_diameter=1.2, range_sigma=0.04, body_reach=2.0)
ROOF = Transform(1.0, 0.0, 1.9)
# Elevations in degrees, and columns.
SPARSE, DENSE = (np.linspace(-15, 15, 16), 1800), (np.linspace(-22, 22, 64), 1024)
# Upright cylinders: x, y, radius, bottom, top.
POLES = [(8, 3, 0.1, 0, 5), (-12, 7, 0.3, 0, 4), (3, -17, 0.2, 0, 6), (-9, -0.01, 0.15, 0, 3)]
LEVEL, PITCHED = IDENTITY, Transform.from_angles(0, 0, 0, 0.06, -0.09, 0)


def box(x0, y0, x1, y1, top):
    return [
        (x0, y0, x1, y0, top),
        (x1, y0, x1, y1, top),
        (x1, y1, x0, y1, top),
        (x0, y1, x0, y0, top),
    ]


def cast(cylinders=(), walls=(), lidar=DENSE, pose=ROOF, speed=0, rate=0, slope=0, seed=0):
    """Sweep for 0.1 s from `pose`, on a base that leaves the origin along x and turns."""
    rings, columns = lidar
    shares = np.repeat(np.arange(columns) / columns, len(rings))
    azimuths, elevations = -math.tau * shares, np.radians(np.tile(rings, columns))
    own = np.column_stack([np.cos(azimuths), np.sin(azimuths), np.tan(elevations)])
    own *= np.cos(elevations)[:, None]
    swing = np.exp(0.1j * rate * shares)
    x, y, rise = (own @ pose.matrix(3)[:, :3].T).T
    rays, origins = (x + 1j * y) * swing, complex(pose.x, pose.y) * swing + 0.1 * speed * shares
    with np.errstate(invalid="ignore", divide="ignore"):
        ranges = (slope * origins.real - pose.z) / (rise - slope * rays.real)
        ranges[~(ranges > 0)] = np.inf

        def stop_at(hits, bottom, top):
            height = pose.z + hits * rise
            np.copyto(
                ranges,
                hits,
                where=(hits > 0) & (hits < ranges) & (bottom < height) & (height < top),
            )

        for x, y, radius, bottom, top in cylinders:
            centre = (complex(x, y) - origins) / rays
            stop_at(centre.real - np.sqrt((radius / abs(rays)) ** 2 - centre.imag**2), bottom, top)
        for x0, y0, x1, y1, top in walls:
            a, b = (complex(x0, y0) - origins) / rays, (complex(x1, y1) - origins) / rays
            crossing = (a + (b - a) * a.imag / (a.imag - b.imag)).real
            stop_at(np.where(a.imag * b.imag <= 0, crossing, np.inf), -9, top)
        ranges += np.random.default_rng(seed).normal(0, 0.02, len(ranges))
        points = own.T * np.where(ranges < 100, ranges, np.nan)
    return Cloud(np.ascontiguousarray(points, np.float32), np.float32(shares))


def sight(cloud, moment=None, dimension=2):
    return CloudFrontEnd(OUTDOOR, dimension).sighting(cloud, moment or Moment(ROOF))


def assert_finds(sighting, poles, base=IDENTITY):
    points = sighting.observations["point"]
    frame = (base @ sighting.mount).matrix(points.shape[1])
    found = (points @ frame[:, :-1].T + frame[:, -1])[:, :2]
    assert len(found) == len(poles), found
    for pole in poles:
        assert np.linalg.norm(found - pole[:2], axis=1).min() < 0.08, found  # under a column


@pytest.mark.parametrize("lidar", [SPARSE, DENSE, (DENSE[0], 512)], ids=["16", "64", "coarse"])
def test_poles_are_found_at_their_centres(lidar):
    assert_finds(sight(cast(POLES, lidar=lidar)), POLES)


@pytest.mark.parametrize("odometry", [LEVEL, PITCHED], ids=["by the ground", "by odometry"])
def test_the_vehicles_tilt_is_taken_out(odometry):
    mount = ROOF @ Transform.from_angles(0, 0, 0, math.pi, 0.1, 2.0)
    assert_finds(sight(cast(POLES, pose=PITCHED @ mount), Moment(mount, odometry)), POLES)


def test_in_space_a_pole_on_a_hill_is_a_vertical_line():
    base = Transform.from_angles(0, 0, 0.3, 0.15, -0.1, 1.0)
    poles = [(x, y, radius, -9, 9) for x, y, radius, *_ in POLES]
    seen = sight(cast(poles, pose=base @ ROOF, slope=0.1), Moment(ROOF, base), 3)
    assert_finds(seen, poles, base)
    turn = (base @ seen.mount).matrix(3)[:, :3]
    variances, axes = np.linalg.eigh(turn @ seen.observations["noise"] @ turn.T)
    assert abs(axes[:, 2, 2]) == pytest.approx(1)
    assert variances[:, 2].min() > 25 > 0.02 > variances[:, 1].max()


def test_motion_during_the_sweep_is_taken_out():
    cloud = cast(POLES, speed=15, rate=0.5)
    assert_finds(
        sight(cloud, Moment(ROOF, step=Transform.planar(1.5, 0, 0.05), seconds=0.1)), POLES
    )


@pytest.mark.parametrize("lidar", [SPARSE, DENSE], ids=["16", "64"])
def test_walls_cars_crowns_and_people_give_nothing(lidar):
    rng = np.random.default_rng(1)
    walls = [*box(-40, -14, 40, 9, 6), *box(4, 3, 8.5, 4.8, 1.5), *box(-20, -5, -14, -3, 2.6)]
    people = [(6, -4, 0.25, 0, 1.85), (-11, 5, 0.2, 0, 1.7), (18, -7, 0.3, 0, 1.0)]
    hanging = [(12, -10, 2.5, 2.2, 7), (-4, -9, 0.3, 1.6, 5)]
    for seed in range(12):
        pose = Transform.from_angles(rng.uniform(-25, 25), rng.uniform(-1, 1), 1.9, 0, 0, seed)
        assert_finds(sight(cast(people + hanging, walls, lidar, pose, seed=seed)), [])


def test_a_trunk_under_its_crown_is_a_pole():
    trunk, crown = (10, 4, 0.25, 0, 2.8), (10.5, 4, 3.0, 2.8, 8)
    assert_finds(sight(cast([trunk, crown])), [trunk])


def test_a_ceiling_is_not_the_ground():
    lidar, low = (np.linspace(-15, 15, 32), 900), Transform(0, 0, 0.6)
    points, shares = cast(POLES, lidar=lidar, pose=low)
    azimuths, rises = -math.tau * shares, np.tan(np.radians(np.tile(lidar[0], 900)))
    overhead = (rises > 0) & ~(points[2] < 2.0)
    points[:, overhead] = (2.0 / rises * (np.cos(azimuths), np.sin(azimuths), rises))[:, overhead]
    assert_finds(sight(Cloud(points, shares), Moment(low)), POLES)


def test_covariance_is_honest():
    rng, squares, errors = np.random.default_rng(2), [], []
    for seed in range(10):
        places = rng.uniform(5, 28, 12) * np.exp(1j * (np.arange(12) / 2 + rng.uniform(0, 0.1, 12)))
        poles = [(z.real + ROOF.x, z.imag, rng.uniform(0.08, 0.4), 0, 6) for z in places]
        for seen in sight(cast(poles, lidar=(SPARSE, DENSE)[seed % 2], seed=seed)).observations:
            point = seen["point"] @ (1, 1j)
            true = places[abs(places - point).argmin()]
            error = np.array([abs(point) - abs(true), np.angle(point / true)])
            squares.append(error @ np.linalg.solve(seen["noise"], error))
            errors.append(error[0])
    assert len(squares) > 105
    assert abs(np.mean(errors)) < 0.01
    assert np.mean(np.array(squares) < 5.99) > 0.95
    assert np.mean(squares) > 0.1


def test_the_view_ends_at_obstacles_and_where_the_lidar_did_not_look():
    points, shares = cast(walls=[(11, -3, 11, 3, 1.2)])
    points[:, points[1] < -1.0] = np.nan
    view = sight(Cloud(points, shares)).view
    rays = np.rint((np.array((0, 1.5, -1.5)) - view.first_bearing) / view.bearing_step)
    assert view.clear[rays.astype(int)] == pytest.approx((10, 30, 0), abs=0.1)


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, 3e38, 5.0])
@pytest.mark.parametrize("count", [0, 100])
def test_a_cloud_without_ground_gives_nothing_and_says_so(dimension, value, count):
    front = CloudFrontEnd(OUTDOOR, dimension)
    cloud = Cloud(np.full((3, count), value, np.float32), np.zeros(0, np.float32))
    seen = front.sighting(cloud, Moment(ROOF))
    assert seen.observations["point"].shape == (0, dimension)
    assert (len(seen.view.clear), front.notes()) == (0, {"ground": "not in view"})


def test_damaged_points_among_good_ones_do_no_harm():
    points, shares = cast(POLES)
    points[0, ::101], points[2, ::103], points[2, ::1009], shares[::107] = np.inf, 3e38, -30, np.nan
    assert_finds(sight(Cloud(points, shares)), POLES)


@kernel
def sectors_of(points, count, sectors):
    for k in range(len(points)):
        sectors[k] = sector_of(points[k, 0], points[k, 1], count)


def test_a_sector_is_that_of_atan2_and_what_has_no_direction_has_none():
    odd = [(0, 0), (np.nan, 1), (np.inf, 1), (1, -np.inf)]
    points = np.vstack(
        [odd, [(-1, 0), (0, 1), (1, 0)], np.random.default_rng(0).normal(size=(9999, 2))]
    )
    sectors_of(points, 100_000, sectors := np.zeros(len(points), int))
    assert sectors[:4].tolist() == [-1] * 4
    angles = ((sectors[4:] + 0.5) / 100_000 - 0.5) * math.tau
    assert angles == pytest.approx(np.arctan2(points[4:, 1], points[4:, 0]), abs=1.3e-4)
    assert sectors.max() < 100_000


def test_the_ground_is_the_plane_that_numpy_fits_to_each_cells_lowest_point():
    points = cast(POLES, box(4, 3, 8.5, 4.8, 1.5), slope=0.05).points
    x, y, z = points[:, (np.hypot(*points[:2]) > 2) & (np.hypot(*points[:2]) < 40)].astype(float)
    order = np.argsort(z, kind="stable")
    lowest = order[np.unique(((x + 40) // 2 * 40 + (y + 40) // 2)[order], return_index=True)[1]]
    rows, heights = np.column_stack([x, y, np.ones(len(x))])[lowest], z[lowest]
    kept = heights < 0
    for band in 1.5, 0.8, 0.4, 0.2, 0.15:
        plane = np.linalg.lstsq(rows[kept], heights[kept], rcond=None)[0]
        kept = np.abs(heights - rows @ plane + band) < 2 * band
    assert find_ground(points, turn_of(IDENTITY), 2.0, 40.0).plane == pytest.approx(plane, abs=1e-5)


def test_a_slice_keeps_the_raised_points_and_the_nearest_in_each_direction():
    cloud, turn, still, count = cast(POLES), turn_of(IDENTITY), (0.0, 0.0, 0.0), 997
    ground = find_ground(cloud.points, turn, 2.0, 40.0)
    ground.bumps[:] = 0.0
    beams, raised = np.zeros(count, BEAM), np.zeros(cloud.points.shape[1], RAISED)
    room = new_block(), beams, np.empty(count), raised
    found = slice_cloud(cloud, (turn, turn), (still, still), ground, 2.0, *room)

    x, y, z = cloud.points.astype(float)
    heights, ranges = z - ground.plane @ np.array([x, y, np.ones(len(x))]), np.hypot(x, y)
    kept = (heights > 0.4) & (heights < 3.6)
    assert found > 100
    assert raised["height"][:found] == pytest.approx(heights[kept], abs=1e-4)
    sectors = raised["beam"][:found]
    assert np.abs(sectors + 0.5 - (np.arctan2(y, x)[kept] / math.tau + 0.5) * count).max() < 0.53
    nearest, low = np.full(count, float(NO_RETURN)), heights[kept] < 2.0
    np.minimum.at(nearest, sectors[low], ranges[kept][low])
    assert beams["range"] == pytest.approx(nearest, rel=1e-5)
