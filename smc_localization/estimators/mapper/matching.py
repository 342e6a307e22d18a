"""The pose at which a contour lies best on the surfaces of one particle's grid."""

import math

from smc_localization.base.arrays import Floats, Record, Records, record
from smc_localization.base.kernels import apart, inner, kernel
from smc_localization.base.matrices import Mat, dot, inverse, load, matrix, store
from smc_localization.estimators.mapper.drawing import LINE
from smc_localization.geometry.axes import principal_axes
from smc_localization.geometry.planar import load_pose, placed, store_pose, turned
from smc_localization.geometry.rigid import change_from, changed
from smc_localization.maps.tiles import (
    BITS,
    SEEN_THROUGH,
    UNIT,
    UNSEEN,
    Tiles,
    place_of,
    tile_at,
)
from smc_localization.models.normal_equations import equations_of, no_equations, parted, weakened

CELL = 0.1  # metres, of the grids that are matched against
NARROW, WIDE = range(2)
_SIGMA, _SIGMA_BY_RANGE = 0.05, 0.002  # of a point from its surface: metres, and a share
_INDEPENDENT_POINTS = 150  # that a whole contour is worth
_WIDE_RADIUS, _WIDE_BLUR, _WIDE_POINTS = 3, 4.0, 90  # cells; a factor on the sigma; points
_MOST_STEPS, _SETTLED = 8, 0.3  # the latter a step's squared length, in standard deviations
_FACING = 0.7  # least cosine between the normals of a pair
_SHAPELESS = 0.4  # the weight of a pair in which one is no line
_LONE_DOUBT = 0.01  # the variance of a normal that no other confirms
_NEW_GROUND = 0.75  # what a point scores there; about as much as on a surface
_ON, _OFF, _CROSSING = 0.05, 0.1, 0.03  # metres from a surface, and towards it
_MAYBE_A_PERSON = 0.4  # what a point of a short surface counts
_FEW, _MOST_LOST = 2, 0.1  # points; and a share of those gained
_CHANCE_GRIP = 1.6  # times what noise in the normals explains

MATCH = record(
    pose=(3,),  # where to start; then the result
    prior=(3,),
    prior_information=(3, 3),
    information=(3, 3),  # of the contour alone
    fit=float,  # from 0 to 1: how much of the contour lies on surfaces
    conflict=float,  # the share that lies in free space
    unseen=float,  # the share that lies where the grid knows nothing
    strain=float,  # the squared distance from the prior, in its standard deviations
)


@inner
def _nearest(
    tiles: Tiles, particle: int, x: float, y: float, nx: float, ny: float, radius: int
) -> tuple[float, float, float, float]:
    """Return the way to the nearest surface that faces alike, and its normal; or infinity."""
    col, row = math.floor(x), math.floor(y)
    best, found = math.inf, (math.inf, 0.0, 0.0, 0.0)
    home = tile_at(tiles, particle, col, row)
    for r in range(row - radius, row + radius + 1):
        for c in range(col - radius, col + radius + 1):
            is_home = ((c ^ col) | (r ^ row)) >> BITS == 0
            tile, place = home if is_home else tile_at(tiles, particle, c, r), place_of(c, r)
            if tiles.evidence[tile, place] > 0:
                surface = tiles.surfaces[tile, place]
                dx, dy = c - x + surface.x * (1 / UNIT), r - y + surface.y * (1 / UNIT)
                mx, my = surface.normal_x * (1 / UNIT), surface.normal_y * (1 / UNIT)
                square = dx * dx + dy * dy
                if square < best and mx * nx + my * ny >= -0.1:
                    best, found = square, (dx, dy, mx, my)
    return found


@inner
def _linearise(
    tiles: Tiles, particle: int, points: Records, pose: Mat, wide: bool, stride: int
) -> tuple[float, float, float, Mat, Mat]:
    """Return the three shares of a MATCH, and the log-likelihood's gradient and information."""
    radius, blur = (_WIDE_RADIUS, _WIDE_BLUR) if wide else (1, 1.0)
    fit = conflict = unseen = count = 0.0
    sums = no_equations()
    chance_xx = chance_xy = chance_yy = shapeless = 0.0
    for k in range(0, len(points), stride):
        point, count = points[k], count + 1.0
        u, v = turned(pose, point.x, point.y)
        nx, ny = turned(pose, point.normal_x, point.normal_y)
        x, y = (pose[0, 2] + u) * (1 / CELL), (pose[1, 2] + v) * (1 / CELL)
        dx, dy, mx, my = _nearest(tiles, particle, x, y, nx, ny, radius)
        if dx == math.inf:
            col, row = math.floor(x), math.floor(y)
            tile = tile_at(tiles, particle, col, row)
            evidence = tiles.evidence[tile, place_of(col, row)]
            conflict, unseen = conflict + (evidence == SEEN_THROUGH), unseen + (evidence == UNSEEN)
            continue
        dx, dy, length = dx * CELL, dy * CELL, math.sqrt(mx * mx + my * my)
        mx, my = (mx / length, my / length) if length > LINE else (0.0, 0.0)
        lines = int(length > LINE) + int(nx * nx + ny * ny > 0.5)
        if lines == 2 and nx * mx + ny * my < _FACING:
            continue
        # The quadratic form of the squared distance: across the surface, if it has a direction.
        ax, ay = nx + mx, ny + my
        scale = 1.0 / (ax * ax + ay * ay + 1e-12)
        across = ax * ax * scale, ax * ay * scale, ay * ay * scale
        qxx, qxy, qyy = across if lines else (1.0, 0.0, 1.0)
        pull_x, pull_y = qxx * dx + qxy * dy, qxy * dx + qyy * dy
        variance = blur * blur * _SIGMA**2 + _SIGMA_BY_RANGE**2 * (u * u + v * v)
        closeness = variance / (variance + dx * pull_x + dy * pull_y)
        weight = closeness * closeness / variance * (1.0 if lines == 2 else _SHAPELESS)
        fit += closeness
        sums = sums + equations_of((u, v), (qxx, qxy, qyy), (pull_x, pull_y)) * weight
        doubt = weight * (0.25 * (nx * my - ny * mx) ** 2 if lines == 2 else _LONE_DOUBT)
        shapeless += 0.0 if lines else weight
        chance_xx, chance_yy = chance_xx + doubt * qyy, chance_yy + doubt * qxx
        chance_xy -= doubt * qxy
    # Noise tilts the normals, and would seem to tell how far along a bare corridor the lidar is.
    firm, grip, ax, ay = principal_axes(sums[0, 0], sums[0, 1], sums[1, 1])
    chance = chance_xx * ax * ax + 2.0 * chance_xy * ax * ay + chance_yy * ay * ay
    # So would stray points on its walls. Among trees, such points are all that there is.
    chance += shapeless * (1.0 - grip / (firm + 1e-9)) ** 4 / 3.0
    cut = min((_CHANCE_GRIP * chance / (grip + 1e-9)) ** 2, 1.0)
    count = max(count, 1.0)
    gradient, information = parted(sums * (worth(points) / count))
    along = matrix(((ax,), (ay,), (0.0,)))
    gradient, information = weakened(gradient, information, along, 1.0 - cut)
    return fit / count, conflict / count, unseen / count, gradient, information


@inner
def worth(points: Records) -> float:
    """Return how many independent points a contour counts as."""
    return float(min(len(points), _INDEPENDENT_POINTS))


@inner
def gain(result: Record, points: Records) -> float:
    """Return a match's score, in points. New ground is no misfit, or going back would pay."""
    return float((result.fit + _NEW_GROUND * result.unseen - result.conflict) * worth(points))


@kernel
def match(
    tiles: Tiles, particle: int, points: Records, most: int, wide: int, matches: Records
) -> None:
    """Climb from the pose in matches[0] by Gauss-Newton steps, with at most `most` points.

    wide: WIDE first draws the contour in from up to 0.3 m away; NARROW does not.
    """
    result = matches[0]
    pose, prior = load_pose(result.pose), load_pose(result.prior)
    prior_information = load(result.prior_information)
    steps, is_wide = 0, wide > 0
    while steps < _MOST_STEPS:
        stride = (len(points) - 1) // (min(most, _WIDE_POINTS) if is_wide else most) + 1
        result.fit, result.conflict, result.unseen, gradient, information = _linearise(
            tiles, particle, points, pose, is_wide, max(stride, 1)
        )
        store(result.information, information)
        # The blur widens the reach, and must not hand the decision to the prior.
        power = _WIDE_BLUR if is_wide else 1.0
        pull = gradient * power + prior_information @ change_from(pose, prior)
        step = inverse(information * power + prior_information) @ pull
        pose, steps = changed(pose, step), steps + 1
        is_settled = dot(step, pull) < _SETTLED
        if is_wide and (is_settled or steps == _MOST_STEPS):
            is_wide, steps = False, 0
        elif is_settled:
            break
    store_pose(result.pose, pose)
    strain = change_from(prior, pose)
    result.strain = dot(strain, prior_information @ strain)


@apart
def _distance(tiles: Tiles, particle: int, x: float, y: float) -> float:
    """Return how far a point is from a surface, if one is next to it."""
    dx, dy, nx, ny = _nearest(tiles, particle, x / CELL, y / CELL, 0.0, 0.0, 1)
    length = math.sqrt(nx * nx + ny * ny)
    return CELL * (abs(dx * nx + dy * ny) / length if length > LINE else math.hypot(dx, dy))


@kernel
def support(tiles: Tiles, particle: int, points: Records, before: Floats, after: Floats) -> float:
    """Return how many points a move brings onto surfaces, by crossing to them.

    It is negative if the move also takes many off. Then only part of the view has moved: a door,
    a lorry, or the ground on a slope.
    """
    first, second, gained, lost, walls = load_pose(before), load_pose(after), 0, 0, 0.0
    for k in range(0, len(points), len(points) // _INDEPENDENT_POINTS + 1):
        point = points[k]
        (x, y), (u, v) = placed(first, point.x, point.y), placed(second, point.x, point.y)
        was, now = _distance(tiles, particle, x, y), _distance(tiles, particle, u, v)
        gained, lost = gained + (now < _ON and was > _OFF), lost + (was < _ON and now > _OFF)
        nx, ny = turned(second, point.normal_x, point.normal_y)
        has_crossed = min(abs(nx * (u - x) + ny * (v - y)), was - now) > _CROSSING
        walls += (1.0 if point.solid else _MAYBE_A_PERSON) * (has_crossed and now < _ON)
    return walls if lost <= _FEW + _MOST_LOST * gained else -1.0


@kernel
def near_surfaces(tiles: Tiles, particle: int, points: Floats, found: Records) -> None:
    """Say which of (N, 2) points lie on a surface."""
    for k in range(len(points)):
        found[k] = _distance(tiles, particle, points[k, 0], points[k, 1]) < _ON
