"""JSON: an array of records, or one record a line."""

import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from bootfit.contract.spec import ReadOptions
from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.tables.grid import BATCH_BYTES, Grid, Heading, batches_of, cell_text, enforce_shape

_BETWEEN = re.compile(r"[\s,]*")
_SHAPE = 'Give an array of flat records, as in [{"x": 1, "y": 2}], or one record a line.'


def is_json(text: IO[bytes]) -> bool:
    start = text.read(4096)
    text.seek(0)
    # A fence or a comment above it is still JSON, and is refused as such.
    return bool(re.match(rb'\s*((```|//|/\*|#).*\n\s*)*(\[\s*([\[\]]|\{\s*["}])|\{\s*["}])', start))


def read_records(text: IO[bytes], options: ReadOptions, limits: Limits) -> Grid:
    """Two passes, since a key may first occur in the last record."""
    stream = io.TextIOWrapper(text, encoding="utf-8")
    keys: dict[str, object] = {}
    for number, record in enumerate(_records(stream), start=1):
        keys |= record
        enforce_shape(number, len(keys), limits)
    rows = ([cell_text(record.get(key), options.decimal) for key in keys] for record in _records(stream))
    headings = [Heading(key.strip(), row_names=key == "_row") for key in keys]
    return Grid(headings, batches_of(rows if keys else []))


def _records(stream: IO[str]) -> Iterator[dict[str, Any]]:
    for number, record in enumerate(_values(stream), start=1):
        if not isinstance(record, tuple):
            raise TableError(f"Row {number:,} of the JSON is {record!r:.60}, not a record.", hint=_SHAPE)
        fields: dict[str, Any] = {}
        for key, value in record:
            if key in fields or isinstance(value, list | tuple):
                fault = "repeats the key" if key in fields else "has a list or an object under"
                raise TableError(f"Row {number:,} of the JSON {fault} {key!r:.80}.", hint=_SHAPE)
            fields[key] = value
        yield fields


def _values(stream: IO[str]) -> Iterator[object]:
    """The top-level values, from a window on the text. An object is a tuple of its pairs."""
    stream.seek(0)
    decoder = json.JSONDecoder(object_pairs_hook=tuple)
    window = stream.read(2 * BATCH_BYTES).lstrip()
    closing = "]" if window.startswith("[") else ""
    at, number = len(closing), 1
    while True:
        if at > BATCH_BYTES:
            window, at = window[at:] + stream.read(at), 0
        at = between.end() if (between := _BETWEEN.match(window, at)) else at
        if window[at : at + 1] == closing and not (window[at + 1 :] + stream.read(BATCH_BYTES)).strip():
            return
        try:
            value, at = decoder.raw_decode(window, at)
        except (ValueError, RecursionError):
            raise TableError(
                f"The JSON is cut short or not valid at row {number:,}: {window[at : at + 60]!r}.",
                hint=_SHAPE,
            ) from None
        yield value
        number += 1
