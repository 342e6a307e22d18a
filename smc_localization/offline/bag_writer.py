"""Writing messages as a ROS 2 bag."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer

from smc_localization.base.errors import InputError
from smc_localization.base.files import make_folder
from smc_localization.offline.message_types import message_types
from smc_localization.sim.messages import Message

_MARK = "written_by_smc_localization"
_FOREVER = QosTime(0, 0)
# Without this, `ros2 bag play` would send the mounts in a way that no TF listener hears.
_LATCHED = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=_FOREVER,
    lifespan=_FOREVER,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_FOREVER,
    avoid_ros_namespace_conventions=False,
)


def write_bag(
    path: Path, messages: Iterable[Message], storage: StoragePlugin = StoragePlugin.MCAP
) -> None:
    """Write the folder `path`, whole or not at all. Only a bag written here is ever replaced."""
    path = path.resolve()
    make_folder(path.parent)
    spare_other_bag(path)
    try:
        with TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
            draft = Path(scratch, "new", path.name)
            _write(draft, messages, storage)
            if path.exists():
                path.rename(Path(scratch, "old"))
            draft.rename(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def spare_other_bag(path: Path) -> None:
    """Refuse to replace anything but a bag that was written here, with nothing put beside it."""
    if not os.path.exists(path):  # noqa: PTH110  Path's own may raise
        return
    with suppress(OSError):
        is_marked = _MARK.encode() in (path / "metadata.yaml").read_bytes()
        if is_marked and len(list(path.iterdir())) == 2:
            return
    raise InputError(f"{path} exists already: move it away, or choose another folder")


def _write(path: Path, messages: Iterable[Message], storage: StoragePlugin) -> None:
    types = message_types()
    connections = {}
    writer = Writer(path, version=8, storage_plugin=storage)  # the last that Humble reads
    writer.set_custom_data(_MARK, "true")
    with writer:
        for topic, kind, stamp, body in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    "/" + topic.lstrip("/"),
                    kind,
                    typestore=types,
                    offered_qos_profiles=[_LATCHED] if topic.endswith("tf_static") else [],
                )
            writer.write(connections[topic], stamp, types.serialize_cdr(body, kind))
