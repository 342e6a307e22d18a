"""Runs searches for the jury, a slice at each update, so that none holds up the pose."""

from collections.abc import Generator

import numpy as np

from smc_localization.base.arrays import Records
from smc_localization.estimators.given import odometry_matrices
from smc_localization.estimators.localizer.beams import View
from smc_localization.estimators.localizer.hypothesis import (
    STRAY_THROUGH,
    correct,
    inherit,
    predict,
)
from smc_localization.estimators.localizer.jury import Jury
from smc_localization.estimators.localizer.search import merits, search_everywhere, search_near
from smc_localization.estimators.localizer.sweep import Lattice
from smc_localization.geometry.transform import Transform
from smc_localization.maps.likelihood_field import LikelihoodField
from smc_localization.models.scan import Scan
from smc_localization.models.scan_change import OUTLINE
from smc_localization.models.scan_matching import with_runs

_URGENT_SLICES = 100  # in one update
_AROUND = np.diag([0.5, 0.5, 0.25]) ** 2  # where a contradicted incumbent may have slipped from
_TRIES_AROUND, _KEPT_AROUND, _PERIOD_AROUND = 12, 2, 8  # the last in contradicting scans
_FEW_HITS = 0.6  # below which every such scan is looked into
_NO_OUTLINE = np.zeros(1, OUTLINE)


class Scout:
    """Slices are counted, not timed, so a run repeats exactly."""

    def __init__(self, field: LikelihoodField, lattice: Lattice, model: Records) -> None:
        self._field, self._lattice, self._model = field, lattice, model
        self._search: Generator[None, None, Records] | None = None
        self._path: list[Transform] = []  # odometry's, since the search's scan
        self._contradictions = 0

    @property
    def is_busy(self) -> bool:
        """Whether a search of the whole map is under way."""
        return self._search is not None

    def cancel(self) -> None:
        """Drop the search that is under way."""
        self._search = None

    def serve(self, jury: Jury, view: View, odometry: Transform) -> bool:
        """Start or go on with what the jury needs. Say whether that has changed its leader."""
        changed = jury.has_incumbent and self._look_around(jury, view)
        if self._search is None and jury.wants_search:
            scan, self._path = Scan(view.apart.copy(), view.origin), []
            self._search = search_everywhere(self._field, self._lattice, scan)
        if self._search is None:
            return changed
        self._path.append(odometry)
        try:
            for _ in range(_URGENT_SLICES if jury.is_urgent else 1):
                next(self._search)
        except StopIteration as done:
            self._search, found = None, done.value[: jury.room]
            changed |= jury.admit(self._caught_up(found, jury, self._path, view))
        return changed

    def _look_around(self, jury: Jury, view: View) -> bool:
        if jury.rows[0]["through"] < 2.0 * STRAY_THROUGH:
            return False
        self._contradictions += 1
        if jury.rows[0]["hits"] > _FEW_HITS and self._contradictions % _PERIOD_AROUND:
            return False
        pose, scan = jury.rows[0]["pose"], Scan(view.apart, view.origin)
        found = search_near(self._field, pose, _AROUND, scan, _TRIES_AROUND, view.key)
        return jury.challenge(self._caught_up(found[:_KEPT_AROUND], jury, [Transform()], view))

    def _caught_up(self, found: Records, jury: Jury, path: list[Transform], view: View) -> Records:
        """Return what was found at the start of odometry's `path`, at its end, the best first."""
        inherit(found, jury.rows[0])
        predict(found, self._model, odometry_matrices(path, 2), 0.0)
        points = with_runs(view.apart)
        correct(found, self._field, points, len(points), 1.0, view.origin, _NO_OUTLINE, False)
        return found[np.argsort(-merits(found), kind="stable")]
