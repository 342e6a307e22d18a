"""The last pass: every key scan is matched against those that overlap it, and all are solved."""

import numpy as np
from scipy.spatial import cKDTree

from smc_localization.base.arrays import Records
from smc_localization.base.threads import over_tiles
from smc_localization.estimators.mapper.graph import solved
from smc_localization.estimators.mapper.keys import EDGE, History, KeyScans
from smc_localization.estimators.mapper.matching import NARROW, WIDE
from smc_localization.estimators.mapper.pairs import Pairing

FOREBEARS = np.array([1, 2, 4, 8])  # the keys before one that it is matched against
_NEAREST = np.array([1, 2, 3, 5, 8, 12, 18, 27, 40])  # and those whose views are nearest
_FARTHEST = 5.0  # metres between the middles of two views
_KEY_NANOSECONDS = 200_000


def refined(history: History, threads: int = 1) -> KeyScans:
    """Return the key scans at their likeliest poses."""
    scans = history.scans._replace(keys=history.scans.keys.copy())
    for is_rough in (True, False):
        edges = np.concatenate(
            [history.odometry, history.links, *_overlaps(scans, is_rough, threads)]
        )
        scans.keys["pose"] = solved(scans.keys["pose"], edges)
    return scans


def _overlaps(scans: KeyScans, is_rough: bool, threads: int) -> list[Records]:
    middles, count = scans.middles(), len(scans.keys)
    ranks = _NEAREST[1::3] if is_rough else _NEAREST
    _, nearest = cKDTree(middles).query(middles, ranks + 1, distance_upper_bound=_FARTHEST)
    own = np.arange(count)[:, None]
    partners = np.hstack([nearest, own - FOREBEARS])
    ends = np.stack(np.broadcast_arrays(own, partners))[:, (partners >= 0) & (partners < count)]
    later, earlier = np.divmod(np.unique(ends.max(axis=0) * count + ends.min(axis=0)), count)
    groups = np.split(earlier, np.searchsorted(later, np.arange(1, count)))
    edges: list[Records] = [np.zeros(0, EDGE)] * count

    def pair(start: int, stop: int) -> None:
        pairing = Pairing()
        for key, others in enumerate(groups[start:stop], start):
            edges[key] = pairing.edges(
                scans, key, others[others != key], WIDE if is_rough else NARROW
            )

    over_tiles(pair, count, threads, nanoseconds=_KEY_NANOSECONDS, tile=16)
    return edges
