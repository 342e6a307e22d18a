"""The particles' own landmarks, shared between them and copied on write.

A page holds one landmark. Its table says which entry each particle reads, so resampling moves
numbers, never landmarks. A page has room for two entries a particle: `make_writable` copies
from the half in use to the other.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Ints, Record, Records, record
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import Mat, store
from smc_localization.geometry.rigid import Shapes

_UNSHARED = -1


@cache
def _entry_type(dimension: int) -> np.dtype[np.void]:
    """One particle's Kalman filter. The landmark exists for it while `evidence` is positive."""
    shapes = Shapes.of(dimension)
    return record(position=shapes.point, covariance=shapes.square, evidence=float, taken=bool)


class Pages(NamedTuple):
    """entries[page, table[page, particle]] is what a particle believes of a landmark."""

    entries: Records
    table: Ints

    @classmethod
    def empty(cls, pages: int, particles: int, dimension: int) -> "Pages":
        """Return pages for up to that many particles."""
        entries = np.zeros((pages, 2 * particles), _entry_type(dimension))
        return cls(entries, np.zeros((pages, particles), np.int32))


@inner
def entry_of(pages: Pages, page: int, particle: int) -> Record:
    """Return a particle's entry. Write to it only after `make_writable`."""
    return pages.entries[page, pages.table[page, particle]]


@inner
def fill(entry: Record, position: Mat, covariance: Mat, evidence: float) -> None:
    """Overwrite an entry."""
    store(entry.position, position)
    store(entry.covariance, covariance)
    entry.evidence, entry.taken = evidence, False


@inner
def share(pages: Pages, page: int, count: int) -> Record:
    """Point all particles at one entry, and return it."""
    for particle in range(count):
        pages.table[page, particle] = 0
    return pages.entries[page, 0]


@inner
def separate(pages: Pages, page: int, count: int) -> None:
    """Point each particle at an entry of its own, which the caller fills."""
    for particle in range(count):
        pages.table[page, particle] = particle


@kernel
def make_writable(pages: Pages, page: int, count: int) -> None:
    """Give each particle an entry of its own, unless it has one."""
    copy_entries(pages, page, room_for_copies(pages, page, count), 0, count)


@inner
def room_for_copies(pages: Pages, page: int, count: int) -> int:
    """Return where the unused half of a page begins, or _UNSHARED if it needs no copies."""
    table = pages.table[page]
    for particle in range(1, count):
        if table[particle] <= table[particle - 1]:
            return len(table) if table[0] < len(table) else 0
    return _UNSHARED


@inner
def copy_entries(pages: Pages, page: int, room: int, start: int, stop: int) -> None:
    """Do some particles' part of `make_writable`. Threads may do the others' at the same time."""
    table, entries = pages.table[page], pages.entries[page]
    if room != _UNSHARED:
        for particle in range(start, stop):
            entries[room + particle] = entries[table[particle]]
            table[particle] = room + particle


@kernel
def inherit(pages: Pages, page: int, ancestors: Ints, scratch: Ints) -> None:
    """Let each particle read what its ancestor read."""
    inherit_row(pages.table[page], ancestors, scratch)


@inner
def inherit_row(table: Ints, ancestors: Ints, scratch: Ints) -> None:
    """Do so in one page's table."""
    for particle in range(len(ancestors)):
        scratch[particle] = table[ancestors[particle]]
    for particle in range(len(ancestors)):
        table[particle] = scratch[particle]
