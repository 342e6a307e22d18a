"""The particles' own occupancy grids: without bounds, in tiles that are shared and copied on write.

A page is one square of the plane, found by hashing. As with landmarks, its table says which tile
each particle reads, so resampling moves numbers, never cells. Page 0 and tile 0 stay blank, and
stand for all that nobody has seen.

Threads may draw for different particles at once. Pages and tiles then get their numbers in any
order, so nothing may depend on those.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Ints, Records, grown, record
from smc_localization.base.kernels import apart, inner, kernel
from smc_localization.base.spin_lock import acquire, exchange, release
from smc_localization.maps.pages import inherit_row

BITS = 5
SIDE = 1 << BITS  # cells
UNSEEN, SEEN_THROUGH = 0, -1  # evidence; above these a cell holds a surface
# A cell's surface: where it lies from the cell's corner, its mean normal, and who saw it last.
_SURFACE = record(x=np.int16, y=np.int16, normal_x=np.int16, normal_y=np.int16, witness=np.int16)
UNIT = 8192.0  # stands for one cell, and for a whole normal

_STATE = record(cell=float, pages=int, tiles=int, spare=int, promised=int)
_FIRST_ROOM = 64  # tiles for each particle; they take no memory until they are written to


class Tiles(NamedTuple):
    """evidence[table[page, particle], place] is what a particle believes of a cell."""

    state: Records  # one row: metres a cell, and how much of the arrays below is in use
    lock: Ints  # on `state`, `spare`, new pages and changes of `readers`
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
        state, room = np.array([(cell, 1, 1, 0, 0)], _STATE), _FIRST_ROOM * particles
        shapes = 1, 4, (1, 2), (1, particles), room, room
        numbers = (np.zeros(shape, np.int64) for shape in shapes)
        cells = (np.zeros((room, SIDE * SIDE), kind) for kind in (np.int16, _SURFACE))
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
            larger = Tiles._make((*larger[:5], *(grown(part[:tiles], size) for part in self[5:])))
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
def reserve(tiles: Tiles, room: int) -> bool:
    """Promise room for so many more tiles, and say if there is. A negative number gives it back."""
    acquire(tiles.lock)
    state = tiles.state[0]
    unused = min(len(tiles.readers) - state.tiles + state.spare, len(tiles.table) - state.pages)
    has_room = room < 0 or unused - state.promised >= room
    state.promised += room * has_room
    release(tiles.lock)
    return bool(has_room)


@inner
def _page_for(tiles: Tiles, x: int, y: int) -> int:
    state, slot = tiles.state[0], _slot_of(tiles, x, y)
    if tiles.slots[slot] == 0:
        tiles.corners[state.pages, 0], tiles.corners[state.pages, 1] = x, y
        tiles.table[state.pages].fill(0)
        exchange(tiles.slots, slot, state.pages)  # last, because `tile_at` takes no lock
        state.pages += 1
    return int(tiles.slots[slot])


@inner
def _unused_tile(tiles: Tiles) -> int:
    state = tiles.state[0]
    if state.spare:
        state.spare -= 1
        return int(tiles.spare[state.spare])
    state.tiles += 1
    return int(state.tiles - 1)


@inner
def _let_go(tiles: Tiles, tile: int) -> None:
    tiles.readers[tile] -= 1
    if tile != 0 and tiles.readers[tile] == 0:
        tiles.spare[tiles.state[0].spare] = tile
        tiles.state[0].spare += 1


@apart
def own_tile(tiles: Tiles, particle: int, col: int, row: int) -> np.uint64:
    """Give a particle a copy of the blank or shared tile of a cell. Room must be reserved."""
    acquire(tiles.lock)
    page, new = _page_for(tiles, col >> BITS, row >> BITS), _unused_tile(tiles)
    release(tiles.lock)
    old = tiles.table[page, particle]
    source, copy = tiles.evidence[old], tiles.evidence[new]
    for place in range(SIDE * SIDE):
        copy[place] = source[place]
    tiles.table[page, particle], tiles.readers[new] = new, 1
    if old != 0:
        for place in range(SIDE * SIDE):
            if source[place] > 0:  # no other surface is ever read
                tiles.surfaces[new, place] = tiles.surfaces[old, place]
        acquire(tiles.lock)
        _let_go(tiles, old)  # only now, because its last reader will write to it
        release(tiles.lock)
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
            _let_go(tiles, tile)
        inherit_row(table, ancestors, scratch)


@kernel
def erase(tiles: Tiles) -> None:
    """Make every grid blank."""
    state = tiles.state[0]
    state.pages, state.tiles, state.spare = 1, 1, 0
    tiles.slots.fill(0)
