"""A short cut through odometry messages, which are most of a recording.

Decoding only the fields that the pipeline reads is several times faster than decoding all.
"""

from struct import Struct
from types import SimpleNamespace as Fields

LITTLE_ENDIAN = b"\x00\x01"

_HEAD, _LENGTH, _POSE = Struct("<4xiII"), Struct("<I"), Struct("<7d288x6d")
_POSE_TO_END = 8 * (7 + 36 + 6 + 36)


def odometry_pose(data: bytes) -> Fields:
    """Return header, frames, pose and twist of a little-endian nav_msgs/Odometry."""
    sec, nanosec, length = _HEAD.unpack_from(data)
    frame = data[16 : 15 + length].decode()
    at = (19 + length) & ~3
    (length,) = _LENGTH.unpack_from(data, at)
    child = data[at + 4 : at + 3 + length].decode()
    at = ((at + length + 7) & ~7) + 4  # alignment counts from the end of the four-byte prefix
    if not 0 <= len(data) - at - _POSE_TO_END < 4:
        raise ValueError("an odometry message has the wrong size")
    x, y, z, qx, qy, qz, qw, vx, vy, vz, wx, wy, wz = _POSE.unpack_from(data, at)
    pose = Fields(position=Fields(x=x, y=y, z=z), orientation=Fields(x=qx, y=qy, z=qz, w=qw))
    header = Fields(stamp=Fields(sec=sec, nanosec=nanosec), frame_id=frame)
    twist = Fields(twist=Fields(linear=Fields(x=vx, y=vy, z=vz), angular=Fields(x=wx, y=wy, z=wz)))
    return Fields(header=header, child_frame_id=child, pose=Fields(pose=pose), twist=twist)
