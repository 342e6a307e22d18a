"""The limits on time that the whole pipeline shares, in nanoseconds."""

from smc_localization.geometry.buffer import HISTORY, SECOND

# A stamp this far before its predecessor starts a new run, as when a bag loops. Less is jitter.
JUMP = 2 * SECOND
# How long data waits for odometry or a mount, and how far behind odometry it may arrive.
PATIENCE = HISTORY // 2

_SILENT_PERIODS = 3
_LONGEST_PERIOD = 5 * SECOND


class Pulse:
    """The rhythm of something that recurs, which tells a pause from a silence."""

    def __init__(self) -> None:
        self.last: int | None = None
        self._period = SECOND // 2

    def beat(self, time: int) -> None:
        """Note an occurrence."""
        if self.last is not None:
            # Quick to rise and slow to fall, because bursts make most intervals look short.
            self._period = max(min(time - self.last, _LONGEST_PERIOD), self._period * 7 // 8)
        self.last = time

    def silent(self, now: int) -> bool:
        """Say whether several periods have passed without an occurrence, or there never was one."""
        return self.last is None or now - self.last > _SILENT_PERIODS * self._period


def seconds(nanoseconds: int) -> str:
    """Return the size of an offset, for a message."""
    return f"{abs(nanoseconds) / SECOND:,.2f} s"
