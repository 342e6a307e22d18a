import numpy as np
import pytest

from benchmarks.kidnaps import judge
from benchmarks.simulated import Track
from smc_localization.offline.evaluation import Alignment

# The map is turned by a right angle and shifted in the world.
PLACED = Alignment(np.array([(0.0, -1.0), (1.0, 0.0)]), np.array([5.0, 0.0]))


def track_of(statuses, errors):
    """A row a second at 2 m/s along x, and 100 m more at second 5. Errors are along the map's x."""
    seconds = np.arange(10.0)
    truth = np.column_stack([2 * seconds + 100 * (seconds >= 5), 0 * seconds])
    positions = (truth - PLACED.shift) @ PLACED.rotation + np.outer(errors, (1, 0))
    words = {"s": "searching", "t": "tracking", "l": "lost"}
    statuses = np.array([words[letter] for letter in statuses])
    covariances = np.tile(np.diag([0.1, 0.001]) ** 2, (10, 1, 1))
    return Track(seconds, positions, positions, truth, statuses, seconds != 9, covariances)


def test_a_try_is_judged_by_the_way_driven_and_only_a_right_pose_counts_as_found():
    track = track_of("sttttt" + "lltt", [9, 9, 0.2, 0.3, 0, 100, 100, 0, 0.2, 0])
    outcome = judge(track, PLACED, kidnap_at=5.0, tolerance=2.0)
    assert outcome[:3] == pytest.approx((4.0, 1.0, 6.0))
    assert (outcome.updates, outcome.wrong, outcome.tracking, outcome.covered) == (9, 2, 6, 3)


def test_what_never_happens_takes_for_ever():
    track = track_of("s" * 10, [0] * 10)
    assert judge(track, PLACED, 5.0, 2.0)[:3] == (np.inf,) * 3
    assert track.rms_once_found(PLACED) == np.inf


def test_rows_count_from_the_first_fix_even_if_it_is_lost_again():
    track = track_of("sssssstlll", [9] * 6 + [0, 0, 0, 2])
    assert track.rms_once_found(PLACED) == pytest.approx(1.0)
