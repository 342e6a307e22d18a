"""Writing a decoder's source from a type's layout."""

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


class Writer:
    """Writes one function. Its methods add lines, and return the variable that those fill."""

    def __init__(self, types: Typestore, order: str, cdr: bool, flat: bool) -> None:
        self._layouts, self._order, self._cdr, self._flat = types.fielddefs, order, cdr, flat
        self._scope: dict[str, Any] = {"array": np.frombuffer}
        self._lines, self._depth = ["def decode(data):"], 1
        # The run of numbers that no line reads yet, and the lines that wait for it.
        self._codes, self._names, self._waiting = "", list[str](), list[str]()
        self._aligned = 8  # what the offset of that run is known to be a multiple of

    def unless(self, start: bytes, other: Decoder) -> "Writer":
        """Leave a message that starts differently to another decoder."""
        self._line(f"if not data.startswith({start!r}): return {self._name(other)}(data)")
        return self

    def decoder(self, kind: str) -> Decoder:
        self._line(f"at = {_PREFIX * self._cdr}")
        message = self._value((Nodetype.NAME, kind))
        self._require(f"0 <= len(data) - at <= {3 * self._cdr}")  # CDR may be padded
        return self._compiled(message)

    def _compiled(self, message: str) -> Decoder:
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
        count = str(length) if node == Nodetype.ARRAY else self._length()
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
        self._pad(size)
        self._codes += code
        self._names.append(name := self._name())
        return name

    def _pad(self, size: int) -> None:
        self._codes += "x" * (-calcsize(f"<{self._codes}") % size * self._cdr)

    def _length(self) -> str:
        return self._number("I")

    def _text(self) -> str:
        length, name = self._length(), self._name()
        if self._cdr:
            self._line(f"{name} = data[at : (at := at + {length}) - 1].decode()")
            self._require("not data[at - 1]")  # as in Fast CDR, an empty one needs no zero
        else:
            self._line(f"{name} = data[at : (at := at + {length})].decode()")
        self._aligned = 1
        return name

    def _array(self, code: str, count: str) -> str:
        size = calcsize(code)
        self._end_run()
        if self._cdr and size > self._aligned:
            self._line(f"if {count}: {_aligning(size)}")
        name = self._numbers(code, count, "at")
        self._line(f"at += {count} * {size}")
        self._aligned = size if count.isdecimal() else min(size, 4)
        return name

    def _numbers(self, code: str, count: str, at: str) -> str:
        kind, name = np.dtype(self._order + code), self._name()
        swap = "" if kind.isnative else f".astype({code!r})"
        self._waiting.append(f"{name} = array(data, {self._name(kind)}, {count}, {at}){swap}")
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


class StencilWriter(Writer):
    """Writes for the messages with a sample's texts and lengths, which are one run of numbers."""

    def stencil(self, kind: str, sample: bytes, other: Decoder) -> Decoder:
        """Take a valid sample, and leave to `other` what is as long as that but unlike it."""
        self._sample, self._known = sample, dict[str, bytes]()
        message = self._value((Nodetype.NAME, kind))
        run = Struct(self._order + "2s2x" * self._cdr + self._codes)
        if self._cdr:
            self._names.insert(0, start := self._name())
            self._known[start] = sample[:2]
        names, known, self._codes = ", ".join(self._names), ", ".join(self._known), ""
        self._waiting[:0] = (
            f"{names}, = {self._name(run.unpack_from)}(data)",
            f"if ({known},) != {(*self._known.values(),)}: return {self._name(other)}(data)",
        )
        return self._compiled(message)

    def _offset(self) -> int:
        return _PREFIX * self._cdr + calcsize(f"<{self._codes}")

    def _as_in_sample(self, size: int) -> bytes:
        at = self._offset()
        self._codes += f"{size}s"
        self._names.append(name := self._name())
        self._known[name] = self._sample[at : at + size]
        return self._known[name]

    def _next_length(self) -> int:
        self._pad(4)
        return int(Struct(f"{self._order}I").unpack_from(self._sample, self._offset())[0])

    def _length(self) -> str:
        length = self._next_length()
        self._as_in_sample(4)
        return str(length)

    def _text(self) -> str:
        text = self._as_in_sample(4 + self._next_length())[4:]
        return self._name((text[:-1] if self._cdr else text).decode())

    def _array(self, code: str, count: str) -> str:
        if not int(count):
            return self._name(np.frombuffer(b"", code))
        self._pad(size := calcsize(code))
        name = self._numbers(code, count, str(self._offset()))
        self._codes += f"{int(count) * size}x"
        return name

    def _list(self, item: Any, count: str) -> str:
        return f"[{', '.join(self._whole(self._value(item)) for _ in range(int(count)))}]"


@cache
def _class_of(kind: str, fields: tuple[str, ...]) -> type:
    """One for all decoders: code that meets a single class of header runs faster."""
    return type(kind, (), {"__slots__": fields})


def _aligning(size: int) -> str:
    return f"at += ({_PREFIX} - at) % {size}"
