"""A cloud as a ring of beams at the height of trunks, and the test of height for its poles."""

import math

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats, Ints, Record, Records, record
from smc_localization.base.kernels import inner, kernel
from smc_localization.models.cloud_blocks import (
    BLOCK,
    Block,
    Cloud,
    Turn,
    Vector,
    sector_of,
    turned,
)
from smc_localization.models.cloud_ground import Ground, level_block
from smc_localization.models.lidar_beams import NO_RETURN
from smc_localization.models.lidar_landmarks import MEAN_BULGE

# Heights over the ground [m]. Trunks are looked for above kerbs and grass, and below crowns.
_LOW, _HIGH = 0.4, 2.0
_TALL, _TOP = 2.1, 3.6  # a pole has a point between these, and a person has none
_FOOT, _LEAST_SPAN = 1.5, 0.3  # nor does a pole hang from above, or show on one ring only
_USUAL_COLUMN = math.radians(0.3)
_GROUND_SAMPLES = 20_000

RAISED = record(x=np.float32, y=np.float32, height=np.float32, beam=np.uint32)
# The sums over one pole's points, along and across the ray to it.
COLUMN = record(
    ray_x=float, ray_y=float, count=float, along=float, across=float, across_squared=float,
    lowest=float, highest=float, is_tall=bool,
)  # fmt: skip


@inner
def _swung(x: float, y: float, z: float, spin: Vector, share: float) -> tuple[float, float]:
    """Return x and y of a vector turned by a share of a small rotation vector, to second order."""
    a, b, c = share * spin[0], share * spin[1], share * spin[2]
    u, v, w = b * z - c * y, c * x - a * z, a * y - b * x
    return x + u + 0.5 * (b * w - c * v), y + v + 0.5 * (c * u - a * w)


@inner
def _choose(shares: NDArray[np.float32], size: int, ground: Ground, step: int, block: Block) -> int:
    """Move a block's raised points to its front, with every `step`th other, and count them.

    Their heights and shares of the sweep go in the next two rows.
    """
    (rows, cells), (a, b, c), chosen, due = block, ground.plane, np.uint32(0), 0
    for k in range(size):
        rows[3, k] = rows[2, k] - (a * rows[0, k] + b * rows[1, k] + c)
    for k in range(size):
        height = rows[3, k] - ground.bumps[np.uint32(cells[k])]
        due = due - 1 if due else step - 1
        if _LOW < height < _TOP or (not due and not math.isnan(height)):
            rows[0, chosen], rows[1, chosen], rows[2, chosen] = rows[0, k], rows[1, k], rows[2, k]
            rows[3, chosen], rows[4, chosen] = height, shares[k] if len(shares) else 0.0
            chosen = np.uint32(chosen + 1)
    return int(chosen)


@kernel
def slice_cloud(
    cloud: Cloud,
    turns: tuple[Turn, Turn],
    motion: tuple[Vector, Vector],
    ground: Ground,
    body_reach: float,
    block: Block,
    beams: Records,
    clear: Floats,
    raised: Records,
) -> int:
    """Fill in the nearest thing in each direction, list the raised points, and count those.

    turns: from the lidar to the frame of `ground`, and from that to the level frame.
    motion: the level frame's translation and rotation vector over the sweep.
    clear: becomes infinite where the lidar looked, and 0 elsewhere.
    """
    (points, shares), (rows, sectors), (shift, spin) = cloud, block, motion
    count, found = len(beams), 0
    for k in range(count):
        # For now a beam has its range squared, and its ray is as long as its range.
        beams[k].range, clear[k] = NO_RETURN, 0.0
    # Most points are ground, and a sample of it shows where the lidar looked.
    step = (points.shape[1] // _GROUND_SAMPLES) | 1
    for start in range(0, points.shape[1], BLOCK):
        size = level_block(points, start, turns[0], (body_reach, ground.half_side), block)
        size = _choose(shares[start:], size, ground, step, block)
        for k in range(size):
            x, y, z = turned(turns[1], rows[0, k], rows[1, k], rows[2, k])
            x, y = _swung(x, y, z, spin, rows[4, k])
            rows[0, k], rows[1, k], sectors[k] = x, y, sector_of(x, y, count)
        for k in range(size):
            if sectors[k] < 0:
                continue
            index, x, y, height = np.uint32(sectors[k]), rows[0, k], rows[1, k], rows[3, k]
            clear[index] = math.inf
            if _LOW < height < _TOP:
                point, beam = raised[found], beams[index]
                origin_x, origin_y = rows[4, k] * shift[0], rows[4, k] * shift[1]
                point.x, point.y, point.height = origin_x + x, origin_y + y, height
                point.beam, found = index, found + 1
                if x * x + y * y < beam.range and height < _HIGH:
                    beam.origin_x, beam.origin_y, beam.range = origin_x, origin_y, x * x + y * y
                    beam.ray_x, beam.ray_y = x, y
    for k in range(count):
        beam, bearing = beams[k], ((k + 0.5) / count - 0.5) * math.tau
        if beam.range < NO_RETURN:
            beam.range = math.sqrt(beam.range)
            beam.ray_x, beam.ray_y = beam.ray_x / beam.range, beam.ray_y / beam.range
        else:
            beam.origin_x, beam.origin_y = 0.0, 0.0
            beam.ray_x, beam.ray_y = math.cos(bearing), math.sin(bearing)
    return found


@inner
def _claim_beams(beams: Records, pole: Record, room: float, number: int, owners: Ints) -> int:
    """Mark the beams that end on a pole, and those beside them. Return one of the first kind."""
    last = 0
    for k in range(len(beams)):
        beam = beams[k]
        x, y = beam.origin_x + beam.range * beam.ray_x, beam.origin_y + beam.range * beam.ray_y
        if (x - pole.point[0]) ** 2 + (y - pole.point[1]) ** 2 < room * room:
            owners[k - 1] = owners[k] = owners[(k + 1) % len(beams)] = number
            last = k
    return last


@kernel
def keep_tall(
    beams: Records, raised: Records, room: float, owners: Ints, columns: Records, poles: Records
) -> int:
    """Move the poles that are tall to the front, centred on all their points, and count them.

    room: how far from a pole's centre its points may be. owners: -1 for each beam.
    columns: zeros for each pole.
    """
    for j in range(len(poles)):
        beam, column = beams[_claim_beams(beams, poles[j], room, j, owners)], columns[j]
        x, y = poles[j].point[0] - beam.origin_x, poles[j].point[1] - beam.origin_y
        column.ray_x, column.ray_y = x / math.hypot(x, y), y / math.hypot(x, y)
        column.lowest = math.inf
    for k in range(len(raised)):
        j = owners[raised[k].beam]
        if j >= 0:
            x, y = raised[k].x - poles[j].point[0], raised[k].y - poles[j].point[1]
            if x * x + y * y < room * room:
                _add(columns[j], x, y, raised[k].height)
    found = 0
    for j in range(len(poles)):
        column = columns[j]
        if column.is_tall and column.lowest < min(_FOOT, column.highest - _LEAST_SPAN):
            _centre(column, poles[j])
            poles[found] = poles[j]
            found += 1
    return found


@inner
def _add(column: Record, x: float, y: float, height: float) -> None:
    column.is_tall |= height > _TALL
    if height < _HIGH:
        across = column.ray_x * y - column.ray_y * x
        column.count += 1.0
        column.along += column.ray_x * x + column.ray_y * y
        column.across += across
        column.across_squared += across * across
        column.lowest, column.highest = min(column.lowest, height), max(column.highest, height)


@inner
def _centre(column: Record, pole: Record) -> None:
    across = column.across / column.count
    # The points lie evenly across the pole's width, and each stands for a column's share of it.
    variance = column.across_squared / column.count - across * across
    radius = math.sqrt(3.0 * variance + (0.5 * _USUAL_COLUMN * pole.range) ** 2)
    along = column.along / column.count + MEAN_BULGE * radius
    pole.point[0] += along * column.ray_x - across * column.ray_y
    pole.point[1] += along * column.ray_y + across * column.ray_x
    pole.range = math.hypot(pole.point[0], pole.point[1])
