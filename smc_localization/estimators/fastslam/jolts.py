"""Motion that odometry missed altogether, found because several ids are out of place alike."""

import numpy as np

from smc_localization.base.arrays import Floats, Records
from smc_localization.base.kernels import kernel
from smc_localization.base.matrices import dot, load, read, rest, store, top
from smc_localization.estimators.fastslam.alignment import Pairs, align
from smc_localization.estimators.fastslam.odometry import round_spread, widen_motion
from smc_localization.estimators.fastslam.state import Frame, Joint
from smc_localization.geometry.rigid import change_from

LEAST_MISFITS = 3
_TOLERANCE = 0.015  # of a landmark's range


def follow_jolt(joint: Joint, frame: Frame) -> bool:
    """Move the vehicle to where the frame's ids put it, if they agree. Say whether they did."""
    state = joint.state
    slots = joint.slots[joint.slots["used"] & ~joint.slots["unchecked"]]
    slots = slots[np.argsort(slots["traits"]["id"])]  # of two with one id, the older
    seen, mount = frame.observations[: state["observations"]], state["mount"]
    tags, which, rows = np.intersect1d(seen["tag"], slots["traits"]["tag"], return_indices=True)
    seen, slots = seen[which[tags != 0]], slots[rows[tags != 0]]
    variances = (_TOLERANCE * seen["range"]) ** 2 + state["landmark_variance"]
    points = seen["point"] @ mount[:, :-1].T + mount[:, -1]
    pairs = Pairs(points, slots["position"], variances, seen["rotation"], np.zeros(len(seen)))
    found = align(pairs, LEAST_MISFITS)
    if found:
        move_vehicle(joint.array, frame.array, found[0])
    return found is not None


@kernel
def move_vehicle(joints: Records, frames: Records, target: Floats) -> None:
    """Put the vehicle at a pose, and doubt the last motion by as much as that moves it."""
    joint, frame = joints[0], frames[0]
    before = load(joint.nodes[0].pose)
    after = read(target, 0, 0, before, before.T)
    change = change_from(before, after)
    shift, turn = top(change, before), rest(change, before)
    widen_motion(joint, frame.motion, round_spread(shift, dot(shift, shift), dot(turn, turn)))
    store(joint.nodes[0].pose, after)
