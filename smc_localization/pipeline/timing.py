"""The limits on time that the whole pipeline shares, in nanoseconds."""

from typing import Generic, TypeVar

from smc_localization.geometry.buffer import HISTORY, SECOND

Sample = TypeVar("Sample")

# A stamp this far before its predecessor starts a new run, as when a bag loops. Less is jitter.
JUMP = 2 * SECOND
# How long data waits for odometry or a mount, and how far behind odometry it may arrive.
PATIENCE = HISTORY // 2

_SILENT_PERIODS = 3
_LONGEST_PERIOD = 5 * SECOND
SHORTEST_LEAP = SECOND // 4

# What to do about stamps that are zero, and about stamps that stand still.
UNSTAMPED = "the driver must fill them in, and needs /clock if it has use_sim_time"
STUCK = "check the driver's clock, which is /clock if it has use_sim_time"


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


class StampGate(Generic[Sample]):
    """Holds back a sample whose stamp leaps, until the next shows whether it was a stray."""

    def __init__(self) -> None:
        self.held: tuple[int, Sample] | None = None

    def admit(
        self, stamps: list[int], stamp: int, sample: Sample
    ) -> tuple[list[tuple[int, Sample]], bool]:
        """Return the samples to go on with after `stamps`, and whether a stray was dropped."""
        held, self.held = self.held, None
        if not stamps:
            return [(stamp, sample)], False
        last = stamps[-1]
        period = last - stamps[-2] if len(stamps) > 1 else JUMP
        pause = min(max(SHORTEST_LEAP, _SILENT_PERIODS * period), JUMP)
        if not stamp or last - JUMP <= stamp <= last + pause:
            if stamp <= last:
                self.held = held  # this one settles nothing
            return [(stamp, sample)], held is not None and self.held is None
        if held and held[0] < stamp and (held[0] > last) == (stamp > last):
            return [held, (stamp, sample)], False
        self.held = stamp, sample
        return [], held is not None and held[0] != stamp


def seconds(nanoseconds: int) -> str:
    """Return the size of an offset, for a message."""
    return f"{abs(nanoseconds) / SECOND:,.2f} s"
