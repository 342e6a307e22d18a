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
# For a constant that one kernel passes to another, which would else be compiled for each value.
unfixed: Any = np.int64


def record(**fields: type | np.dtype[np.void] | tuple[int, ...]) -> np.dtype[np.void]:
    """Return a record type. A field is a type, or the shape of an array of floats."""
    return np.dtype(
        [
            (name, np.float64, kind) if isinstance(kind, tuple) else (name, kind)
            for name, kind in fields.items()
        ],
        align=True,
    )


class OneRecord:
    """A record of zeros whose fields are attributes in Python, as they are in a kernel."""

    def __init__(self, kind: np.dtype[np.void]) -> None:
        self.array: Records = np.zeros(1, kind)  # what a kernel is given
        vars(self).update({name: self.array[0][name] for name in kind.names or ()})


def grown(rows: Records, length: int) -> Records:
    """Return `rows` followed by zeros, `length` in all."""
    longer = np.zeros((length, *rows.shape[1:]), rows.dtype)  # takes no memory until written to
    whole = f"V{rows.itemsize}"  # numpy would copy records field by field, many times as slowly
    longer.view(whole)[: len(rows)] = rows.view(whole)
    return longer
