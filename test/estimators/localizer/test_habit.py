import pytest

from smc_localization.estimators.localizer.habit import Habit


@pytest.mark.parametrize(
    ("through_so_far", "change", "through", "is_break"),
    [
        (0.0, 0.08, 0.06, True),  # carried into a like aisle
        (0.0, 0.08, 0.0, False),  # someone steps out
        (0.0, 0.01, 0.06, False),  # an emptied rack comes into view
        (0.06, 0.08, 0.06, False),  # someone steps out beside it
        (0.06, 0.3, 0.0, True),
    ],
)
def test_a_slight_change_is_a_break_only_if_beams_begin_to_pass_walls(
    through_so_far, change, through, is_break
):
    habit = Habit()
    assert not any(habit.note(0.01, through_so_far, 0.9) for _ in range(40))
    assert habit.note(change, through, 0.9) == is_break


@pytest.mark.parametrize(
    ("change", "closeness", "is_break"), [(0.08, 0.6, True), (0.08, 0.8, False), (0.01, 0.6, False)]
)
def test_a_slight_change_is_a_break_if_the_beams_end_much_further_from_the_walls(
    change, closeness, is_break
):
    habit = Habit()
    assert not any(habit.note(0.01, 0.06, 0.9) for _ in range(40))
    assert habit.note(change, 0.06, closeness) == is_break
