"""The compressions that recorders use."""

import bz2
import sys
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any, BinaryIO

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_ERRORS = EOFError, zstd.ZstdError

_OPENERS: dict[str, Callable[..., Any]] = {
    "zstd": zstd.open,
    "lz4": lz4.frame.open,
    "bz2": bz2.open,
}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no CDR message starts so
_BLOCK = 2**16


def expanded(source: BinaryIO, compression: str) -> Iterator[bytes]:
    """Yield what compressed data holds, block by block, so that all before any damage is kept."""
    if compression not in _OPENERS:
        raise ValueError(f"the compression {compression[:20]!r} is unknown")
    with _OPENERS[compression](source) as stream:
        while block := stream.read1(_BLOCK):
            yield block


def expanded_message(data: bytes) -> bytes:
    """Return a ROS 2 message, which the recorder may have compressed by itself."""
    return b"".join(expanded(BytesIO(data), "zstd")) if data.startswith(_ZSTD_MAGIC) else data
