"""Which row a lag comes from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bootfit.arrays import Bools, Ints
from bootfit.contract.results import Note
from bootfit.contract.spec import Gaps
from bootfit.errors import FitError
from bootfit.formula.times import Steps
from bootfit.formula.values import Value
from bootfit.tables.collation import sort_levels

_LONGEST_GAP = 400
"""In steps. A longer gap counts as this long, since a series has by then forgotten its past."""


@dataclass
class Timeline:
    """The rows in time order within each series."""

    size: int
    order: Value | None = None
    series: Value | None = None
    gaps: Gaps | None = None
    used: bool = field(default=False, init=False)

    def earlier_rows(self, steps: int) -> Ints:
        """For each row, the one that many steps before it in its series, or -1."""
        self.used = True
        earlier, sequence = np.full(self.size, -1), self._sequence
        if not len(sequence):
            return earlier
        # A stride longer than the lag is as good as any other, and parts one series from the next.
        steps = min(steps, 2**31)
        places = self._places(steps + 1)
        found = np.searchsorted(places, places - steps)
        earlier[sequence] = np.where(places[found] == places - steps, sequence[found], -1)
        return earlier

    def periods(self) -> Ints:
        """Each row's time as lag() counts it. Only differences within a series have a meaning."""
        periods = np.zeros(self.size, np.int64)
        periods[self._sequence] = self._places(_LONGEST_GAP)
        return periods

    def _places(self, longest: int) -> Ints:
        strides = np.full(len(self._linked), longest)
        strides[self._linked] = np.fmin(self._steps.lengths, longest) if self._by_time else 1
        return np.concatenate([[0], np.cumsum(strides)])

    def notes(self) -> Iterator[Note]:
        if not (self.used and self.order and len(self._sequence) and (count := self._steps.gaps)):
            return
        gaps = f"{count:,} gap{'s' * (count > 1)}"
        if self._by_time:
            message = (
                f"The times have {gaps}. lag() goes by time, so it is missing where that time has no row. "
                "gaps: ignore takes the previous row instead."
            )
        else:
            found = (
                f"The times are unevenly spaced: {count:,} of {len(self._steps.lengths):,} steps are unusual"
            )
            found = "The dates skip weekends" if self._steps.weekdays else found
            message = (
                f"{f'The times have {gaps}' if self._steps.on_a_grid else found}. lag() takes the previous "
                "row, however long ago that was. gaps: missing takes only the row one usual step before."
            )
        yield Note(code="time_gaps", message=message)

    @property
    def _by_time(self) -> bool:
        return self.order is not None and (self.gaps == "missing" if self.gaps else self._steps.on_a_grid)

    @cached_property
    def _steps(self) -> Steps:
        assert self.order
        return Steps.of(self.order.take(self._sequence), self._linked)

    @cached_property
    def _linked(self) -> Bools:
        """Whether each row of the sequence shares its series with the next."""
        series = self.series.data[self._sequence] if self.series else np.zeros(len(self._sequence))
        return np.asarray(series[1:] == series[:-1])

    @cached_property
    def _sequence(self) -> Ints:
        keys = [key for key in (self.order, self.series) if key]
        if not keys:
            return np.arange(self.size)
        placed = np.flatnonzero(~np.any([key.unusable() for key in keys], axis=0))
        sequence = placed[np.lexsort([key.data[placed] for key in keys])]
        if self.order:
            refuse_ties(sequence, [key.data[sequence] for key in keys], "lag() needs one order")
        return sequence


def refuse_ties(rows: Ints, keys: list[Ints], need: str, otherwise: str = "") -> None:
    """`keys` are the rows' times and series, sorted so that ties are neighbours."""
    tied = np.all([key[1:] == key[:-1] for key in keys], axis=0)
    if tied.any():
        first, second = np.sort(rows[tied.argmax() :][:2]) + 1
        hint = f"If the table holds several series, set panel to the column that names them. {otherwise}"
        raise FitError(f"{need}, but rows {first} and {second} tie in order_by.", hint=hint)


def refuse_unordered_text(order: Value, name: str) -> None:
    """Text gives a time order if the file fixed its levels' order, or if all is shaped like 2020-Q1."""
    if not order.coded or list(order.levels) != list(sort_levels(list(order.levels))):
        return
    shapes = {re.sub(r"\d", "0", level) for level in order.levels}
    if len(shapes) > 1 or not all(shape.startswith("0000") or shape.isdigit() for shape in shapes):
        hint = "Use numbers, dates, or labels of one shape that start with the year, such as 2020-Q1."
        raise FitError(f"order_by names {name!r}, whose text has no clear order in time.", hint=hint)
