"""How much contradiction a pose withstands, with no rival in sight.

A pose that has once fitted very well is in the mapped building, and outlasts emptied racks. One
that never has may be a corner of another building.
"""

_TELLING_FIT, _ESTABLISHED = 0.75, 1.5  # and the sum of what a pose must have exceeded it by
# A fit, and the sum of what a pose falls below it at which it is given up.
_CONTRADICTED, _WHEN_FRESH = (-0.4, 2.0), (-0.15, 0.8)
_UNPROVEN_IF_GIVEN = (-0.25, 0.8)
_UNPROVEN_IF_FOUND = (-0.03, 0.6)  # as the best of very many, it was bound to fit at first
_IN_A_CROWD = (-0.05, 4.0)  # which hides most of the contradiction too
_LEAST_CHANCE, _MOST_CHANCE, _CHANCE_STEP = 0.3, 0.75, 0.25


class Standing:
    """The incumbent's credit and the doubt of it, in the jury's units."""

    def __init__(self, given: bool) -> None:
        self._unproven = _UNPROVEN_IF_GIVEN if given else _UNPROVEN_IF_FOUND
        self._credit = self.doubt = 0.0
        self.chance = _LEAST_CHANCE  # the share of hits that proves nothing

    def is_disproved_by(self, fit: float, novelty: float, is_calm: bool, is_fresh: bool) -> bool:
        """Take in how a scan fits, and say whether the pose must be given up."""
        least, most_doubt = _WHEN_FRESH if is_fresh else _CONTRADICTED if is_calm else _IN_A_CROWD
        if self._credit < _ESTABLISHED:
            self._credit = max(self._credit + novelty * (fit - _TELLING_FIT), 0.0)
            if is_calm:
                least, most_doubt = max(self._unproven, (least, most_doubt))
        else:
            self.chance = _LEAST_CHANCE
        self.doubt = max(self.doubt + novelty * (least - fit), 0.0)
        return self.doubt > most_doubt

    def start_over(self) -> None:
        """Expect a pose that a search has found."""
        self._unproven, self._credit = _UNPROVEN_IF_FOUND, 0.0

    def note_false_claim(self) -> None:
        """Ask more of the next pose, since this one was disproved without a kidnap."""
        self.chance = min(self.chance + _CHANCE_STEP, _MOST_CHANCE)
