import numpy as np
import pytest

from smc_localization.maps.likelihood_field import NATS_PER_SCORE
from smc_localization.models.scan import choose_beams
from smc_localization.models.scan_likelihood import score_poses, scoring_scratch


@pytest.mark.parametrize(("count", "beams"), [(1, 0), (3, 1), (700, 61)])
def test_scores_are_those_of_the_plain_sum(count, beams):
    random = np.random.default_rng(count)
    scores = np.pad(random.integers(0, 256, (40, 60), np.uint8), 1)
    # In eighths, and at right angles, so that single precision is exact. Some are off the field.
    places = random.integers(-80, 600, (2, count)) / 8
    headings = 1j ** random.integers(0, 4, count)
    points = random.integers(-200, 200, (beams, 2)) / 16
    ends = (places[0] + 1j * places[1])[:, None] + headings[:, None] * (points @ (2, 2j))
    cells = scores[ends.imag.clip(0, 41).astype(int), ends.real.clip(0, 61).astype(int)]
    poses, out = np.array([*places, headings.real, headings.imag], np.float32), np.zeros(count)
    score_poses(scores, 0.5, points, 0.25, poses, scoring_scratch(count), out, 0, count)
    assert out == pytest.approx(cells.sum(axis=1) * 0.25 * NATS_PER_SCORE)


def chosen(ranges, room):
    angles = np.linspace(-1.5, 1.5, len(ranges))
    hits, points = (
        np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles)]),
        np.zeros((room, 2)),
    )
    count, apart = choose_beams(hits, (0.0, 0.0), 0.3, points, np.zeros((2, len(hits))))
    return np.hypot(*points[:count].T), apart


def test_a_near_obstacle_gets_no_more_beams_than_its_length_deserves():
    ranges, apart = chosen(np.repeat([0.3, 8.0], 300), 60)
    assert apart == 60
    assert (ranges < 1).sum() <= 4


def test_all_finite_hits_are_chosen_if_there_is_room():
    ranges, apart = chosen(np.array([0.1] * 50 + [np.nan, np.inf]), 60)
    assert len(ranges) == 50
    assert apart < 5


@pytest.mark.parametrize(("every", "kept"), [(40, True), (3, False)])
def test_a_few_specks_are_posts_and_many_are_clutter(every, kept):
    ranges = np.full(200, 9.0)
    ranges[10:-10:every] = 2.0
    assert (chosen(ranges, 200)[0] < 3).any() == kept
