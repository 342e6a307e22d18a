"""What MCAP and ROS 1's format share: a row of records, of which chunks hold further records."""

import zlib
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from smc_localization.base.arrays import Ints
from smc_localization.offline.bags.bag_file import STRETCH_SIZE, BagFile, Entry, Stretch
from smc_localization.offline.bags.compression import expanded

LARGEST_CHUNK = 2**31  # bytes, when expanded
_LARGEST_HEAD = 2**24
_ALL = range(2**32)  # channels


class Message(NamedTuple):
    """The head of a record whose body is a message."""

    time: int
    channel: int


class Chunk(NamedTuple):
    """The head of a record whose body is more records."""

    compression: str  # empty for none
    size: int  # when expanded
    checksum: int = 0  # 0 for none
    length: int | None = None  # of the records in the body, where other fields may follow


class Index(NamedTuple):
    """The head of a record that lists one channel's messages in the chunk before it."""

    channel: int
    length: int  # of the list


Head = Message | Chunk | Index | None


class Haul(NamedTuple):
    """The messages that have been read of some channels. The others are never copied."""

    wanted: Container[int]
    entries: list[Entry]


def take(stream: BinaryIO, size: int) -> bytes:
    """Read a part of a record's head."""
    if size > _LARGEST_HEAD or len(data := stream.read(size)) != size:
        raise ValueError("a record is incomplete")
    return data


class RecordFile(BagFile):
    """Surveying it reads the records' heads, and only such chunks as have no index."""

    magic: bytes

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._damage: Exception | None = None
        self._broken: Stretch | None = None  # the last, if the records do not end as they should
        with path.open("rb") as file:
            if not self.magic.startswith(file.read(len(self.magic))):
                raise ValueError(f"it does not start as a {path.suffix} file does")
            try:
                self._survey(file)
            except Exception as error:  # a wrong length can lead to any
                self._damage = error
            self.is_cut = not self._is_finished(file)
            if self.stretches and (self.is_cut or self._damage):
                last = self.stretches.pop()
                self._broken = Stretch(last.offset, last.stop)
                self.stretches.append(self._broken)
            self._look_into_chunks(file)
        if self._damage and not self.is_cut and not self.counts():
            raise self._damage

    def _runs(self, channels: Collection[int]) -> Iterator[Iterable[Entry]]:
        with self.path.open("rb") as file:
            yield from self._in_order(channels, lambda stretch: self._read(file, stretch, channels))
        if self._damage and not self.is_cut:
            raise self._damage

    def _head(self, stream: BinaryIO) -> tuple[Head, int]:
        """Read up to a record's body, and return the body's size too. Note what defines a topic."""
        raise NotImplementedError

    def _usual_messages(self, data: bytes, at: int, haul: Haul) -> int:
        """Add a run of whole messages, faster than through `_head`, and return where it ends."""
        raise NotImplementedError

    def _times(self, index: bytes) -> Ints:
        """Return the times in the body of an index."""
        raise NotImplementedError

    def _is_finished(self, file: BinaryIO) -> bool:
        """Say whether the file has what its recorder writes last."""
        raise NotImplementedError

    def _end_of_records(self, file: BinaryIO) -> int:
        return self.size

    def _survey(self, file: BinaryIO) -> None:
        stretches, end = self.stretches, self._end_of_records(file)
        room = 0  # the offset up to which messages outside chunks join the last stretch
        while (offset := file.tell()) < end:
            head, size = self._head(file)
            stop = file.tell() + size
            if isinstance(head, Chunk):
                stretches.append(Stretch(offset, min(stop, end)))
                room = 0
            if stop > end:
                raise ValueError("a record runs past the end of the file")
            if isinstance(head, Message):
                if offset >= room:
                    stretches.append(Stretch(offset, stop))
                    room = offset + STRETCH_SIZE
                stretches[-1].stop = stop
                stretches[-1].note(head.channel, head.time, head.time)
            elif isinstance(head, Index) and len(
                times := self._times(file.read(size)[: head.length])
            ):
                stretches[-1].note(head.channel, int(times.min()), int(times.max()), len(times))
            file.seek(stop)

    def _look_into_chunks(self, file: BinaryIO) -> None:
        """Count what no index has listed, and find the topics that no summary has defined."""
        for place, stretch in enumerate(self.stretches):
            try:
                for time, channel, _ in () if stretch.counts else self._read(file, stretch, _ALL):
                    stretch.note(channel, time, time)
            except Exception as error:  # each decompressor has errors of its own
                self._damage, self.is_cut = error, False
                del self.stretches[place:]
        used = {channel for stretch in self.stretches for channel in stretch.counts}
        for stretch in self.stretches:
            if used <= self.channels.keys():
                break
            with suppress(Exception):  # the replay will come to it
                self._read(file, stretch, ())

    def _read(self, file: BinaryIO, stretch: Stretch, wanted: Container[int]) -> list[Entry]:
        entries: list[Entry] = []
        if stretch is not self._broken:
            self._stretch(file, stretch, Haul(wanted, entries))
            return entries
        with suppress(Exception):
            self._stretch(file, stretch, Haul(_ALL, entries))
        # A power loss can leave zeros in place of the last one's end.
        return [entry for entry in entries[:-1] if entry[1] in wanted]

    def _stretch(self, file: BinaryIO, stretch: Stretch, haul: Haul) -> None:
        """Add the messages to `haul`: all that can be read, before raising at what cannot."""
        file.seek(stretch.offset)
        head, size = self._head(file)
        if not isinstance(head, Chunk):
            self._records(file.read(stretch.stop - file.seek(stretch.offset)), haul)
            return
        body = file.read(max(stretch.stop - file.tell(), 0))
        self._chunk(head, body[: head.length], haul)
        if len(body) < size:
            raise ValueError("a record is incomplete")

    def _records(self, data: bytes, haul: Haul) -> None:
        stream = BytesIO(data)
        while stream.seek(self._usual_messages(data, stream.tell(), haul)) < len(data):
            head, size = self._head(stream)
            body = stream.read(min(size, len(data)))
            if len(body) < size:
                raise ValueError("a record is incomplete")
            if isinstance(head, Message) and head.channel in haul.wanted:
                haul.entries.append((head.time, head.channel, body))

    def _chunk(self, head: Chunk, body: bytes, haul: Haul) -> None:
        if head.size > LARGEST_CHUNK:
            raise ValueError(f"a chunk has over {LARGEST_CHUNK:,} bytes")
        if head.compression:
            blocks, size = [], 0
            try:
                for block in expanded(BytesIO(body), head.compression):
                    blocks.append(block)
                    if (size := size + len(block)) > head.size:
                        break
            except Exception:
                with suppress(Exception):
                    self._records(b"".join(blocks), haul)
                raise
            body = b"".join(blocks)
        self._records(body, haul)
        if len(body) != head.size or (head.checksum and head.checksum != zlib.crc32(body)):
            raise ValueError("a chunk has the wrong size or checksum")
