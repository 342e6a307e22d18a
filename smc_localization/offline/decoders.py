"""Decoders for the messages of ROS 2 (CDR) and ROS 1, written out from rosbags' layouts.

rosbags' own make a call for every field. These read each run of numbers with one call, through
all nested types, and are several times as fast. The tests compare the two on every type.
"""

from collections.abc import Callable

from rosbags.typesys.store import Typestore

from smc_localization.offline.decoder_writers import Decoder, StencilWriter, Writer

_STARTS = {"<": b"\0\1", ">": b"\0\0"}  # of a message in CDR, by its byte order
_PATIENCE = 256  # messages, which take about as long to decode as a stencil takes to write
_MOST_STENCILS, _LARGEST_STENCIL = 32, 2**15  # the second in bytes


def ros1_decoder(types: Typestore, kind: str, flat: bool = False) -> Decoder:
    """Return what decodes a type as ROS 1 stores it.

    flat: give no objects, but a tuple of all numbers, texts and lists, as ROS 2 has them.
    """
    return Writer(types, "<", cdr=False, flat=flat).decoder(kind)


def cdr_decoder(
    types: Typestore, kind: str, unpacked: Callable[[bytes], bytes] = bytes, flat: bool = False
) -> Decoder:
    """Return what decodes a type as ROS 2 stores it. What is not CDR is `unpacked` first."""

    def unusual(data: bytes) -> object:
        if (data := unpacked(data))[:2] not in decoders:
            raise ValueError("a message is not in CDR")
        return decoders[data[:2]](data)

    decoders = {
        start: Writer(types, order, cdr=True, flat=flat).unless(start, unusual).decoder(kind)
        for order, start in _STARTS.items()
    }
    return decoders[_STARTS["<"]]


def with_stencils(
    decode: Decoder, types: Typestore, kind: str, cdr: bool, flat: bool = False
) -> Decoder:
    """Return a decoder that grows quicker on messages that differ in their numbers alone."""
    stencils: dict[int, Decoder] = {}  # by size; one that does not fit asks the one before it
    misses = 0

    def learning(data: bytes) -> object:
        nonlocal misses
        message, misses = decode(data), misses + 1
        is_due = not misses % _PATIENCE and misses <= _MOST_STENCILS * _PATIENCE
        if is_due and len(data) < _LARGEST_STENCIL and data.startswith(_STARTS["<"] * cdr):
            writer = StencilWriter(types, "<", cdr, flat)
            stencils[len(data)] = writer.stencil(kind, data, stencils.get(len(data), learning))
        return message

    return lambda data: stencils.get(len(data), learning)(data)
