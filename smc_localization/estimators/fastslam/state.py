"""The records that the kernels of one filter share."""

from typing import NamedTuple

import numpy as np

from smc_localization.base.arrays import Floats, Record, Records, record
from smc_localization.geometry.rigid import (
    DIMENSION,
    FREEDOM,
    POINT,
    POINT_COVARIANCE,
    POSE,
    POSE_COVARIANCE,
)
from smc_localization.models.motion import BIASES

MOST_OBSERVATIONS = 64  # of one frame; the nearest are used
MOST_CANDIDATES = 3  # landmarks that one observation may be matched with
SLOTS = 128  # landmarks that are open at once
NODES = 33  # the vehicle's pose, then anchors

# The joint Gaussian's rows are odometry's biases, the nodes, then the slots.
VEHICLE = BIASES
FIRST_SLOT = BIASES + FREEDOM * NODES
SIZE = FIRST_SLOT + DIMENSION * SLOTS

# Evidence for a landmark: it exists above 0 and is confirmed at 1.
FIRST_EVIDENCE, MOST_EVIDENCE = 0.33, 4.0

NODE = record(pose=POSE, anchor=int)
# An open landmark: a row of the joint Gaussian, and the page of the same number.
SLOT = record(
    position=POINT,  # the joint's mean
    centre=POINT,  # the particles' mean; they are read as if it were `position`
    doubt=POINT_COVARIANCE,  # against the vehicle, where the particles' own covariance omits that
    id=int,
    row=int,  # in the store, or NONE
    evidence=float,  # the particles' mean
    existence=float,  # the weight of the particles that have it
    gain=float,  # evidence for a match in this frame
    loss=float,  # and against it, without one
    seen=float,  # when it was last matched
    judged=float,  # when the evidence last changed
    sight_range=float,
    sightings=int,
    used=bool,
    confirmed=bool,
    fixed=bool,
    writable=bool,  # the particles may change it in this frame
    distant=bool,  # out of reach, or too uncertain to be matched on its own
)
PARTICLE = record(pose=POSE, bias=(BIASES,), slipped=bool)  # its bias is added to the joint's
# A landmark that an observation may be of. Only a slip would explain a remote one.
CANDIDATE = record(slot=int, surprise=float, remote=bool)
# What became of an observation.
VERDICT = record(
    clutter=float,  # the density of an unmatched one, in the sensor's terms
    candidates=int,
    unmatched=float,  # the weight of the particles that found no landmark for it
    slot=int,  # the best particle's match if most agree, or NONE
    id=int,
    confirmed=bool,
)
STATE = record(
    # Settings
    confirm_time=float,
    landmark_variance=float,
    mapping=bool,
    # Carried from frame to frame
    bias=(BIASES,),
    reach=float,  # the greatest range of any observation so far
    next_id=int,
    slots=int,  # one more than the highest slot in use
    # This frame
    time=float,
    key=int,
    particles=int,
    observations=int,
    mount=POSE,
    slip=POSE_COVARIANCE,  # what a slip adds to the motion's covariance, along the map's axes
    may_slip=bool,
    slipped=bool,
    factors=int,
    confirmations=int,
    loose=int,  # nearby landmarks that only a loop closure can match
    fixed_expected=int,
    fixed_matched=int,
    fixed_missed=int,
)


class Joint(NamedTuple):
    """A Gaussian over odometry's biases, the pose, some anchors and the open landmarks."""

    state: Record
    nodes: Records
    slots: Records
    covariance: Floats
    correction: Floats  # to the mean, not yet applied
    factors: Floats  # rows whose squares are still to be taken from the covariance

    @classmethod
    def empty(cls) -> "Joint":
        """Return one that holds only zeros."""
        return cls(
            np.zeros(1, STATE)[0],
            np.zeros(NODES, NODE),
            np.zeros(SLOTS, SLOT),
            np.zeros((SIZE, SIZE)),
            np.zeros(SIZE),
            np.zeros((DIMENSION * SLOTS + 4, SIZE)),
        )
