"""Ids and classes are text in messages and files, and numbers in kernels."""

import hashlib
import re
from functools import lru_cache

_NUMBERED = re.compile(r"(?:tag\w*:)?0*(\d+)")


@lru_cache(maxsize=4096)
def label_code(text: str) -> int:
    """Return a positive number for a label, or 0 for none. `tag36h11:7`, `07` and `7` are one."""
    text = text.strip()
    if numbered := _NUMBERED.fullmatch(text):
        text = numbered[1]
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=7).digest()
    return int.from_bytes(digest, "big") + 1 if text else 0
