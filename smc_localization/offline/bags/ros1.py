"""ROS 1 bags, in version 2.0 of their format."""

from pathlib import Path
from struct import Struct
from typing import BinaryIO

import numpy as np

from smc_localization.base.arrays import Ints
from smc_localization.geometry.buffer import SECOND
from smc_localization.offline.bags.bag_file import Channel
from smc_localization.offline.bags.records import (
    LARGEST_CHUNK,
    Chunk,
    Haul,
    Head,
    Index,
    Message,
    RecordFile,
    take,
)

_MESSAGE, _BAG, _INDEX, _CHUNK, _CHUNK_INFO, _CONNECTION = (bytes([code]) for code in range(2, 8))
_TIME = Struct("<II")
# A message's head has its fields in any order: rosbag's are by the alphabet, and rosbags' not.
_SORTED_HEAD, _OTHER_HEAD = Struct("<13sI17sIII"), Struct("<21sI9sIII")
_OP, _CONN, _STAMP = b"\4\0\0\0op=" + _MESSAGE, b"\x09\0\0\0conn=", b"\x0d\0\0\0time="
_LENGTH = b"\x26\0\0\0"
_USUAL_HEADS = (
    (_SORTED_HEAD, _LENGTH + _CONN, _OP + _STAMP),
    (_OTHER_HEAD, _LENGTH + _OP + _CONN, _STAMP),
)


class Ros1File(RecordFile):
    """A .bag, or the .bag.active that a recorder leaves if it is killed."""

    magic = b"#ROSBAG V2.0\n"

    def __init__(self, path: Path) -> None:
        self._summary = 0  # its offset, which the recorder fills in at the end
        super().__init__(path)

    def _head(self, stream: BinaryIO) -> tuple[Head, int]:
        fields = _fields(take(stream, _number(take(stream, 4))))
        size, code = _number(take(stream, 4)), fields.get(b"op")
        if code == _MESSAGE:
            seconds, nanoseconds = _TIME.unpack(fields[b"time"])
            return Message(seconds * SECOND + nanoseconds, _number(fields[b"conn"])), size
        if code == _INDEX:
            return Index(_number(fields[b"conn"]), size), size
        if code == _CHUNK:
            compression = fields[b"compression"].decode().replace("none", "")
            if not size and not self._summary:  # the sizes are filled in when a chunk is full
                return Chunk(compression, LARGEST_CHUNK), LARGEST_CHUNK
            return Chunk(compression, _number(fields[b"size"])), size
        if code == _CONNECTION:
            about = _fields(take(stream, size))
            texts = fields[b"topic"], about[b"type"], about.get(b"message_definition", b"")
            topic, kind, definition = (text.decode(errors="replace") for text in texts)
            channel = Channel.of(topic, kind, definition, "ros1")
            self.channels.setdefault(_number(fields[b"conn"]), channel)
            return None, 0
        if code == _BAG:
            self._summary = _number(fields[b"index_pos"])
            if fields.get(b"encryptor"):
                raise ValueError("it is encrypted")
        elif code != _CHUNK_INFO:
            raise ValueError("a record is not valid")
        return None, size

    def _usual_messages(self, data: bytes, at: int, haul: Haul) -> int:
        end, (wanted, entries) = len(data), haul
        for head, before_channel, before_time in _USUAL_HEADS:
            while (body := at + head.size) <= end:
                first, channel, second, seconds, nanoseconds, size = head.unpack_from(data, at)
                if first != before_channel or second != before_time or body + size > end:
                    break
                at = body + size
                if channel in wanted:
                    entries.append((seconds * SECOND + nanoseconds, channel, data[body:at]))
        return at

    def _times(self, index: bytes) -> Ints:
        return np.frombuffer(index, "<u4").reshape(-1, 3) @ np.array([SECOND, 1, 0])

    def _is_finished(self, file: BinaryIO) -> bool:
        is_cut_in_summary = self._damage and file.tell() > self._summary
        return 0 < self._summary <= self.size and not is_cut_in_summary


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _fields(data: bytes) -> dict[bytes, bytes]:
    fields, stop = {}, 0
    while stop < len(data):
        start = stop + 4
        stop = start + int.from_bytes(data[stop:start], "little")
        name, equals, value = data[start:stop].partition(b"=")
        if not equals:
            raise ValueError("a record is not valid")
        fields[name] = value
    return fields
