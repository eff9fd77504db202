"""A column on its way from cells to values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.arrays import Bools, Floats, Ints
from bootfit.contract.results import Note
from bootfit.tables.table import ColumnType, Notation

AS_LABELS = "or name the column in the option 'text' to keep it as labels."
NO_VALUE = (
    r"(?i:n/?a|-?nan|null|<na>|nat)|\p{Sc}? ?[-–—.] ?\p{Sc}?|Err:\d{3}"
    r"|#(?:N/A|NV|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|WERT|BEZUG|ZAHL)!|NAME\?|GETTING_DATA)"
)


@dataclass(frozen=True)
class Typed:
    """`values` are float64 with NaN for missing, or for text a dictionary array with nulls."""

    type: ColumnType
    values: pa.Array
    problem: str | None = None
    case_clash: tuple[str, str] | None = None
    notes: tuple[Note, ...] = ()
    levels: list[str] | None = None
    notation: Notation = field(default_factory=Notation)
    number_clash: tuple[str, str] | None = None
    codes: dict[str, float] | None = None
    zone: str | None = None

    @property
    def missing(self) -> int:
        return int(pc.is_null(self.values, nan_is_null=True).true_count)

    def written(self, **notation: object) -> "Typed":
        return replace(self, notation=self.notation.model_copy(update=notation))


class InBatches(NamedTuple):
    column: Typed
    """It has every label, but perhaps not every row."""
    batches: Iterator[pa.Array]
    missing: int


@dataclass(frozen=True)
class Cells:
    """A column as its distinct spellings, in the order in which they first occur, and a code for each row."""

    name: str
    spellings: pa.Array
    codes: Ints

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.spellings))

    def first(self, chosen: Bools) -> str:
        """Name the first row that holds one of the chosen spellings."""
        row = int(chosen[self.codes].argmax())
        return f"{self.spellings[int(self.codes[row])].as_py()!r:.80} in row {row + 1:,}"

    def mostly(self, chosen: Bools, present: Bools) -> bool:
        """Whether the chosen spellings make the column, by rows or by variety, and the rest are strays."""
        rest = present & ~chosen
        by_rows = self.counts[chosen].sum() >= self.counts[rest].sum()
        return bool(chosen.any() and (by_rows or chosen.sum() > 2 * rest.sum()))

    def with_strays(self, present: Bools, stray: Bools, kind: str) -> Typed:
        others = int(self.counts[stray].sum()) - 1
        more = f", and {others:,} more like it" if others else ""
        problem = (
            f"The column {self.name!r} holds {kind}, but also {self.first(stray)}{more}. "
            f"Correct the file, list the value in the option 'missing', {AS_LABELS}"
        )
        if stray[self.codes[0]]:
            problem += " If row 1 describes the columns, set the option 'skip'."
        return self.as_text(~present, problem)

    def spread(self, kind: ColumnType, values: Floats, notes: tuple[Note, ...] = ()) -> Typed:
        return Typed(kind, pa.array(values[self.codes]), notes=notes)

    def as_text(self, missing: Bools, problem: str | None = None) -> Typed:
        codes = (np.cumsum(~missing, dtype=np.int32) - 1)[self.codes]
        labels = self.spellings.filter(pa.array(~missing))
        values = pa.DictionaryArray.from_arrays(pa.array(codes, mask=missing[self.codes]), labels)
        return Typed("text", values, problem)


def in_days(name: str) -> Note:
    message = f"The column {name!r} holds durations or times of day, which are read in days: 6:00 is 0.25."
    return Note(code="duration", message=message)


def encode(text: pa.ChunkedArray) -> pa.DictionaryArray:
    return text.dictionary_encode().combine_chunks()


def growing_distinct(batches: Iterable[pa.Array]) -> Iterator[pa.Array]:
    """The distinct values so far, now and then, and last those of all. The work grows with the rows."""
    held: list[pa.Array] = []
    for batch in batches:
        held.append(batch.unique())
        if sum(map(len, held[1:])) > len(held[0]):
            held = [pa.chunked_array(held).unique()]
            yield held[0]
    yield pa.chunked_array(held).unique()


def flags(mask: pa.Array) -> Bools:
    return np.asarray(mask.fill_null(False), dtype=bool)


def matches(text: pa.Array, pattern: str) -> Bools:
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def among(text: pa.Array, spellings: list[str]) -> Bools:
    return flags(pc.is_in(text, pa.array(spellings, pa.string())))


def to_floats(text: pa.Array, chosen: Bools) -> Floats:
    """The chosen cells as correctly rounded doubles, and NaN for the others."""
    values = np.full(len(text), np.nan)
    values[chosen] = text.filter(pa.array(chosen)).cast(pa.float64())
    return values
