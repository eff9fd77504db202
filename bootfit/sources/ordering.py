"""One order for a table's rows, whichever order they came in."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.arrays import Ints


def canonical(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Values that sort as equal get the same bits: -0 becomes 0, and NaN becomes missing."""
    if not pa.types.is_floating(values.type):
        return values
    return pc.if_else(pc.is_nan(values), None, pc.add(values, 0.0))


def sorted_rows(columns: Iterable[pa.ChunkedArray], rows: int) -> Ints:
    """By the first column, then the second, and so on. It takes one at a time, and only while rows tie."""
    ranks = np.zeros(rows, np.int64)
    for values in columns:
        within = pc.rank(values, tiebreaker="dense").to_numpy().astype(np.int64)
        distinct, ranks = np.unique(ranks * (rows + 1) + within, return_inverse=True)
        if len(distinct) == rows:
            break
    return np.argsort(ranks)
