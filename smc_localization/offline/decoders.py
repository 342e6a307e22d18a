"""Decoders for the messages of ROS 2 (CDR) and ROS 1, written out from rosbags' layouts.

rosbags' own make a call for every field. These read each run of numbers with one call, through
all nested types, and are several times as fast. The tests compare the two on every type.
"""

from collections.abc import Callable
from functools import cache
from keyword import iskeyword
from struct import Struct, calcsize
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

Decoder = Callable[[bytes], Any]

_CODES = {
    "bool": "?", "byte": "b", "char": "B", "int8": "b", "uint8": "B", "int16": "h", "uint16": "H",
    "int32": "i", "uint32": "I", "int64": "q", "uint64": "Q", "float32": "f", "float64": "d",
}  # fmt: skip
_PLACEHOLDER = "structure_needs_at_least_one_member"  # a byte in CDR, and nothing in ROS 1
_PREFIX = 4  # bytes that name CDR's byte order; alignment counts from their end
_STARTS = {"<": b"\0\1", ">": b"\0\0"}  # of those bytes


def ros1_decoder(types: Typestore, kind: str, flat: bool = False) -> Decoder:
    """Return what decodes a type as ROS 1 stores it.

    flat: give no objects, but a tuple of all numbers, texts and lists, as ROS 2 has them.
    """
    return _Writer(types, "<", cdr=False, flat=flat).decoder(kind)


def cdr_decoder(
    types: Typestore, kind: str, unpacked: Callable[[bytes], bytes] = bytes, flat: bool = False
) -> Decoder:
    """Return what decodes a type as ROS 2 stores it. What is not CDR is `unpacked` first."""

    def unusual(data: bytes) -> Any:
        if (data := unpacked(data))[:2] not in decoders:
            raise ValueError("a message is not in CDR")
        return decoders[data[:2]](data)

    decoders = {
        start: _Writer(types, order, cdr=True, flat=flat).unless(start, unusual).decoder(kind)
        for order, start in _STARTS.items()
    }
    return decoders[_STARTS["<"]]


class _Writer:
    """Writes one function. Its methods add lines, and return the variable that those fill."""

    def __init__(self, types: Typestore, order: str, cdr: bool, flat: bool) -> None:
        self._layouts, self._order, self._cdr, self._flat = types.fielddefs, order, cdr, flat
        self._scope: dict[str, Any] = {"array": np.frombuffer}
        self._lines, self._depth = ["def decode(data):"], 1
        # The run of numbers that no line reads yet, and the lines that wait for it.
        self._codes, self._names, self._waiting = "", list[str](), list[str]()
        self._aligned = 8  # what the offset of that run is known to be a multiple of

    def unless(self, start: bytes, other: Decoder) -> "_Writer":
        """Leave a message that starts differently to another decoder."""
        self._line(f"if not data.startswith({start!r}): return {self._name(other)}(data)")
        return self

    def decoder(self, kind: str) -> Decoder:
        self._line(f"at = {_PREFIX * self._cdr}")
        message = self._value((Nodetype.NAME, kind))
        self._require(f"0 <= len(data) - at <= {3 * self._cdr}")  # CDR may be padded
        self._line(f"return {self._whole(message)}")
        exec("\n".join(self._lines), self._scope)  # rosbags has checked the fields' names
        decode: Decoder = self._scope["decode"]
        return decode

    def _value(self, layout: Any) -> str:
        node, details = layout
        if node == Nodetype.NAME:
            return self._message(details)
        if node == Nodetype.BASE:
            return self._text() if details[0] == "string" else self._number(_CODES[details[0]])
        item, length = details
        count = str(length) if node == Nodetype.ARRAY else self._number("I")
        if item[0] == Nodetype.BASE and item[1][0] != "string":
            return self._array(_CODES[item[1][0]], count)
        return self._list(item, count)

    def _message(self, kind: str) -> str:
        own = [field for field in self._layouts[kind][1] if self._cdr or field[0] != _PLACEHOLDER]
        values = {field + "_" * iskeyword(field): self._value(layout) for field, layout in own}
        if self._flat:
            return ", ".join(value for field, value in values.items() if field != "seq")
        new = self._name(_class_of(kind, tuple(values)))
        name = self._name()
        self._waiting += [f"{name} = {new}()", *(f"{name}.{f} = {v}" for f, v in values.items())]
        return name

    def _whole(self, value: str) -> str:
        return f"({value},)" if self._flat else value

    def _number(self, code: str) -> str:
        size = calcsize(code)
        if self._cdr and size > self._aligned:
            self._line(_aligning(size))
            self._aligned = size
        padding = -calcsize(f"<{self._codes}") % size if self._cdr else 0
        self._codes += "x" * padding + code
        self._names.append(name := self._name())
        return name

    def _text(self) -> str:
        length, name = self._number("I"), self._name()
        if self._cdr:
            self._line(f"{name} = data[at : (at := at + {length}) - 1].decode()")
            self._require("not data[at - 1]")  # as in Fast CDR, an empty one needs no zero
        else:
            self._line(f"{name} = data[at : (at := at + {length})].decode()")
        self._aligned = 1
        return name

    def _array(self, code: str, count: str) -> str:
        kind, name = np.dtype(self._order + code), self._name()
        self._end_run()
        if self._cdr and kind.itemsize > self._aligned:
            self._line(f"if {count}: {_aligning(kind.itemsize)}")
        swap = "" if kind.isnative else f".astype({code!r})"
        self._line(f"{name} = array(data, {self._name(kind)}, {count}, at){swap}")
        self._line(f"at += {count} * {kind.itemsize}")
        self._aligned = kind.itemsize if count.isdecimal() else min(kind.itemsize, 4)
        return name

    def _list(self, item: Any, count: str) -> str:
        self._require(f"{count} <= len(data)")
        self._line(f"{(name := self._name())} = []")
        self._line(f"for _ in range({count}):")
        self._depth, self._aligned = self._depth + 1, 1
        self._line(f"{name}.append({self._whole(self._value(item))})")
        self._depth, self._aligned = self._depth - 1, 1
        return name

    def _require(self, condition: str) -> None:
        self._line(f"if not ({condition}): raise ValueError('a message has the wrong size')")

    def _name(self, constant: object = None) -> str:
        self._scope[name := f"v{len(self._scope)}"] = constant
        return name

    def _line(self, text: str) -> None:
        self._waiting.append(text)
        self._end_run()

    def _end_run(self) -> None:
        if self._codes:
            run = Struct(self._order + self._codes)
            reading = f"{', '.join(self._names)}, = {self._name(run.unpack_from)}(data, at)"
            self._waiting[:0] = reading, f"at += {run.size}"
            self._aligned = min(self._aligned, run.size & -run.size)
        self._lines += (" " * self._depth + line for line in self._waiting)
        self._codes, self._names, self._waiting = "", [], []


@cache
def _class_of(kind: str, fields: tuple[str, ...]) -> type:
    """One for all decoders: code that meets a single class of header runs faster."""
    return type(kind, (), {"__slots__": fields})


def _aligning(size: int) -> str:
    return f"at += ({_PREFIX} - at) % {size}"
