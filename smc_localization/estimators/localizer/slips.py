"""Whether odometry has slipped: the scan's match from its prediction, against one from a guess."""

import math
from typing import TypeAlias

from smc_localization.base.arrays import Floats, Record
from smc_localization.base.kernels import inner
from smc_localization.base.matrices import Mat, above, dot, inverse, load, matrix
from smc_localization.geometry.planar import spread_of
from smc_localization.geometry.rigid import change_from, changed, position_of, rotation_of, turn_of
from smc_localization.maps.likelihood_field import LikelihoodField
from smc_localization.models.scan_audit import audit_scan
from smc_localization.models.scan_change import changed_share
from smc_localization.models.scan_matching import match_scan

# The points, those that stand apart, the lidar's place, a point's weight, and the audit's leniency.
Weighed: TypeAlias = tuple[Floats, Floats, tuple[float, float], float, bool]
Match: TypeAlias = tuple[Mat, Mat, Mat]  # a pose, its covariance, and its prior's information

SHARP, WIDE_BLUR = 0.7, 3.0
# What a slip may add: metres and radians, outright and for each one that odometry reports.
_SLIP_SHIFT, _SLIP_TURN, _SLIP_PER_METRE, _SLIP_PER_RADIAN = 0.03, 0.02, 1.5, 0.5
_SLIP_COST = 4.0  # nats
_THROUGH_COST, _CHANGE_COST = 250.0, 250.0  # nats, for a scan that does so altogether
_LEAP_COST, _MISMATCH_COST = 60.0, 500.0  # nats a metre: always, and where the place has changed
_LASTING = 0.7  # a share of each step
_LEAST_SLIP, _LEAST_TRAIL = 0.02, 0.2  # metres: in one scan, and in all
_SIGNS, _RELIEF = 2, 0.9  # scans that make a slip lasting, and the share of a leap's cost it saves
_LEAST_SHOWN, _CROWD = 0.01, 0.3  # shares of the points that have changed
_ASTRAY = 0.6  # metres
_SAME = 0.8  # sigmas of the field within which two poses climb to the same peak
_TYPICAL_RANGE = 4.0  # metres; weighs a turn against a shift


@inner
def squared_gap(first: Mat, second: Mat) -> float:
    """Return the square of about how far a scan moves between two poses."""
    gap = change_from(first, second)
    return dot(gap, spread_of(1.0, _TYPICAL_RANGE) @ gap)


@inner
def slip_of(motion: Record) -> tuple[float, float]:
    """Return the standard deviations of the shift and the turn that a slip adds to a motion."""
    angle = abs(turn_of(rotation_of(load(motion.step)))[0, 0])
    shift = _SLIP_SHIFT + _SLIP_PER_METRE * motion.distance
    return shift, _SLIP_TURN + _SLIP_PER_RADIAN * (angle + 0.5 * motion.distance)


@inner
def missed_by(pose: Mat, motion: Record, slip: float) -> Mat:
    """Return the change that a slip makes to a motion from about this pose."""
    return above(rotation_of(pose) @ position_of(load(motion.step)) * slip, matrix(((0.0,),)))


@inner
def slipped_or_not(
    row: Record, field: LikelihoodField, scan: Weighed, outline: Record, usual: Match, gain: float
) -> Match:
    """Return the match to adopt, and leave its audit and what is known of the slip in `row`.

    usual, gain: the match from odometry's prediction, which `row` has been audited for.
    """
    lasts = row.guided and abs(row.guessed_slip) > _LASTING
    signs, row.slip_signs, row.misguided = row.slip_signs, 0, False
    row.slip = row.guessed_slip if lasts and row.slip != 0.0 else 0.0
    (points, view, lidar, weight, lenient), pose = scan, usual[0]
    prior, guess, same = load(row.pose), load(row.guess), (_SAME * field.sigma) ** 2
    if row.guided and squared_gap(pose, guess) <= same:
        return usual

    (shift, turn), gap = slip_of(row.motion), change_from(prior, guess)
    slipped = load(row.covariance) + spread_of(shift, turn)
    wide = inverse(slipped + gap @ gap.T)
    if not row.guided:
        guess = match_scan(field, points, weight, WIDE_BLUR, row.depth, guess, prior, wide)[0]
    missed, trail = missed_by(prior, row.motion, row.guessed_slip), math.sqrt(dot(gap, gap))
    # The last scan's pose was off too if the slip has lasted, so only one step of it can show.
    stepped = changed_share(outline, view, changed(pose, missed)) if lasts else 1.0
    trails = row.change - 2.0 * stepped > _LEAST_SHOWN
    trails &= dot(gap, missed) > max(trail, _LEAST_TRAIL) * _LEAST_SLIP
    # Where only the ends of walls show that the robot trails, the match must not undo the guess.
    centre = guess if trails else prior
    other, spread, other_gain, _ = match_scan(
        field, points, weight, SHARP, row.depth, guess, centre, wide
    )
    hits, through, change = row.hits, row.through, row.change
    if squared_gap(pose, other) > same:
        hits, through = audit_scan(field, view, lidar, other, lenient)
        change = changed_share(outline, view, other) if row.guided else 0.0
        change = min(change, stepped) if trails else change

    # People can be made to fit a wall, but only by pushing other beams through one.
    better = other_gain - gain + _THROUGH_COST * (row.through - through)
    # And a true slip shows against the last scan too, which a moved shelf does not.
    steadiness = max(1.0 - 4.0 * min(row.change, change), 0.0)  # none in a crowd
    better += _CHANGE_COST * steadiness * (row.change - change)
    if trails and better > 0.5 * _SLIP_COST:
        row.slip_signs = signs + 1

    near, far = change_from(prior, pose), change_from(prior, other)
    leap = math.hypot(far[0, 0] - near[0, 0], far[1, 0] - near[1, 0])
    unsure = 2.0 * math.sqrt(row.covariance[0, 0] + row.covariance[1, 1])
    per_metre = _LEAP_COST + _MISMATCH_COST * steadiness * row.clutter**2
    per_metre *= 1.0 - _RELIEF * steadiness * (row.slip_signs >= _SIGNS)
    cost = 0.5 * (dot(far, wide @ far) - dot(near, usual[2] @ near)) + _SLIP_COST
    has_slipped = better > cost + max(leap - unsure, 0.0) * per_metre
    is_astray = math.hypot(gap[0, 0], gap[1, 0]) - leap * has_slipped > unsure + _ASTRAY
    row.misguided = better < -_SLIP_COST or (is_astray and not row.slip_signs)
    if not has_slipped:
        return usual
    if trails or (lasts and min(row.change, change) > _CROWD):  # which hides what would show it
        row.slip = row.guessed_slip
    row.hits, row.through, row.change = hits, through, change
    # The guess may have been far along a corridor. Only the step taken widens the pose.
    information = inverse(slipped + far @ far.T)
    return other, inverse(inverse(spread) - wide + information), information
