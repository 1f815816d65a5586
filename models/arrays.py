"""NumPy's types, sums by group, and arrays as bytes."""

import io
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Hashes: TypeAlias = NDArray[np.unsignedinteger[Any]]


def sum_by(groups: Ints, rows: Floats, count: int) -> Floats:
    """Add up the rows of each of `count` groups."""
    sums = [np.bincount(groups, column, count) for column in rows.T]
    # Of no rows at all, bincount gives integers.
    return np.column_stack(sums).astype(np.float64, copy=False)


def pack(**arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)
