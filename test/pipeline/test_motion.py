"""Awkward motion and odometry, from messages to the pose, for each estimator."""

import math
from itertools import accumulate, cycle, islice
from operator import matmul

import numpy as np
import pytest

from benchmarks.rides import HALL, JOBS, pipeline_for, reckoned, ride, sweeps
from smc_localization.estimators.estimate import Status
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.sim.floor_plan import floor_plan
from smc_localization.sim.world import World, box

AHEAD = Transform(0.15)
RUN_UP = [AHEAD] * 30
each_job = pytest.mark.parametrize("job", JOBS)


def along(steps, start=IDENTITY):
    return list(accumulate(steps, matmul, initial=start))


def places(rows):
    return np.array([row.pose[:2] for row in rows])


def errors(rows, truth):
    return np.hypot(*(places(rows) - [pose[:2] for pose in truth]).T)


@each_job
def test_ten_turns_on_the_spot_leave_the_pose(job):
    steps = RUN_UP + [Transform.planar(0, 0, math.tau / 40)] * 400
    rows = list(ride(pipeline_for(job), reckoned(steps), sweeps(along(steps))))
    assert np.hypot(*(places(rows[30:]) - places(rows)[30]).T).max() < 0.1
    assert abs(rows[-1].pose.yaw) < 0.03


@each_job
@pytest.mark.parametrize("creeps", [False, True])
def test_half_an_hour_parked_with_jittering_odometry_leaves_the_pose(job, creeps):
    jitter = np.random.default_rng(0).normal(0.0, 0.004, (1800, 3))
    driven, truth = list(reckoned(RUN_UP[:10])), along(RUN_UP[:10])
    offsets = jitter.cumsum(axis=0) if creeps else jitter
    parked = [driven[-1] @ Transform.planar(*offset) for offset in offsets]
    scans = sweeps(truth) + list(islice(cycle(sweeps(truth[-1:] * 400)), len(parked)))
    rows = list(ride(pipeline_for(job), driven + parked, scans, period=1.0))[10:]
    assert np.hypot(*(places(rows) - places(rows)[0]).T).max() < 0.05
    assert all(row.estimate.status is Status.TRACKING for row in rows)


@each_job
def test_spinning_wheels_do_not_carry_the_pose_away(job):
    truth = along(RUN_UP + [IDENTITY] * 40 + RUN_UP)
    rows = list(ride(pipeline_for(job), reckoned([AHEAD] * 100), sweeps(truth)))
    # Of the 6 m that odometry makes up.
    assert errors(rows, truth).max() < (1.0 if job == "fastslam" else 0.3)
    assert errors(rows, truth)[-1] < 0.1
    assert rows[-1].estimate.status is Status.TRACKING


@pytest.mark.parametrize("job", ["localizer", "mapper"])
@pytest.mark.parametrize("step", [Transform.planar(0, 0, 0.01), Transform(0.015)])
def test_a_stuck_robot_that_yaws_or_creeps_keeps_its_place_and_says_so(job, step):
    truth, pipeline = along(RUN_UP + [step] * 40), pipeline_for(job)
    rows = ride(pipeline, reckoned([AHEAD] * 70), sweeps(truth))
    rows, said = zip(*((row, "".join(pipeline.warnings())) for row in rows), strict=True)
    assert errors(rows, truth).max() < 0.3
    assert not any(said[:30])
    assert sum("the scans stand still" in text for text in said) > 20


def test_spinning_wheels_are_mended_where_only_the_ends_of_a_wall_show_it():
    truth = along(RUN_UP + [IDENTITY] * 40 + RUN_UP)
    pipeline = pipeline_for("localizer", grid=floor_plan(HALL.world))  # without the pillars
    rows = list(ride(pipeline, reckoned([AHEAD] * 100), sweeps(truth)))
    assert errors(rows, truth)[-10:].max() < 0.1


@each_job
def test_odometry_that_resets_to_zero_is_no_drive_back(job):
    truth, odometry = along(RUN_UP * 2 + [AHEAD]), [*reckoned(RUN_UP), *reckoned(RUN_UP, 1)]
    rows = list(ride(pipeline_for(job), odometry, sweeps(truth)))
    assert errors(rows, truth)[34:].max() < 0.1
    assert errors(rows, truth).max() < 0.3


@each_job
def test_coordinates_of_utm_size_lose_no_precision(job):
    far, odometry = Transform(612_352.0, 5_412_352.0), list(reckoned(RUN_UP * 2))
    truth = along(RUN_UP * 2)
    near = list(ride(pipeline_for(job), odometry, sweeps(truth)))
    rows = list(ride(pipeline_for(job, far), [far @ pose for pose in odometry], sweeps(truth)))
    assert np.abs(places(rows) - far[:2] - places(near)).max() < 0.005


def test_in_ten_identical_aisles_the_localizer_does_not_hop():
    racks = [(x, 4.0 * row - 18.0, 2.2, 1.2, 0, 1) for row in range(11) for x in range(2, 30, 3)]
    sides = [side for each in [*racks, (15.0, 2.0, 38.0, 41.2, 0, 1)] for side in box(*each)]
    world = World(np.zeros((0, 4)), np.array(sides))
    grid, steps = floor_plan(world), [Transform(0.25)] * 100
    for seed in range(20):
        truth = along(steps, Transform(2.0, 4.0 * (seed % 10) - 16.0))
        pipeline = pipeline_for("localizer", truth[0], grid, seed=seed)
        rows = list(ride(pipeline, reckoned(steps, seed), sweeps(truth, seed, world)))
        assert errors(rows, truth).max() < 0.15, seed
        assert all(row.estimate.status is Status.TRACKING for row in rows[10:]), seed
