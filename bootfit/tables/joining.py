"""One stored column joined to its new cells. It keeps its type, and only its labels are merged anew."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.contract.spec import ReadOptions
from bootfit.errors import TableError
from bootfit.tables.cells import Typed, encode, flags
from bootfit.tables.declared import keep_type
from bootfit.tables.grid import Heading, cell_text
from bootfit.tables.labels import merge_spellings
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
        return keep_type(self.heading, self.cells, with_missing(self.options, old.missing))

    def typed(self, cells: pa.ChunkedArray, old: Notation, *, as_labels: bool = False) -> Typed:
        """A decimal mark carries over only between files of one kind: a comma ends a cell in another."""
        given = with_missing(self.options, old.missing)
        is_alike = old.delimiter is not None and old.delimiter == self.file.grid.delimiter
        decimal = given.decimal or (old.decimal if is_alike else None)
        options = given.model_copy(update={"decimal": decimal, "dates": given.dates or old.dates})
        as_labels = as_labels or self.heading.name in (given.text or ())
        return self.file.rule(options).apply(self.heading.name, cells, as_labels=as_labels)


def with_missing(options: ReadOptions, spellings: list[str] | None) -> ReadOptions:
    missing = list(dict.fromkeys([*(options.missing or ()), *(spellings or ())]))
    return options.model_copy(update={"missing": missing or None})


def new_values(column: ColumnProfile, stored_rows: int, new: NewCells) -> Typed:
    """The new rows of a column that is not text. One with no values yet takes the type of its first."""
    added = _read_values(column, new)
    if added.missing == len(added.values):
        kind = "number" if column.type == "text" else column.type
        notation = column.notation.model_copy(update={"missing": added.notation.missing, "as_labels": False})
        added = Typed(kind, pa.array(np.full(added.missing, np.nan)), notation=notation, zone=column.zone)
    if column.missing == stored_rows:
        return added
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
    if column.type == "number" and column.notation.decimal:  # Among fractions, 0012 is no code.
        return new.typed(pc.replace_substring_regex(new.cells, r"^0+(\d+)$", r"\1"), column.notation)
    if column.type != "boolean":
        return new.typed(new.cells, column.notation)
    # An F by itself is a label, but not among booleans.
    added = new.typed(pa.chunked_array([*new.cells.chunks, pa.array(["FALSE"])]), column.notation)
    return replace(added, values=added.values[:-1])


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
    stored = _as_written(column, old)
    whole = pa.chunked_array([*stored.chunks, *cells])
    joined = new.typed(whole, column.notation)
    if joined.type != "text" or (joined.problem and not column.problem):
        # An earlier release may have stored as labels what today's rule reads otherwise.
        today = new.typed(stored, column.notation)
        if joined.problem and today.type == "text" and not today.problem:
            raise TableError(f"With the new rows, the dataset could not be used. {joined.problem}")
        labels = new.typed(whole, column.notation, as_labels=True).written(as_labels=False)
        joined = merge_spellings(column.name, labels)
        joined = replace(joined, problem=column.problem, notes=joined.notes or tuple(column.notes))
    _check_labels(column, old, joined)
    return joined


def _declared_labels(column: ColumnProfile, new: NewCells) -> Typed:
    added = new.declared(column.notation)
    if added.type != "text" and added.missing == len(added.values):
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


def _as_written(column: ColumnProfile, old: pa.ChunkedArray) -> pa.ChunkedArray:
    """Merged spellings come back in their first numbers, since the most frequent names the level."""
    cells, merged = old.fill_null("").combine_chunks(), column.notation.merged
    if not merged:
        return pa.chunked_array([cells])
    counts = {spelling: count for group in merged.values() for spelling, count in group.items()}
    levels = np.asarray(pc.index_in(cells, pa.array(list(merged), pa.string())).fill_null(len(merged)))
    rows, places = np.argsort(levels, kind="stable")[: sum(counts.values())], np.arange(len(cells))
    places[rows] = len(cells) + np.repeat(np.arange(len(counts)), list(counts.values()))
    return pa.chunked_array([cells, pa.array(list(counts), pa.string())]).take(places)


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
