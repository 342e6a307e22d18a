import pytest

from smc_localization.estimators.localizer.standing import Standing


def is_given_up(standing, fits):
    return any(standing.is_disproved_by(fit, 1.0, True, False) for fit in fits)


@pytest.mark.parametrize(
    ("given", "at_first", "given_up"),
    [
        (False, 0.7, True),  # a corner of another building
        (False, 0.95, False),  # emptied racks in the right one
        (True, 0.5, False),  # a pose that was given among them
    ],
)
def test_beams_through_walls_end_only_a_found_pose_that_never_fitted_well(
    given, at_first, given_up
):
    assert is_given_up(Standing(given), [at_first] * 20 + [-0.2] * 20) == given_up


def test_a_false_claim_asks_more_of_the_next_until_one_has_fitted_well():
    standing = Standing(False)
    usual = standing.chance
    standing.note_false_claim()
    assert not is_given_up(standing, [0.7] * 50)
    assert standing.chance > usual
    assert not is_given_up(standing, [0.95] * 20)
    assert standing.chance == usual
