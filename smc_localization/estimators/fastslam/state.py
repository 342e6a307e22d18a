"""The records that the kernels of one filter share.

A single record is passed as an array of one, which numba takes in far more quickly than the record
itself or a tuple. So a kernel gets `joints` and `frames`, and works on the first of each.
"""

from functools import cache
from typing import cast

import numpy as np
from numpy.typing import NDArray

from smc_localization.base.arrays import Floats, Ints, OneRecord, Record, Records, record
from smc_localization.geometry.rigid import Shapes
from smc_localization.maps.landmark_store import traits_type
from smc_localization.models.motion import BIASES, motion_type
from smc_localization.models.observation import observation_type
from smc_localization.models.warp import CAMERA_WARP

MOST_OBSERVATIONS = 64  # of one frame; the nearest are used
MOST_CANDIDATES = 3  # landmarks that one observation may be matched with
SLOTS = 128  # landmarks that are open at once
NODES = {2: 33, 3: 21}  # by dimension: the vehicle's pose, then anchors
# Its node. For a literal 0, numba would compile each callee again.
VEHICLE = cast(int, np.int64(0))
WARPS = 16  # numbers, for all sensors together
MOST_MOBILE = 256  # ids of things that move
Matches = NDArray[np.int32]  # [observation, particle]: a slot, or NONE

# Evidence for a landmark: it exists above 0 and is confirmed at 1.
FIRST_EVIDENCE, MOST_EVIDENCE = 0.33, 4.0
ABSENCE = 10.0  # seconds unseen, after which the vehicle has come back to a landmark

# A landmark that an observation may be of. Only a slip would explain a remote one.
_CANDIDATE = record(slot=int, rank=float, odds=float, remote=bool)
# What became of an observation.
_VERDICT = record(
    clutter=float,  # the density of an unmatched one, in the sensor's terms
    candidates=int,
    unmatched=float,  # the weight of the particles that found no landmark for it
    slot=int,  # the best particle's match if most agree, or NONE
    id=int,
    confirmed=bool,
)


@cache
def sensor_type(dimension: int) -> np.dtype[np.void]:
    """Return the record of what is learnt of a sensor."""
    return record(
        bit=int,
        warp_kind=int,
        warped_by=(CAMERA_WARP,),  # as it was taken out of the last frame
        warp=int,  # where its own begin among the joint's, or NONE
        scale=Shapes.of(dimension).square,  # of its guessed standard deviations; diagonal
        lessons=float,
        ranges=bool,  # it has measured more than bearings
        reach=float,
        unexplained=float,  # observations a frame
        id_trust=int,  # positive if a thing keeps its id when it is seen again
        travel=float,  # the state's, at its last frame
        logged=float,  # and at its last key frame
    )


@cache
def _slot_type(dimension: int) -> np.dtype[np.void]:
    """An open landmark: rows of the joint Gaussian, and the page of the same number."""
    shapes = Shapes.of(dimension)
    return record(
        position=shapes.point,  # the joint's mean
        centre=shapes.point,  # the particles' mean; they are read as if it were `position`
        doubt=shapes.square,  # against the vehicle, where the particles' own covariance omits that
        traits=traits_type(dimension),  # in the map's frame; the evidence is the particles' mean
        row=int,  # in the store, or NONE
        room=int,  # in its page, for the copies that the particles make before they write
        existence=float,  # the weight of the particles that have it
        gain=float,  # evidence for a match in this frame
        loss=float,  # and against it, without one
        opened=float,  # when
        used=bool,
        confirmed=bool,
        unchecked=bool,  # its id may be that of an older landmark
        writable=bool,  # the particles may change it in this frame
        distant=bool,  # out of reach, or too uncertain to be matched on its own
    )


@cache
def _state_type(dimension: int) -> np.dtype[np.void]:
    shapes = Shapes.of(dimension)
    return record(
        # Settings
        confirm_time=float,
        landmark_variance=float,
        mapping=bool,
        learn_odometry=bool,
        # The joint's rows: odometry's recent noise, warps, biases, the nodes, then the slots
        dimension=int,
        freedom=int,
        first_bias=int,
        vehicle=int,
        first_slot=int,
        # Carried from frame to frame
        bias=(BIASES[dimension],),
        warps=(WARPS + CAMERA_WARP,),
        noise=shapes.change,  # the mean of odometry's recent noise
        noise_prior=shapes.spread,
        noise_since=float,
        noise_scale=shapes.spread,  # of its standard deviations, along the map's axes; diagonal
        noise_lessons=float,
        unlevel=bool,  # odometry has shown that it does not know which way is up
        wander=float,  # a factor on the variance by which the bias drifts
        reach=float,  # the greatest range of any observation so far
        travel=float,  # in reaches, turns included
        next_id=int,
        slots=int,  # one more than the highest slot in use
        mobile=int,  # how many ids have been caught moving
        # This frame
        time=float,
        key=int,
        particles=int,
        observations=int,
        guessed_noise=bool,
        tight=float,  # the greatest product of standard deviations that allows a lone match
        mount=shapes.pose,
        slip=shapes.spread,  # what a slip adds to the motion's covariance, along the map's axes
        may_slip=bool,
        slipped=bool,
        terms=int,
        factors=int,
        lesson=shapes.point,  # how the last measurement's noise should have been scaled
        confirmations=int,
        matched=int,
        merges=int,
        unchecked=int,
        misfits=int,  # observations that miss the open landmark of their id, less those that do
        loose=int,  # nearby landmarks that only a loop closure can match
        fixed_expected=int,
        fixed_matched=int,
        fixed_named=int,  # matched by their id
        fixed_missed=float,
    )


class Joint(OneRecord):
    """A Gaussian over odometry's errors, the pose, some anchors and the open landmarks."""

    state: Record
    nodes: Records
    slots: Records
    covariance: Floats
    correction: Floats  # to the mean, not yet applied
    factors: Floats  # rows whose squares are still to be taken from the covariance
    terms: Records  # the derivatives of the measurement to come

    @classmethod
    def empty(cls, dimension: int) -> "Joint":
        """Return one without any uncertainty."""
        joint, (freedom,) = cls(_joint_type(dimension)), Shapes.of(dimension).change
        state = joint.state
        state["dimension"], state["freedom"] = dimension, freedom
        state["first_bias"] = freedom + WARPS
        state["vehicle"] = state["first_bias"] + BIASES[dimension]
        state["first_slot"] = state["vehicle"] + freedom * NODES[dimension]
        state["noise_scale"] = np.eye(freedom)
        return joint


@cache
def _joint_type(dimension: int) -> np.dtype[np.void]:
    (freedom,) = Shapes.of(dimension).change
    size = freedom + WARPS + BIASES[dimension] + freedom * NODES[dimension] + dimension * SLOTS
    return record(
        state=_state_type(dimension),
        nodes=np.dtype((_node_type(dimension), NODES[dimension])),
        slots=np.dtype((_slot_type(dimension), SLOTS)),
        covariance=(size, size),
        correction=(size,),
        factors=(dimension * (2 * MOST_OBSERVATIONS + 1) + 4, size),
        terms=np.dtype((_term_type(dimension), 2 * freedom + CAMERA_WARP)),
    )


class Frame(OneRecord):
    """One update's input, and the work done on it."""

    motion: Record
    spare_motion: Record
    observations: Records
    verdicts: Records
    candidates: Records  # [observation, choice]
    merges: Ints  # the new and the old id of merged landmarks; NONE for one that moves
    mobile: Ints  # a ring of ids to ignore

    @classmethod
    def empty(cls, dimension: int) -> "Frame":
        """Return one without observations."""
        return cls(_frame_type(dimension))


@cache
def _frame_type(dimension: int) -> np.dtype[np.void]:
    return record(
        motion=motion_type(dimension),
        spare_motion=motion_type(dimension),
        observations=np.dtype((observation_type(dimension), MOST_OBSERVATIONS)),
        verdicts=np.dtype((_VERDICT, MOST_OBSERVATIONS)),
        candidates=np.dtype((_CANDIDATE, (MOST_OBSERVATIONS, MOST_CANDIDATES))),
        merges=np.dtype((np.int64, (2 * SLOTS, 2))),
        mobile=np.dtype((np.int64, MOST_MOBILE)),
    )


@cache
def particle_type(dimension: int) -> np.dtype[np.void]:
    """Return the record of a particle. Its bias is added to the joint's."""
    return record(pose=Shapes.of(dimension).pose, bias=(BIASES[dimension],), slipped=bool)


@cache
def _node_type(dimension: int) -> np.dtype[np.void]:
    return record(pose=Shapes.of(dimension).pose, anchor=int)


@cache
def _term_type(dimension: int) -> np.dtype[np.void]:
    return record(row=int, by=(dimension,))
