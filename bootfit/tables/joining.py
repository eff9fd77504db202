"""One stored column joined to its new cells. Labels are typed again, all together; other values stand."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.errors import TableError
from bootfit.spec import ReadOptions
from bootfit.tables.cells import Typed, encode, flags
from bootfit.tables.declared import keep_type
from bootfit.tables.grid import Heading, cell_text
from bootfit.tables.table import SEVERAL_ZONES, ColumnProfile, Notation
from bootfit.tables.upload import FileCells

_KINDS = {"number": "numbers", "boolean": "booleans", "date": "dates", "text": "text"}
_WAY_OUT = "Correct the new rows, or upload the whole table again."


@dataclass(frozen=True)
class NewCells:
    file: FileCells
    at: int
    options: ReadOptions

    @property
    def heading(self) -> Heading:
        return self.file.headings[self.at]

    @property
    def cells(self) -> pa.ChunkedArray:
        return self.file.cells.column(self.at)

    def declared(self, old: Notation) -> Typed:
        return keep_type(
            self.heading, self.cells, self.options.model_copy(update={"missing": self._missing(old)})
        )

    def _missing(self, old: Notation) -> list[str] | None:
        return list(dict.fromkeys([*(old.missing or ()), *(self.options.missing or ())])) or None

    def typed(self, cells: pa.ChunkedArray, old: Notation, *, as_labels: bool = False) -> Typed:
        """A decimal mark carries over only between files of one kind: a comma ends a cell in another."""
        given, missing = self.options, self._missing(old)
        decimal = given.decimal or (old.decimal if old.delimiter == self.file.delimiter is not None else None)
        options = given.model_copy(
            update={"missing": missing, "decimal": decimal, "dates": given.dates or old.dates}
        )
        as_labels = as_labels or self.heading.name in (given.text or ())
        return self.file.rule(options).apply(self.heading.name, cells, as_labels=as_labels)


def new_values(column: ColumnProfile, stored_rows: int, new: NewCells) -> Typed:
    """The new rows of a column that is not text. One with no values yet takes the type of its first."""
    added = _read_values(column, new)
    gaps = pa.array(np.full(len(added.values), np.nan))
    if column.missing == stored_rows:
        return (
            Typed("number", gaps, notation=added.notation.model_copy(update={"as_labels": False}))
            if _is_empty(added)
            else added
        )
    if _is_empty(added):
        added = Typed(column.type, gaps, notation=column.notation, zone=column.zone)
    _check_values(column, added)
    was, now = column.notation, added.notation
    notation = was.model_copy(
        update={"missing": now.missing or was.missing}
        | {name: getattr(was, name) or getattr(now, name) for name in ("dates", "unit")}
        | ({"decimal": was.decimal or now.decimal} if was.delimiter == now.delimiter else {})
    )
    notes = (*column.notes, *(note for note in added.notes if note not in column.notes))
    return Typed(
        column.type,
        added.values,
        notes=notes,
        notation=notation,
        number_clash=column.number_clash or added.number_clash,
        zone=column.zone if column.zone == added.zone else SEVERAL_ZONES,
    )


def _read_values(column: ColumnProfile, new: NewCells) -> Typed:
    if new.heading.typed:
        return new.declared(column.notation)
    if column.type != "boolean":
        return new.typed(new.cells, column.notation)
    # An F by itself is a label, but not among booleans.
    added = new.typed(pa.chunked_array([*new.cells.chunks, pa.array(["FALSE"])]), column.notation)
    return replace(added, values=added.values[:-1])


def _is_empty(added: Typed) -> bool:
    gaps = added.values.null_count if added.type == "text" else pc.is_nan(added.values).true_count
    return bool(gaps == len(added.values))


def below(old: pa.ChunkedArray, added: Typed) -> Typed:
    """Stored values with `new_values` after them."""
    if added.type != "text":
        return replace(added, values=pa.concat_arrays([*old.chunks, added.values]))
    codes = pa.concat_arrays([pa.nulls(len(old), added.values.indices.type), added.values.indices])
    return replace(added, values=pa.DictionaryArray.from_arrays(codes, added.values.dictionary))


def _check_values(column: ColumnProfile, added: Typed) -> None:
    if added.problem:
        raise TableError(f"The new rows cannot be added. {added.problem}")
    if added.type != column.type:
        example = f", such as {added.values.drop_null()[0].as_py()!r:.80}" if added.type == "text" else ""
        cause = f"The column {column.name!r} holds {_KINDS[column.type]}, but its new rows hold"
        reasons = [note.message for note in added.notes if note.code == "read_as_text"]
        reasons += ["Their file declares the column as text."] * (added.notation.as_labels and not reasons)
        raise TableError(f"{cause} {_KINDS[added.type]}{example}.", hint=" ".join([*reasons, _WAY_OUT]))
    was, now = column.notation.unit, added.notation.unit
    only_zeros = not now and not np.nan_to_num(np.asarray(added.values)).any()
    if was != now and ((was and now) or "%" in (was, now)) and not only_zeros:
        units = f"{was or 'no unit'} in the dataset, and {now or 'no unit'} in the new rows"
        raise TableError(f"The column {column.name!r} mixes units: {units}.", hint=_WAY_OUT)


def join_labels(column: ColumnProfile, old: pa.ChunkedArray, new: NewCells) -> Typed:
    added = _declared_labels(column, new) if new.heading.typed else None
    if column.notation.as_labels:
        return _join_as_they_are(column, old, added or new.typed(new.cells, column.notation, as_labels=True))
    cells = [added.values.dictionary_decode().fill_null("")] if added else new.cells.chunks
    joined = new.typed(pa.chunked_array([_as_written(column, old), *cells]), column.notation)
    if joined.problem and not column.problem:
        raise TableError(f"With the new rows, the dataset could not be used. {joined.problem}")
    if (
        joined.type == "number"
        and column.notation.delimiter != new.file.delimiter
        and not new.options.decimal
    ):
        cause = f"A file of another kind cannot settle how the stored {column.name!r} is written."
        raise TableError(cause, hint=column.problem or _WAY_OUT)
    if joined.type == "text":
        _check_labels(column, old, joined)
    return joined


def _declared_labels(column: ColumnProfile, new: NewCells) -> Typed:
    added = new.declared(column.notation)
    if added.type != "text" and _is_empty(added):
        return Typed("text", pa.nulls(len(added.values), pa.string()).dictionary_encode())
    _check_values(column, added)
    return added


def _join_as_they_are(column: ColumnProfile, old: pa.ChunkedArray, added: Typed) -> Typed:
    """Where the column has value labels, a new row may give the code."""
    named = {cell_text(code): label for label, code in (column.codes or {}).items()}
    labels = [
        each if each in (column.codes or ()) else named.get(each, each)
        for each in added.values.dictionary.to_pylist()
    ]
    values = encode(pa.chunked_array([*old.chunks, pa.array(labels, pa.string()).take(added.values.indices)]))
    levels = column.levels and list(
        dict.fromkeys([*column.levels, *(named.get(each, each) for each in added.levels or ())])
    )
    codes = column.codes and (added.codes or {}) | column.codes
    return Typed(
        "text", values, column.problem, None, tuple(column.notes), levels, column.notation, codes=codes
    )


def _as_written(column: ColumnProfile, old: pa.ChunkedArray) -> pa.Array:
    """Merged spellings come back in their first numbers, since the most frequent names the level."""
    coded = encode(old.fill_null(""))
    if not column.notation.merged:
        return coded.dictionary_decode()
    labels, codes = coded.dictionary.to_pylist(), np.array(coded.indices)
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[order], np.arange(len(labels)))
    for start, level in zip(starts.tolist(), list(labels), strict=True):
        for spelling, count in column.notation.merged.get(level, {}).items():
            if spelling != level:
                codes[order[start : start + count]] = len(labels)
                labels.append(spelling)
            start += count
    return pa.array(labels, pa.string()).take(codes)


def _check_labels(column: ColumnProfile, old: pa.ChunkedArray, joined: Typed) -> None:
    lost = flags(joined.values[: len(old)].is_null()) & flags(old.is_valid().combine_chunks())
    if lost.any():
        label = old[int(lost.argmax())].as_py()
        cause = f"In {column.name!r}, the new rows would turn the stored {label!r:.80} into a missing value."
        raise TableError(cause, hint=_WAY_OUT)
    merged = {spelling for group in joined.notation.merged.values() for spelling in group}
    if parted := [level for level in column.notation.merged if level not in merged]:
        cause = (
            f"In {column.name!r}, several spellings were merged as {parted[0]!r:.80}. With the new rows "
            "they would be separate levels, and which row had which is no longer known."
        )
        raise TableError(cause, hint=_WAY_OUT)
