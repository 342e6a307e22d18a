"""How well one lidar's scans usually fit."""

_MEMORY = 0.1  # the weight of the newest scan
_LEAST_DROP, _DEVIATIONS = 0.25, 4.0


class Habit:
    """A running mean and deviation. In a crowd the fit jumps about, and a drop means less."""

    def __init__(self, fit: float) -> None:
        self.fit, self._deviation = fit, 0.0
        self.was_broken = False  # by the last scan

    def is_broken_by(self, fit: float) -> bool:
        """Say whether a fit is suddenly much worse."""
        return self.fit - fit > max(_LEAST_DROP, _DEVIATIONS * self._deviation)

    def note(self, fit: float) -> None:
        """Take in one more scan."""
        self.was_broken = self.is_broken_by(fit)
        self._deviation += _MEMORY * (abs(fit - self.fit) - self._deviation)
        self.fit += _MEMORY * (fit - self.fit)
