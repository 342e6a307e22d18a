"""Following every scan in the best particle's grid, and learning odometry's errors from that.

The particles are only updated at key scans. What is tracked in between tells them where to look.
"""

import math

import numpy as np

from smc_localization.base.arrays import Floats, Record, Records, record, unfixed
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import (
    Mat,
    dot,
    identity,
    inverse,
    load,
    matrix,
    sandwich,
    store,
    trace,
)
from smc_localization.estimators.mapper.matching import (
    MATCH,
    NARROW,
    WIDE,
    gain,
    match,
    support,
    worth,
)
from smc_localization.geometry.planar import load_pose, pose_at, spread_of, store_pose
from smc_localization.geometry.rigid import (
    between,
    carry_pose,
    change_axes,
    change_from,
    changed,
    compose,
    position_of,
    rotation_of,
)
from smc_localization.maps.tiles import Tiles
from smc_localization.models.motion import (
    BIASES,
    extend,
    hide_an_unclear_turn,
    integrate,
    motion_type,
    stand_still,
)

FEWEST_POINTS = 5
_POINTS = 200
_LEAST_SHIFT, _LEAST_TURN = 0.002, 0.001  # of noise in any step: metres and radians
_DROP, _SURPRISE = 0.06, 9.0  # in the fit, and in strain, at which odometry is doubted
_SLIP_COST, _CONVINCING = 5.0, 0.5  # to overrule it: so many more points must fit, and this share
_SLIP_SHIFT, _SLIP_TURN = 0.1, 0.1  # metres and radians, besides the whole step
_BACKWARDS, _AS_BEFORE = 1, 2  # these two of the tries are other shifts
_PERSISTENCE = 0.3  # a factor on the cost while a slip goes on
_LENGTHWISE = 3.0  # metres forwards or back, for each one aside and each radian
_SLIP_DOUBT = 0.5  # of a slip, as a standard deviation of the step that replaces it
_TURNS = (0.0, 0.0, 0.0, 0.06, -0.06, 0.15, -0.15, 0.3, -0.3)  # tried then; radians
_LESSON_GATE, _LEARNING_RATE, _LARGEST_LESSON = 25.0, 0.02, 6.0
_NARROWEST, _WIDEST = 0.4, 10.0  # bounds on the learnt scale of the noise

TRACK = record(
    pose=(3,),
    covariance=(3, 3),
    travel=(3,),  # the sum of the tracked steps: odometry as the scans have corrected it
    step=(3,),  # the last of them
    fit=float,
    slipped=bool,  # odometry has been overruled since the last key scan
    slipping=bool,  # its shift has been, at the last scan
    bias=(BIASES[2],),
    bias_covariance=(BIASES[2], BIASES[2]),
    noise_scale=float,
    latest=motion_type(2),
    since_key=motion_type(2),
)


def new_track(model: Records) -> tuple[Records, Records]:
    """Return a track at the origin, and the room that `follow` works in."""
    track = np.zeros(1, TRACK)
    track["bias_covariance"], track["noise_scale"] = model["bias_covariance"], 1.0
    track["since_key"]["step"] = np.eye(2, 3)
    return track, np.zeros(2, MATCH)


@inner
def odometry_noise(track: Record, motion: Record) -> Mat:
    """Return the covariance of a motion's end, along the axes of its start."""
    own = load(motion.covariance) * track.noise_scale**2 + spread_of(_LEAST_SHIFT, _LEAST_TURN)
    return own + sandwich(load(motion.by_bias), load(track.bias_covariance))


@kernel
def predict(tracks: Records, models: Records, path: Floats, seconds: float) -> None:
    """Move along odometry's path."""
    track = tracks[0]
    store(track.latest.bias, load(track.bias))
    integrate(models[0], path, seconds, track.latest)
    extend(track.since_key, track.latest)
    pose, step = load_pose(track.pose), load(track.latest.step)
    carried = sandwich(carry_pose(rotation_of(pose) @ position_of(step)), load(track.covariance))
    noise = sandwich(change_axes(pose), odometry_noise(track, track.latest))
    store(track.covariance, carried + noise)
    store_pose(track.pose, compose(pose, step))


@kernel
def follow(tracks: Records, tiles: Tiles, particle: int, points: Records, matches: Records) -> None:
    """Correct a predicted track by a contour. Where that fits badly, suspect odometry."""
    track, best = tracks[0], matches[0]
    expected, step = load_pose(track.pose), load(track.latest.step)
    before = compose(expected, between(step, pose_at(0.0, 0.0, 0.0)))
    if len(points) >= FEWEST_POINTS:
        _aim(best, expected, load(track.covariance))
        match(tiles, particle, points, unfixed(_POINTS), unfixed(NARROW), matches)
        if track.slipping or best.fit < track.fit - _DROP or best.strain > _SURPRISE:
            _overrule(track, tiles, particle, points, before, matches)
        store_pose(track.pose, load_pose(best.pose))
        store(track.covariance, inverse(load(best.information) + load(best.prior_information)))
        track.fit = best.fit
    store_pose(track.step, between(before, load_pose(track.pose)))
    store_pose(track.travel, compose(load_pose(track.travel), load_pose(track.step)))


@inner
def _overrule(
    track: Record, tiles: Tiles, particle: int, points: Records, before: Mat, matches: Records
) -> None:
    """Try other motions than odometry's, and put a convincing one in matches[0]."""
    best, trial, expected = matches[0], matches[1], load_pose(track.pose)
    step, size = load(track.latest.step), change_from(before, expected)
    shift, turn = math.hypot(size[0, 0], size[1, 0]), abs(size[2, 0])
    cost = _SLIP_COST * (_PERSISTENCE if track.slipping else 1.0)
    track.slipping, is_overruled = False, False
    for k in range(len(_TURNS)):
        start = changed(expected, matrix(((0.0,), (0.0,), (_TURNS[k],))))
        if k == _BACKWARDS:
            start = compose(before, pose_at(-step[0, 2], -step[1, 2], size[2, 0]))
        elif k == _AS_BEFORE:
            start = compose(before, load_pose(track.step))
        is_shift = _BACKWARDS <= k <= _AS_BEFORE
        leeway = _SLIP_SHIFT + shift if is_shift else 0.2 * (_SLIP_SHIFT + shift)
        _aim(trial, start, spread_of(leeway, _SLIP_TURN + turn))
        match(tiles, particle, points, unfixed(_POINTS), unfixed(WIDE), matches[1:])
        lead = _score(trial, points) - _score(best, points)
        # Wheels slip lengthwise. A turn or a step aside must also gain more than the blur can.
        move = between(expected, load_pose(trial.pose))
        aside = _LENGTHWISE * max(abs(move[1, 2]), abs(move[1, 0]))
        is_lengthwise = abs(move[0, 2]) > max(aside, 0.5 * max(shift, _SLIP_SHIFT))
        needed = cost if is_lengthwise else max(cost, _blur(trial, points))
        if lead > (0.0 if is_overruled else needed) and trial.fit > _CONVINCING:
            # A better heading must not carry a wrong position in with it.
            store(trial.prior, load(best.pose))
            trial.prior[2] = trial.pose[2] if is_shift else best.pose[2]
            if support(tiles, particle, points, trial.prior, trial.pose) >= cost:
                matches[0], track.slipped, is_overruled = trial, True, True
                track.slipping |= is_shift
        if k >= _AS_BEFORE and best.fit > track.fit - 2 * _DROP:
            break


@kernel
def settle(tracks: Records, tiles: Tiles, particle: int, points: Records, matches: Records) -> None:
    """Move a track to where a contour that has just been drawn fits best."""
    track, best = tracks[0], matches[0]
    _aim(best, load_pose(track.pose), spread_of(_SLIP_SHIFT, _SLIP_TURN))
    match(tiles, particle, points, unfixed(_POINTS), unfixed(NARROW), matches)
    store(track.pose, load(best.pose))
    store(track.covariance, spread_of(2 * _LEAST_SHIFT, 2 * _LEAST_TURN))


@inner
def _aim(result: Record, pose: Mat, covariance: Mat) -> None:
    store_pose(result.pose, pose)
    store_pose(result.prior, pose)
    store(result.prior_information, inverse(covariance))


@inner
def _score(result: Record, points: Records) -> float:
    return float(gain(result, points) - 0.5 * result.strain)


@inner
def _blur(result: Record, points: Records) -> float:
    """Return how many points lie near surfaces but not on them. People in the open do not count.

    Hedges and sloping ground look different in each scan, so some motion gains this much by chance.
    """
    return float((1.0 - result.fit - result.unseen - result.conflict) * worth(points))


@kernel
def expect(tracks: Records, tracked: Floats, steps: Records) -> None:
    """Fill steps[0] with the motion since the last key scan: odometry's, unless it slipped."""
    track, step = tracks[0], steps[0]
    store_pose(step.pose, load(track.since_key.step))
    store(step.covariance, odometry_noise(track, track.since_key))
    if track.slipped:
        slip = change_from(load(track.since_key.step), load_pose(tracked))
        doubt = spread_of(
            _SLIP_DOUBT * math.hypot(slip[0, 0], slip[1, 0]), _SLIP_DOUBT * slip[2, 0]
        )
        store_pose(step.pose, load_pose(tracked))
        store(step.covariance, load(step.covariance) + doubt)


@kernel
def learn(tracks: Records, models: Records, edges: Records, scale_noise: bool) -> None:
    """Compare odometry since the last key scan with the scans' own edge, if any; begin anew."""
    track, motion = tracks[0], tracks[0].since_key
    spread = load(track.bias_covariance) + load(models[0].bias_drift_per_metre) * motion.distance
    if len(edges) and not track.slipped:
        # By the scans' turn, or odometry that is noisier than thought would pick its worst steps.
        seen = load_pose(edges[0].pose)
        hide_an_unclear_turn(motion, seen, load(motion.covariance) * track.noise_scale**2)
        noise, information = odometry_noise(track, motion), load(edges[0].information)
        # The inverse of the innovation's covariance. In a corridor the scans' own has none.
        weight = information @ inverse(identity(noise) + noise @ information)
        error = change_from(load(motion.step), seen)
        surprise = dot(error, weight @ error)
        if surprise < _LESSON_GATE:
            reach = spread @ load(motion.by_bias).T
            store(track.bias, load(track.bias) + reach @ (weight @ error))
            spread = spread - sandwich(reach, weight)
        if scale_noise:
            pull = weight @ error
            lesson = min(dot(pull, noise @ pull), 3 * _LARGEST_LESSON) - trace(weight @ noise)
            scale = track.noise_scale * math.exp(0.5 * _LEARNING_RATE * lesson)
            track.noise_scale = min(max(scale, _NARROWEST), _WIDEST)
    store(track.bias_covariance, spread)
    stand_still(motion)
    track.slipped = False
