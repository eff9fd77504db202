"""The typing rule for cells of text. A column's type is decided from all of its rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.arrays import Bools
from bootfit.contract.spec import ReadOptions
from bootfit.tables.cells import AS_LABELS, NO_VALUE, Cells, Typed, among, encode, flags, in_days, matches
from bootfit.tables.dates import look_like_dates, parse_dates, parse_durations, zone_of
from bootfit.tables.labels import merge_spellings, normalise
from bootfit.tables.quantities import NumberRule

_FEW_LEVELS = 10


class Rule:
    def __init__(
        self, options: ReadOptions, delimiter: str | None, marks_shown: Callable[[], frozenset[str]]
    ) -> None:
        self.options, self.delimiter = options, delimiter
        spellings = ["NA"] if options.missing is None else options.missing
        self.missing = ["", *(each.strip() for each in spellings)]
        self.numbers = NumberRule(self.missing, options.decimal, delimiter, marks_shown)

    def apply(self, name: str, text: pa.ChunkedArray, *, as_labels: bool) -> Typed:
        column = self._typed(name, text, as_labels)
        return column.written(
            missing=self.options.missing,
            delimiter=self.delimiter,
            decimal=self.options.decimal or column.notation.decimal,
            dates=self.options.dates or column.notation.dates,
            as_labels=as_labels,
        )

    def _typed(self, name: str, text: pa.ChunkedArray, as_labels: bool) -> Typed:
        if not as_labels and (column := self.numbers.plain(text)):
            return column
        coded = encode(text)
        cells = normalise(Cells(name, coded.dictionary, np.asarray(coded.indices)))
        missing = among(cells.spellings, self.missing)
        if as_labels:
            return cells.as_text(missing)
        present = ~missing & ~matches(cells.spellings, NO_VALUE)
        if not matches(cells.spellings, r"(?is:.*(?:\d|inf|∞).*)").any() and present.any():
            return _booleans(cells, present) or self._labels(cells, missing)
        return (
            _booleans(cells, present)
            or self._dates(cells, present)
            or _durations(cells, present)
            or self.numbers.apply(cells, present)
            or self._labels(cells, missing)
        )

    def _dates(self, cells: Cells, present: Bools) -> Typed | None:
        if not cells.mostly(present & look_like_dates(cells.spellings), present):
            return None
        orders = [self.options.dates] if self.options.dates else ["dmy", "mdy"]
        readings = [np.where(present, parse_dates(cells.spellings, order), np.nan) for order in orders]
        days = min(readings, key=lambda reading: cells.counts[np.isnan(reading)].sum())
        if (stray := present & np.isnan(days)).any():
            return cells.with_strays(present, stray, "dates")
        differ = present & (readings[0] != readings[-1])
        if differ.any() and not np.isnan(readings)[:, present].any():
            problem = (
                f"The column {cells.name!r} holds {cells.first(differ)}, whose day may come first or second. "
                "Upload the file with the option 'dates' set to dmy or mdy."
            )
            return cells.as_text(~present, problem)
        order = orders[0] if days is readings[0] else orders[-1]
        column = cells.spread("date", days).written(dates=order if differ.any() else None)
        return replace(column, zone=zone_of(cells.spellings.filter(pa.array(present))))

    def _labels(self, cells: Cells, missing: Bools) -> Typed:
        code = among(cells.spellings, ["NA"])
        is_code = matches(cells.spellings, "[A-Z]{2,5}")
        if self.options.missing is None and code.any() and is_code[~missing].all():
            problem = (
                f"The column {cells.name!r} holds {cells.first(code)}, which may be a code or a "
                "missing value. Upload the file with the option 'missing': NA if it is missing, "
                "or another spelling, such as N/A, if it is a code."
            )
            return cells.as_text(missing & ~code, problem)
        column = merge_spellings(cells.name, cells.as_text(missing))
        return _measures(cells, ~missing & ~matches(cells.spellings, NO_VALUE), column)


def _booleans(cells: Cells, present: Bools) -> Typed | None:
    true, false = matches(cells.spellings, "T|(?i:true)"), matches(cells.spellings, "F|(?i:false)")
    lone_letter = present.sum() == 1 and among(cells.spellings, ["T", "F"]).any()
    if not present.any() or lone_letter or not (true | false)[present].all():
        return None
    return cells.spread("boolean", np.where(present, true, np.nan))


def _durations(cells: Cells, present: Bools) -> Typed | None:
    if not flags(pc.match_substring(cells.spellings, ":")).any():
        return None
    days = parse_durations(cells.spellings)
    found = present & ~np.isnan(days)
    stray = present & ~found
    # Ratios and scores, such as 1:20 beside 1:80, are labels.
    if not cells.mostly(found, present) or matches(cells.spellings, r"\d+:\d+")[stray].any():
        return None
    if stray.any():
        return cells.with_strays(present, stray, "durations or times of day")
    return cells.spread("number", np.where(found, days, np.nan), (in_days(cells.name),))


def _measures(cells: Cells, present: Bools, column: Typed) -> Typed:
    """Values like 12 kg are labels when they are few and repeat, as doses do, but else meant as numbers."""
    if not matches(cells.spellings, r"[-+.,]?\d.*").any():
        return column
    measure = present & matches(
        cells.spellings, r"[-+]?[\d.,]*\d(?: [\pL°][\pL°/²³23.]{0,9}|[a-z°µ][\pL/²³]{0,3})"
    )
    measure &= ~matches(cells.spellings, r"\d+(?:st|nd|rd|th|0s|[a-f])")
    distinct, rows = measure.sum(), cells.counts[measure].sum()
    if not cells.mostly(measure, present) or (distinct <= _FEW_LEVELS and 2 * distinct <= rows):
        return column
    problem = (
        f"The column {cells.name!r} holds numbers with a unit, such as {cells.first(measure)}. "
        f"Move the unit to the heading, {AS_LABELS}"
    )
    return replace(column, problem=problem)
