import math

import numpy as np
import pytest

from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.cloud import Cloud
from smc_localization.models.lidar_beams import Scan
from smc_localization.models.lidar_hits import CloudHits, HitParameters, ScanHits
from smc_localization.models.moment import Moment

ROOM = np.array(((-3.0, -2.0, 0.0), (4.0, 5.0, 2.6)))
TURN = Transform.planar(0.1, 0.01, 0.15)


def cast(pose, rays):
    """The ranges of (N, 3) rays from a pose in the room."""
    matrix = pose.matrix(3)
    with np.errstate(divide="ignore"):
        steps = (ROOM[:, None] - matrix[:, 3]) / (rays @ matrix[:, :3].T)
    return steps.max(axis=0).min(axis=1)


def scan_of_room(mount, step=IDENTITY, count=360, sign=1):
    angles = sign * (0.01 + np.arange(count) * math.tau / count)
    rays = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    poses = [IDENTITY.towards(step, k / (count - 1)) @ mount for k in range(count)]
    ranges = np.float32([cast(pose, ray[None])[0] for pose, ray in zip(poses, rays, strict=True)])
    return Scan(ranges, ranges[:0], angles[0], sign * math.tau / count, 0.1, 20.0)


def off_walls(hits):
    return np.abs(hits[:, None] - ROOM[:, :2]).min(axis=(1, 2)).max()


@pytest.mark.parametrize("step", [IDENTITY, TURN])
@pytest.mark.parametrize(
    ("angles", "least"),
    [((0, 0, 1.6), 1), ((math.pi, 0, 0.4), 1), ((0.05, 0.15, -2), 0.5), ((3, -0.6, 0), 0.2)],
)
def test_hits_lie_on_the_walls_and_never_on_floor_or_ceiling(angles, least, step):
    mount, front_end = Transform.from_angles(0.3, -0.1, 0.3, *angles), ScanHits(HitParameters())
    for count, sign in (360, 1), (181, -1):
        scan = front_end.sighting(scan_of_room(mount, step, count, sign), Moment(mount, step=step))
        assert len(scan.hits) >= least * count
        assert off_walls(scan.hits) < 0.005
        assert scan.origin == pytest.approx((0.3, -0.1))


def test_every_spelling_of_no_return_is_left_out_and_the_limits_only_narrow():
    ranges = np.float32([math.inf, -math.inf, math.nan, 0, -1, 0.05, 12, 13, 65.535, 0.5, 3, 8])

    def kept(count=12, **values):
        scan = Scan(ranges[:count], ranges[:0], 0.0, 0.1, 0.1, 12.0)
        hits = ScanHits(HitParameters(**values)).sighting(scan, Moment()).hits
        return np.hypot(*hits.T).round(3).tolist()

    assert kept() == kept(laser_min_range=0.01, laser_max_range=100) == [0.5, 3, 8]
    assert kept(laser_min_range=1, laser_max_range=5) == [3]
    assert kept(0) == kept(1) == []
    with pytest.raises(InputError, match="laser_min_range must be below"):
        HitParameters(laser_min_range=5, laser_max_range=1)


def test_a_lidar_on_its_side_gives_nothing_and_says_so():
    mount, front_end = Transform.from_angles(0, 0, 1, math.pi / 2, 0, 0), ScanHits(HitParameters())
    assert not len(front_end.sighting(scan_of_room(mount), Moment(mount)).hits)
    assert "tilted" in front_end.notes()["mount"]


def test_a_clouds_slice_has_the_walls_and_not_what_is_above_or_below_it():
    mount = Transform.from_angles(0.2, 0, 0.8, 0.02, 0.1, 1)
    rises, points, shares = np.linspace(-0.6, 0.6, 16), [], np.linspace(0, 1, 400)
    for share in shares:
        rays = np.column_stack(
            [np.outer(np.cos(rises), (np.cos(6.28 * share), np.sin(6.28 * share))), np.sin(rises)]
        )
        points.append(rays * cast(IDENTITY.towards(TURN, share) @ mount, rays)[:, None])
    points = np.float32(np.concatenate(points).T.copy())
    points[:, ::7], points[:, 3::11] = math.nan, 0.0
    cloud = Cloud(points, np.float32(np.repeat(shares, 16)))
    hits = CloudHits(HitParameters()).sighting(cloud, Moment(mount, step=TURN)).hits
    assert len(hits) > 350
    assert off_walls(hits) < 0.02
    assert off_walls(CloudHits(HitParameters()).sighting(cloud, Moment(mount)).hits) > 0.2
