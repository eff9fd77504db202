"""Stata's dta, with its value labels."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from bootfit.settings import Limits
from bootfit.spec import ReadOptions
from bootfit.tables.grid import BATCH_BYTES, Batch, Grid, Heading, enforce_shape, refuse_options


def read_stata(source: BinaryIO, options: ReadOptions, limits: Limits) -> Grid:
    from pandas.io.stata import StataReader

    refuse_options(options, "a Stata file")
    reader = StataReader(source, convert_categoricals=False)
    names = list(reader.variable_labels())
    # pandas has no public way to the count of rows, or from a variable to its set of labels.
    rows, label_sets = reader._nobs, reader._lbllist
    enforce_shape(rows, len(names), limits)
    labels = reader.value_labels()
    headings = [
        Heading(
            name, typed=True, value_labels={float(code): text for code, text in labels.get(key, {}).items()}
        )
        for name, key in zip(names, label_sets, strict=True)
    ]
    return Grid(headings, _batches(reader, rows, max(1, BATCH_BYTES // (8 * len(names)))))


def _batches(reader: Any, rows: int, step: int) -> Iterator[Batch]:
    with reader:
        for _ in range(0, rows, step):
            yield [_values(column) for _, column in reader.read(step).items()]


def _values(column: Any) -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column.to_numpy("float64"))
    if column.dtype.kind == "M":
        return pa.array(column.to_numpy("datetime64[ms]"))
    text = pa.array(column.tolist(), pa.string(), from_pandas=True)
    return pc.if_else(pc.equal(text, ""), None, text)
