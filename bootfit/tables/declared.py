"""Columns whose file declares their type."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.results import Note
from bootfit.tables.cells import Typed, encode
from bootfit.tables.grid import Heading

_PER_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def keep_type(heading: Heading, values: pa.ChunkedArray) -> Typed:
    column = _declared(heading, values)
    return column.written(as_labels=column.type == "text")


def _declared(heading: Heading, values: pa.ChunkedArray) -> Typed:
    kind = values.type
    if pa.types.is_string(kind):
        return _text(values, list(heading.levels or ()))
    if heading.value_labels and pa.types.is_floating(kind):
        return _labelled(heading, values)
    if pa.types.is_boolean(kind):
        return Typed("boolean", _floats(values))
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return Typed("date", _days(values.cast(pa.timestamp("s")) if pa.types.is_date(kind) else values))
    if pa.types.is_duration(kind):
        note = Note(code="duration", message=f"The column {heading.name!r} is a duration, read in days.")
        return Typed("number", _days(values), notes=(note,))
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return _exact(heading.name, values)
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        return Typed("number", _floats(values))
    if pa.types.is_time(kind):
        return _text(values.cast(pa.string()), [])
    held = "lists or records" if pa.types.is_nested(kind) else f"values of the type {kind}"
    problem = (
        f"The column {heading.name!r} holds {held}, which a model cannot use. "
        "Convert it to numbers, booleans, dates or text."
    )
    return Typed("text", pa.nulls(len(values), pa.string()).dictionary_encode(), problem)


def _floats(values: pa.ChunkedArray) -> pa.Array:
    return values.cast(pa.float64(), safe=False).fill_null(np.nan).combine_chunks()


def _days(times: pa.ChunkedArray) -> pa.Array:
    return pc.divide(_floats(times.cast(pa.int64())), _PER_DAY[times.type.unit])


def _text(values: pa.ChunkedArray, order: list[str]) -> Typed:
    coded = encode(values)
    used = set(coded.dictionary.to_pylist()) if order else set()
    return Typed("text", coded, levels=[level for level in order if level in used] or None)


def _exact(name: str, values: pa.ChunkedArray) -> Typed:
    # Arrow's own cast of a decimal is not correctly rounded.
    numbers = _floats(values.cast(pa.string()) if pa.types.is_decimal(values.type) else values)
    long = pc.greater_equal(pc.abs(numbers), 2.0**53)
    whole = not pa.types.is_decimal(values.type) or values.type.scale == 0
    if not whole or len(numbers.filter(long).unique()) == len(values.filter(long).unique()):
        return Typed("number", numbers)
    message = f"The column {name!r} is text: its whole numbers are too long to tell apart as numbers."
    return Typed(
        "text", encode(values.cast(pa.string())), notes=(Note(code="read_as_text", message=message),)
    )


def _labelled(heading: Heading, values: pa.ChunkedArray) -> Typed:
    """A factor in the order of its codes, if every code in use has a label."""
    numbers = _floats(values)
    codes = sorted(code for code in numbers.unique().to_pylist() if not np.isnan(code))
    labels = [heading.value_labels[code] for code in codes if code in heading.value_labels]
    if not labels:
        return Typed("number", numbers)
    if len(set(labels)) < len(codes):
        message = (
            f"The column {heading.name!r} is read as numbers: some values have a label, such as "
            f"{labels[0]!r}, but not each has its own."
        )
        return Typed("number", numbers, notes=(Note(code="partly_labelled", message=message),))
    coded = pa.DictionaryArray.from_arrays(pc.index_in(numbers, pa.array(codes)), pa.array(labels))
    return Typed("text", coded, levels=labels)
