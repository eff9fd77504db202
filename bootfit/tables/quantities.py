"""The typing rule for a column of numbers."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.arrays import Bools, Floats
from bootfit.contract.results import Note
from bootfit.tables.cells import AS_LABELS, Cells, Typed, among, flags, matches
from bootfit.tables.grid import characters
from bootfit.tables.numerals import EITHER_WAY, Numerals

_TOO_MANY_FOR_ONE_VOTE = 20


@dataclass(frozen=True)
class NumberRule:
    missing: list[str]
    decimal: str | None
    delimiter: str | None
    marks_shown: Callable[[], frozenset[str]]
    """The decimal marks of the file's columns, which few columns need to ask for."""

    def plain(self, text: pa.ChunkedArray) -> Typed | None:
        """A short cut for the usual column, which gives up wherever the whole rule could differ."""
        if self.decimal == ",":
            return None
        try:
            values = np.concatenate(list(_cast(text, pa.array(self.missing))))
        except pa.ArrowInvalid:
            return None
        if any(map(_has_leading_zeros, text.chunks)):
            return None
        if (np.abs(values) >= 2**53).any():
            return None
        if self.decimal is None and not _shows_point(text) and self._mark_of(".") != ".":
            return None
        has_point = any((characters(chunk) == ord(".")).any() for chunk in text.chunks)
        values = self._without_codes(values)
        clash = _clash(text, values) if has_point else None
        return Typed("number", pa.array(values), number_clash=clash).written(
            decimal="." if has_point else None
        )

    def apply(self, cells: Cells, present: Bools) -> Typed | None:
        if not present.any():
            return cells.spread("number", np.full(len(present), np.nan))
        numerals = Numerals.of(cells.spellings)
        if not cells.mostly(present & (numerals.valid["."] | numerals.valid[","]), present):
            return None
        # Zeros that pad a whole number to the width of a fraction, as in 0000012 and 0012.25, make no code.
        widths = np.asarray(pc.binary_length(cells.spellings))
        fits = np.isin(widths, widths[present & matches(cells.spellings, r"[-+]?\d+[.,]\d+")])
        if (padded := present & ~fits & matches(cells.spellings, r"0\d+")).any():
            return _codes(cells, present, f"it has leading zeros, as in {cells.first(padded)}")
        mark = self.decimal or self._mark_in(cells, numerals, present)
        if mark is None:
            return _doubtful_mark(cells, present, present & matches(numerals.bare, EITHER_WAY))
        if (stray := present & ~numerals.valid[mark]).any():
            return cells.with_strays(present, stray, "numbers" if mark == "." else "decimal-comma numbers")
        values = np.where(present, numerals.values(mark), np.nan)
        if _would_merge(cells, values, present):
            return _codes(cells, present, "its whole numbers are too long to tell apart as numbers")
        column = _with_units(cells, numerals, self._without_codes(values), present)
        has_mark = (present & matches(cells.spellings, ".*[.,].*")).any()
        if not (has_mark and column.type == "number"):
            return column
        return replace(column, number_clash=_clash(cells.spellings, values, mark)).written(decimal=mark)

    def _mark_in(self, cells: Cells, numerals: Numerals, present: Bools) -> str | None:
        """The decimal mark, by the column's values and then by the file. None if it stays in doubt."""
        votes = {mark: int(cells.counts[present & numerals.only(mark)].sum()) for mark in ".,"}
        doubts = {mark: int(cells.counts[present & numerals.either_way(mark)].sum()) for mark in ".,"}
        if any(votes.values()):
            mark, other = sorted(".,", key=lambda each: -votes[each])
            # One slip of the pen must not multiply a whole column by a thousand.
            is_slip = votes[mark] == 1 and doubts[other] >= _TOO_MANY_FOR_ONE_VOTE
            return None if is_slip and self._mark_of(other) != mark else mark
        written = [mark for mark in ".," if doubts[mark]]
        if len(written) == 1:
            return self._mark_of(written[0])
        return None if written else "."

    def _mark_of(self, written: str) -> str | None:
        """The decimal mark of a column like 1,200 or 1.200 throughout, if the rest of the file tells it."""
        shown = self.marks_shown()
        if written == ",":
            mark = {",": ".", ";": ","}.get(self.delimiter or "")
            return mark if mark and (not shown or mark in shown) else None
        if self.delimiter == ";":
            return next(iter(shown)) if len(shown) == 1 else None
        return None if shown == {","} else "."

    def _without_codes(self, values: Floats) -> Floats:
        """A missing code such as -999 also covers -999.0."""
        for spelling in self.missing:
            with suppress(ValueError):
                values[values == float(spelling.replace(self.decimal or ".", "."))] = np.nan
        return values


def _cast(text: pa.ChunkedArray, missing: pa.Array) -> Iterator[Floats]:
    """Missing cells are looked for only once a cast has failed. That is slow, so a few cells go first."""
    has_gaps = False
    for chunk in text.chunks:
        for cells in (chunk[:16], chunk):
            try:
                values = None if has_gaps else cells.cast(pa.float64())
            except pa.ArrowInvalid:
                values, has_gaps = None, True
            if values is None:
                values = pc.if_else(pc.is_in(cells, missing), None, cells).cast(pa.float64())
        yield np.asarray(values)


def _has_leading_zeros(text: pa.Array) -> bool:
    offsets = np.frombuffer(text.buffers()[1], np.int32)[text.offset :][: len(text) + 1]
    starts = offsets[:-1][np.diff(offsets) > 1]
    letters = characters(text)
    return bool(((letters.take(starts) == ord("0")) & (letters[1:].take(starts) >= ord("0"))).any())


def _shows_point(text: pa.ChunkedArray) -> bool:
    """Whether no point in these plain numbers can be a thousands mark."""
    for chunk in text.chunks:
        for cells in (chunk[:100], chunk):
            pointed = cells.filter(pc.match_substring(cells, "."))
            if len(pointed) and not matches(pointed, EITHER_WAY).all():
                return True
    return not flags(pc.match_substring(text, ".")).any()


def _clash(text: pa.Array | pa.ChunkedArray, values: Floats, mark: str = ".") -> tuple[str, str] | None:
    """Two cells that differ only by zeros after a fraction, such as 1.1 and 1.10."""
    places = np.flatnonzero(flags(pc.ends_with(text, "0")))
    padded = places[matches(text.take(places), rf"\d+\{mark}\d*[1-9]0+")]
    if not len(padded) or not np.ptp(
        np.asarray(pc.subtract(pc.binary_length(text), pc.find_substring(text, mark)))
    ):
        return None
    seen: dict[float, str] = {}
    for cell in text.filter(pa.array(np.isin(values, values[padded]))).unique().to_pylist():
        with suppress(ValueError):
            if (other := seen.setdefault(float(cell.replace(mark, ".")), cell)) != cell:
                return other, cell
    return None


def _would_merge(cells: Cells, values: Floats, present: Bools) -> bool:
    long = present & (np.abs(values) >= 2**53) & matches(cells.spellings, r"-?\d+")
    return len(np.unique(values[long])) < int(long.sum())


def _codes(cells: Cells, present: Bools, reason: str) -> Typed:
    note = Note(code="read_as_text", message=f"The column {cells.name!r} is text: {reason}.")
    return replace(cells.as_text(~present), notes=(note,))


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
            f"Give every value in one unit, {AS_LABELS}"
        )
        return cells.as_text(~present, problem)
    note = Note(code="per_cent", message=f"The column {cells.name!r} is in per cent: 12% is read as 12.")
    return cells.spread("number", values, (note,) if units == ["%"] else ()).written(unit=units[0])
