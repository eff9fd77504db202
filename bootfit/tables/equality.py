"""Whether two stored tables hold the same values."""

from collections.abc import Iterable
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def same_parts(first: Iterable[bytes], second: Iterable[bytes]) -> bool:
    """Their columns must be alike. Another release of Arrow writes other bytes for the same values."""
    return all(
        one and other and (one == other or all(map(_same_values, _columns(one), _columns(other))))
        for one, other in zip_longest(first, second)
    )


def _columns(part: bytes) -> list[pa.ChunkedArray]:
    return list(pq.ParquetFile(pa.BufferReader(part)).read(use_threads=False).columns)


def _same_values(one: pa.ChunkedArray, other: pa.ChunkedArray) -> bool:
    if pa.types.is_floating(one.type):
        return np.array_equal(one.to_numpy(), other.to_numpy(), equal_nan=True)
    return bool(one.equals(other))
