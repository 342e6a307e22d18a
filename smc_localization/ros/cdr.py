"""Long messages, written straight from arrays as the little-endian CDR that goes on the wire.

As Python objects, a thousand poses take milliseconds; as bytes, microseconds.
"""

import struct

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.geometry.buffer import SECOND

_ENCAPSULATION = b"\x00\x01\x00\x00"  # alignment is counted from its end


def pose_array(stamp: int, frame: str, poses: Floats) -> bytes:
    """Return a geometry_msgs/PoseArray of (N, 3) x, y and yaw."""
    return _stamped_rows(stamp, frame, _spatial(poses))


def particle_cloud(stamp: int, frame: str, poses: Floats, weights: Floats) -> bytes:
    """Return a nav2_msgs/ParticleCloud of (N, 3) x, y and yaw, and (N,) weights."""
    return _stamped_rows(stamp, frame, np.column_stack([_spatial(poses), weights]))


def path(frame: str, stamps: Ints, poses: Floats) -> bytes:
    """Return a nav_msgs/Path of at least one x, y and yaw, stamped like its last."""
    first = _header(int(stamps[0]), frame)
    start = _padded(_header(int(stamps[-1]), frame) + struct.pack("<I", len(stamps)) + first, 8)
    # Only the first header can be out of step, so each row is a pose and the header after it.
    name = _padded(first[8:], 8)
    rows = np.zeros(
        len(stamps), [("pose", "<f8", 7), ("stamp", "<i4", 2), ("name", f"S{len(name)}")]
    )
    rows["pose"], rows["name"] = _spatial(poses), name
    rows["stamp"][:-1] = np.column_stack(np.divmod(stamps[1:], SECOND))
    return _ENCAPSULATION + start + rows.tobytes()[: -8 - len(name)]


def with_points(message: bytes, placeholder: tuple[float, float, float], points: Floats) -> bytes:
    """Put (N, 2) points, N > 0, in place of the only point of a serialised Marker."""
    spatial = np.zeros((len(points), 3), "<f8")
    spatial[:, :2] = points
    # A Marker has no padding between the length of its `points` and the first of them.
    old = struct.pack("<I3d", 1, *placeholder)
    return message.replace(old, struct.pack("<I", len(points)) + spatial.tobytes(), 1)


def _stamped_rows(stamp: int, frame: str, rows: Floats) -> bytes:
    start = _header(stamp, frame) + struct.pack("<I", len(rows))
    return _ENCAPSULATION + _padded(start, 8) + rows.astype("<f8", copy=False).tobytes()


def _header(stamp: int, frame: str) -> bytes:
    name = frame.encode() + b"\0"
    return _padded(struct.pack("<iII", *divmod(stamp, SECOND), len(name)) + name, 4)


def _padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)


def _spatial(poses: Floats) -> Floats:
    rows = np.zeros((len(poses), 7))
    half_yaw = poses[:, 2] / 2
    rows[:, :2], rows[:, 5], rows[:, 6] = poses[:, :2], np.sin(half_yaw), np.cos(half_yaw)
    return rows
