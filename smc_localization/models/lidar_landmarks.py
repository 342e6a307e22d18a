"""Finding poles and reflectors among a scan's beams.

The beams form a ring. A scan that does not close has one BLOCKED beam after its last, so the edge
of the field of view is an occlusion like any other. A run of beams is given by its first and last
index, which may count on past the end of the ring, or back from its start.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.base.kernels import inner, kernel
from smc_localization.models.lidar_beams import BLOCKED, NO_RETURN, Beam, Ring

# Seen from afar, the near half of a circle lies this many radii before its centre on average,
# and scatters by this many.
MEAN_BULGE, _BULGE_SIGMA = math.pi / 4.0, 0.223
# Trunks lean and are not round: the centre wanders by this many radii as the view changes.
_SHAPE_SIGMA = 0.15
# A reflector outshines the scan's median by the first factor, and its flanks by the second.
_ABOVE_MEDIAN, _ABOVE_FLANKS = 2.5, 2.0
MEDIAN_SAMPLES = 48


class _Rules(NamedTuple):
    step: float  # between beams [rad], positive
    reach: float
    diameter: float
    sigma: float
    gap: float  # returns farther apart than this belong to different things


class _Run(NamedTuple):
    first: int
    last: int
    mean: float
    depth: float  # from the nearest return to the farthest
    zigzag: float  # the mean change of range from beam to beam, beyond one dip and one rise
    radius: float  # of the circle that would hide as many beams


@inner
def _beam_at(beams: Ring, k: Any) -> Beam:
    """Only the fields that are used get read."""
    table = beams.table
    return Beam(table[0, k], table[1, k], table[2, k], table[3, k], table[4, k], table[5, k])


@inner
def _beam(beams: Ring, k: int) -> Beam:
    # Unsigned, so that one comparison finds an index past either end, and numba makes none.
    is_inside = np.uint64(k) < np.uint64(beams.length)
    return _beam_at(beams, np.uint64(k if is_inside else k % beams.length))


@inner
def _is_return(beam: Beam) -> bool:
    return (beam.range > BLOCKED) & (beam.range < NO_RETURN)


@inner
def _flank(beams: Ring, k: int, side: int) -> int:
    """Return the next beam to one side, stepping over a single beam that was lost."""
    return k + 2 * side if _beam(beams, k + side).range == NO_RETURN else k + side


@inner
def _along(beam: Beam, distance: float) -> tuple[float, float]:
    return beam.origin_x + distance * beam.ray_x, beam.origin_y + distance * beam.ray_y


@inner
def _joined(beam: Beam, other: Beam, rules: _Rules) -> bool:
    return _is_return(beam) and _is_return(other) and abs(beam.range - other.range) < rules.gap


@inner
def _surface_end(beams: Ring, last: int, stop: int, rules: _Rules) -> int:
    """Step over single beams that were lost. Not by `_flank`, or each read awaits the last."""
    distance = _beam(beams, last).range
    for after in range(last + 1, stop):
        other = _beam(beams, after).range
        if other != BLOCKED and abs(other - distance) < rules.gap:
            last, distance = after, other
        elif other != NO_RETURN or after > last + 1:
            break
    return last


@inner
def _measured(beams: Ring, first: int, last: int, rules: _Rules) -> _Run:
    total, hits, nearest, farthest = 0.0, 0, math.inf, 0.0
    start = previous = _beam(beams, first).range
    travel = 0.0
    for k in range(first, last + 1):
        distance = _beam(beams, k).range
        if distance < NO_RETURN:
            total, hits = total + distance, hits + 1
            nearest, farthest = min(nearest, distance), max(farthest, distance)
            travel, previous = travel + abs(distance - previous), distance
    count = last - first + 1
    sine = math.sin(0.5 * min(count * rules.step, math.pi))
    radius = total / hits * sine / (1.0 - MEAN_BULGE * sine)
    zigzag = (travel - (start - nearest) - (previous - nearest)) / hits
    return _Run(first, last, total / hits, farthest - nearest, zigzag, radius)


@inner
def _deepest(depth: float, rules: _Rules) -> float:
    return depth + 6.0 * rules.sigma


@inner
def _has_pole_shape(run: _Run, rules: _Rules) -> bool:
    """Say whether a run is in reach, and no wider, deeper or rougher than a pole can be."""
    return (
        run.mean < rules.reach
        and 2.0 * run.radius - 0.75 * run.mean * rules.step < rules.diameter
        and run.depth < _deepest(min(1.5 * run.radius, rules.diameter), rules)
        and run.zigzag < 2.5 * rules.sigma
    )


@inner
def _lead(beams: Ring, end: int, side: int) -> float:
    """Return how far the end of a run stands before the beam beside it."""
    return _beam(beams, _flank(beams, end, side)).range - _beam(beams, end).range


@inner
def _starts_wall(beams: Ring, end: int, side: int, rules: _Rules) -> bool:
    """Say whether the end of a run is in line with the next two returns: a wall seen edge-on."""
    beside = _flank(beams, end, side)
    own, near, far = (
        _beam(beams, end),
        _beam(beams, beside),
        _beam(beams, _flank(beams, beside, side)),
    )
    if not (_is_return(near) and _is_return(far)):
        return False
    x, y = _along(own, own.range)
    near_x, near_y = _along(near, near.range)
    far_x, far_y = _along(far, far.range)
    wall_x, wall_y = far_x - near_x, far_y - near_y
    # By how much the range would have to change to put the return on the line.
    off = (wall_x * (y - near_y) - wall_y * (x - near_x)) / (
        wall_x * own.ray_y - wall_y * own.ray_x
    )
    return abs(off) < 7.0 * rules.sigma + 0.1 * (near.range - own.range)


@inner
def _centre(beams: Ring, run: _Run, distance: float) -> tuple[float, float]:
    middle = run.first + run.last
    x, y = _along(_beam(beams, middle // 2), distance)
    other_x, other_y = _along(_beam(beams, (middle + 1) // 2), distance)
    return 0.5 * (x + other_x), 0.5 * (y + other_y)


@inner
def _is_isolated(beams: Ring, run: _Run, rules: _Rules) -> bool:
    x, y = _centre(beams, run, run.mean + MEAN_BULGE * run.radius)
    # The wider the beams are spaced, the farther apart the returns of a bush or a fence.
    # A beam or two show no shape and may be a leaf, so they need more room still.
    count = run.last - run.first + 1
    room = run.radius + rules.gap * (1.0 + 1.0 / count) + 2.0 * run.mean * rules.step
    window = int(min(room / (run.mean * rules.step), (beams.length - count) / 2))
    for end, side in ((run.first, -1), (run.last, 1)):
        for offset in range(1, window + 1):
            beam = _beam(beams, end + side * offset)
            if beam.range == BLOCKED:  # past the scan's end may come this same pole again
                break
            if _is_return(beam):
                other_x, other_y = _along(beam, beam.range)
                if (other_x - x) ** 2 + (other_y - y) ** 2 < room * room:
                    return False
    return True


@inner
def _may_be_pole(beams: Ring, first: int, last: int, rules: _Rules) -> bool:
    """Judge a run by its ends alone, which spares measuring most walls."""
    if abs(_beam(beams, first).range - _beam(beams, last).range) >= _deepest(rules.diameter, rules):
        return False
    if _lead(beams, first, -1) <= 0.0 or _lead(beams, last, 1) <= 0.0:
        return False
    return not (_starts_wall(beams, first, -1, rules) or _starts_wall(beams, last, 1, rules))


@inner
def _is_reflector(beams: Ring, run: _Run, rules: _Rules) -> bool:
    peak = 0.0
    for k in range(run.first, run.last + 1):
        peak = max(peak, _beam(beams, k).glow)
    for end, side in ((run.first, -1), (run.last, 1)):
        flank = _beam(beams, _flank(beams, end, side))
        hidden = flank.range == BLOCKED or _lead(beams, end, side) < -rules.gap
        if hidden or (_is_return(flank) and peak < _ABOVE_FLANKS * flank.glow):
            return False
    return run.mean < rules.reach and _width(run, rules) < rules.diameter


@inner
def _width(run: _Run, rules: _Rules) -> float:
    """Return the least length that a flat run can have."""
    return math.hypot(run.mean * rules.step * (run.last - run.first), run.depth)


@inner
def _observe(
    beams: Ring, run: _Run, is_round: bool, rules: _Rules, observations: Records, found: int
) -> int:
    """Append the centre of a run, unless it is there already, and return the new count."""
    count, spacing = run.last - run.first + 1, run.mean * rules.step
    radius = min(run.radius, 0.5 * rules.diameter)
    x, y = _centre(beams, run, run.mean + (MEAN_BULGE * radius if is_round else 0.0))
    for earlier in range(found):  # a lidar that turns as it sweeps can pass a pole twice
        point = observations[earlier].point
        if (point[0] - x) ** 2 + (point[1] - y) ** 2 < (2.0 * radius + 3.0 * rules.sigma) ** 2:
            return found

    # Each edge lies anywhere between two beams, which blurs the middle and the radius alike.
    edges = spacing**2 / 24.0
    # Half of a sigma stands for what no number of beams averages out, such as a range's bias.
    common = (0.5 * rules.sigma) ** 2
    if is_round:
        common += (_SHAPE_SIGMA * radius) ** 2
        depth = MEAN_BULGE**2 * edges + (_BULGE_SIGMA * radius) ** 2 / count
    else:
        rise = _lead(beams, run.last, 1) - _lead(beams, run.first, -1)
        depth = min(0.5 * abs(rise), rules.gap) ** 2 / 12.0
    observation = observations[found]
    observation.point[0], observation.point[1] = x, y
    observation.range, observation.polar = math.hypot(x, y), True
    observation.noise[0, 0] = common + depth + rules.sigma**2 / count
    observation.noise[1, 1] = (common + edges) / observation.range**2
    return found + 1


@inner
def _least_bright(beams: Ring, scratch: Floats) -> float:
    """Return the intensity above which a return is bright; infinity if none is.

    That goes by the median of evenly spread returns, which is only looked for if it matters.
    """
    samples, glows, returns = scratch[:MEDIAN_SAMPLES], scratch[MEDIAN_SAMPLES:], np.uint64(0)
    for k in range(beams.length):
        glows[returns] = _beam_at(beams, k).glow
        returns += np.uint64(_is_return(_beam_at(beams, k)))
    taken = MEDIAN_SAMPLES if returns else 0
    for k in range(taken):
        samples[k] = glows[((k + 1) * np.int64(returns) - 1) // MEDIAN_SAMPLES]
    outshone, brightest = 0, np.int64(0)
    for k in range(returns):  # positive floats sort as their bits do, and those run on vectors
        brightest = max(brightest, np.float64(glows[k]).view(np.int64))
    for k in range(taken):
        outshone += _ABOVE_MEDIAN * samples[k] < np.int64(brightest).view(np.float64)
    median = math.inf
    if 2 * outshone < taken:
        return median
    for i in range(taken):
        no_brighter = 0
        for j in range(taken):
            no_brighter += samples[j] <= samples[i]
        if 2 * no_brighter >= taken:
            median = min(median, samples[i])
    return _ABOVE_MEDIAN * median


@inner
def _add_reflectors(
    beams: Ring,
    ends: tuple[int, int],
    bright: float,
    rules: _Rules,
    observations: Records,
    found: int,
) -> int:
    """Append the bright patches of one surface, and return the new count."""
    last, end = ends[0] - 1, ends[1]
    for first in range(ends[0], end + 1):
        if _beam(beams, first).glow > bright and first > last and _is_return(_beam(beams, first)):
            last = first
            while last < end and _beam(beams, _flank(beams, last, 1)).glow > bright:
                last = _flank(beams, last, 1)
            patch = _measured(beams, first, last, rules)
            if _is_reflector(beams, patch, rules):
                is_round = min(_lead(beams, first, -1), _lead(beams, last, 1)) > 3.0 * rules.sigma
                found = _observe(beams, patch, is_round, rules, observations, found)
    return found


@inner
def _first_break(beams: Ring, rules: _Rules) -> int:
    """Return a beam that continues no surface. In a round room, where none does: the dimmest."""
    dimmest = 0
    for k in range(beams.length):
        beam = _beam_at(beams, k)
        if _is_return(beam) and not _joined(beam, _beam(beams, _flank(beams, k, -1)), rules):
            return k
        if beam.glow < _beam_at(beams, dimmest).glow:
            dimmest = k
    return dimmest


@kernel
def find_landmarks(
    beams: Ring,
    settings: tuple[float, float, float, float],
    samples: Floats,
    observations: Records,
) -> int:
    """Write polar observations of poles and reflectors, and return how many.

    beams: a ring of at least six. settings: the angle between beams, the greatest range, the
    greatest diameter and the range noise. samples: scratch, MEDIAN_SAMPLES longer than `beams`, or
    none if the scan has no intensities. observations: zeroed once, and as long as `beams`.
    """
    step, reach, diameter, sigma = settings
    rules = _Rules(step, reach, diameter, sigma, 0.4 * diameter + 4.0 * sigma)
    bright = _least_bright(beams, samples) if len(samples) else math.inf
    first, found = _first_break(beams, rules), 0
    stop = first + beams.length
    while first < stop:
        last = first
        if _is_return(_beam(beams, first)):
            last = _surface_end(beams, first, stop, rules)
            is_pole = _may_be_pole(beams, first, last, rules)
            if is_pole:
                run = _measured(beams, first, last, rules)
                is_pole = _has_pole_shape(run, rules) and _is_isolated(beams, run, rules)
            if is_pole:
                if first == last and _beam(beams, first).glow > bright:
                    # A marker post shows even where it is far thinner than a beam's spacing.
                    run = _Run(first, last, run.mean, run.depth, run.zigzag, 0.5 * run.radius)
                found = _observe(beams, run, True, rules, observations, found)
            elif bright < math.inf:
                found = _add_reflectors(beams, (first, last), bright, rules, observations, found)
        first = last + 1
    return found
