"""Ray-cast scans of a robot that drives or stands, with odometry that always says it drives."""

import math
from itertools import pairwise

import numpy as np
import pytest

from smc_localization.geometry.transform import IDENTITY, Transform
from smc_localization.models.scan import Scan
from smc_localization.models.standstill import Standstill
from smc_localization.sim.world import Rays, World, box

ANGLES = np.radians(np.arange(-180.0, 180.0, 0.5))
STEP = Transform(0.15)
PILLARS = [(x, y, 0.12, 1.0) for x, y in [(-4, 1), (-2, -1.3), (7, 1.4), (9, -1), (11, 0.6)]]


def corridor(pillars=(), width=4.0):
    return World(np.reshape(pillars, (-1, 4)), np.array(box(0.0, 0.0, 400.0, width, 0.0, 1.0)))


def scans(world, steps, riders=(), angles=ANGLES, pose=IDENTITY):
    """Yield a scan before and after each step. `riders` are posts in the robot's frame."""
    random = np.random.default_rng(0)
    for step in [IDENTITY, *steps]:
        pose @= step
        posts = np.reshape([(*(pose @ Transform(*at))[:2], 0.1, 1.0) for at in riders], (-1, 4))
        x, y = np.outer(pose[:2], np.ones(len(angles)))
        ranges = world.cast(Rays(x, y, angles + pose.yaw, 12.0), posts)[0]
        ranges += random.normal(0.0, 0.01, len(angles))
        rays, found = np.column_stack([np.cos(angles), np.sin(angles)]), np.isfinite(ranges)
        yield Scan(rays[found] * ranges[found, None])


def handed_on(views, step=STEP):
    """Return where an estimator that believes what it is given ends up at each scan."""
    standstill, odometry, poses = Standstill(), IDENTITY, [IDENTITY]
    for k, scan in enumerate(views):
        path = [odometry, odometry := odometry @ step if k else odometry]
        poses.append(standstill.without_spin(path, scan)[-1])
        standstill.note(poses[-1:])
    return poses[1:]


def is_untouched(views, step=STEP):
    poses = handed_on(views, step)
    return all(math.dist((a @ step)[:2], b[:2]) < 1e-9 for a, b in pairwise(poses))


@pytest.mark.parametrize("step", [0.02, 0.15, 0.5])
@pytest.mark.parametrize("angles", [ANGLES, ANGLES[180:540]], ids=["all round", "ahead"])
def test_a_spin_is_taken_out_and_the_drive_after_it_is_not(step, angles):
    drive = [Transform(step)] * round(2.0 / step)
    views = scans(corridor(PILLARS), drive + [IDENTITY] * 3 * len(drive) + drive, angles=angles)
    ways = np.array([pose.x for pose in handed_on(views, Transform(step))]) - step * len(drive)
    assert np.abs(ways[2 * len(drive) : 4 * len(drive)]).max() < 0.13
    assert ways[-1] == pytest.approx(step * len(drive), abs=0.15)


def test_only_what_the_estimate_has_followed_is_undone():
    standstill, views = Standstill(), scans(corridor(PILLARS), [IDENTITY] * 5)
    for k, scan in enumerate(views):
        path = [Transform(0.15 * max(k - 1, 0)), Transform(0.15 * k)]
        *_, end = standstill.without_spin(path, scan)
        standstill.note([IDENTITY])
    assert standstill.spinning
    assert end.x == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize("error", [0.0, 0.01, 0.08], ids=str)
@pytest.mark.parametrize("width", [1.5, 4.0, 16.0])
def test_a_bare_corridor_is_no_standstill_even_if_odometry_veers(error, width):
    assert is_untouched(scans(corridor(width=width), [STEP] * 40), Transform.planar(0.15, 0, error))


def test_nor_is_one_that_bends():
    rims = np.outer([5.0, 8.0], np.exp(1j * np.linspace(0.0, math.tau, 400))) + 6.5j
    starts, ends = rims[:, :-1].ravel(), rims[:, 1:].ravel()
    walls = np.column_stack([starts.real, starts.imag, ends.real, ends.imag, np.ones(len(ends))])
    step = Transform.planar(6.5 * math.sin(0.04), 6.5 * (1.0 - math.cos(0.04)), 0.04)
    assert is_untouched(scans(World(np.zeros((0, 4)), walls), [step] * 40), step)


def test_the_robots_own_posts_and_two_people_who_keep_pace_are_none():
    riders = [(0.6, 0.6), (-0.6, 0.6), (-0.6, -0.6), (0.6, -0.6), (3.0, 0.5), (-2.5, 0.0)]
    assert is_untouched(scans(corridor(), [STEP] * 40, riders))


def test_nor_is_a_train_of_carts_that_has_been_seen_to_come_along():
    legs = [(-x, y) for x in (2.0, 3.5, 5.0) for y in (-0.6, 0.6)]
    pillars = [(x, y, 0.2, 1.0) for x in (-14, -3, 0, 3, 6, 8) for y in (-1.6, 1.6)]
    assert is_untouched(scans(corridor(pillars), [STEP] * 200, legs))


def test_nor_is_a_scan_that_is_sent_twice():
    views = list(scans(corridor(PILLARS), [STEP] * 20))
    views[10] = views[9]
    assert is_untouched(views)


def test_nor_are_empty_and_broken_scans():
    for hits in np.zeros((0, 2)), np.full((50, 2), np.nan), np.full((50, 2), np.inf):
        assert is_untouched([Scan(hits)] * 10)
