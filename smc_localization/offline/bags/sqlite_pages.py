"""Messages straight from the pages of a SQLite file, after sqlite.org/fileformat.html.

SQLite finds rows through a tree whose inner pages lie anywhere in the file, so that the loss of
the file's end can hide all of them. The leaves, which hold the rows, can be told by their look.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from smc_localization.offline.bags.bag_file import Entry

_LEAF = b"\x0d"
_WIDTHS = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by an integer's type; 8 is 0, 9 is 1
_FIRST_BLOB = 12


class Pages:
    """The whole pages of a file."""

    def __init__(self, file: BinaryIO) -> None:
        head = file.read(100)
        self._file, self._size = file, _number(head[16:18])
        if self._size == 1:
            self._size = 2**16
        if len(head) < 100 or self._size < 512 or self._size.bit_count() != 1:
            raise ValueError("it has no valid page size")
        self._usable = self._size - head[20]
        self._count = file.seek(0, os.SEEK_END) // self._size
        self.are_incomplete = self._count < _number(head[28:32])

    def messages(self, offset: int, stop: int) -> Iterator[Entry]:
        """Yield the rows of the table `messages` on the pages between two offsets."""
        for number in range(offset // self._size, min(stop // self._size, self._count)):
            page = self._page(number + 1)
            for cell in range(_number(page[3:5]) if page.startswith(_LEAF) else 0):
                with suppress(ValueError, LookupError):  # another table's, or a part is lost
                    yield _message(self._row(page, _number(page[8 + 2 * cell : 10 + 2 * cell])))

    def _page(self, number: int) -> bytes:
        self._file.seek((number - 1) * self._size)
        return self._file.read(self._usable)

    def _row(self, page: bytes, at: int) -> bytes:
        size, at = _varint(page, at)
        _, at = _varint(page, at)  # its id
        if size <= (most := self._usable - 35):
            return page[at : at + size]
        if size > self._count * self._size:
            raise ValueError("the row is longer than the file")
        least = (self._usable - 12) * 32 // 255 - 23
        here = least + (size - least) % (self._usable - 4)
        here = here if here <= most else least
        row, link = bytearray(page[at : at + here]), page[at + here : at + here + 4]
        while len(row) < size:
            number = _number(link)
            overflow = self._page(number) if 1 <= number <= self._count else b""
            if not any(overflow):  # a power loss can leave pages of zeros
                raise ValueError("a page of the row is lost")
            link = overflow[:4]
            row += overflow[4:]
        return bytes(row[:size])


def _message(row: bytes) -> Entry:
    """Return a row of id (stored as null), topic_id, timestamp and data."""
    start, null, *kinds = row[:4]
    blob, at = _varint(row, 4)
    if null or at != start or blob < _FIRST_BLOB or blob % 2:
        raise ValueError("it is no message")
    numbers = []
    for kind in kinds:
        stop = at + _WIDTHS[kind]
        numbers.append(int.from_bytes(row[at:stop], "big", signed=True) + (kind == 9))
        at = stop
    if len(row) - at != (blob - _FIRST_BLOB) // 2:
        raise ValueError("it is incomplete")
    channel, time = numbers
    return time, channel, row[at:]


def _number(data: bytes) -> int:
    return int.from_bytes(data, "big")


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return a number below 2**56 and the offset after it."""
    number = 0
    for stop, byte in enumerate(data[at : at + 8], at + 1):
        number = number << 7 | byte & 0x7F
        if byte < 0x80:
            return number, stop
    raise ValueError("a number does not end")
