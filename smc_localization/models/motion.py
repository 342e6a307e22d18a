"""Odometry: what a reported step says about the true one.

Its systematic errors are the `bias`: a distance scale, a turn scale, a turn per second and, in the
plane, a turn per metre and the slant that a sensor mounted askew sees. Its random error is a
random walk over distance, angle and time, so it does not depend on how often odometry is sampled.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from smc_localization.base.arrays import Floats, Record, Records, record
from smc_localization.base.kernels import by_rows, inner, kernel
from smc_localization.base.matrices import (
    Mat,
    above,
    beside,
    dot,
    identity,
    load,
    matrix,
    read,
    rest,
    sandwich,
    store,
    trace,
)
from smc_localization.base.parameters import Parameters, parameter
from smc_localization.geometry.rigid import (
    Shapes,
    between,
    carry_pose,
    change_axes,
    changed,
    compose,
    position_of,
    rotation_of,
    turn_of,
)

BIASES = {2: 5, 3: 3}  # by dimension
SLANT_INDEX = 4  # in the plane
_TURN_SCALE_INDEX = 1


@cache
def motion_type(dimension: int) -> np.dtype[np.void]:
    """Return the record of a stretch of travel."""
    shapes = Shapes.of(dimension)
    return record(
        step=shapes.pose,
        covariance=shapes.spread,  # of its end, along the axes of its start
        by_bias=(*shapes.change, BIASES[dimension]),  # likewise
        bias=(BIASES[dimension],),  # with which `step` was corrected
        distance=float,
    )


@cache
def _model_type(dimension: int) -> np.dtype[np.void]:
    spread, biases = Shapes.of(dimension).spread, (BIASES[dimension],) * 2
    return record(
        per_metre=spread,
        per_radian=spread,
        per_second=spread,
        slip_per_second=spread,
        bias=(BIASES[dimension],),  # as calibrated; what is learnt comes on top
        bias_covariance=biases,
        bias_drift_per_metre=biases,
    )


# Sideways against forward noise, and the shift [m] that comes with a radian of turning on the
# spot, in units of `distance_noise`. A car cannot turn on the spot, but its tyres creep sideways.
_DRIVES = {
    "differential": (0.4, (0.3, 0.3)),
    "omnidirectional": (1.0, (0.5, 0.5)),
    "car": (0.5, (0.0, 2.0)),
    "flying": (1.0, (0.5, 0.5)),
}
_SLIP_SPEED, _SLIP_TURN_RATE = 0.5, 0.2  # what odometry may miss altogether, per second
_SLANT = 0.5  # radians for each unit of `scale_error`
_TYPICAL_SPEED = 1.0  # m/s; turns `steering_error` into a gyro's drift
_LONGEST_STEP, _SLOWEST = 2.0, 0.3  # seconds, and m/s beyond that; more is a clock being set
_HOVER_SPEED = 0.3  # m/s; in the air, odometry drifts at rest as it would at this speed
_CREEP = 0.01  # m/s and rad/s; slower motion may be nothing but jitter, and teaches no bias
_CLEAR_TURN = 3.0  # standard deviations
_BIAS_MEMORY = 5000.0  # metres over which the bias may wander by its whole prior


@dataclass(frozen=True)
class MotionParameters(Parameters):
    """How the vehicle moves, and how far to trust its odometry."""

    motion_model: str = parameter("differential", "How it moves.", choices=tuple(_DRIVES))
    distance_scale: float = parameter(1.0, "True distance over odometry's.", "", (0.2, 5.0))
    turn_scale: float = parameter(1.0, "True turn over odometry's.", "", (0.2, 5.0))
    turn_bias: float = parameter(
        0.0, "Steady turn to the left that odometry misses.", "rad/m", (-1.0, 1.0)
    )
    distance_noise: float = parameter(
        0.03, "Random distance error after one metre.", "m", (1e-6, 10.0)
    )
    heading_noise: float = parameter(
        0.02, "Random heading error after one metre.", "rad", (1e-9, 3.0)
    )
    turn_noise: float = parameter(
        0.04, "Random heading error after turning one radian.", "rad", (0.0, 3.0)
    )
    scale_error: float = parameter(
        0.05,
        "Likely error of odometry's distance and turn scales, which are learnt.",
        "",
        (0.0, 1.0),
    )
    steering_error: float = parameter(
        0.02, "Likely steady turn that odometry misses, which is learnt.", "rad/m", (0.0, 1.0)
    )
    learn_odometry: bool = parameter(True, "Scale the three noises above to what is observed.")

    @property
    def dimension(self) -> int:
        """3 for a vehicle with six degrees of freedom, and otherwise 2."""
        return 3 if self.motion_model == "flying" else 2


def motion_model(parameters: MotionParameters) -> Records:
    """Return the model as kernels take it: an array of one record."""
    sideways, (turn_forward, turn_sideways) = _DRIVES[parameters.motion_model]
    noise, scale, dimension = (
        parameters.distance_noise,
        parameters.scale_error,
        parameters.dimension,
    )

    def spread(forward: float, across: float, turn: float) -> Floats:
        turns = len(model["per_metre"][0]) - dimension
        return np.diag([forward, *[across] * (dimension - 1), *[turn] * turns]) ** 2

    model = np.zeros(1, _model_type(dimension))
    model["per_metre"] = spread(noise, sideways * noise, parameters.heading_noise)
    model["per_radian"] = spread(turn_forward * noise, turn_sideways * noise, parameters.turn_noise)
    model["per_second"] = model["per_metre"] * (_HOVER_SPEED if dimension == 3 else 0.0)
    model["slip_per_second"] = spread(_SLIP_SPEED, _SLIP_SPEED, _SLIP_TURN_RATE)
    steering = parameters.steering_error
    others = [steering * _TYPICAL_SPEED]
    model["bias"][0, :2] = parameters.distance_scale - 1.0, parameters.turn_scale - 1.0
    if dimension == 2:
        others, model["bias"][0, 2] = [steering, *others, _SLANT * scale], parameters.turn_bias
    model["bias_covariance"] = np.diag([scale, scale, *others]) ** 2
    model["bias_drift_per_metre"] = model["bias_covariance"] / _BIAS_MEMORY
    return model


@inner
def stand_still(motion: Record) -> None:
    """Make `motion` empty."""
    step = load(motion.step)
    store(motion.step, beside(identity(step), position_of(step) - position_of(step)))
    motion.covariance.fill(0.0)
    motion.by_bias.fill(0.0)
    motion.distance = 0.0


@inner
def _append(motion: Record, step: Mat, covariance: Mat, by_bias: Mat, distance: float) -> None:
    so_far = load(motion.step)
    carry, axes = carry_pose(rotation_of(so_far) @ position_of(step)), change_axes(so_far)
    store(motion.step, compose(so_far, step))
    store(motion.covariance, sandwich(carry, load(motion.covariance)) + sandwich(axes, covariance))
    store(motion.by_bias, carry @ load(motion.by_bias) + axes @ by_bias)
    motion.distance += distance


@kernel
def extend(motion: Record, more: Record) -> None:
    """Append `more` to `motion`."""
    rebias = load(motion.by_bias) @ (load(more.bias) - load(motion.bias))
    store(motion.step, changed(load(motion.step), rebias))
    store(motion.bias, load(more.bias))
    _append(motion, load(more.step), load(more.covariance), load(more.by_bias), more.distance)


def _planar_by_bias(shift: Mat, turn: Mat, seconds: float, axes: Mat) -> Mat:
    x, y = shift[0, 0], shift[1, 0]
    return matrix(
        ((x, 0.0, 0.0, 0.0, -y), (y, 0.0, 0.0, 0.0, x), (0.0, turn[0, 0], x, seconds, 0.0))
    )


def _spatial_by_bias(shift: Mat, turn: Mat, seconds: float, axes: Mat) -> Mat:
    up, none = axes.T @ matrix(((0.0,), (0.0,), (1.0,))), shift * 0.0
    scales = beside(above(shift, none), above(none, turn))
    return beside(scales, above(none, up * seconds))


_by_bias = by_rows({2: _planar_by_bias, 3: _spatial_by_bias})


@kernel
def integrate(model: Record, path: Floats, seconds: float, motion: Record) -> None:
    """Fill `motion`, given its bias, with the travel along an array of odometry's poses."""
    stand_still(motion)
    like, each = load(motion.step), seconds / max(len(path) - 1, 1)
    bias = load(model.bias) + load(motion.bias)
    for k in range(1, len(path)):
        start = read(path[k - 1], 0, 0, like, like.T)
        step = between(start, read(path[k], 0, 0, like, like.T))
        shift, turn = position_of(step), turn_of(rotation_of(step))
        distance, angle = math.sqrt(dot(shift, shift)), math.sqrt(dot(turn, turn))
        # A heading error arises all along the step, so on average half way.
        halfway = carry_pose(shift * 0.5)
        # Odometry that stands still has no gyro drifting in it.
        drifting = (
            min(each, _LONGEST_STEP + distance / _SLOWEST) if distance + angle > 1e-9 else 0.0
        )
        by_bias = halfway @ _by_bias(shift, turn, drifting, rotation_of(start))
        noise = load(model.per_metre) * distance + load(model.per_radian) * angle
        noise = sandwich(halfway, noise + load(model.per_second) * each)
        _append(motion, changed(step, by_bias @ bias), noise, by_bias, distance)
    turn, spread = turn_of(rotation_of(load(motion.step))), load(motion.covariance)
    size = max(motion.distance, math.sqrt(dot(turn, turn)))
    if size < _CREEP * seconds:
        store(motion.covariance, spread + identity(spread) * size**2)
        motion.by_bias.fill(0.0)


@inner
def hide_an_unclear_turn(motion: Record, step: Mat, covariance: Mat) -> None:
    """Let a motion with this random error teach the turn scale only if `step` clearly turns.

    A turn that is mostly noise never shows in the world, and would pass for too high a scale.
    """
    turn = turn_of(rotation_of(step))
    if dot(turn, turn) < _CLEAR_TURN**2 * trace(rest(rest(covariance, step).T, step)):
        for axis in range(len(covariance)):
            motion.by_bias[axis, _TURN_SCALE_INDEX] = 0.0
