"""The drive as a linear model: from fix to fix, odometry predicts the change from each pose."""

import numpy as np

from smc_localization.base.arrays import Floats, Records, record
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import load, sandwich, store
from smc_localization.estimators.calibration.fixes import FIX, headings
from smc_localization.geometry.rigid import (
    carry_pose,
    change_axes,
    change_from,
    compose,
    position_of,
    rotation_of,
)
from smc_localization.models.motion import (
    BIASES,
    MotionParameters,
    integrate,
    motion_model,
    motion_type,
)

NOISES = ("distance_noise", "heading_noise", "turn_noise", "sideways_noise")
# Which variances of x, y and yaw each one sets: for a metre, and for a radian.
_SHARES = (
    ((1, 0, 0), (1, 0, 0)),
    ((0, 0, 1), (0, 0, 0)),
    ((0, 0, 0), (0, 0, 1)),
    ((0, 1, 0), (0, 1, 0)),
)
TURN_SCALE = 1  # its place among the biases

STEP = record(
    fix=FIX,
    carry=(3, 3),  # the change's derivative by the one before
    gap=(3,),  # from the fix's pose to where odometry leads
    by_bias=(3, BIASES[2]),
    by_distance_noise=(3, 3),  # the covariance that each noise adds, for each unit of its square
    by_heading_noise=(3, 3),
    by_turn_noise=(3, 3),
    by_sideways_noise=(3, 3),
    slip=(3, 3),  # and that a slip adds
)

# Metres or radians, outright and for each one travelled: the size of a slip, and that of a gap
# which only a kidnap or a reset of odometry explains.
_SLIP, _BREAK = (0.02, 0.25), (0.3, 0.7)
_AROUND, _CLEAR_TURN = 5, 4.0  # steps, and the deviations of noise by which they turn in all
_SHARP_TURN = 0.1  # radians in one step


def noises_of(parameters: MotionParameters) -> Floats:
    """Return the values of NOISES."""
    sideways = np.sqrt(motion_model(parameters)["per_metre"][0, 1, 1])
    return np.array([*(getattr(parameters, name) for name in NOISES[:3]), sideways])


def linear_steps(
    fixes: Records, odometry: list[Floats], drive: str, bias: Floats, noises: Floats
) -> Records:
    """Return the steps about a guess, given odometry's (n, 2, 3) path to each fix but the first."""
    steps, motions = np.zeros(len(fixes), STEP), np.zeros(len(fixes), motion_type(2))
    steps["fix"], motions["bias"] = fixes, bias
    units = MotionParameters(drive, distance_noise=1.0, heading_noise=1.0, turn_noise=1.0)
    for name, shares, unit in zip(NOISES, _SHARES, noises_of(units), strict=True):
        model = motion_model(units)
        model["per_metre"] *= np.diag(shares[0]) / unit**2
        model["per_radian"] *= np.diag(shares[1]) / unit**2
        for index, path in enumerate(odometry, 1):
            integrate(model[0], path, 0.0, motions[index])
        _relate(steps, motions)
        steps[f"by_{name}"] = motions["covariance"]

    turns = np.array([0.0, *(np.ptp(headings(path)) for path in odometry)])
    travel = np.column_stack([motions["distance"], motions["distance"], turns])
    travel[:, 2] += 0.3 * motions["distance"]
    steps["slip"] = np.eye(3) * (_SLIP[0] + _SLIP[1] * travel[:, None]) ** 2
    allowed = _BREAK[0] + _BREAK[1] * travel.max(axis=1, keepdims=True)
    steps["fix"]["starts"] |= (np.abs(steps["gap"]) > allowed).any(axis=1)

    # If the noise is in what odometry reports, scales fitted against that come out low. If it is in
    # the true motion, those fitted against the truth come out high. So take the middle.
    ahead, turn = steps["by_bias"][:, :2, 0], steps["by_bias"][:, 2, TURN_SCALE]
    overshoot = (ahead * steps["gap"][:, :2]).sum(axis=1) / ((ahead**2).sum(axis=1) + _SLIP[0] ** 2)
    ahead *= 1.0 - 0.5 * overshoot[:, None]
    turn -= 0.5 * steps["gap"][:, 2]

    # On a straight, all that odometry reports of turning is its own noise, which would make the
    # turn scale seem to be zero, and all noise seem to come from turning.
    def around(values: Floats) -> Floats:
        return np.convolve(values, np.ones(_AROUND))[_AROUND // 2 :][: len(values)]

    noise = np.array([steps[f"by_{name}"][:, 2, 2] for name in NOISES]).T @ noises**2
    true_turns = np.diff(headings(fixes["pose"]), prepend=0.0) * ~steps["fix"]["starts"]
    straight = around(true_turns) ** 2 < _CLEAR_TURN**2 * around(noise)
    straight &= np.abs(true_turns) < _SHARP_TURN
    steps["by_bias"][straight, :, TURN_SCALE] = steps["by_turn_noise"][straight] = 0.0
    return steps


@kernel
def _relate(steps: Records, motions: Records) -> None:
    """Fill in what each motion says of its step, and turn its covariance to the map's axes."""
    for k in range(1, len(steps)):
        start, step, motion = load(steps[k - 1].fix.pose), steps[k], motions[k]
        axes, move = change_axes(start), load(motion.step)
        store(step.carry, carry_pose(rotation_of(start) @ position_of(move)))
        store(step.gap, change_from(load(step.fix.pose), compose(start, move)))
        store(step.by_bias, axes @ load(motion.by_bias))
        store(motion.covariance, sandwich(axes, load(motion.covariance)))
