"""Parameters, each declared once as a field of a frozen dataclass beside the part that uses it.

ROS declarations, YAML files, `-p` and the reference table all come from those fields.
"""

import dataclasses
import difflib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from smc_localization.base.errors import SettingError

Value = TypeVar("Value", bool, int, float, str)
Group = TypeVar("Group")

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Declaration:
    """All that is known of one parameter. Its type is that of its default."""

    default: Any
    description: str
    unit: str = ""
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()

    @property
    def allowed(self) -> str:
        """The values that it takes, in words."""
        if self.choices:
            return "one of " + ", ".join(self.choices)
        limits = f" from {self.limits[0]:.10g} to {self.limits[1]:.10g}" if self.limits else ""
        return _KINDS[type(self.default)] + limits

    def checked(self, name: str, value: object) -> Any:
        """Return `value` in this parameter's type, or say what is wrong with it."""
        converted = _convert(value, type(self.default))
        if (
            converted is None
            or (self.choices and converted not in self.choices)
            or (self.limits and not self.limits[0] <= converted <= self.limits[1])
        ):
            raise SettingError(f"parameter {name} must be {self.allowed}, not {value!r}", name)
        return converted


def _convert(value: Any, kind: type) -> Any:
    if kind in (bool, str) or isinstance(value, bool):
        return value if type(value) is kind else None
    try:
        number = float(value)  # YAML reads 1e-3 as text
    except (TypeError, ValueError, OverflowError):
        return None
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        return None
    return kind(number)


def parameter(
    default: Value,
    description: str,
    unit: str = "",
    limits: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
) -> Value:
    """Declare a field of a `Parameters` dataclass."""
    declaration = Declaration(default, description, unit, limits, choices)
    return dataclasses.field(default=default, metadata={"declaration": declaration})


@dataclass(frozen=True)
class Parameters:
    """A group of parameters, checked when it is made. Groups combine by inheritance."""

    def __post_init__(self) -> None:
        for name, declaration in self.declarations().items():
            object.__setattr__(self, name, declaration.checked(name, getattr(self, name)))

    @classmethod
    def declarations(cls) -> dict[str, Declaration]:
        """Return the declarations by name."""
        return {field.name: field.metadata["declaration"] for field in dataclasses.fields(cls)}

    @classmethod
    def from_values(cls: type[Group], values: Mapping[str, object]) -> Group:
        """Build the group from users' values; the rest keep their defaults."""
        assert issubclass(cls, Parameters)
        for name in values:
            if name not in cls.declarations():
                hint = nearest(name, cls.declarations())
                raise SettingError(f"unknown parameter {name}{hint}", name)
        return cls(**values)

    def values(self) -> dict[str, Any]:
        """Return the values by name."""
        return dataclasses.asdict(self)


def nearest(name: str, known: Iterable[str]) -> str:
    """Return the end of an error message that points to the known name most like `name`."""
    return f"; did you mean {difflib.get_close_matches(name, list(known), 1, 0)[0]}?"
