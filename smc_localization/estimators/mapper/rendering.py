"""The map as users get it: drawn anew from the key scans, at the resolution that they ask for."""

import math

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.kernels import apart, inner, kernel
from smc_localization.estimators.mapper.drawing import LINE, Pen, drawn
from smc_localization.estimators.mapper.keys import KeyScans
from smc_localization.maps.grid import FREE, MOST_CELLS, OCCUPIED, UNKNOWN, OccupancyGrid
from smc_localization.maps.tiles import (
    SEEN_THROUGH,
    SIDE,
    UNIT,
    UNSEEN,
    Tiles,
    place_of,
    tile_at,
)

_SURFACES = Pen(True, 0, most_evidence=30_000, longest_join=0.5, both_faces=False)
_BEAMS = Pen(False, 1)
_WORN, _REMNANT = 0.5, 0.15  # shares of the evidence that are left: in a cell, and along a surface
_DOOR = 1.0  # metres to each side
_LEAST_EVIDENCE = 2  # one look at a long surface, or two at a short one
_FLANK = 0.4  # of the evidence of the cell before or behind it, below which a cell is only noise
_MARGIN = 2  # cells of unknown space around the map

_Hits = NDArray[np.int16]  # the tiles' evidence before any beam has counted against it


def rendered(scans: KeyScans, resolution: float) -> OccupancyGrid:
    """Return the map. One that would have too many cells gets coarser ones."""
    reach = np.hypot(scans.points["x"], scans.points["y"]).max()
    extent = np.ptp(scans.keys["pose"][:, :2], axis=0) + 2 * reach
    while np.prod(extent / resolution + 2 * SIDE) > MOST_CELLS:
        resolution *= 2
    tiles, strokes = Tiles.empty(resolution), scans.strokes(slice(None))
    # All surfaces first, so that a beam counts against a person who only came by later.
    tiles = drawn(tiles, strokes, _SURFACES)
    hits = tiles.evidence[: tiles.state[0]["tiles"]].copy()
    cells, corner = _dense(drawn(tiles, strokes, _BEAMS), hits)
    rows, cols = (np.flatnonzero(cells.max(axis=axis) != UNKNOWN) for axis in (1, 0))
    if len(rows):
        corner += cols[0] - _MARGIN, rows[0] - _MARGIN
        known = cells[rows[0] : rows[-1] + 1, cols[0] : cols[-1] + 1]
        cells = np.pad(known, _MARGIN, constant_values=UNKNOWN)
    x, y = np.round(corner * resolution, 6).tolist()
    return OccupancyGrid(cells, resolution, (x, y, 0.0))


def _dense(tiles: Tiles, hits: _Hits) -> tuple[NDArray[np.int8], NDArray[np.int64]]:
    """Return the cells of particle 0's grid, and the column and row of the first."""
    corners = tiles.corners[min(1, tiles.state[0]["pages"] - 1) : tiles.state[0]["pages"]]
    low, high = corners.min(axis=0) * SIDE, (corners.max(axis=0) + 1) * SIDE
    cells = np.full((high - low)[::-1], UNKNOWN, np.int8)
    _classify(tiles, hits, low[0], low[1], cells)
    return cells, low


@inner
def _evidence(tiles: Tiles, col: int, row: int) -> int:
    return int(tiles.evidence[tile_at(tiles, 0, col, row), place_of(col, row)])


@kernel
def _classify(tiles: Tiles, hits: _Hits, left: int, bottom: int, cells: NDArray[np.int8]) -> None:
    for page in range(1, tiles.state[0].pages):
        tile = np.uint64(tiles.table[page, 0])
        for row in range(tiles.corners[page, 1] * SIDE, (tiles.corners[page, 1] + 1) * SIDE):
            for col in range(tiles.corners[page, 0] * SIDE, (tiles.corners[page, 0] + 1) * SIDE):
                evidence = tiles.evidence[tile, place_of(col, row)]
                if evidence == SEEN_THROUGH:
                    cells[row - bottom, col - left] = FREE
                elif evidence != UNSEEN:
                    cells[row - bottom, col - left] = _judge(tiles, hits, tile, col, row, evidence)
                elif _lies_between_beams(tiles, col, row):
                    cells[row - bottom, col - left] = FREE


@apart
def _lies_between_beams(tiles: Tiles, col: int, row: int) -> bool:
    """Beams part with range, and none may have a return straight along the robot's track."""
    for dx, dy in ((1, 0), (0, 1)):
        ahead = _evidence(tiles, col + dx, row + dy)
        if ahead == SEEN_THROUGH and _evidence(tiles, col - dx, row - dy) == SEEN_THROUGH:
            return True
    return False


@apart
def _is_remnant(tiles: Tiles, hits: _Hits, col: int, row: int, nx: float, ny: float) -> bool:
    """Say whether beams have erased most of a worn surface, as of a door that was opened."""
    before, left, reach = 0, 0, int(_DOOR / tiles.state[0].cell)
    for along in range(-reach, reach + 1):
        for across in range(-1, 2):
            c, r = col + round(across * nx - along * ny), row + round(across * ny + along * nx)
            tile, place = tile_at(tiles, 0, c, r), place_of(c, r)
            evidence = max(tiles.evidence[tile, place], 0)
            if tile < len(hits) and evidence < _WORN * hits[tile, place]:
                before, left = before + hits[tile, place], left + evidence
    return left < _REMNANT * before


@inner
def _judge(tiles: Tiles, hits: _Hits, tile: np.uint64, col: int, row: int, evidence: int) -> int:
    """Return what a cell with some evidence of a surface is."""
    surface = tiles.surfaces[tile, place_of(col, row)]
    nx, ny = surface.normal_x / UNIT, surface.normal_y / UNIT
    if math.hypot(nx, ny) > LINE:
        is_worn = evidence < _WORN * hits[tile, place_of(col, row)]
        if is_worn and _is_remnant(tiles, hits, col, row, nx, ny):
            return FREE
        dx, dy = (int(np.sign(nx)), 0) if abs(nx) > abs(ny) else (0, int(np.sign(ny)))
        if evidence < _FLANK * _evidence(tiles, col - dx, row - dy):
            return FREE
        if evidence < _FLANK * _evidence(tiles, col + dx, row + dy):
            return UNKNOWN
    if evidence >= _LEAST_EVIDENCE:
        return OCCUPIED
    free = 0
    for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        free += _evidence(tiles, col + dx, row + dy) == SEEN_THROUGH
    return FREE if free >= 2 else UNKNOWN
