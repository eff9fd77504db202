"""A second pass over a table's tiles, which sums each model's and statistic's columns by cell.

A cell is a bucket's rows in one group of `by`. Two more hold its rows with no group, and the unwanted ones.
"""

from collections.abc import Mapping

import numpy as np

from bootfit.arrays import Bools, Floats, Ints, renumbered
from bootfit.errors import LimitError
from bootfit.formula.frame import Frame
from bootfit.formula.statistics import Picked, Pooled
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.job.tiled.census import Census
from bootfit.stats.job.tiled.moments import CellMoments, StandIns
from bootfit.stats.job.tiled.tile import Tile
from bootfit.stats.resampling.buckets import MOST_BUCKETS
from bootfit.stats.resampling.uniforms import fixed_uniforms
from bootfit.tables import Table

_USUAL_NUMBERS, _MOST_NUMBERS, _FEWEST_BUCKETS = 2**24, 2**25, 2000
"""A standard error from G buckets is off by about 1 / √(2G): 1.6% at the fewest."""


class TooWideError(LimitError):
    """The buckets' sums would not fit."""


class Cells:
    def __init__(self, excerpt: FittedJob, table: Table, census: Census) -> None:
        picks, self._designs = (
            excerpt.rows.picked,
            {name: model.design for name, model in excerpt.models.items()},
        )
        self._by, self.groups = census.by, len(excerpt.groups) + 2 if census.by else 1
        if self._by:
            values = table.columns[self._by].values[excerpt.rows.frame.rows]
            self._levels = np.array([values[rows.argmax()] for _, rows in excerpt.groups])
        widths = {name: len(design.names) + 2 - design.intercept for name, design in self._designs.items()}
        self.size, self._slots = _slots(picks, max(widths.values(), default=0))
        a_row = sum(widths.values()) + len(picks) * (self.groups + 1)
        a_bucket = self.groups * self.size * a_row
        self.dealer = census.dealer(int(np.clip(_USUAL_NUMBERS // a_bucket, _FEWEST_BUCKETS, MOST_BUCKETS)))
        if (excess := a_bucket * self.dealer.count / _MOST_NUMBERS) > 1:
            cause = (
                f"The job's terms, statistics and groups need {excess:,.1f} times the room that buckets have."
            )
            raise TooWideError(
                cause, hint="It has room for about 125 terms, or one statistic in 85 groups. Split the job."
            )
        count = self.dealer.count * self.groups
        self.counts = np.zeros(count)
        self.models = {
            name: CellMoments(count, widths[name], design.response) for name, design in self._designs.items()
        }
        self._statistics = {
            text: CellMoments(count, len(picked.columns) + 1, picked.columns[0])
            for text, picked in picks.items()
        }
        self.distinct = {
            name: np.unique(model.fit.sample.x, axis=0)
            for name, model in excerpt.models.items()
            if model.geometry.groups
        }
        """The rows of X, for each model of groups' means, until a tile has another."""

    def add(self, tile: Tile) -> None:
        cells = self._cells_of(tile)
        self.counts += np.bincount(cells[tile.used], minlength=len(self.counts))
        for name, model in tile.models.items():
            design = self._designs[name]
            matrix = model.matrix(design)
            if name in self.distinct and not _are_among(
                matrix[:, 1 - design.intercept : -1], self.distinct[name]
            ):
                del self.distinct[name]
            self.models[name].see(matrix[:, -1])
            self.models[name].add(
                cells[model.kept], matrix, tile.weights(tile.reading.models[name], model.kept)
            )
        for text, picked in tile.picks.picked.items():
            rows, first = np.flatnonzero(picked.rows), picked.columns[0]
            columns = np.column_stack([np.ones(len(rows)), *(column[rows] for column in picked.columns)])
            self._statistics[text].see(first, np.isfinite(first) & tile.used)
            self._statistics[text].add(cells[rows], columns, tile.weights(tile.reading.rows, rows))

    @property
    def filled(self) -> Ints:
        return np.flatnonzero(self.counts)

    def frame(self, dropped: int) -> Frame:
        copies = np.repeat(self.counts[self.filled] / self.size, self.size)
        cluster = np.repeat(renumbered(self.filled // self.groups), self.size)
        return Frame(np.arange(len(copies)), slice(None), dropped, cluster=cluster, copies=copies)

    def stand_ins(self, model: str) -> StandIns:
        return self.models[model].stand_ins(self.filled, np.ones(self.size, bool))

    def picked(self, text: str) -> Picked:
        moments = self._statistics[text]
        found = moments.stand_ins(self.filled, self._slots[text])
        by_row = np.zeros((found.columns.shape[1] + 1, len(self.filled) * self.size))
        by_row[:, found.places] = np.vstack([found.weights, found.copies, found.columns.T[1:]])
        weights, copies, *columns = by_row
        return Picked(copies > 0, tuple(columns), Pooled(weights, copies, moments.true_values))

    def _cells_of(self, tile: Tile) -> Ints:
        buckets = self.dealer.buckets(tile.keys())
        if not self._by:
            return buckets
        values, count = tile.table.columns[self._by].values, len(self._levels)
        places = np.minimum(np.searchsorted(self._levels, values), count - 1)
        places[self._levels[places] != values] = count
        return buckets * self.groups + np.where(tile.picks.eligible, places, count + 1)


def _slots(picks: Mapping[str, Picked], least: int) -> tuple[int, dict[str, Bools]]:
    """How many rows a cell has, and which are each statistic's. Two share some if their true rows do."""
    owners: list[str] = []
    for text in sorted(picks, key=lambda text: picks[text].rows.sum()):
        shared = sum(_overlap(picks[text], picks[owner]) for owner in owners)
        owners += [text] * (len(picks[text].columns) + 1 - shared)
    size, slots = max(len(owners), least), {}
    for text, picked in picks.items():
        marks = [owner == text or _overlap(picked, picks[owner]) for owner in owners]
        slots[text] = np.pad(marks, (0, size - len(owners)))
    return size, slots


def _overlap(first: Picked, second: Picked) -> bool:
    return bool((first.rows & second.rows).any())


def _are_among(rows: Floats, known: Floats) -> bool:
    mix = (1 + fixed_uniforms("groups", known.shape[1])) / np.maximum(np.abs(known).max(axis=0), 1)
    # Column by column, so that equal rows are rounded alike.
    keys, known_keys = (
        sum(column * factor for column, factor in zip(x.T, mix, strict=True)) for x in (rows, known)
    )
    return bool(np.isin(keys, known_keys).all())
