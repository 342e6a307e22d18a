"""The mapper on ray-cast scans, against the floor plan and the true path."""

import math
from functools import cache

import numpy as np
import pytest
from scipy.ndimage import binary_erosion, distance_transform_edt

from smc_localization.base.errors import InputError
from smc_localization.estimators.estimate import Status
from smc_localization.estimators.mapper.filter import Mapper
from smc_localization.estimators.mapper.hindsight import refined
from smc_localization.estimators.mapper.parameters import MapperParameters
from smc_localization.estimators.mapper.rendering import rendered
from smc_localization.geometry import planar
from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.maps.grid import FREE, OCCUPIED, UNKNOWN
from smc_localization.models.scan import Scan
from smc_localization.sim.crowd import PERSON, Crowd
from smc_localization.sim.floor_plan import floor_plan
from smc_localization.sim.offices import offices
from smc_localization.sim.world import Rays

ANGLES = np.radians(np.arange(-180.0, 180.0))
SMALL = offices(np.random.default_rng(0), (24.0, 16.0), (3.0, 5.0))


class Robot:
    """Follows a scene's route at 1 m/s, with odometry that is 3 % long and pulls to the left."""

    def __init__(self, scene=SMALL, people=0, reach=12.0, **values):
        self.scene, self.reach, self.random = scene, reach, np.random.default_rng(1)
        self.mapper = Mapper(MapperParameters.from_values({"particles": 10} | values))
        self.crowd = Crowd(scene.route)
        self.crowd.add(PERSON, people, 0.75, self.random)
        self.along, self.odometry, self.estimates, self.true_keys = 0.0, IDENTITY, [], []
        self.lidars = {"scan": ANGLES}

    @property
    def pose(self):
        return Transform.planar(*self.scene.route.pose_at(self.along))

    def scan(self, sensor):
        angles, pose = self.lidars[sensor], self.pose
        x, y = np.outer(pose[:2], np.ones(len(angles)))
        people = self.crowd.at(0.2 * len(self.estimates)).circles
        ranges = self.scene.world.cast(Rays(x, y, angles + pose.yaw, self.reach), people)[0]
        ranges += self.random.normal(0.0, 0.01, len(angles))
        rays, found = np.column_stack([np.cos(angles), np.sin(angles)]), np.isfinite(ranges)
        return Scan(rays[found] * ranges[found, None], sensor=sensor)

    def drive(self, metres, step=0.2, reported=lambda step: step):
        for _ in range(round(metres / abs(step))):
            for sensor in self.lidars:
                before, start = self.pose, self.odometry
                self.along += step / len(self.lidars) * bool(self.estimates)
                moved = reported(before.inverse() @ self.pose)
                slips = self.random.normal(0.0, 0.01, 2) * math.sqrt(abs(moved.x))
                turn = moved.yaw + 0.01 * moved.x + slips[1]
                self.odometry @= Transform.planar(1.03 * moved.x + slips[0], moved.y, turn)
                stamp = len(self.estimates) * 200_000_000
                estimate = self.mapper.update(stamp, [start, self.odometry], self.scan(sensor))
                self.estimates.append(estimate)
                if len(self.mapper.history().scans.keys) > len(self.true_keys):
                    self.true_keys.append(self.scene.route.pose_at(self.along))
        return self

    @property
    def error(self):
        return math.dist(self.estimates[-1].pose[:2], self.pose[:2])

    def key_errors(self):
        poses = refined(self.mapper.history()).keys["pose"]
        return np.hypot(*planar.difference(poses, np.array(self.true_keys))[:, :2].T)


@cache
def crowded_lap():
    return Robot(people=8).drive(1.2 * SMALL.route.length)


def test_walls_are_single_and_in_place_and_people_leave_no_trace():
    robot, plan = crowded_lap(), floor_plan(SMALL.world)
    assert robot.key_errors().max() < 0.05
    assert {estimate.status for estimate in robot.estimates} == {Status.TRACKING}
    grid = rendered(refined(robot.mapper.history()), 0.05)

    def on_plan(kind, values):
        places = (np.argwhere(grid.cells == kind)[:, ::-1] + 0.5) * 0.05 + grid.origin[:2]
        col, row = plan.to_cells(places).astype(int).T
        return values[row, col]

    off_walls = on_plan(OCCUPIED, distance_transform_edt(plan.cells != OCCUPIED))
    assert len(off_walls) > 3000
    assert (off_walls > 2).sum() <= 3
    assert not binary_erosion(grid.cells == OCCUPIED, np.ones((3, 3))).any()
    assert (on_plan(FREE, plan.cells) == UNKNOWN).mean() < 0.005
    col, row = grid.to_cells(SMALL.route.poses[:, :2]).astype(int).T
    assert (grid.cells[row, col] == FREE).all()


def test_the_particles_differ_are_resampled_and_share_their_tiles():
    robot = crowded_lap()
    poses, weights = robot.mapper.particles()
    assert len(np.unique(poses, axis=0)) > 1
    assert weights.sum() == pytest.approx(1.0)
    assert np.abs(poses[:, :2] - robot.pose[:2]).max() < 0.3
    resampled = [estimate.ess for estimate in robot.estimates if estimate.resampled]
    assert 5 < len(resampled) < len(robot.true_keys) / 2
    assert np.median(resampled) < 5
    tiles = robot.mapper._particles.tiles
    assert tiles.tile_count < 0.5 * len(poses) * tiles.state[0]["pages"]


def test_a_loop_that_the_particles_have_missed_is_closed():
    scene = offices(np.random.default_rng(2), (70.0, 30.0), (14.0, 20.0))
    robot = Robot(scene, reach=6.0).drive(0.5 * scene.route.length, 0.35)
    robot.reach = 0.5  # it sees nothing, and its wheels spin
    robot.drive(4.0, 0.35, lambda step: Transform.planar(1.3 * step.x, step.y, step.yaw))
    robot.reach = 6.0
    assert robot.drive(0.45 * scene.route.length - 8.0, 0.35).error > 0.5
    assert robot.drive(0.05 * scene.route.length + 30.0, 0.35).error < 0.3
    assert "long loops 0" not in robot.mapper.summary()


def test_a_bare_corridor_at_a_slant_to_the_cells_keeps_its_length():
    robot = Robot(offices(np.random.default_rng(0), (200.0, 30.0), (500.0, 500.0)), scale_error=0)
    robot.mapper.set_pose(Transform.planar(0.0, 0.0, 0.1), np.zeros((3, 3)))
    robot.drive(50.0)
    first, last = refined(robot.mapper.history()).keys["pose"][[0, -1]]
    x, y, _ = planar.relative(first, last)
    assert x == pytest.approx(1.03 * robot.true_keys[-1][0], rel=0.007)
    assert abs(y) < 0.3


@pytest.mark.parametrize(
    ("step", "reported"),
    [(-0.1, lambda step: step._replace(x=abs(step.x))), (0.1, lambda step: IDENTITY)],
    ids=["forwards while reversing", "frozen"],
)
def test_scans_overrule_wrong_odometry(step, reported):
    robot = Robot().drive(12.0).drive(3.0, step, reported).drive(3.0)
    assert robot.error < 0.1
    assert robot.key_errors().max() < 0.1


class Swaying(Robot):
    """Its lidar cuts banks on both sides, at another line in each scan."""

    def scan(self, sensor):
        hits = super().scan(sensor).hits.copy()
        shift, slant = self.random.normal(0.0, (0.04, 0.01))
        hits[:, 1] += shift + slant * hits[:, 0] + self.random.normal(0.0, 0.04, len(hits))
        return Scan(hits, sensor=sensor)


def test_rough_banks_that_shift_from_scan_to_scan_are_no_slip():
    odometry = Swaying().drive(18.0).mapper.history().odometry
    # The wheels never report a step to the side, so those that have one replace theirs.
    assert np.mean(np.abs(odometry["pose"][:, 1]) > 0.03) < 0.15


def test_memory_stops_growing_in_a_known_place():
    robot = Robot(offices(np.random.default_rng(0), (9.0, 7.0)), particles=4)
    lap = robot.scene.route.length
    known = len(robot.drive(7 * lap, 0.37).true_keys)
    assert len(robot.drive(6 * lap, 0.37).true_keys) < 1.1 * known
    assert robot.error < 0.1


def test_two_lidars_that_never_overlap_make_one_map():
    robot = Robot()
    robot.lidars = {"front": ANGLES[120:240], "rear": ANGLES[120:240] + math.pi}
    assert robot.drive(30.0).key_errors().max() < 0.1
    assert rendered(robot.mapper.history().scans, 0.05).origin[0] < -6.0


def test_the_map_starts_at_a_given_pose_of_any_size():
    start, robot = Transform.planar(500_000.0, 5_000_000.0, 2.0), Robot()
    robot.mapper.set_pose(start, np.zeros((3, 3)))
    assert math.dist(robot.drive(20.0).estimates[-1].pose[:2], (start @ robot.pose)[:2]) < 0.1
    grid = rendered(refined(robot.mapper.history()), 0.05)
    col, row = grid.to_cells(start.moved(np.array([[1.0, 0.0], [1.0, 1.32]]))).astype(int).T
    assert grid.cells[row[0], col[0]] == FREE
    assert (grid.cells[row[1] - 1 : row[1] + 2, col[1] - 1 : col[1] + 2] == OCCUPIED).any()


def test_it_finds_itself_in_its_map_again_and_maps_on():
    robot = Robot().drive(30.0)
    robot.mapper.forget_pose()
    robot.along, before = 8.0, len(robot.estimates)
    robot.drive(45.0)
    assert robot.estimates[before].status is Status.SEARCHING
    assert robot.estimates[-1].status is Status.TRACKING
    assert robot.key_errors().max() < 0.15
    assert robot.true_keys[-1][0] < 5.0


def test_scans_that_contradict_the_map_are_lost_and_are_not_drawn():
    robot = Robot().drive(10.0)
    keys, hits = len(robot.true_keys), 0.8 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    clear, robot.scan = robot.scan, lambda sensor: Scan(hits, sensor=sensor)
    assert robot.drive(1.4).estimates[-1].status is Status.LOST
    assert robot.estimates[-1].covariance[0, 0] > 4.0
    assert len(robot.true_keys) == keys
    robot.scan = clear
    assert robot.drive(1.0).estimates[-1].status is Status.TRACKING
    assert robot.mapper.breaks == 0


def test_a_seed_repeats_and_another_differs():
    poses = [Robot(seed=seed).drive(4.0).estimates[-1].pose for seed in (1, 1, 2)]
    assert poses[0] == poses[1] != poses[2]


def test_threads_change_nothing():
    results = []
    for threads in (1, 2):
        mapper = Robot(particles=60, threads=threads).drive(20.0).mapper
        scans = refined(mapper.history(), threads)
        results.append((mapper.particles()[0].tobytes(), scans.keys.tobytes(), mapper.summary()))
    assert results[0] == results[1]


def test_empty_and_broken_scans_leave_odometry_and_a_growing_covariance():
    robot = Robot().drive(3.0)
    before = robot.estimates[-1].covariance[0, 0]
    for hits in np.zeros((0, 2)), np.full((50, 2), np.nan), np.zeros((50, 2)):
        robot.scan = lambda sensor, hits=hits: Scan(hits, sensor=sensor)
        assert robot.drive(1.0).estimates[-1].observations == 0
    assert robot.error < 0.3
    assert before < robot.estimates[-1].covariance[0, 0] < 1.0


@pytest.mark.parametrize("values", [{"motion_model": "flying"}, {"particles": 10**6}])
def test_what_it_cannot_do_is_refused(values):
    with pytest.raises(InputError, match=next(iter(values))):
        MapperParameters.from_values(values)


@pytest.mark.parametrize(("mapped", "breaks"), [(85.0, 0), (5.0, 1)], ids=["in the map", "off it"])
def test_after_a_long_way_without_scans_it_searches_and_then_maps_on(mapped, breaks):
    robot = Robot(distance_noise=0.3, learn_odometry=False).drive(mapped)
    robot.reach = 0.5
    robot.drive(25.0).reach = 12.0
    revision = robot.mapper.revision
    assert robot.drive(14.0).estimates[-1].status is Status.TRACKING
    assert robot.mapper.revision > revision
    assert robot.mapper.breaks == breaks
    assert robot.error < (4.0 if breaks else 0.2)
