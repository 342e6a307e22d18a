"""Every estimator through every fault. The nodes go through them in ros/test_faults.py."""

import math

import numpy as np
import pytest
from pipeline import faults
from pipeline.events import feed, posed
from pipeline.faults import ALL, ODOMETRY, SCAN, Drive

from smc_localization.base.parameter_files import read_parameters
from smc_localization.estimators.estimate import Status
from smc_localization.pipeline.fastslam import FastSlamPipeline, FastSlamSettings
from smc_localization.pipeline.localizer import LocalizerPipeline, LocalizerSettings
from smc_localization.pipeline.mapper import MapperPipeline, MapperSettings
from smc_localization.sim.scenes import scene_named

PIPELINES = {
    "fastslam": lambda **values: FastSlamPipeline(FastSlamSettings.from_values(values)),
    "localizer": lambda **values: LocalizerPipeline(LocalizerSettings(**values), faults.GRID),
    "mapper": lambda **values: MapperPipeline(MapperSettings(**values)),
}
NEAR = 0.3  # metres


class Run:
    """Fails at any estimate that is not finite, or is `tracking` further off than it admits."""

    def __init__(self, name, scene=faults.SCENE, **values):
        self.drive = Drive(scene)
        self.pipeline = PIPELINES[name](initial_pose=self.drive.initial_pose, **values)

    def go(self, seconds, spoil=None):
        return self.take(self.drive.go(seconds, spoil))

    def take(self, messages):
        rows = feed(self.pipeline, [(stamp, topic, body) for topic, _, stamp, body in messages])
        assert all(math.isfinite(sum(row.pose)) for row in rows)
        estimates = [row.estimate for row in rows if row.estimate]
        for estimate in estimates:
            variances = np.linalg.eigvalsh(estimate.covariance)
            assert 0 < variances[0] <= variances[-1] < math.inf
            if estimate.status is Status.TRACKING:
                axes = self.pipeline.dimension
                sigma = math.sqrt(np.trace(estimate.covariance[:axes, :axes]))
                assert self.error(estimate) < NEAR + 3 * sigma
        return estimates

    def error(self, estimate):
        return self.drive.error(estimate.stamp, estimate.pose)

    def complaints(self):
        return "; ".join([*self.pipeline.faults(), *self.pipeline.warnings()])

    def assert_tracks(self, estimates, within=NEAR):
        assert estimates[-1].status is Status.TRACKING
        assert self.error(estimates[-1]) < within
        assert any(estimate.observations for estimate in estimates[-3:])
        assert not self.complaints()


@pytest.fixture(params=PIPELINES)
def run(request):
    run = Run(request.param)
    run.assert_tracks(run.go(2))
    return run


@pytest.mark.parametrize("name", faults.harmless())
def test_a_harmless_fault_costs_neither_pose_nor_map(run, name):
    estimates = run.go(3, faults.harmless()[name])
    run.assert_tracks(estimates)
    assert len(estimates) >= 18
    estimates += run.go(1)
    assert {estimate.status for estimate in estimates} == {Status.TRACKING}
    assert max(map(run.error, estimates)) < NEAR
    assert not run.pipeline.counters["time_jumps"]


@pytest.mark.parametrize("name", faults.named())
def test_a_fault_is_named_while_it_lasts_and_then_overcome(run, name):
    spoil, words = faults.named()[name]
    run.go(3, spoil)
    assert words in run.complaints()
    run.go(2)
    run.assert_tracks(run.go(2))


@pytest.mark.parametrize("name", ["all-NaN scans", "an optical frame as the mount"])
def test_a_blind_robot_is_not_tracking(run, name):
    last = run.go(2, faults.named()[name].spoil)[-1]
    assert (last.status, "odometry alone" in last.reason) == (Status.LOST, True)


@pytest.mark.parametrize("name", ["two publishers of odometry", "TF without odometry"])
def test_odometry_that_is_half_there_is_followed(run, name):
    estimates = run.go(4, faults.named()[name].spoil)
    assert len(estimates) >= 38
    assert {estimate.status for estimate in estimates} == {Status.TRACKING}
    assert max(map(run.error, estimates)) < NEAR


@pytest.mark.parametrize(
    "silent", [SCAN, ODOMETRY, SCAN + ODOMETRY], ids=["scans", "odometry", "all"]
)
def test_a_gap_of_30_s(run, silent):
    run.go(30, faults.without(silent))
    # It has driven on to new ground, where only a given map can tell how far odometry has drifted.
    has_map = isinstance(run.pipeline, LocalizerPipeline)
    estimates = run.go(8)
    run.assert_tracks(estimates, within=NEAR if has_map else math.inf)
    assert max(map(run.error, estimates)) < 5.0


@pytest.mark.parametrize("seconds", [2, 8])
@pytest.mark.parametrize("silent", [ODOMETRY, SCAN + ODOMETRY], ids=["odometry", "all"])
@pytest.mark.parametrize("name", ["localizer", "mapper"])
def test_a_base_that_restarts_while_the_robot_rolls_on_is_found_again(name, silent, seconds):
    run, anew = Run(name), faults.restarted()
    run.go(faults.SCENE.route.length / faults.SCENE.route.speed + 6)  # to ground that is mapped
    run.go(seconds, faults.without(silent))
    estimates = run.go(6, anew)
    run.assert_tracks(estimates)


def test_each_lap_of_a_looping_bag_tracks(run):
    lap = run.drive.go(8)
    for _ in range(3):
        run.assert_tracks(run.take(lap))
    assert run.pipeline.counters["time_jumps"] == 2


def test_a_clock_that_is_set_minutes_ahead_and_back(run):
    run.assert_tracks(run.go(3, faults.shifted(ALL, 600 * faults.SECOND)))
    run.assert_tracks(run.go(3))


@pytest.mark.parametrize("source", ["tf", "topic"])
@pytest.mark.parametrize("frames", [("odom",), ("odom", "base_link", "laser")])
@pytest.mark.parametrize("name", PIPELINES)
def test_frames_that_are_renamed_on_the_way_are_followed(name, frames, source):
    run = Run(name, odom_source=source)
    run.go(3)
    for spoil in faults.renamed(lambda frame: f"r1/{frame}" if frame in frames else frame), None:
        run.assert_tracks(run.go(5, spoil))
        assert run.pipeline.odometry.frames.odom == ("r1/odom" if spoil else "odom")
    assert run.pipeline.counters["odometry_frame_changes"] == 2


@pytest.mark.parametrize("name", PIPELINES)
def test_clouds_of_any_layout_give_one_result_and_short_ones_are_named(name):
    results = []
    for spoil in faults.CLOUDS.values():
        run = Run(name, cloud_topics="points")
        run.assert_tracks(estimates := run.go(2, spoil))
        results.append([estimate.pose for estimate in estimates])
    assert results[0] == results[1] == results[2]
    assert not run.go(1, faults.SHORT_CLOUDS.spoil)[1:]
    assert faults.SHORT_CLOUDS.words in run.complaints()
    run.assert_tracks(run.go(1, spoil))


@pytest.mark.parametrize("name", faults.INITIAL_POSES)
def test_no_initial_pose_leads_it_astray(run, name):
    run.go(2)
    pose, covariance = faults.INITIAL_POSES[name]
    run.pipeline.add_initial_pose(posed(0, "map", pose or run.drive.simulation.pose, covariance))
    run.assert_tracks(run.go(12 if pose else 2))


RIGS = {
    "radar": ("town", "radar"),
    "camera": ("town", "camera"),
    "boxes": ("town", "boxes"),
    "cloud": ("trail", "lidar"),
    "6-DoF camera": ("drone", "camera"),
    "6-DoF tags": ("drone_tags", "tags"),
}


@pytest.fixture(params=RIGS)
def rig(request):
    """FastSLAM with one other sensor, and that sensor's topics."""
    name, sensor = RIGS[request.param]
    scene = scene_named(name).with_sensors(sensor)
    run = Run("fastslam", scene, **read_parameters(scene.preset, "fastslam"))
    while not any(estimate.observations for estimate in run.go(2)):  # tags are far apart
        pass
    return run, tuple(scene.sensors[0].types)


def carries_on(run, seconds=2):
    estimates = run.go(seconds * 5 if run.pipeline.coasting() else seconds)
    assert estimates[-1].status is Status.TRACKING
    assert any(estimate.observations for estimate in estimates)
    assert not run.complaints()


def test_any_sensor_in_any_dimension_bears_faults_of_time_and_odometry(rig):
    run, topics = rig
    for spoil in (
        faults.shifted((*ALL, *topics), -51 * faults.MS),
        faults.late(ODOMETRY, 300 * faults.MS),
        lambda message: [message, message],
        faults.now_and_then(faults.restamped(ODOMETRY + topics, lambda _: 0)),
        faults.rotations(3.0),
        faults.now_and_then(faults.rotations(math.nan)),
        faults.covariances(0.0, 1e300, -1.0, math.nan),
        faults.restarted(),
    ):
        run.go(0.6, spoil)
        run.go(0.4)
    carries_on(run)


def test_any_sensor_s_wild_numbers_lead_to_no_wrong_pose(rig):
    run, topics = rig
    run.go(4, faults.poisoned(topics, seed=0))
    carries_on(run)


@pytest.mark.parametrize("rig", [name for name in RIGS if "tags" not in name], indirect=True)
def test_any_sensor_s_clock_and_mount_are_named(rig):
    run, topics = rig
    for spoil, words in (
        (faults.restamped(topics, lambda _: 0), "are zero"),
        (faults.shifted(topics, 300 * faults.SECOND), "s ahead of odometry's"),
        (faults.on(topics, lambda body: setattr(body.header, "frame_id", "other")), "its mount"),
    ):
        run.go(1, spoil)
        assert words in run.complaints()
        carries_on(run, 1.5)
