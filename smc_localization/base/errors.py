"""The errors that a user can mend."""


class InputError(Exception):
    """Bad input. The message names the cause and is shown as it is, without a traceback."""


class SettingError(InputError):
    """A bad name or value. Whoever has read it from a file can add the line."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name
