"""Names for array types, and arrays of records."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[Any]
# One row of Records. Kernels read its fields as attributes, which no static type describes.
Record: TypeAlias = Any


def record(**fields: type | np.dtype[np.void] | tuple[int, ...]) -> np.dtype[np.void]:
    """Return a record type. A field is a type, or the shape of an array of floats."""
    return np.dtype(
        [
            (name, np.float64, kind) if isinstance(kind, tuple) else (name, kind)
            for name, kind in fields.items()
        ],
        align=True,
    )


def grown(rows: Records, length: int) -> Records:
    """Return `rows` followed by zeros, `length` in all."""
    return np.concatenate([rows, np.zeros(length - len(rows), rows.dtype)], dtype=rows.dtype)
