"""From one scan to the few poses that explain it best."""

from collections.abc import Generator

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.estimators.localizer.hypothesis import (
    audit,
    changes_from,
    hypotheses_at,
    mark_distinct,
    settle,
)
from smc_localization.estimators.localizer.sweep import MOST_POINTS, Lattice
from smc_localization.maps.likelihood_field import LikelihoodField
from smc_localization.models.scan import Scan, beam_weight
from smc_localization.models.scan_matching import with_runs

SAME_PLACE = 0.4  # metres
_CANDIDATES, _BATCH = 400, 8
_ROUGH = np.diag([0.5, 0.5, 0.15]) ** 2  # of a candidate, until scans narrow it
_HITS_WEIGHT = 0.4  # they vary by chance where many beams graze the walls
_GIVEN_WEIGHT = 0.03  # the fit that one nat of a given pose's Gaussian is worth


def fits(rows: Records) -> Floats:
    """Return how well the last scan fits each hypothesis, from -1 to 1."""
    return rows["hits"] - rows["through"]


def merits(rows: Records) -> Floats:
    """Return what tells look-alikes apart: two aisles may differ only by centimetres."""
    return rows["closeness"] + _HITS_WEIGHT * rows["hits"] - rows["through"]


def distinct(rows: Records) -> Records:
    """Return the hypotheses that do not repeat an earlier one."""
    kept = np.zeros(len(rows), bool)
    mark_distinct(np.ascontiguousarray(rows["pose"]), SAME_PLACE, kept)
    return rows[kept]


def search_everywhere(
    field: LikelihoodField, lattice: Lattice, scan: Scan
) -> Generator[None, None, Records]:
    """Return hypotheses, the best first. Yields between slices of the work."""
    scan = _thinned(scan)
    rows = hypotheses_at((yield from lattice.sweep(scan.hits, _CANDIDATES)), _ROUGH)
    for first in range(0, len(rows), _BATCH):
        _look_closer(rows[first : first + _BATCH], field, scan)
        yield
    return distinct(rows[np.argsort(-fits(rows), kind="stable")])


def search_near(
    field: LikelihoodField, pose: Floats, covariance: Floats, scan: Scan, tries: int, key: int
) -> Records:
    """Return hypotheses that agree with both a scan and a Gaussian guess, the best first."""
    (cos, _, x), (sin, _, y) = pose
    offsets = np.random.default_rng(abs(key)).standard_normal((tries, 3))
    offsets *= np.linspace(0.0, 1.5, tries)[:, None] ** 0.5
    starts = (x, y, np.arctan2(sin, cos)) + offsets @ np.linalg.cholesky(covariance).T
    rows = hypotheses_at(starts, _ROUGH)
    _look_closer(rows, field, _thinned(scan))
    gaps = changes_from(pose, rows["pose"])
    costs = 0.5 * (gaps @ np.linalg.inv(covariance) * gaps).sum(axis=1)
    return distinct(rows[np.argsort(_GIVEN_WEIGHT * costs - fits(rows), kind="stable")])


def _thinned(scan: Scan) -> Scan:
    count = min(len(scan.hits), MOST_POINTS)
    return scan._replace(hits=scan.hits[np.arange(count) * len(scan.hits) // count])


def _look_closer(rows: Records, field: LikelihoodField, scan: Scan) -> None:
    settle(rows, field, with_runs(scan.hits), beam_weight(len(scan.hits), len(scan.hits)))
    audit(rows, field, scan.hits, scan.origin)
