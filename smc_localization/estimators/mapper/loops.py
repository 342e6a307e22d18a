"""Closing the loops that are too long for the particles.

By the time that a long loop ends, the particles share one past, and none may fit the old walls.
So the newest key scans are searched for in old ones that are near on the map but far in the graph.
"""

import math

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from smc_localization.base.arrays import Floats, Ints, Mask, Records
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import load, read, sandwich, write
from smc_localization.estimators.mapper.graph import misfits, solved
from smc_localization.estimators.mapper.keys import STEP, Archive
from smc_localization.estimators.mapper.search import WIDEST, Search, recent_view
from smc_localization.geometry.planar import chained, difference, load_pose, relative
from smc_localization.geometry.rigid import carry_pose, change_axes, position_of
from smc_localization.geometry.transform import Transform

_LEVER = 10.0  # metres; makes a heading error comparable to a shift
_TIED = 0.3**2  # the drift [m²] between two keys up to which the particles' grids see to them
_SIGMAS, _BEYOND = 4.0, 1.5  # a window's reach, against the drift and against an unconfirmed find
_LEAST_WINDOW = np.diag([0.25, 0.25, 0.03]) ** 2
_OVERLAP = 4.0  # metres between the middles of two views
_VIEW_KEYS, _AROUND, _MOST_DRAWN = 10, 20, 24  # keys
_FEWEST_POINTS = 30  # of a view that is searched for
_PASSES = 2  # old ones through a place that are tried at a time
_HARMLESS = 0.15  # metres of misclosure that the particles mend by themselves
_PATIENCE = 60  # keys for which a link waits for others to agree
_MOST_MISFIT = 12.0
_VAGUE = np.diag([1.0, 1.0, 1.0])  # information of a link that says nothing


class Loops:
    """Ties the newest key scan to older ones."""

    def __init__(self, archive: Archive) -> None:
        self.closed = 0  # how often the map had to be bent
        self._archive, self._search = archive, Search()
        self._drift = np.zeros(0)
        self._waiting: list[Records] = []

    def is_tied(self, keys: Ints) -> Mask:
        """Say which keys were near in the graph at the last `survey`, or have come since."""
        return np.append(self._drift, 0.0)[np.minimum(keys, len(self._drift))] <= _TIED

    def survey(self, key: int) -> Ints:
        """Find the surest way from a key to every other; return the last key on each way."""
        steps, count = self._archive.steps.rows, len(self._archive.scans.keys)
        lengths = steps["covariance"].diagonal(axis1=1, axis2=2) @ (1.0, 1.0, _LEVER**2)
        graph = csr_matrix((lengths, (steps["first"], steps["second"])), (count, count))
        self._drift, before = dijkstra(graph, False, key, return_predecessors=True)
        return np.asarray(before, np.int64)

    def close(self, key: int) -> bool:
        """Look for links to the newest key. Say whether they have moved the keys."""
        scans, before = self._archive.scans, self.survey(key)
        poses, spreads = scans.keys["pose"], np.zeros((len(scans.keys), 3, 3))
        _accumulate(scans.keys, self._archive.steps.rows, before, self._drift.argsort(), spreads)
        middles = scans.middles()
        gaps = np.hypot(*(middles - middles[key]).T)
        reaches = np.minimum(_SIGMAS * np.sqrt(spreads[:, 0, 0] + spreads[:, 1, 1]), WIDEST)
        line = scans.ancestors(key, _VIEW_KEYS)
        untied = (self._drift > _TIED) & np.isfinite(self._drift)
        untied[line] = False
        near = np.flatnonzero(untied & (gaps < _OVERLAP + reaches))
        if not len(near) or len(view := recent_view(scans, line)) < _FEWEST_POINTS:
            return False
        self._waiting = [link for link in self._waiting if key - link["second"][0] < _PATIENCE]
        # A find near the window's rim shows that the drift is larger than thought.
        hint = _misclosure(poses, self._waiting[-1], poses[key]) if self._waiting else np.zeros(3)
        for _ in range(_PASSES):
            # The longest loops first: closing those also closes the shorter ones along them.
            far = near[self._drift[near] > 0.5 * self._drift[near].max()]
            old = int(far[gaps[far].argmin()])
            span = _AROUND + int(4 * reaches[old])
            around = np.flatnonzero(untied[: old + span + 1])
            around = around[around >= old - span]
            around = around[:: len(around) // (_MOST_DRAWN + span // 4) + 1]
            axes = Transform.planar(*poses[old]).matrix(3)[:, :3]
            doubt = _SIGMAS**2 * spreads[old] + _BEYOND**2 * np.outer(hint, hint)
            window = axes.T @ doubt @ axes + _LEAST_WINDOW
            link = self._search.link(scans, key, view, old, around, window)
            if link is not None and self._take(link):
                return True
            near = near[np.abs(near - old) > span]
            if not len(near):
                break
        return False

    def _take(self, link: Records) -> bool:
        """Keep a link that changes little. One that bends the map needs others that agree."""
        poses = self._archive.scans.keys["pose"]
        here = poses[link["second"][0]]
        own = _misclosure(poses, link, here)
        misclosure = _size(own)
        if misclosure < _HARMLESS:
            self._keep(link)
            return False
        agreeing = [
            other
            for other in self._waiting
            if other["second"] != link["second"]
            and _size(_misclosure(poses, other, here) - own) < 0.25 + 0.05 * misclosure
        ]
        self._waiting.append(link)
        if len(agreeing) < (1 if misclosure < 1.0 else 2):
            return False
        archive, links = self._archive, np.concatenate([*agreeing, link])
        edges = archive.odometry(), archive.neighbours.rows, archive.links.rows, links
        bent = solved(poses, np.concatenate(edges), len(links))
        self._waiting = []
        if misfits(bent, links).min() > _MOST_MISFIT:
            return False
        poses[:] = bent
        self._keep(links)
        self.closed += 1
        return True

    def _keep(self, links: Records) -> None:
        steps = np.zeros(len(links), STEP)
        steps["first"], steps["second"] = links["first"], links["second"]
        steps["covariance"] = np.linalg.inv(links["information"] + _VAGUE)
        self._archive.links.add(links)
        self._archive.steps.add(steps)


def _misclosure(poses: Floats, link: Records, pose: Floats) -> Floats:
    """Return the change that a link asks of a pose near its newer end."""
    old, new = poses[link["first"][0]], poses[link["second"][0]]
    return difference(pose, chained(chained(old, link["pose"][0]), relative(new, pose)))


def _size(change: Floats) -> float:
    return math.hypot(change[0], change[1], 0.5 * _LEVER * change[2])


@kernel
def _accumulate(keys: Records, steps: Records, before: Ints, order: Ints, spreads: Floats) -> None:
    """Fill in the covariance of the first key in `order`, given each other key's pose."""
    here = position_of(load_pose(keys[order[0]].pose))
    for step in steps:
        for near, far in ((step.first, step.second), (step.second, step.first)):
            if before[far] == near:
                arm = here - position_of(load_pose(keys[step.second].pose))
                carry = carry_pose(arm) @ change_axes(load_pose(keys[step.first].pose))
                write(spreads[far], 0, 0, sandwich(carry, load(step.covariance)))
    like = carry_pose(here)
    for key in order:
        if before[key] >= 0:
            total = read(spreads[key], 0, 0, like, like)
            write(spreads[key], 0, 0, total + read(spreads[before[key]], 0, 0, like, like))
