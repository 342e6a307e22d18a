"""Drawing contours into grids.

A cell keeps where in it the surface lies. A beam counts against it only if it passes through that
surface, so the beams that graze a wall do not wear it away, and those behind a person do.
"""

import math
from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Ints, Record, Records, unfixed
from smc_localization.base.kernels import apart, inner, kernel
from smc_localization.base.matrices import Mat
from smc_localization.base.threads import over_tiles
from smc_localization.geometry.planar import load_pose, placed, turned
from smc_localization.maps.tiles import (
    BITS,
    SEEN_THROUGH,
    SIDE,
    UNIT,
    UNSEEN,
    Tiles,
    own_tile,
    place_of,
    reserve,
    tile_at,
)

LINE = 0.6  # the least length of a mean normal that stands for a line
_THROUGH = 0.1  # metres behind a surface at which a beam has passed through it
_NEAR = 0.45  # cells from a surface's middle
_MEMORY = 30  # hits over which a surface is averaged, at most
_FRACTION = 16  # bits
_MARKS = 0x7FFF  # witnesses are numbered modulo this, plus one
_POINT_NANOSECONDS = 60


class Pen(NamedTuple):
    """What is drawn."""

    surfaces: bool
    beams: int  # one of so many; 0 for none
    longest_beam: float = math.inf  # metres
    most_evidence: int = 24  # a lower one follows changes sooner
    longest_join: float = math.inf  # metres
    both_faces: bool = True  # of a wall that is thinner than a cell; the second gets the next cell


class Strokes(NamedTuple):
    """Contours to draw: points[spans[k, 0] : spans[k, 1]] at poses[k]."""

    points: Records
    spans: Ints
    poses: Floats


def drawn(tiles: Tiles, strokes: Strokes, pen: Pen, witness: int = 0) -> Tiles:
    """Draw in particle 0's grid; return the grids, which may have moved. Witnesses count up."""
    done, room = _draw_in_turn(tiles, strokes, pen, witness, 0)
    while room:
        tiles = tiles.enlarged(room)
        done, room = _draw_in_turn(tiles, strokes, pen, witness, done)
    return tiles


def drawn_by_each(
    tiles: Tiles, points: Records, poses: Floats, who: Ints, pen: Pen, witness: int, threads: int
) -> Tiles:
    """Likewise, let each of some particles draw one contour at its own pose."""
    while len(who):
        lacking, cost = np.empty(len(who), np.int64), _POINT_NANOSECONDS * len(points)
        work = tiles, points, poses, who, pen, witness, lacking
        over_tiles(_draw_each, len(who), threads, *work, nanoseconds=cost, tile=1)
        if len(who := who[lacking > 0]):
            tiles = tiles.enlarged(2 * int(lacking.max()))
    return tiles


@kernel
def _draw_in_turn(
    tiles: Tiles, strokes: Strokes, pen: Pen, witness: int, done: int
) -> tuple[int, int]:
    """Return how many are done, and how many tiles the next needs if there is no room for it."""
    for k in range(done, len(strokes.spans)):
        points = strokes.points[strokes.spans[k, 0] : strokes.spans[k, 1]]
        room = _draw(tiles, unfixed(0), points, strokes.poses[k], pen, witness + k)
        if room:
            return k, room
    return len(strokes.spans), 0


@kernel
def _draw_each(
    tiles: Tiles,
    points: Records,
    poses: Floats,
    who: Ints,
    pen: Pen,
    witness: int,
    lacking: Ints,
    start: int,
    stop: int,
) -> None:
    for k in range(start, stop):
        lacking[k] = _draw(tiles, who[k], points, poses[who[k]], pen, witness)


@apart
def _draw(tiles: Tiles, particle: int, points: Records, at: Floats, pen: Pen, witness: int) -> int:
    """Draw a contour and return 0; or return for how many tiles it lacks room."""
    pose, mark = load_pose(at) * (1.0 / tiles.state[0].cell), witness & _MARKS
    room = _most_tiles(points, pose)
    if not reserve(tiles, room):
        return room
    if pen.surfaces:
        _draw_surfaces(tiles, particle, points, pose, pen, mark)
    if pen.beams:
        for beam in range(mark % pen.beams, len(points), pen.beams):
            _draw_beam(tiles, particle, points[beam], pose, pen, mark)
    reserve(tiles, -room)
    return 0


@inner
def _most_tiles(points: Records, pose: Mat) -> int:
    left = right = bottom = top = 0.0
    for point in points:
        x, y = turned(pose, point.x, point.y)
        u, v = turned(pose, 0.01 * point.origin_x, 0.01 * point.origin_y)
        left, right = min(left, x, u), max(right, x, u)
        bottom, top = min(bottom, y, v), max(top, y, v)
    return int((right - left) / SIDE + 3.0) * int((top - bottom) / SIDE + 3.0)


@inner
def _draw_surfaces(
    tiles: Tiles, particle: int, points: Records, pose: Mat, pen: Pen, mark: int
) -> None:
    cell = tiles.state[0].cell
    for k in range(len(points)):
        point, after = points[k], points[min(k + 1, len(points) - 1)]
        x, y = placed(pose, point.x, point.y)
        normal = turned(pose, point.normal_x * cell, point.normal_y * cell)
        dx, dy = turned(pose, after.x - point.x, after.y - point.y)
        gap = math.sqrt(dx * dx + dy * dy)
        steps = int(gap) + 1 if point.joined and gap * cell < pen.longest_join else 1
        for step in range(steps):
            place = x + dx * step / steps, y + dy * step / steps
            gain = 2 if point.solid and step == 0 else 1
            _hit(tiles, particle, place, normal, gain, pen, mark)


@inner
def _hit(
    tiles: Tiles,
    particle: int,
    at: tuple[float, float],
    normal: tuple[float, float],
    gain: int,
    pen: Pen,
    mark: int,
) -> None:
    for out in range(2):
        col, row = math.floor(at[0] + out * normal[0]), math.floor(at[1] + out * normal[1])
        tile, place = tile_at(tiles, particle, col, row), place_of(col, row)
        if tile == 0 or tiles.readers[tile] > 1:
            tile = own_tile(tiles, particle, col, row)
        evidence, surface = max(tiles.evidence[tile, place], 0), tiles.surfaces[tile, place]
        if not evidence:  # or what another use of the tile has left would sway the rounding
            surface.x = surface.y = surface.normal_x = surface.normal_y = 0
        facing = surface.normal_x * normal[0] + surface.normal_y * normal[1]
        if facing >= -0.5 * UNIT:
            share = gain / (min(evidence, _MEMORY) + gain)
            surface.x += round(share * ((at[0] - col) * UNIT - surface.x))
            surface.y += round(share * ((at[1] - row) * UNIT - surface.y))
            surface.normal_x += round(share * (normal[0] * UNIT - surface.normal_x))
            surface.normal_y += round(share * (normal[1] * UNIT - surface.normal_y))
        elif pen.both_faces:
            continue
        if not evidence or surface.witness != mark:
            tiles.evidence[tile, place] = min(evidence + gain, pen.most_evidence)
            surface.witness = mark
        return


@inner
def _draw_beam(tiles: Tiles, particle: int, point: Record, pose: Mat, pen: Pen, mark: int) -> None:
    start = placed(pose, 0.01 * point.origin_x, 0.01 * point.origin_y)
    end = placed(pose, point.x, point.y)
    dx, dy = end[0] - start[0], end[1] - start[1]
    length, one = max(abs(dx), abs(dy), 1.0), float(1 << _FRACTION)
    x, y = int(start[0] * one), int(start[1] * one)
    step_x, step_y = round(dx / length * one), round(dy / length * one)
    tile, last_col, last_row = np.uint64(0), (x >> _FRACTION) + SIDE, 0
    for _ in range(int(min(length + 0.3, pen.longest_beam / tiles.state[0].cell))):
        col, row = x >> _FRACTION, y >> _FRACTION
        x, y = x + step_x, y + step_y
        if ((col ^ last_col) | (row ^ last_row)) >> BITS:
            tile, last_col, last_row = tile_at(tiles, particle, col, row), col, row
        if tiles.evidence[tile, place_of(col, row)] != SEEN_THROUGH:
            tile = _pass(tiles, particle, tile, col, row, start, end, mark)


@inner
def _pass(
    tiles: Tiles,
    particle: int,
    tile: np.uint64,
    col: int,
    row: int,
    start: tuple[float, float],
    end: tuple[float, float],
    mark: int,
) -> np.uint64:
    """Count a beam against a cell if it passes through what is there; return the cell's tile."""
    place = place_of(col, row)
    evidence = tiles.evidence[tile, place]
    if evidence != UNSEEN:
        surface = tiles.surfaces[tile, place]
        margin = _THROUGH / tiles.state[0].cell
        if surface.witness == mark or not _pierces(surface, col, row, start, end, margin):
            return tile
    if tile == 0 or tiles.readers[tile] > 1:
        tile = own_tile(tiles, particle, col, row)
    tiles.evidence[tile, place] = evidence - 1 if evidence > 1 else SEEN_THROUGH
    if evidence > 1:
        tiles.surfaces[tile, place].witness = mark
    return tile


@apart
def _pierces(
    surface: Record,
    col: int,
    row: int,
    start: tuple[float, float],
    end: tuple[float, float],
    margin: float,
) -> bool:
    x, y = col + surface.x / UNIT, row + surface.y / UNIT
    ax, ay, bx, by = start[0] - x, start[1] - y, end[0] - x, end[1] - y
    if (ax * by - ay * bx) ** 2 > _NEAR**2 * ((bx - ax) ** 2 + (by - ay) ** 2):
        return False
    nx, ny = surface.normal_x / UNIT, surface.normal_y / UNIT
    if nx * nx + ny * ny < LINE**2:
        return bool(bx * bx + by * by > (1.5 * margin) ** 2)
    before, behind = ax * nx + ay * ny, bx * nx + by * ny
    return bool(before * behind < 0.0 and min(abs(before), abs(behind)) > margin)
