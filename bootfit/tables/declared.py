"""Columns whose file declares their type."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.contract.results import Note
from bootfit.contract.spec import ReadOptions
from bootfit.settings import Limits
from bootfit.tables.cells import InBatches, Typed, encode, growing_distinct, in_days
from bootfit.tables.grid import Heading

_PER_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_EXACT = 2.0**53
"""Doubles hold every whole number below this."""


def keep_type(heading: Heading, values: pa.ChunkedArray, options: ReadOptions) -> Typed:
    values = _without(options.missing or [], heading, _usual_type(values))
    if heading.name in (options.text or ()) and not pa.types.is_nested(values.type):
        known = pc.if_else(pc.is_null(values, nan_is_null=True), None, values)
        heading, values = replace(heading, value_labels=()), known.cast(pa.string())
    column = _declared(heading, values)
    return column.written(as_labels=column.type == "text", missing=options.missing)


def keep_type_in_batches(
    heading: Heading, batches: Callable[[], Iterator[pa.Array]], options: ReadOptions, limits: Limits
) -> InBatches:
    """For a long column. Only one that may prove to be text has its distinct values held."""
    telling = next(batches())
    may_be_text = heading.name in (options.text or ()) or any(map(_may_be_text, batches()))
    for found in growing_distinct(batches()) if may_be_text and not pa.types.is_nested(telling.type) else ():
        limits.enforce_held(len(found), f"The column {heading.name!r} has over {len(found):,} labels.")
        telling = found
    column = keep_type(heading, pa.chunked_array([telling]), options)
    if column.type == "text" and not column.problem:
        options = options.model_copy(update={"text": [heading.name]})

    def typed() -> Iterator[Typed]:
        return (keep_type(heading, pa.chunked_array([batch]), options) for batch in batches())

    return InBatches(column, (batch.values for batch in typed()), sum(batch.missing for batch in typed()))


def _may_be_text(values: pa.Array) -> bool:
    kind = values.type
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return any(abs(end or 0) >= _EXACT for end in pc.min_max(values).as_py().values())
    return not (pa.types.is_floating(kind) or pa.types.is_boolean(kind) or pa.types.is_temporal(kind))


def _usual_type(values: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = values.type
    if pa.types.is_float32(kind):  # A single means its shortest decimal, which is what was typed.
        whole = pc.equal(values, pc.floor(values))  # An id is known by its stored value.
        return pc.if_else(whole, values.cast(pa.float64()), values.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_float16(kind):
        return pa.chunked_array([values.to_numpy().astype(str).astype(float)])
    if kind == pa.binary(16):
        return pa.chunked_array(
            [[each and str(uuid.UUID(bytes=each)) for each in values.to_pylist()]], pa.string()
        )
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.string())
    return values


def _without(missing: list[str], heading: Heading, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """A missing value may be named as a number, as text, as an ISO date, or by its label."""
    kind, spellings = values.type, {each.strip() for each in missing}
    codes: list[float | str] = [code for code, label in heading.value_labels if label in spellings]
    if pa.types.is_string(values.type):
        comparable, codes = values, [*spellings, *map(str, codes)]
    elif pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        comparable = values.cast(pa.float64(), safe=False)
        codes = [code for code in codes if not isinstance(code, str)]
        for spelling in spellings:
            with suppress(ValueError):
                codes.append(float(spelling))
    elif spellings and (pa.types.is_date(values.type) or pa.types.is_timestamp(values.type)):
        times = pc.local_timestamp(values) if getattr(values.type, "tz", None) else values
        comparable = pc.replace_substring_regex(times.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
        codes = [*spellings]
    else:
        return values
    return (
        pc.if_else(pc.is_in(comparable, pa.array(codes, comparable.type)), None, values) if codes else values
    )


def _declared(heading: Heading, values: pa.ChunkedArray) -> Typed:
    kind, labels = values.type, dict(heading.value_labels)
    if pa.types.is_string(kind):
        return _labelled_text(values, labels) if labels else _text(values, list(heading.levels or ()))
    if labels and (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        return _labelled(heading.name, _floats(values), labels)
    if pa.types.is_boolean(kind):
        return Typed("boolean", _floats(values))
    if pa.types.is_date(kind):
        return Typed("date", _days(values.cast(pa.timestamp("s"), safe=False)))
    if pa.types.is_timestamp(kind):
        return Typed("date", _days(values), zone=heading.zone or kind.tz)
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        times = values.cast(pa.time64("us")) if pa.types.is_time32(kind) else values
        return Typed("number", _days(times), notes=(in_days(heading.name),))
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return _exact(heading.name, values)
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        return Typed("number", _floats(values))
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
    long = pc.greater_equal(pc.abs(numbers), _EXACT)
    whole = not pa.types.is_decimal(values.type) or values.type.scale == 0
    if not whole or len(numbers.filter(long).unique()) == len(values.filter(long).unique()):
        return Typed("number", numbers)
    message = f"The column {name!r} is text: its whole numbers are too long to tell apart as numbers."
    return Typed(
        "text", encode(values.cast(pa.string())), notes=(Note(code="read_as_text", message=message),)
    )


def _labelled(name: str, numbers: pa.Array, known: dict[float | str, str]) -> Typed:
    """A factor in the order of its codes, if every code in use has a label."""
    codes = sorted(code for code in numbers.unique().to_pylist() if not np.isnan(code))
    labels = [known[code] for code in codes if code in known]
    if not labels:
        return Typed("number", numbers)
    if len(set(labels)) < len(codes):
        message = (
            f"The column {name!r} is read as numbers: some values have a label, such as {labels[0]!r}, "
            "but not each has its own. If those stand for no answer, list them in the option 'missing'."
        )
        return Typed("number", numbers, notes=(Note(code="partly_labelled", message=message),))
    coded = pa.DictionaryArray.from_arrays(pc.index_in(numbers, pa.array(codes)), pa.array(labels))
    return Typed("text", coded, levels=labels, codes=dict(zip(labels, codes, strict=True)))


def _labelled_text(values: pa.ChunkedArray, known: dict[float | str, str]) -> Typed:
    """SPSS labels text too. The labels stand in for it, unless two values would then be one."""
    coded = encode(values)
    labels = {code: known.get(code, code) for code in coded.dictionary.to_pylist()}
    if len(set(labels.values())) < len(labels):
        return Typed("text", coded)
    named = pa.DictionaryArray.from_arrays(coded.indices, pa.array(labels.values(), pa.string()))
    return Typed("text", named, levels=[labels[code] for code in sorted(labels)])
