"""MCAP files, after the specification at mcap.dev."""

from io import BytesIO
from pathlib import Path
from struct import Struct
from typing import BinaryIO

import numpy as np

from smc_localization.base.arrays import Ints
from smc_localization.offline.bags.bag_file import Channel
from smc_localization.offline.bags.records import (
    Chunk,
    Haul,
    Head,
    Index,
    Message,
    RecordFile,
    take,
)

_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _INDEX = range(3, 8)
_RECORD, _MESSAGE_HEAD, _CHUNK_HEAD = Struct("<BQ"), Struct("<H4xQ8x"), Struct("<16xQI")
_WHOLE_HEAD = Struct(_RECORD.format + _MESSAGE_HEAD.format[1:])


class McapFile(RecordFile):
    """With or without chunks, indexes and a summary."""

    magic = b"\x89MCAP0\r\n"

    def __init__(self, path: Path) -> None:
        self._schemas = {0: ("", "")}  # the type and its definition; 0 stands for none
        super().__init__(path)

    def _head(self, stream: BinaryIO) -> tuple[Head, int]:
        code, size = _RECORD.unpack(take(stream, _RECORD.size))
        head: Head = None
        body = stream.tell()
        if code == _MESSAGE:
            channel, time = _MESSAGE_HEAD.unpack(take(stream, _MESSAGE_HEAD.size))
            head = Message(time, channel)
        elif code == _CHUNK:
            expanded_size, checksum = _CHUNK_HEAD.unpack(take(stream, _CHUNK_HEAD.size))
            head = Chunk(_text(stream), expanded_size, checksum, _number(stream, 8))
        elif code == _INDEX:
            head = Index(_number(stream, 2), _number(stream, 4))
        elif code in (_SCHEMA, _CHANNEL):
            self._define(code, BytesIO(take(stream, size)))
        size -= stream.tell() - body
        if not code or size < 0:
            raise ValueError("a record is not valid")
        return head, size

    def _usual_messages(self, data: bytes, at: int, haul: Haul) -> int:
        head, before, unpack = _WHOLE_HEAD.size, _RECORD.size, _WHOLE_HEAD.unpack_from
        end, last, (wanted, entries) = len(data), len(data) - head, haul
        while at <= last:
            code, size, channel, time = unpack(data, at)
            stop = at + before + size
            if code != _MESSAGE or size < head - before or stop > end:
                break
            if channel in wanted:
                entries.append((time, channel, data[at + head : stop]))
            at = stop
        return at

    def _define(self, code: int, record: BinaryIO) -> None:
        number = _number(record, 2)
        if code == _SCHEMA:
            kind, language, definition = _text(record), _text(record), _text(record)
            usable = language in ("ros2msg", "ros1msg")
            self._schemas.setdefault(number, (kind, definition if usable else ""))
        elif (schema := self._schemas.get(_number(record, 2))) is not None:
            self.channels.setdefault(number, Channel.of(_text(record), *schema, _text(record)))

    def _times(self, index: bytes) -> Ints:
        return np.frombuffer(index, "<u8")[::2]

    def _is_finished(self, file: BinaryIO) -> bool:
        return self._end_of_records(file) < self.size

    def _end_of_records(self, file: BinaryIO) -> int:
        place = file.tell()
        end = file.seek(max(self.size - len(self.magic), len(self.magic)))
        is_there = file.read() == self.magic
        file.seek(place)
        return end if is_there else self.size


def _number(stream: BinaryIO, size: int) -> int:
    return int.from_bytes(take(stream, size), "little")


def _text(stream: BinaryIO) -> str:
    return take(stream, _number(stream, 4)).decode(errors="replace")
