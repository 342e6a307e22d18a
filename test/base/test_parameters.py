import math
from dataclasses import dataclass

import pytest

from smc_localization.base.errors import InputError
from smc_localization.base.parameters import Parameters, parameter


@dataclass(frozen=True)
class Numbers(Parameters):
    count: int = parameter(5, "A count.", limits=(1, 10))
    length: float = parameter(0.5, "A length.", "m", (0.0, 2.0))


@dataclass(frozen=True)
class Words(Parameters):
    mode: str = parameter("fast", "A mode.", choices=("fast", "slow"))
    loud: bool = parameter(False, "A switch.")


@dataclass(frozen=True)
class Both(Numbers, Words):
    pass


def test_groups_combine_and_keep_their_defaults():
    values = Both.from_values({"loud": True}).values()
    assert values == {"count": 5, "length": 0.5, "mode": "fast", "loud": True}
    assert Both.declarations()["length"].unit == "m"


@pytest.mark.parametrize(
    ("name", "given", "taken"),
    [("length", 2, 2.0), ("length", "1e-3", 0.001), ("count", 10.0, 10), ("count", "1", 1)],
)
def test_a_number_takes_the_declared_type(name, given, taken):
    value = getattr(Both.from_values({name: given}), name)
    assert (value, type(value)) == (taken, type(taken))


@pytest.mark.parametrize(
    ("name", "values", "allowed"),
    [
        ("count", [0, 11, 2.5, True, None, "many", [3], 10**400], "a whole number from 1 to 10"),
        ("length", [-0.1, math.nan, math.inf, "0,5", ""], "a number from 0 to 2"),
        ("mode", ["Fast", 1, None], "one of fast, slow"),
        ("loud", [1, "maybe"], "true or false"),
    ],
)
def test_a_bad_value_is_answered_with_what_is_allowed(name, values, allowed):
    for value in values:
        with pytest.raises(InputError) as error:
            Both(**{name: value})
        assert str(error.value) == f"parameter {name} must be {allowed}, not {value!r}"


def test_an_unknown_name_gets_the_nearest_as_a_hint():
    with pytest.raises(InputError, match=r"unknown parameter lenght; did you mean length\?"):
        Both.from_values({"lenght": 1.0})
