from dataclasses import replace

import numpy as np
import pytest
from estimators.driving import car, errors, hindsight, nearest, run

from benchmarks.fields import Senses, circle, drive, line, scatter
from smc_localization.base.errors import InputError
from smc_localization.estimators.fastslam import history, least_squares
from smc_localization.estimators.fastslam.smoother import smooth
from smc_localization.geometry.transform import Transform
from smc_localization.models.observation import cartesian_observations
from smc_localization.offline.evaluation import align
from smc_localization.smc.resampling import SCHEMES

MESSY = Senses(detection=0.9, clutter=2.0)


def short_drive(seed=0, senses=MESSY):
    route = circle(30.0, 0.6)
    landmarks = scatter(route, 12.0, 25.0, seed)
    return route, landmarks, drive(route, landmarks, senses, seed)


def with_more(frame, points):
    more = cartesian_observations(points, 0.01 * np.eye(2))
    seen = np.concatenate([frame.sighting.observations, more], dtype=more.dtype)
    return frame._replace(sighting=frame.sighting._replace(observations=seen))


@pytest.mark.parametrize("seed", range(3))
def test_a_loop_of_two_kilometres_closes_without_doubling_the_map(seed):
    route = circle(300.0, 1.15)
    landmarks = scatter(route, 15.0, 28.0, seed)
    frames, estimator = drive(route, landmarks, MESSY, seed), car(seed=seed)
    estimates = run(estimator, frames)
    assert errors(estimates, route)[-250:-200].max() < 0.5
    assert len(estimator.landmarks().ids) == pytest.approx(len(landmarks), abs=3)
    poses, _ = hindsight(estimator, frames)
    assert np.hypot(*(poses[:, :2] - route[:, :2]).T)[1800:1900].max() < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_loop_closes_after_a_long_way_without_landmarks(seed):
    route = circle(60.0, 1.2)
    landmarks = scatter(route, 12.0, 28.0, seed)
    frames = drive(route, landmarks[landmarks[:, 1] < 60.0], MESSY, seed)
    off = errors(run(car(seed=seed), frames), route)
    assert off.max() > 2.0
    assert off[-50:].max() < 0.5


def test_a_regular_grid_is_not_closed_on_the_wrong_row():
    route = circle(60.0, 1.15)
    grid = np.mgrid[-90:90:6.0, -30:50:6.0].reshape(2, -1).T + 0.5
    for seed in range(4):
        estimates = run(car(seed=seed), drive(route, grid, Senses(reach=15.0), seed))
        gap = np.array(estimates[-1].pose[:2]) - route[-1, :2]
        assert gap @ np.linalg.solve(estimates[-1].covariance[:2, :2], gap) < 16.0


def test_the_covariance_is_honest_along_a_corridor():
    route, squares = line(200.0), []
    for seed in range(40):
        frames = drive(route, scatter(route, 15.0, 25.0, seed), Senses(), seed)
        last = run(car(seed=seed), frames)[-1]
        gap = np.array(last.pose[:2]) - route[-1, :2]
        squares.append(gap @ np.linalg.solve(last.covariance[:2, :2], gap))
    assert np.mean(np.array(squares) < 5.99) >= 0.85
    assert np.median(squares) > 0.5


def test_clutter_and_a_passer_by_stay_out_of_the_map():
    route = line(80.0)
    landmarks = scatter(route, 12.0, 25.0, 0)
    frames = [
        with_more(frame, [(30.0 + 0.28 * k - k, 0.7)])
        for k, frame in enumerate(drive(route, landmarks, replace(MESSY, clutter=5.0), 0))
    ]
    estimator = car()
    run(estimator, frames)
    mapped = estimator.landmarks().positions
    assert nearest(mapped, landmarks).max() < 0.6
    assert len(mapped) > 0.9 * len(landmarks)


@pytest.mark.parametrize("hidden", [False, True])
def test_a_landmark_that_is_gone_is_dropped_only_if_its_place_is_in_view(hidden):
    route, gone = circle(25.0, 2.0), np.array([[24.0, 12.0]])
    landmarks = scatter(route, 14.0, 25.0, 1)
    landmarks = landmarks[nearest(landmarks, gone) > 4.0]
    half, estimator = len(route) // 2, car()
    run(estimator, drive(route, np.vstack([landmarks, gone]), Senses(), 0)[:half])
    assert nearest(gone, estimator.landmarks().positions) < 0.5
    later = drive(route, landmarks, Senses(), 0)[half:]
    for frame in later if hidden else []:
        frame.sighting.view.clear[:] = 1.0
    run(estimator, later)
    assert (nearest(gone, estimator.landmarks().positions) < 0.5) == hidden


def test_odometrys_errors_are_learnt_and_carry_it_through_a_gap():
    route = line(400.0)
    landmarks = scatter(route, 12.0, 25.0, 0)
    senses = Senses(scale_error=0.05, distance_noise=0.005, heading_noise=0.0005)
    frames = drive(route, landmarks[landmarks[:, 0] < 300.0], senses, 3)
    x, y = (frames[-1].path[-1].inverse() @ frames[-70].path[-1])[:2]
    assert np.hypot(x + 69.0, y) > 5.0
    assert errors(run(car(), frames), route)[-1] < 1.5


def test_a_wheel_slip_is_noticed():
    route, _, frames = short_drive()
    start, end = frames[60].path
    frames[60] = frames[60]._replace(path=[start, end @ Transform.planar(0.6, 0.0, 0.08)])
    estimator = car()
    assert errors(run(estimator, frames), route)[60:].max() < 0.4
    assert np.hypot(*(hindsight(estimator, frames)[0][:, :2] - route[:, :2]).T).max() < 0.4


def test_odometry_that_freezes_is_lost():
    route = line(120.0, step=2.0)
    frames = drive(route, scatter(route, 12.0, 25.0, 0), Senses(), 0)
    estimates = run(car(), [frame._replace(path=[Transform()]) for frame in frames])
    assert estimates[-1].status == "lost"
    assert "odometry" in estimates[-1].reason


@pytest.mark.parametrize("seed", range(2))
def test_heavy_clutter_neither_takes_the_slots_nor_closes_a_loop(seed):
    route = circle(120.0, 1.1)
    senses = Senses(reach=60.0, clutter=20.0, bearing_sigma=0.015, period=0.08, most_in_view=12)
    estimator, estimates = car(), []
    for frame in drive(route, scatter(route, 20.0, 25.0, seed), senses, seed):
        estimates.append(estimator.update(*frame))
        assert not estimator._tracker.joint.slots["used"].all()
    assert np.diff(errors(estimates, route)).max() < 0.3


def test_the_last_history_is_as_a_copy_would_be():
    estimator = car()
    run(estimator, short_drive()[2])
    copied, last = (smooth(estimator.history(is_last)) for is_last in (False, True))
    assert len(last.landmarks.ids)
    np.testing.assert_equal(last, copied)


def test_old_factors_do_not_mislead_the_smoother(monkeypatch):
    route = circle(100.0, 1.1)
    landmarks = scatter(route, 14.0, 25.0, 0)
    frames = drive(route, landmarks[landmarks[:, 1] < 150.0], Senses(steering_error=0.004), 0)
    estimator = car()
    run(estimator, frames)
    monkeypatch.setattr(least_squares, "_STALE_TURN", 0.01)
    expected = hindsight(estimator, frames)[0]
    monkeypatch.setattr(least_squares, "_STALE_TURN", np.inf)
    assert np.abs(hindsight(estimator, frames)[0] - expected).max() < 0.03


def test_a_saved_map_says_how_far_it_is_bent():
    route, ratios = line(250.0), []
    for seed in range(8):
        landmarks, estimator = scatter(route, 14.0, 20.0, seed), car()
        frames = drive(route, landmarks, Senses(bearing_sigma=0.02), seed)
        run(estimator, frames)
        saved = hindsight(estimator, frames)[1]
        true = landmarks[np.linalg.norm(saved.positions[:, None] - landmarks, axis=2).argmin(1)]
        misses = align(saved.positions, true)(saved.positions) - true
        ratios.append(np.mean(misses**2) / np.mean(saved.distortions**2))
    assert 0.3 < np.mean(ratios) < 2.0


def test_a_parked_vehicle_does_not_drift():
    route = np.zeros((1000, 3))
    frames = drive(route, scatter(route, 12.0, 25.0, 0), MESSY, 0)
    assert errors(run(car(), frames), route).max() < 0.01


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_resampling_scheme_tracks(scheme):
    route, _, frames = short_drive()
    estimates = run(car(resampling=scheme), frames)
    assert errors(estimates, route).max() < 0.4
    assert all(e.resampled == (e.ess < e.particles / 2 and e.observations > 0) for e in estimates)
    assert any(estimate.resampled for estimate in estimates)


def test_the_particle_count_grows_with_the_spread():
    route = line(200.0)
    landmarks = scatter(route, 12.0, 25.0, 0)
    frames = drive(route, landmarks[np.abs(landmarks[:, 0] - 100.0) > 60.0], Senses(), 0)
    counts = [estimate.particles for estimate in run(car(min_particles=50), frames)]
    assert counts[0] == 50
    assert max(counts) > 100


def test_noise_in_the_heading_does_not_pass_for_a_wrong_turn_scale():
    route, estimator = line(150.0, 0.5), car()
    senses = Senses(heading_noise=0.01, scale_error=0.0, steering_error=0.0)
    run(estimator, drive(route, scatter(route, 10.0, 20.0, 0), senses, 0))
    assert abs(estimator._tracker.state["bias"][1]) < 0.01


def test_a_run_repeats_whatever_the_number_of_threads():
    _, _, frames = short_drive()

    def cloud(**changes):
        estimator = car(particles=8000, **changes)
        run(estimator, frames[:30])
        return estimator.particles()[0].tobytes()

    assert cloud(threads=1) == cloud(threads=2) != cloud(threads=1, seed=1)


def test_unusable_weights_are_counted_and_the_particles_drawn_anew():
    route, _, frames = short_drive()
    estimator = car()
    run(estimator, frames[:40])
    estimator._tracker.cloud.particles["pose"][3] = np.nan
    estimates = run(estimator, frames[40:])
    assert [estimates[0].reinitialisations, estimates[-1].reinitialisations] == [1, 1]
    assert errors(estimates, route[40:]).max() < 0.4
    assert np.isfinite([[*e.covariance.flat, e.ess, e.entropy, e.kl] for e in estimates]).all()


def test_observations_that_are_not_numbers_change_nothing():
    _, _, frames = short_drive()
    spoilt = [with_more(frame, [(np.nan, 1.0), (np.inf, 0.0), (0.0, 0.0)]) for frame in frames]
    assert run(car(), spoilt)[-1].pose == run(car(), frames)[-1].pose


def test_odometry_that_is_not_a_number_is_refused_and_changes_nothing():
    _, _, frames = short_drive()
    estimator = car()
    run(estimator, frames[:20])
    with pytest.raises(InputError, match="odometry"):
        estimator.update(*frames[20]._replace(path=[Transform(), Transform(x=np.nan)]))
    assert run(estimator, frames[20:])[-1].pose == run(car(), frames)[-1].pose


def test_more_landmarks_in_view_than_there_is_room_for():
    route = line(60.0)
    frames = drive(route, scatter(route, 2.0, 30.0, 0), Senses(most_in_view=300), 0)
    estimates = run(car(), frames)
    assert estimates[-1].observations == 64
    assert errors(estimates, route).max() < 0.3


def test_history_is_capped_and_still_smooths(monkeypatch):
    monkeypatch.setattr(history, "MOST_KEY_FRAMES", 200)
    route = circle(30.0, 8.0)
    landmarks = scatter(route, 12.0, 25.0, 0)
    frames, estimator = drive(route, landmarks, MESSY, 0), car()
    run(estimator, frames)
    assert len(estimator.history().legs[0].leg.log.frames) <= 250
    poses, saved = hindsight(estimator, frames)
    assert np.hypot(*(poses[:, :2] - route[:, :2]).T)[-100:].max() < 0.5
    assert nearest(landmarks, saved.positions).max() < 0.5


def test_a_drive_without_landmarks_follows_odometry():
    frames = drive(line(20.0), np.array([[1e3, 1e3]]), Senses(), 0)
    estimator = car()
    assert run(estimator, frames)[-1].pose == pytest.approx(frames[-1].path[-1])
    poses, saved = hindsight(estimator, frames)
    assert poses[-1, :2] == pytest.approx(frames[-1].path[-1][:2])
    assert not len(saved.ids)


def test_a_bias_that_each_lap_repeats_does_not_carry_the_map_along():
    route = circle(20.0, 60.0, step=0.4 * np.pi)[:6000]
    senses = Senses(reach=12.0, range_sigma=0.02, bearing_sigma=0.002)
    frames = drive(route, scatter(route[:100], 6.0, 9.0, 0), senses, 0)
    for frame in frames:  # ranges that are long ahead and short behind
        seen = frame.sighting.observations
        seen["range"] += 0.002 * seen["point"][:, 0]
    poses = np.array([estimate.pose[:2] for estimate in run(car(particles=20), frames)])
    tens_of_laps = poses.reshape(6, 10, 100, 2).mean(axis=1)
    assert np.hypot(*(tens_of_laps[5] - tens_of_laps[3]).T).mean() < 0.006
