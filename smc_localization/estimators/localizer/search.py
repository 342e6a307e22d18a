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

SAME_PLACE = 0.4  # metres
_CANDIDATES, _BATCH = 400, 8
_ROUGH = np.diag([0.5, 0.5, 0.15]) ** 2  # of a candidate, until scans narrow it
_NEAR_TRIES = 200
_GIVEN_WEIGHT = 0.03  # the fit that one nat of a given pose's Gaussian is worth


def fits(rows: Records) -> Floats:
    """Return how well the last scan fits each hypothesis, from -1 to 1."""
    return rows["hits"] - rows["through"]


def distinct(rows: Records) -> Records:
    """Return the hypotheses that do not repeat an earlier one."""
    kept = np.zeros(len(rows), bool)
    mark_distinct(np.ascontiguousarray(rows["pose"]), SAME_PLACE, kept)
    return rows[kept]


def search_everywhere(
    field: LikelihoodField, lattice: Lattice, scan: Scan, model: Records
) -> Generator[None, None, Records]:
    """Return hypotheses, the best first. Yields between slices of the work."""
    scan = _thinned(scan)
    rows = hypotheses_at((yield from lattice.sweep(scan.hits, _CANDIDATES)), _ROUGH, model)
    for first in range(0, len(rows), _BATCH):
        _look_closer(rows[first : first + _BATCH], field, scan)
        yield
    return distinct(rows[np.argsort(-fits(rows), kind="stable")])


def search_near(field: LikelihoodField, given: Records, scan: Scan, model: Records) -> Floats:
    """Return the pose that best agrees with both a scan and the one hypothesis in `given`."""
    (cos, _, x), (sin, _, y) = given["pose"][0]
    centre, covariance = np.array((x, y, np.arctan2(sin, cos))), given["covariance"][0]
    tries = np.random.default_rng(0).standard_normal((_NEAR_TRIES, 3))
    tries *= np.linspace(0.0, 1.5, _NEAR_TRIES)[:, None] ** 0.5
    rows = hypotheses_at(centre + tries @ np.linalg.cholesky(covariance).T, _ROUGH, model)
    _look_closer(rows, field, _thinned(scan))
    poses = rows["pose"]
    gaps = changes_from(given["pose"][0], poses)
    costs = 0.5 * (gaps @ np.linalg.inv(covariance) * gaps).sum(axis=1)
    return poses[np.argmax(fits(rows) - _GIVEN_WEIGHT * costs)]


def _thinned(scan: Scan) -> Scan:
    count = min(len(scan.hits), MOST_POINTS)
    return scan._replace(hits=scan.hits[np.arange(count) * len(scan.hits) // count])


def _look_closer(rows: Records, field: LikelihoodField, scan: Scan) -> None:
    settle(rows, field, scan.hits, beam_weight(len(scan.hits), len(scan.hits)))
    audit(rows, field, scan.hits, scan.origin)
