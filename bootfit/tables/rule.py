"""The typing rule for cells of text. A column's type is decided from all of its rows."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.arrays import Bools, Floats
from bootfit.results import Note
from bootfit.spec import ReadOptions
from bootfit.tables.cells import Cells, Typed, among, encode, flags, matches
from bootfit.tables.dates import look_like_dates, parse_dates
from bootfit.tables.labels import merge_cases, normalise, note_near_twins
from bootfit.tables.numerals import EITHER_WAY, Numerals, settle_mark

_NO_VALUE = (
    r"(?i:n/?a|-?nan|null|<na>|nat)|\p{Sc}? ?[-–—.] ?\p{Sc}?|Err:\d{3}"
    r"|#(?:N/A|NV|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|WERT|BEZUG|ZAHL)!|NAME\?|GETTING_DATA)"
)
_AS_LABELS = "or name the column in the option 'text' to keep it as labels."
_FEW_LEVELS = 10


@dataclass(frozen=True)
class Rule:
    options: ReadOptions
    delimiter: str | None
    marks_shown: Callable[[], frozenset[str]]
    """The decimal marks of the file's columns, which few columns need to ask for."""

    @property
    def missing(self) -> list[str]:
        spellings = ["NA"] if self.options.missing is None else self.options.missing
        return ["", *(each.strip() for each in spellings)]

    def apply(self, name: str, text: pa.ChunkedArray, *, as_labels: bool) -> Typed:
        if not as_labels and (values := self._plain_numbers(text)) is not None:
            return Typed("number", pa.array(self._without_codes(values)))
        coded = encode(text)
        cells = normalise(Cells(name, coded.dictionary, np.asarray(coded.indices)))
        missing = among(cells.spellings, self.missing)
        if as_labels:
            return cells.as_text(missing)
        present = ~missing & ~matches(cells.spellings, _NO_VALUE)
        return (
            _booleans(cells, present)
            or self._dates(cells, present)
            or self._numbers(cells, present)
            or self._labels(cells, missing)
        )

    def _plain_numbers(self, text: pa.ChunkedArray) -> Floats | None:
        """A short cut for the usual column, which gives up wherever the whole rule could differ."""
        if self.options.decimal == ",":
            return None
        missing = pa.array(self.missing)
        chunks = []
        for chunk in text.chunks:
            absent = pc.is_in(chunk, missing)
            chunk = pc.if_else(absent, None, chunk) if absent.true_count else chunk
            try:
                chunk[:16].cast(pa.float64())  # A cast that fails is slow, so fail on a few cells.
                chunks.append(np.asarray(chunk.cast(pa.float64())))
            except pa.ArrowInvalid:
                return None
            if _has_leading_zeros(chunk):
                return None
        values = np.concatenate(chunks)
        if (np.abs(values) >= 2**53).any():
            return None
        if self.options.decimal is None and not _shows_point(text) and self._mark_of(".") != ".":
            return None
        return values

    def _mark_of(self, written: str) -> str | None:
        return settle_mark(written, self.delimiter, self.marks_shown())

    def _without_codes(self, values: Floats) -> Floats:
        """A missing code such as -999 also covers -999.0."""
        for spelling in self.options.missing or ():
            with suppress(ValueError):
                values[values == float(spelling.replace(self.options.decimal or ".", "."))] = np.nan
        return values

    def _dates(self, cells: Cells, present: Bools) -> Typed | None:
        if not _mostly(cells, present & look_like_dates(cells.spellings), present):
            return None
        orders = [self.options.dates] if self.options.dates else ["dmy", "mdy"]
        readings = [np.where(present, parse_dates(cells.spellings, order), np.nan) for order in orders]
        days = min(readings, key=lambda reading: cells.counts[np.isnan(reading)].sum())
        if (stray := present & np.isnan(days)).any():
            return _stray(cells, present, stray, "dates")
        differ = present & (readings[0] != readings[-1])
        if differ.any() and not np.isnan(readings)[:, present].any():
            problem = (
                f"The column {cells.name!r} holds {cells.first(differ)}, whose day may come first or second. "
                "Upload the file with the option 'dates' set to dmy or mdy."
            )
            return cells.as_text(~present, problem)
        return cells.spread("date", days)

    def _numbers(self, cells: Cells, present: Bools) -> Typed | None:
        if not present.any():
            return cells.spread("number", np.full(len(present), np.nan))
        numerals = Numerals.of(cells.spellings)
        numeric = present & (numerals.valid["."] | numerals.valid[","])
        if not _mostly(cells, numeric, present):
            return None
        if (present & matches(cells.spellings, r"0\d+")).any():
            return _codes(
                cells, present, f"it holds values with leading zeros, as in {_padded(cells, present)}"
            )
        mark = self.options.decimal or _mark_in(cells, numerals, present)
        for written in ",.":
            if mark is None and (doubtful := present & numerals.either_way(written)).any():
                mark = self._mark_of(written)
                if mark is None or (written == "," and (present & numerals.either_way(".")).any()):
                    return _doubtful_mark(cells, present, doubtful)
        mark = mark or "."
        if (stray := present & ~numerals.valid[mark]).any():
            return _stray(cells, present, stray, "numbers" if mark == "." else "numbers with a decimal comma")
        values = np.where(present, numerals.values(mark), np.nan)
        if _would_merge(cells, values, present):
            return _codes(cells, present, "its whole numbers are too long to tell apart as numbers")
        return _with_units(cells, numerals, self._without_codes(values), present)

    def _labels(self, cells: Cells, missing: Bools) -> Typed:
        code = among(cells.spellings, ["NA"])
        is_code = matches(cells.spellings, "[A-Z]{2,5}")
        if self.options.missing is None and code.any() and is_code[~missing].all():
            problem = (
                f"The column {cells.name!r} holds {cells.first(code)}, which may be a code like the others or a "
                "missing value. Upload the file with the option 'missing': NA if it is missing, "
                "or another spelling, such as N/A, if it is a code."
            )
            return cells.as_text(missing & ~code, problem)
        column = note_near_twins(cells.name, merge_cases(cells.name, cells.as_text(missing)))
        return _measures(cells, ~missing & ~matches(cells.spellings, _NO_VALUE), column)


def _has_leading_zeros(text: pa.Array) -> bool:
    suspects = text.filter(pc.and_not(pc.starts_with(text, "0"), pc.starts_with(text, "0.")))
    return bool((pc.max(pc.binary_length(suspects)).as_py() or 0) > 1 and matches(suspects, r"0\d+").any())


def _shows_point(text: pa.ChunkedArray) -> bool:
    """Whether no point in these plain numbers can be a thousands mark."""
    for chunk in text.chunks:
        for cells in (chunk[:100], chunk):
            pointed = cells.filter(pc.match_substring(cells, "."))
            if len(pointed) and not matches(pointed, EITHER_WAY).all():
                return True
    return not flags(pc.match_substring(text, ".")).any()


def _booleans(cells: Cells, present: Bools) -> Typed | None:
    true, false = matches(cells.spellings, "T|(?i:true)"), matches(cells.spellings, "F|(?i:false)")
    lone_letter = present.sum() == 1 and among(cells.spellings, ["T", "F"]).any()
    if not present.any() or lone_letter or not (true | false)[present].all():
        return None
    return cells.spread("boolean", np.where(present, true, np.nan))


def _mostly(cells: Cells, chosen: Bools, present: Bools) -> bool:
    """Whether the chosen spellings make the column, by rows or by variety, so that the rest are strays."""
    rest = present & ~chosen
    by_rows = cells.counts[chosen].sum() >= cells.counts[rest].sum()
    return bool(chosen.any() and (by_rows or chosen.sum() > 2 * rest.sum()))


def _mark_in(cells: Cells, numerals: Numerals, present: Bools) -> str | None:
    votes = {mark: int(cells.counts[present & numerals.only(mark)].sum()) for mark in ".,"}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def _padded(cells: Cells, present: Bools) -> str:
    return cells.first(present & matches(cells.spellings, r"0\d+"))


def _would_merge(cells: Cells, values: Floats, present: Bools) -> bool:
    long = present & (np.abs(values) >= 2**53) & matches(cells.spellings, r"-?\d+")
    return len(np.unique(values[long])) < int(long.sum())


def _codes(cells: Cells, present: Bools, reason: str) -> Typed:
    note = Note(code="read-as-text", message=f"The column {cells.name!r} is text: {reason}.")
    return replace(cells.as_text(~present), notes=(note,))


def _stray(cells: Cells, present: Bools, stray: Bools, kind: str) -> Typed:
    others = int(cells.counts[stray].sum()) - 1
    more = f", and {others:,} more like it" if others else ""
    problem = (
        f"The column {cells.name!r} holds {kind}, but {cells.first(stray)}{more}. "
        f"Correct the file, list the value in the option 'missing', {_AS_LABELS}"
    )
    return cells.as_text(~present, problem)


def _doubtful_mark(cells: Cells, present: Bools, doubtful: Bools) -> Typed:
    problem = (
        f"The column {cells.name!r} holds {cells.first(doubtful)}, whose mark may be for thousands or for "
        "decimals. Upload the file with the option 'decimal' set to '.' or ','."
    )
    return cells.as_text(~present, problem)


def _with_units(cells: Cells, numerals: Numerals, values: Floats, present: Bools) -> Typed:
    units = numerals.units.filter(pa.array(present)).drop_null().unique().to_pylist()
    if not units:
        return cells.spread("number", values)
    first = present & among(numerals.units, units[:1])
    # A bare 12 among dollars is dollars, but a bare 0.12 among per cents may be 12% or 0.12%.
    other = present & ~first & (flags(numerals.units.is_valid()) | ((units[0] == "%") & (values != 0)))
    if other.any():
        problem = (
            f"The column {cells.name!r} mixes units: {cells.first(first)} and {cells.first(other)}. "
            f"Give every value in one unit, {_AS_LABELS}"
        )
        return cells.as_text(~present, problem)
    note = Note(code="per-cent", message=f"The column {cells.name!r} is in per cent: 12% is read as 12.")
    return cells.spread("number", values, (note,) if units == ["%"] else ())


def _measures(cells: Cells, present: Bools, column: Typed) -> Typed:
    """Values like 12 kg are labels when they are few and repeat, as doses do. Otherwise they were meant as numbers."""
    measure = present & matches(
        cells.spellings, r"[-+]?[\d.,]*\d(?: [\pL°][\pL°/²³23.]{0,9}|[a-z°µ][\pL/²³]{0,3})"
    )
    measure &= ~matches(cells.spellings, r"\d+(?:st|nd|rd|th|0s|[a-f])")
    distinct, rows = measure.sum(), cells.counts[measure].sum()
    if not _mostly(cells, measure, present) or (distinct <= _FEW_LEVELS and 2 * distinct <= rows):
        return column
    problem = (
        f"The column {cells.name!r} holds numbers with a unit, such as {cells.first(measure)}. "
        f"Move the unit to the heading, {_AS_LABELS}"
    )
    return replace(column, problem=problem)
