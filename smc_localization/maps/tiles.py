"""The particles' own occupancy grids: without bounds, in tiles that are shared and copied on write.

A page is one square of the plane, found by hashing. As with landmarks, its table says which tile
each particle reads, so resampling moves numbers, never cells. Page 0 and tile 0 stay blank, and
stand for all that nobody has seen.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Ints, Records, grown, record
from smc_localization.base.kernels import apart, inner, kernel
from smc_localization.maps.pages import inherit_row

BITS = 5
SIDE = 1 << BITS  # cells
UNSEEN, SEEN_THROUGH = 0, -1  # evidence; above these a cell holds a surface
# A cell's surface: where it lies from the cell's corner, its mean normal, and who saw it last.
_SURFACE = record(x=np.int16, y=np.int16, normal_x=np.int16, normal_y=np.int16, witness=np.int16)
UNIT = 8192.0  # stands for one cell, and for a whole normal

_STATE = record(cell=float, pages=int, tiles=int, spare=int)


class Tiles(NamedTuple):
    """evidence[table[page, particle], place] is what a particle believes of a cell."""

    state: Records  # one row: metres a cell, and how much of the arrays below is in use
    slots: Ints  # the hash table of pages
    corners: Ints  # (pages, 2) in tiles
    table: Ints
    readers: Ints  # how many particles read each tile
    spare: Ints  # tiles that none reads any more
    evidence: NDArray[np.int16]
    surfaces: Records

    @classmethod
    def empty(cls, cell: float, particles: int = 1) -> "Tiles":
        """Return blank grids with cells of this many metres."""
        state = np.array([(cell, 1, 1, 0)], _STATE)
        numbers = (np.zeros(shape, np.int64) for shape in (4, (1, 2), (1, particles), 1, 1))
        cells = (np.zeros((1, SIDE * SIDE), kind) for kind in (np.int16, _SURFACE))
        return cls._make((state, *numbers, *cells))

    def enlarged(self, room: int) -> "Tiles":
        """Return these grids with room for so many more tiles, and then some."""
        pages, tiles = (int(self.state[0][name]) for name in ("pages", "tiles"))
        larger = self
        if pages + room > len(self.table):
            size = 1 << (pages + room).bit_length()
            larger = larger._replace(
                slots=np.zeros(4 * size, np.int64),
                corners=grown(self.corners, size),
                table=grown(self.table, size),
            )
            _index_pages(larger)
        if tiles + room > len(self.readers):
            size = 2 * (tiles + room)
            larger = Tiles._make((*larger[:4], *(grown(part[:tiles], size) for part in self[4:])))
        return larger

    @property
    def tile_count(self) -> int:
        """How many tiles the particles read, each counted once."""
        return int(self.state[0]["tiles"] - self.state[0]["spare"] - 1)


@inner
def _slot_of(tiles: Tiles, x: int, y: int) -> int:
    last = len(tiles.slots) - 1
    slot = (x * 0x9E3779B1 + y * 0x85EBCA6B) >> 8 & last
    while True:
        page = np.uint64(tiles.slots[np.uint64(slot)])
        if page == 0 or (tiles.corners[page, 0] == x and tiles.corners[page, 1] == y):
            return slot
        slot = (slot + 1) & last


@kernel
def _index_pages(tiles: Tiles) -> None:
    for page in range(1, tiles.state[0].pages):
        tiles.slots[_slot_of(tiles, tiles.corners[page, 0], tiles.corners[page, 1])] = page


@inner
def place_of(col: int, row: int) -> np.uint64:
    """Return where in its tile a cell is."""
    return np.uint64((row & SIDE - 1) << BITS | col & SIDE - 1)


@inner
def tile_at(tiles: Tiles, particle: int, col: int, row: int) -> np.uint64:
    """Return the tile in which a particle reads a cell."""
    page = tiles.slots[np.uint64(_slot_of(tiles, col >> BITS, row >> BITS))]
    return np.uint64(tiles.table[np.uint64(page), np.uint64(particle)])


@inner
def has_room(tiles: Tiles, room: int) -> bool:
    """Say whether so many more tiles can be written to."""
    state = tiles.state[0]
    unused = len(tiles.readers) - state.tiles + state.spare
    return bool(min(unused, len(tiles.table) - state.pages) >= room)


@apart
def own_tile(tiles: Tiles, particle: int, col: int, row: int) -> np.uint64:
    """Return the tile in which a particle may write a cell. There must be room for one."""
    state, slot = tiles.state[0], _slot_of(tiles, col >> BITS, row >> BITS)
    page = tiles.slots[slot]
    if page == 0:
        page = tiles.slots[slot] = state.pages
        state.pages += 1
        tiles.corners[page, 0], tiles.corners[page, 1] = col >> BITS, row >> BITS
        for each in range(tiles.table.shape[1]):
            tiles.table[page, each] = 0
    old = tiles.table[page, particle]
    if old != 0 and tiles.readers[old] == 1:
        return np.uint64(old)
    if state.spare:
        state.spare -= 1
        new = tiles.spare[state.spare]
    else:
        new = state.tiles
        state.tiles += 1
    for place in range(SIDE * SIDE):
        tiles.evidence[new, place] = tiles.evidence[old, place]
    if old != 0:
        for place in range(SIDE * SIDE):
            if tiles.evidence[old, place] > 0:  # no other surface is ever read
                tiles.surfaces[new, place] = tiles.surfaces[old, place]
        tiles.readers[old] -= 1
    tiles.table[page, particle], tiles.readers[new] = new, 1
    return np.uint64(new)


@kernel
def inherit_tiles(tiles: Tiles, ancestors: Ints, scratch: Ints) -> None:
    """Let each particle read what its ancestor read, and free the tiles that none does."""
    state, count = tiles.state[0], len(ancestors)
    for page in range(1, state.pages):
        table = tiles.table[page]
        if table[0] != 0 and tiles.readers[table[0]] == count:
            continue
        for ancestor in ancestors:
            tiles.readers[table[ancestor]] += 1
        for tile in table:
            tiles.readers[tile] -= 1
            if tile != 0 and tiles.readers[tile] == 0:
                tiles.spare[state.spare] = tile
                state.spare += 1
        inherit_row(table, ancestors, scratch)


@kernel
def erase(tiles: Tiles) -> None:
    """Make every grid blank."""
    state = tiles.state[0]
    state.pages, state.tiles, state.spare = 1, 1, 0
    tiles.slots.fill(0)
