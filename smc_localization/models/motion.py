"""Planar odometry: what a reported step says about the true one.

Odometry has four systematic errors, its `bias`: a distance scale, a turn scale, a turn per metre,
and a slant, as a sensor that is mounted slightly askew sees it. Its random error is a random walk
over distance and angle, so it does not depend on how often odometry is sampled.
"""

import math
from dataclasses import dataclass

import numpy as np

from smc_localization.base.arrays import Floats, Record, Records, record
from smc_localization.base.kernels import inner, kernel
from smc_localization.base.matrices import (
    Mat,
    beside,
    identity,
    load,
    matrix,
    read,
    sandwich,
    store,
)
from smc_localization.base.parameters import Parameters, parameter
from smc_localization.geometry.rigid import (
    FREEDOM,
    POSE,
    POSE_COVARIANCE,
    between,
    carry_pose,
    change_axes,
    changed,
    compose,
    position_of,
    rotation_of,
    turn_of,
)

BIASES = 4

# A stretch of travel. Covariance and by_bias describe its end, along the axes of its start.
MOTION = record(
    step=POSE,
    covariance=POSE_COVARIANCE,
    by_bias=(FREEDOM, BIASES),
    bias=(BIASES,),  # the bias with which `step` was corrected
    distance=float,
)
MOTION_MODEL = record(
    per_metre=POSE_COVARIANCE,
    per_radian=POSE_COVARIANCE,
    slip_per_second=POSE_COVARIANCE,
    bias_covariance=(BIASES, BIASES),
    bias_drift_per_metre=(BIASES, BIASES),
)

# Sideways against forward noise, and the shift [m] that comes with a radian of turning on the
# spot, in units of `distance_noise`. A car cannot turn on the spot, but its tyres creep sideways.
_DRIVES = {
    "flying": (1.0, (0.5, 0.5)),
    "differential": (0.4, (0.3, 0.3)),
    "omnidirectional": (1.0, (0.5, 0.5)),
    "car": (0.5, (0.0, 2.0)),
}
_SLIP_SPEED, _SLIP_TURN_RATE = 0.5, 0.2  # what odometry may miss altogether, per second
_SLANT = 0.5  # radians for each unit of `scale_error`
_BIAS_MEMORY = 5000.0  # metres over which the bias may wander by its whole prior


@dataclass(frozen=True)
class MotionParameters(Parameters):
    """How the vehicle moves, and how far to trust its odometry."""

    motion_model: str = parameter("differential", "How it moves.", choices=tuple(_DRIVES))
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

    @property
    def dimension(self) -> int:
        """3 for a vehicle with six degrees of freedom, and otherwise 2."""
        return 3 if self.motion_model == "flying" else 2


def motion_model(parameters: MotionParameters) -> Records:
    """Return the model as kernels take it."""
    sideways, (turn_forward, turn_sideways) = _DRIVES[parameters.motion_model]
    noise = parameters.distance_noise
    scale = parameters.scale_error
    bias = np.diag([scale, scale, parameters.steering_error, _SLANT * scale]) ** 2
    model = np.zeros(1, MOTION_MODEL)
    model["per_metre"] = np.diag([noise, sideways * noise, parameters.heading_noise]) ** 2
    model["per_radian"] = (
        np.diag([turn_forward * noise, turn_sideways * noise, parameters.turn_noise]) ** 2
    )
    model["slip_per_second"] = np.diag([_SLIP_SPEED, _SLIP_SPEED, _SLIP_TURN_RATE]) ** 2
    model["bias_covariance"] = bias
    model["bias_drift_per_metre"] = bias / _BIAS_MEMORY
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


@inner
def integrate(model: Record, path: Floats, bias: Mat, motion: Record) -> None:
    """Fill `motion` with the travel along `path`, an array of odometry's pose matrices."""
    stand_still(motion)
    store(motion.bias, bias)
    like = load(motion.step)
    for k in range(1, len(path)):
        step = between(read(path[k - 1], 0, 0, like, like.T), read(path[k], 0, 0, like, like.T))
        x, y, turn = step[0, 2], step[1, 2], turn_of(rotation_of(step))[0, 0]
        distance = math.sqrt(x * x + y * y)
        # A heading error arises all along the step, so on average half way.
        halfway = carry_pose(position_of(step) * 0.5)
        by_bias = halfway @ matrix(((x, 0.0, 0.0, -y), (y, 0.0, 0.0, x), (0.0, turn, x, 0.0)))
        noise = load(model.per_metre) * distance + load(model.per_radian) * abs(turn)
        _append(motion, changed(step, by_bias @ bias), sandwich(halfway, noise), by_bias, distance)
