"""The tuned kernels on a scan's way, against the same work in plain numpy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from smc_localization.geometry.transform import Transform
from smc_localization.models import standstill
from smc_localization.models.lidar import LidarFrontEnd, LidarParameters, Scan
from smc_localization.models.lidar_beams import BEAM, Level, ring_of
from smc_localization.models.lidar_hits import HitParameters, ScanHits
from smc_localization.models.lidar_landmarks import MEDIAN_SAMPLES, _least_bright
from smc_localization.models.moment import Moment
from smc_localization.models.scan_change import BEARINGS, bearing_of

ROLLS_AND_PITCHES = {"tilted": (0.02, -0.03), "level": (0.0, 0.0), "upside down": (math.pi, 0.0)}
COUNTS = [6, 7, 64, 181, 1081]


@pytest.fixture(params=ROLLS_AND_PITCHES)
def moment(request):
    mount = Transform.from_angles(0.3, -0.1, 0.0, *ROLLS_AND_PITCHES[request.param], 2.0)
    return Moment(mount, step=Transform.planar(0.3, 0.1, 0.4))


def random_scan(count):
    random = np.random.default_rng(count)
    ranges = random.uniform(0.0, 14.0, count).astype(np.float32)
    ranges[random.integers(count, size=count // 5)] = random.choice([np.nan, np.inf], count // 5)
    return Scan(ranges, ranges[:0], -2.0, 4.0 / count, 0.1, 13.0)


def plain_beams(scan, moment):
    """Return each beam's range from above, and its end in the level frame as x + iy."""
    level, share = Level.of(moment.mount), np.linspace(0.0, 1.0, len(scan.ranges))
    own = np.exp(1j * (scan.angle_min + scan.angle_increment * np.arange(len(share))))
    rays = level.forward * own.real + (level.lean + 1j * level.left) * own.imag
    moved = level.frame.inverse() @ moment.step @ level.frame
    x, y, turn = moved.x, moved.y, moved.yaw
    ranges = np.where(scan.ranges < scan.range_max, scan.ranges, 1e9).astype(float)
    return ranges * abs(rays), ranges * rays * np.exp(1j * turn * share) + (x + 1j * y) * share


@pytest.mark.parametrize("count", COUNTS)
def test_end_points(count, moment):
    scan = random_scan(count)
    ends = plain_beams(scan, moment)[1][
        (scan.ranges >= scan.range_min) & (scan.ranges < scan.range_max)
    ]
    hits = ScanHits(HitParameters()).sighting(scan, moment).hits
    plain = Level.of(moment.mount).frame.moved(np.column_stack([ends.real, ends.imag]))
    assert_allclose(hits, plain, atol=1e-9)


@pytest.mark.parametrize("count", COUNTS)
def test_clear_ranges(count, moment):
    scan, parameters = random_scan(count), LidarParameters()
    view = LidarFrontEnd(parameters).sighting(scan, moment).view
    (ranges, ends), reach = plain_beams(scan, moment), parameters.landmark_range
    ranges[ranges <= parameters.body_reach] = 0.0
    clear = np.where(np.isnan(scan.ranges), 0.0, np.minimum(ranges, reach))
    for k in np.flatnonzero((ranges > 0.0) & (ranges < reach)):
        end = ends[k] * np.exp(-1j * (view.first_bearing + k * view.bearing_step))
        aside = end.imag / end.real if abs(end.imag) < 0.1 * end.real else np.angle(end)
        if 0 <= (ray := math.floor(k + aside / view.bearing_step + 0.5)) < count:
            clear[ray] = min(clear[ray], abs(end))
    assert_allclose(view.clear, clear, atol=1e-9)


@pytest.mark.parametrize("count", [0, *COUNTS])
def test_the_nearest_return_at_each_bearing(count):
    hits, lidar = np.random.default_rng(count).normal(0.0, 5.0, (count, 2)), (0.2, -0.1)
    hits[::5], hits[::7] = np.inf, -np.nan
    views, plain = np.full((3, 3, BEARINGS), np.inf), np.full((BEARINGS, 3), np.inf)
    for x, y in hits[np.isfinite(hits[:, 0])] - lidar:
        bearing = bearing_of(x, y)
        plain[bearing] = min(tuple(plain[bearing]), (math.sqrt(x * x + y * y), x, y))
    scratch = np.zeros((3, BEARINGS), np.int64)
    standstill._compare(hits.ravel(), scratch, lidar, (0.2, 0.0, 0.0), *views)
    assert_array_equal(views[0].T, plain)


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("dimmest", [-0.4, 0.0, 0.3])
def test_bright_goes_by_the_median_of_evenly_spread_returns(count, dimmest):
    random, beams = np.random.default_rng(count), np.zeros(count, BEAM).view(np.recarray)
    beams.range, beams.glow = random.choice([0.0, 2.0, 3.0, np.inf], count), random.random(count)
    beams.glow = np.maximum(beams.glow + dimmest, 0.0)
    glows = beams.glow[(beams.range > 0.0) & (beams.range < np.inf)]
    ends = np.ceil(np.arange(1, MEDIAN_SAMPLES + 1) * len(glows) / MEDIAN_SAMPLES).astype(int)
    bright = 2.5 * np.quantile(glows[ends - 1], 0.5, method="lower")
    plain = bright if glows.max() > bright else math.inf
    assert _least_bright(ring_of(np.asarray(beams)), np.zeros(count + MEDIAN_SAMPLES)) == plain
