"""The motion of a frame over a sensor's sweep: for one sweep, or compiled for many."""

from typing import Any

import numba
import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.base.kernels import inner, kernel
from smc_localization.geometry.transform import IDENTITY, Transform, _product, _rotated, packed

# The kernel runs the very source of these, on plain tuples, so it agrees with them to the bit.
_towards, _step_to = inner(Transform.towards), inner(Transform.step_to)
_chained = inner(Transform.__matmul__)
inner(_product)
inner(_rotated)
numba.extending.overload(packed)(lambda kind, fields: lambda kind, fields: fields)
_NO_STEP: Any = IDENTITY[:]


@inner
def whole_step(start: Transform, end: Transform, known: int, duration: int) -> Transform:
    """Return the step over a sweep's duration, from two poses that are `known` apart in time."""
    step = _step_to(start, end)
    return step if known == duration else _towards(_NO_STEP, step, duration / known)


def sweeps(stamps: Ints, poses: Floats, seam: Transform, times: Ints) -> Floats:
    """Return (2, N, 7): the pose at the start of each sweep, and its `whole_step`.

    stamps, poses: a track, which must cover the sweeps. seam: goes before each of its poses.
    times: (3, N) the stamp of each sweep, the nanoseconds that are known of it, and its duration.
    """
    found = np.empty((2, times.shape[1], 7))
    seams = np.empty((0, 7)) if seam is IDENTITY else np.array([seam], float)
    _fill(stamps, poses, seams, times, found)
    return found


@kernel
def _fill(stamps: Ints, poses: Floats, seams: Floats, times: Ints, found: Floats) -> None:
    for k in range(times.shape[1]):
        stamp, known, duration = times[:, k]
        start, step = _at(stamps, poses, seams, stamp), _NO_STEP
        if duration:
            step = whole_step(start, _at(stamps, poses, seams, stamp + known), known, duration)
        for part in range(7):
            found[0, k, part], found[1, k, part] = start[part], step[part]


@inner
def _at(stamps: Ints, poses: Floats, seams: Floats, stamp: int) -> Any:
    after = np.searchsorted(stamps, stamp)
    pose = _row(poses, after)
    if stamps[after] != stamp:
        share = (stamp - stamps[after - 1]) / (stamps[after] - stamps[after - 1])
        pose = _towards(_row(poses, after - 1), pose, share)
    return _chained(_row(seams, 0), pose) if len(seams) else pose


@inner
def _row(poses: Floats, index: Any) -> Any:
    x, y, z, qx, qy, qz, qw = poses[index]
    return x, y, z, qx, qy, qz, qw


def warm_up() -> None:
    """Load or compile the kernel."""
    sweeps(np.zeros(1, np.int64), np.array([IDENTITY]), IDENTITY, np.zeros((3, 1), np.int64))
