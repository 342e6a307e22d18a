"""Opening a recording, and reading ROS 2 and ROS 1 bags."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, MessageDefinitionFormat

from smc_localization.base.errors import InputError
from smc_localization.offline import cdr, older_layouts
from smc_localization.offline.carmen import CarmenLog, is_log
from smc_localization.offline.damage import DamageError
from smc_localization.offline.message_types import (
    BOXES,
    CAMERA_INFO,
    DETECTIONS,
    ODOMETRY,
    TRANSFORMS,
    message_types,
    types_defined_by,
)

_SUFFIXES = (".mcap", ".db3", ".bag")
_SAME_LAYOUT = {"tf/msg/tfMessage": TRANSFORMS}


class Bag:
    """An open bag.

    Only standard types are read, so the bag's own definitions, which may be missing or unusable,
    are not needed. They are used for vision_msgs alone, whose layout has changed over the years.
    """

    def __init__(self, path: Path, reader: rosbag1.Reader | rosbag2.Reader) -> None:
        self.path = path
        self.logged_stamps: dict[int, int] = {}  # as CarmenLog has; a bag's are never changed
        self._reader = reader
        self._connections = [c for c in reader.connections if c.msgcount]
        # The type of each topic that has messages.
        self.topics = {c.topic: _SAME_LAYOUT.get(c.msgtype, c.msgtype) for c in self._connections}
        self._ros1 = isinstance(reader, rosbag1.Reader)
        self._types = message_types(self._ros1)

    def count(self, topics: Collection[str]) -> int:
        """Return how many messages these topics have."""
        return sum(c.msgcount for c in self._connections if c.topic in topics)

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Any]]:
        """Yield the topic and body of each message, as recorded; raise DamageError at damage."""
        connections = [c for c in self._connections if c.topic in topics]
        if not connections:  # to rosbags, none means all
            return
        time = start = self._reader.start_time
        try:
            decoders = {c.topic: self._decoder(c) for c in connections}
            for connection, time, data in self._reader.messages(connections):  # noqa: B007
                yield connection.topic, decoders[connection.topic](data)
        except Exception as error:  # each storage, compressor and decoder has errors of its own
            raise DamageError(
                f"the recording {self.path} is damaged {(time - start) / 1e9:,.1f} s in: "
                f"{_cause(error)}"
            ) from error

    def _decoder(self, connection: Connection) -> Callable[[bytes], Any]:
        kind, types = self.topics[connection.topic], self._types
        own = (
            kind in (DETECTIONS, BOXES) and connection.msgdef.format == MessageDefinitionFormat.MSG
        )
        if own:
            types = types_defined_by(connection.msgdef.data, kind)
        whole = partial(
            types.deserialize_ros1 if self._ros1 else types.deserialize_cdr, typename=kind
        )
        if own:
            return lambda data: older_layouts.detections(whole(data))
        if kind == CAMERA_INFO and self._ros1:
            return lambda data: older_layouts.camera_info(whole(data))
        if kind == ODOMETRY and not self._ros1:
            return lambda data: (cdr.odometry_pose if data[:2] == cdr.LITTLE_ENDIAN else whole)(
                data
            )
        return whole


Recording = Bag | CarmenLog


@contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """Open a CARMEN log, a bag's folder, a file of one, or a folder that holds exactly one bag."""
    if is_log(path):
        yield CarmenLog(path)
        return
    with ExitStack() as stack:
        try:
            path = _locate(path)
            is_ros1 = path.suffix == ".bag" and path.is_file()
            reader = rosbag1.Reader(path) if is_ros1 else rosbag2.Reader(path)
            stack.enter_context(reader)
        except InputError:
            raise
        except Exception as error:  # as in Bag.messages
            raise InputError(f"cannot read the recording {path}: {_cause(error)}") from error
        recording = Bag(path, reader)
        if not recording.topics:
            raise InputError(f"the recording {path} is empty")
        yield recording


def _locate(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"there is no recording at {path}")
    if path.name == "metadata.yaml":
        return path.parent
    if _is_bag(path):
        return path
    inside = sorted(filter(_is_bag, path.iterdir())) if path.is_dir() else []
    if len(inside) > 1:
        raise InputError(f"{path} holds several bags; name one of {', '.join(map(str, inside))}")
    if not inside:
        raise InputError(
            f"{path} is not a recording: give a ROS 2 bag's folder, "
            f"a file that ends in {', '.join(_SUFFIXES)}, or a CARMEN log (.clf, .log)"
        )
    return inside[0]


def _is_bag(path: Path) -> bool:
    return (path / "metadata.yaml").exists() if path.is_dir() else path.suffix in _SUFFIXES


def _cause(error: Exception) -> str:
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    if "end magic" in text:
        return "it is cut short, or is still being recorded (`mcap recover` can mend it)"
    return " ".join(text.split()).rstrip(".") or "its data is not valid"
