"""Paths as users type them."""

import os
from pathlib import Path


def user_path(text: str) -> Path:
    """Return a path with its ~ expanded. Path's own way raises on a ~name that is nobody's."""
    return Path(os.path.expanduser(text))  # noqa: PTH111
