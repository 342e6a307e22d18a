"""Long messages, written straight from arrays as the little-endian CDR that goes on the wire.

As Python objects, a thousand poses take milliseconds; as bytes, microseconds.
"""

import struct

import numpy as np

from smc_localization.base.arrays import Floats, Ints
from smc_localization.geometry.buffer import SECOND
from smc_localization.geometry.transform import Transform
from smc_localization.maps.grid import OccupancyGrid

_ENCAPSULATION = b"\x00\x01\x00\x00"  # alignment is counted from its end
_NO_COLOURS = np.zeros((0, 4))


def pose_array(stamp: int, frame: str, poses: Floats) -> bytes:
    """Return a geometry_msgs/PoseArray of (N, 7) poses."""
    return _stamped_rows(stamp, frame, poses)


def particle_cloud(stamp: int, frame: str, poses: Floats, weights: Floats) -> bytes:
    """Return a nav2_msgs/ParticleCloud of (N, 7) poses and (N,) weights."""
    return _stamped_rows(stamp, frame, np.column_stack([poses, weights]))


def path(frame: str, stamps: Ints, poses: Floats) -> bytes:
    """Return a nav_msgs/Path of at least one pose, stamped like its last."""
    first = _header(int(stamps[0]), frame)
    start = _padded(_header(int(stamps[-1]), frame) + struct.pack("<I", len(stamps)) + first, 8)
    # Only the first header can be out of step, so each row is a pose and the header after it.
    name = _padded(first[8:], 8)
    rows = np.zeros(
        len(stamps), [("pose", "<f8", 7), ("stamp", "<i4", 2), ("name", f"S{len(name)}")]
    )
    rows["pose"], rows["name"] = poses, name
    rows["stamp"][:-1, 0], rows["stamp"][:-1, 1] = np.divmod(stamps[1:], SECOND)
    return b"".join((_ENCAPSULATION, start, rows.view(np.uint8).data[: -8 - len(name)]))


def occupancy_grid(stamp: int, frame: str, grid: OccupancyGrid) -> bytes:
    """Return a nav_msgs/OccupancyGrid that was loaded at its stamp."""
    rows, cols = grid.cells.shape
    info = struct.pack("<iIfII", *divmod(stamp, SECOND), grid.resolution, cols, rows)
    origin = struct.pack("<7dI", *Transform.planar(*grid.origin), rows * cols)
    start = _ENCAPSULATION + _padded(_header(stamp, frame) + info, 8) + origin
    return b"".join((start, np.ascontiguousarray(grid.cells).data))


def with_points(
    message: bytes,
    placeholder: tuple[float, float, float],
    points: Floats,
    colours: Floats = _NO_COLOURS,
) -> bytes:
    """Put (N, 2) or (N, 3) points, N > 0, in place of the only point of a serialised Marker.

    colours: (N, 4) RGBA for a marker that has none yet.
    """
    spatial = np.zeros((len(points), 3), "<f8")
    spatial[:, : points.shape[1]] = points
    # A Marker has no padding between the length of its `points` and the first of them.
    old = struct.pack("<I3dI", 1, *placeholder, 0)
    parts = (struct.pack("<I", len(a)) + a.tobytes() for a in (spatial, colours.astype("<f4")))
    return message.replace(old, b"".join(parts), 1)


def _stamped_rows(stamp: int, frame: str, rows: Floats) -> bytes:
    start = _header(stamp, frame) + struct.pack("<I", len(rows))
    return b"".join((_ENCAPSULATION, _padded(start, 8), np.ascontiguousarray(rows, "<f8").data))


def _header(stamp: int, frame: str) -> bytes:
    name = frame.encode() + b"\0"
    return _padded(struct.pack("<iII", *divmod(stamp, SECOND), len(name)) + name, 4)


def _padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)
