"""What is said of a recording that can be read only in part."""

from pathlib import Path

from smc_localization.base.errors import InputError


class DamageError(InputError):
    """The recording cannot be read beyond some point."""


def cut_short(path: Path) -> str:
    """Return the warning about a file of which nothing but the end is lost."""
    return f"{path} is cut short or was not closed, and was read as far as it goes"
