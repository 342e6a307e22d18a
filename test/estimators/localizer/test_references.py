"""The localizer's tuned kernels against plain numpy."""

from collections import Counter

import numpy as np
import pytest
from scipy.special import softmax

from smc_localization.estimators.localizer.hypothesis import audit, hypotheses_at
from smc_localization.estimators.localizer.parameters import LocalizerParameters
from smc_localization.estimators.localizer.particles import Particles
from smc_localization.estimators.localizer.search import SAME_PLACE, distinct
from smc_localization.estimators.localizer.sweep import _RUN, _score_runs
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid
from smc_localization.maps.likelihood_field import NATS_PER_SCORE, likelihood_field

WALLS = np.pad(np.zeros((200, 200), np.int8), 1, constant_values=100)
FIELD, FRAME = likelihood_field(OccupancyGrid(WALLS, 0.05, (-5.05, -5.05, 0.0)))


def test_the_sweep_keeps_the_best_heading_of_the_plain_sums():
    random, size = np.random.default_rng(0), 2 * _RUN + 300
    levels, is_open = random.integers(0, (5, 2), (size, 2), np.uint8).T.copy()
    offsets, best = random.integers(-3000, 3000, (2, 5, 40)), np.zeros((2, size), np.uint16)
    _score_runs(levels, is_open, np.arange(0, size, _RUN), offsets, np.zeros(_RUN, np.uint8), best)
    sums = np.pad(levels, 3000)[3000 + offsets[..., None] + np.arange(size)].sum(2, int)
    assert (best >> 8 == sums.max(1) * is_open).all()
    chosen = np.take_along_axis(sums, (best & 0xFF)[:, None], 1)[:, 0]
    assert (chosen * is_open == best >> 8).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_audit_counts_beams_on_and_through_the_walls_of_a_square(seed):
    random = np.random.default_rng(seed)
    place, angles = random.uniform(-1, 1, 2), random.uniform(-np.pi, np.pi, 60)
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    to_wall = ((5.0 * np.sign(rays) - place) / rays).min(1)
    more = random.choice([-1.0, 0.0, 0.7], 60)
    rows = hypotheses_at(np.array([[*(place - FRAME[:2]), 0.0]]), np.eye(3))
    audit(rows, FIELD, rays * (to_wall + more)[:, None], (0.0, 0.0))
    assert rows[0]["hits"] == pytest.approx((more == 0).mean())
    assert rows[0]["through"] == pytest.approx((more > 0).mean())


def test_distinct_keeps_what_a_greedy_pass_keeps():
    places = np.random.default_rng(0).uniform(0, 3, (200, 2))
    kept = []
    for place in places:
        if all(np.hypot(*(place - other)) >= SAME_PLACE for other in kept):
            kept.append(place)
    rows = hypotheses_at(np.column_stack([places, np.ones(200)]), np.eye(3))
    assert np.array_equal(distinct(rows)["pose"][:, :, 2], kept)


def test_particles_take_the_step_of_their_hypothesis_with_its_noise():
    start, step = Transform.planar(6.0, 5.0, 0.7), Transform.planar(0.3, 0.1, -0.2)
    rows = hypotheses_at(np.array([[start.x, start.y, start.yaw]]), 1e-12 * np.eye(3))
    particles = Particles(LocalizerParameters(particles=20_000))
    particles.draw(rows, FIELD.cell, 1)
    rows[0]["pose"], rows[0]["motion"]["step"] = (start @ step).matrix(), step.matrix()
    rows[0]["noise"] = np.diag([0.2, 0.2, 0.3]) ** 2
    particles.follow(rows, FIELD, np.zeros((0, 2)), 1.0, 2)
    moved, end = particles.matrices(FIELD.cell), start @ step
    found = np.column_stack([moved[:, :, 2], np.arctan2(moved[:, 1, 0], moved[:, 0, 0])])
    low, middle, high = np.percentile(found, [15.9, 50, 84.1], axis=0)
    assert middle == pytest.approx([end.x, end.y, end.yaw], abs=0.02)
    assert (high - low) / 2 == pytest.approx([0.2, 0.2, 0.3], rel=0.15)
    assert np.linalg.det(moved[:, :, :2]) == pytest.approx(1.0, abs=1e-5)


def test_blocks_weigh_and_resample_as_one_cloud_does():
    count, points = 20_000, np.column_stack([np.full(9, 5.0), np.linspace(-2, 2, 9)])
    rows = hypotheses_at(np.array([[*np.negative(FRAME[:2]), 0.0]]), 0.01 * np.eye(3))
    rows[0]["motion"]["step"] = np.eye(2, 3)
    particles, log_weights = Particles(LocalizerParameters(particles=count)), 0.0
    particles.draw(rows, FIELD.cell, 1)
    for key in (2, 3):
        ess = particles.follow(rows, FIELD, points, 0.2, key)[0]
        poses = particles.matrices(FIELD.cell)
        ends = (poses[:, :, :2] @ points.T + poses[:, :, 2:]) / FIELD.cell
        col, row = ends.astype(int).clip(0, len(FIELD.scores) - 1).transpose(1, 0, 2)
        log_weights += 0.2 * NATS_PER_SCORE * FIELD.scores[row, col].sum(1)
    weights = softmax(log_weights)
    assert abs(particles.weights - weights).sum() < 1e-3  # a few beams round to another cell
    assert ess == pytest.approx(1 / (weights**2).sum(), rel=1e-3)
    assert rows[0]["guess"][:, 2] == pytest.approx(weights @ poses[:, :, 2], abs=1e-4)
    parents, expected = poses[:, 0, 2] + 1j * poses[:, 1, 2], count * particles.weights
    particles.resample(FIELD.cell, 4)
    children = Counter(particles.matrices(FIELD.cell)[:, :, 2] @ (1, 1j))
    assert abs([children[each] for each in parents] - expected).max() < 1.1
