"""The error of a recording that can be read only in part."""

from smc_localization.base.errors import InputError


class DamageError(InputError):
    """The recording cannot be read beyond some point."""
