import numpy as np
import pytest
from estimators.driving import car, errors, hindsight, nearest, run, statuses, surveyed

from benchmarks.fields import Senses, circle, drive, line, scatter
from smc_localization.base.errors import InputError
from smc_localization.geometry.transform import Transform

ROUTE = circle(80.0, 1.0)
LANDMARKS = scatter(ROUTE, 12.0, 35.0, 0)
SENSES = Senses(detection=0.9, clutter=2.0)
NO_SPREAD = np.zeros((3, 3))


def stretch(start, length=60, landmarks=LANDMARKS):
    route = ROUTE[start : start + length]
    return route, drive(route, landmarks, SENSES, start)


def assert_found(estimates, route, within):
    tracking = statuses(estimates) == "tracking"
    assert tracking[within:].all()
    assert errors(estimates, route)[tracking].max() < 0.3


@pytest.mark.parametrize("start", range(0, 440, 55))
def test_a_blind_start(start):
    route, frames = stretch(start)
    estimator = car(surveyed(LANDMARKS), mapping=False)
    estimates = run(estimator, frames)
    assert estimates[0].status == "searching"
    assert estimates[0].covariance[0, 0] > 50.0**2
    assert_found(estimates, route, 15)
    poses, saved = hindsight(estimator, frames)
    assert np.hypot(*(poses[:, :2] - route[:, :2]).T).max() < 0.4
    assert (saved.positions == LANDMARKS).all()


@pytest.mark.parametrize("error", [(0.0, 0.0, 0.0), (0.6, -0.5, 0.3), (40.0, 25.0, 2.0)])
@pytest.mark.parametrize("mapping", [False, True])
def test_a_given_pose_is_checked_and_mended(error, mapping):
    route, frames = stretch(100)
    estimator = car(surveyed(LANDMARKS), mapping=mapping)
    estimator.set_pose(Transform.planar(*(route[0] + error)), NO_SPREAD)
    assert_found(run(estimator, frames), route, 20)
    assert len(hindsight(estimator, frames)[1].ids) == len(LANDMARKS)


@pytest.mark.parametrize("covariance", [np.full((3, 3), np.nan), -np.eye(3), 1e12 * np.eye(3)])
def test_an_unusable_covariance_does_no_harm(covariance):
    route, frames = stretch(100)
    estimator = car(surveyed(LANDMARKS), mapping=False)
    estimator.set_pose(Transform.planar(*route[0]), covariance)
    assert_found(run(estimator, frames), route, 20)


@pytest.mark.parametrize("mapping", [False, True])
def test_a_kidnapped_vehicle_says_lost_and_recovers(mapping):
    estimator, (_, before), (route, after) = (
        car(surveyed(LANDMARKS), mapping=mapping),
        stretch(0),
        stretch(250),
    )
    run(estimator, before)
    estimates = run(estimator, [frame._replace(stamp=frame.stamp + 12 * 10**9) for frame in after])
    assert "lost" in statuses(estimates)[:10]
    assert_found(estimates[10:], route[10:], 15)
    assert len(hindsight(estimator, before + after)[1].ids) == len(LANDMARKS)


def test_look_alike_places_keep_it_searching():
    grid = np.mgrid[-100:100:10.0, -95:100:10.0].reshape(2, -1).T
    estimates = run(car(surveyed(grid), mapping=False), drive(line(30.0), grid, Senses(), 0))
    assert set(statuses(estimates)) == {"searching"}
    assert np.trace(estimates[-1].covariance[:2, :2]) > 10.0**2


def test_a_refuted_pose_in_a_regular_grid_never_comes_back():
    grid = np.mgrid[-100:200:10.0, -95:100:10.0].reshape(2, -1).T
    route = line(120.0)
    frames = drive(route[:20], grid, Senses(), 0) + [
        frame._replace(stamp=frame.stamp + 4 * 10**9)
        for frame in drive(route[20:] + np.array([15.0, 0.0, 0.0]), grid, Senses(), 1)
    ]
    estimator = car(surveyed(grid), mapping=False)
    estimator.set_pose(Transform(), 1e-4 * np.eye(3))
    seen = statuses(run(estimator, frames))
    assert seen[19] == "tracking"
    assert set(seen[30:]) == {"lost"}


def test_the_map_of_another_place_is_never_tracked():
    _, frames = stretch(0, 300)
    estimator = car(surveyed(scatter(ROUTE, 12.0, 35.0, 1)), mapping=False)
    assert set(statuses(run(estimator, frames))) == {"searching"}


def test_leaving_the_map_is_lost_unless_mapping_goes_on():
    part = LANDMARKS[LANDMARKS[:, 1] < 40.0]
    route, frames = stretch(0, 250)
    assert run(car(surveyed(part), mapping=False), frames)[-1].status == "lost"

    estimator = car(surveyed(part))
    estimates = run(estimator, frames)
    assert set(statuses(estimates)[15:]) == {"tracking"}
    saved = hindsight(estimator, frames)[1]
    assert (saved.positions[: len(part)] == part).all()
    passed = LANDMARKS[nearest(LANDMARKS, route[:, :2]) < 20.0]
    assert nearest(passed, saved.positions).max() < 1.0
    assert nearest(saved.positions, LANDMARKS).max() < 1.0


def test_the_map_outlives_a_break_in_odometry():
    (_, first), (route, second), estimator = stretch(0, 120), stretch(30), car()
    run(estimator, first)
    count = len(estimator.landmarks().ids)
    estimator.forget_pose()
    assert_found(run(estimator, second), route, 15)
    assert len(estimator.landmarks().ids) == pytest.approx(count, abs=2)


def test_a_new_map_starts_at_a_given_pose_even_one_of_utm_size():
    route, frames = stretch(0)
    estimator, offset = car(), np.array([500_000.0, 5_400_000.0, 0.0])
    estimator.set_pose(Transform.planar(*offset), NO_SPREAD)
    assert_found(run(estimator, frames), route + offset, 0)


def test_localizing_needs_a_map():
    with pytest.raises(InputError, match="mapping false"):
        car(mapping=False)
