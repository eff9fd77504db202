"""A first pass over a table's tiles: what is left out, which units there are, and an excerpt of the rows.

The excerpt has every level, so a job on it has the whole table's terms.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.arrays import Floats, Ints
from bootfit.contract.results import Note
from bootfit.contract.spec import Spec
from bootfit.errors import FitError, naming_model
from bootfit.formula import Value
from bootfit.formula.factors import as_labels
from bootfit.formula.model import column_for
from bootfit.formula.rows import Losses
from bootfit.formula.shared_rows import skipping_notes
from bootfit.formula.submission import Reading
from bootfit.formula.table_scope import column_value
from bootfit.settings import Limits
from bootfit.stats.job.tiled.tile import Tile
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.buckets import MOST_BUCKETS
from bootfit.tables import Profile, Table

_EXCERPT_ROWS, _FEWEST_A_TILE = 20_000, 256
_RUN = 32
"""Rows are taken in runs of neighbours, which show whether those are alike."""


@dataclass(frozen=True)
class Dealer:
    """Gives each unit its bucket: one of its own if the units are few, and otherwise one by its hash."""

    count: int
    few: Words | None

    def buckets(self, keys: Words) -> Ints:
        if self.few is None:
            return (keys % np.uint64(self.count)).astype(np.int64)
        return np.asarray(pc.index_in(keys, pa.array(self.few)).fill_null(0), np.int64)


class Census:
    def __init__(self, spec: Spec, reading: Reading, profile: Profile, limits: Limits) -> None:
        self._reading, self._profile, self._limits = reading, profile, limits
        self.by = None if spec.by is None else column_for("by", spec.by, reading.questions.columns).name
        self.losses: dict[str | None, Losses] = defaultdict(Losses)
        """By model. The statistics' are under None."""
        self._skipped, self._unused = Counter[str](), 0
        self._kept = Counter[str | None]()
        self._labels: dict[object, set[str]] = defaultdict(set)
        self._ranges: dict[object, tuple[float, float]] = {}
        self._pieces: list[Table] = []
        self._numbers: list[Ints] = []
        self._first_keys = np.empty(0, np.uint64)
        """In order of appearance, until they are too many for a bucket each."""
        # Only the pages that are written to take up memory.
        self._cluster_keys, self._filled = np.empty(profile.rows if spec.cluster else 0, np.uint64), 0

    def add(self, tile: Tile) -> None:
        for name, model in tile.models.items():
            self.losses[name] += model.losses
            self._kept[name] += len(model.kept)
        if tile.picks.picked:
            self.losses[None] += tile.losses
            self._kept[None] += int(tile.picks.eligible.sum())
            self._skipped.update({text: int(rows.sum()) for text, rows in tile.picks.skipped.items()})
            self._unused += int((tile.picks.eligible & ~tile.used).sum())
        rows = np.unique(np.concatenate(list(self._telling_rows(tile))))
        columns = {name: tile.table.columns[name].take(rows) for name in self._reading.needs}
        self._pieces.append(replace(tile.table, columns=columns))
        self._numbers.append(tile.numbers[rows])
        self._add_keys(tile)

    def excerpt(self) -> tuple[Table, Ints]:
        """Also gives its rows' places in the table."""
        for name in (name for name, count in self._kept.items() if not count):
            with naming_model(name or ""):
                notes = (note.message for note in self.losses[name].notes())
                raise FitError("No row is left to fit.", hint=" ".join(notes) or "None meets the subset.")
        numbers = np.concatenate(self._numbers)
        columns = {
            name: replace(
                column, values=np.concatenate([piece.columns[name].values for piece in self._pieces])
            )
            for name, column in self._pieces[0].columns.items()
        }
        return Table(self._profile.model_copy(update={"rows": len(numbers)}), columns), numbers

    @property
    def dropped(self) -> int:
        """As `share_rows` counts them."""
        return min(losses.dropped + self._unused * (name is None) for name, losses in self.losses.items())

    def notes_of_statistics(self) -> list[Note]:
        return [*self.losses.get(None, Losses()).notes(), *skipping_notes(self._skipped)]

    def dealer(self, most: int) -> Dealer:
        are_few = len(self._first_keys) <= most
        return Dealer(len(self._first_keys), self._first_keys) if are_few else Dealer(most, None)

    def clusters_by_bucket(self, dealer: Dealer) -> Floats:
        keys, counts = self._cluster_keys[: self._filled], np.zeros(dealer.count)
        keys.sort()
        counts[dealer.buckets(keys[:1])] = 1
        for start in range(0, len(keys), 2**20):
            piece = keys[start : start + 2**20 + 1]
            counts += np.bincount(dealer.buckets(piece[1:][piece[1:] != piece[:-1]]), minlength=dealer.count)
        self._cluster_keys = np.empty(0, np.uint64)
        return counts

    def _add_keys(self, tile: Tile) -> None:
        are_few = len(self._first_keys) <= MOST_BUCKETS
        if not (are_few or len(self._cluster_keys)):
            return
        keys = tile.keys()[tile.used]
        if are_few:
            self._first_keys = pc.unique(np.concatenate([self._first_keys, keys])).to_numpy()
        if len(self._cluster_keys) and len(keys):
            keys.sort()
            keys = keys[np.append(True, keys[1:] != keys[:-1])]
            self._cluster_keys[self._filled : self._filled + len(keys)] = keys
            self._filled += len(keys)

    def _telling_rows(self, tile: Tile) -> Iterator[Ints]:
        """Some that each model and statistic uses, the first with each new label, and new extremes."""
        wanted = max(_EXCERPT_ROWS * len(tile.used) // self._profile.rows, _FEWEST_A_TILE)
        grouped = np.flatnonzero(tile.picks.eligible & tile.used)
        picked = (np.flatnonzero(picked.rows) for picked in tile.picks.picked.values())
        for rows in (*(model.kept for model in tile.models.values()), grouped, *picked):
            step = _RUN * max(len(rows) // wanted, 1)
            places = (np.arange(0, len(rows), step)[:, None] + np.arange(_RUN)).ravel()
            yield rows[places[places < len(rows)]]
        for name, model in tile.models.items():
            for label, value in model.values.items():
                if value.coded:
                    yield model.kept[self._with_new_labels((name, label), value, "max_terms", label)]
                elif value.data.ndim == 1:
                    yield model.kept[self._with_new_extremes((name, label), value.data)]
        for name in self._reading.rows.roles.get("cluster", ()):
            used = np.flatnonzero(tile.used)
            yield used[self._with_new_extremes(name, tile.table.columns[name].values[used])]
        if self.by:
            value = as_labels(column_value(self.by, tile.table).take(grouped))
            yield grouped[self._with_new_labels("by", value, "max_questions", "by")]

    def _with_new_extremes(self, key: object, values: Floats) -> Ints:
        """So whatever varies in the table varies in the excerpt."""
        if not len(values):
            return np.empty(0, np.int64)
        ends, (low, high) = (
            np.array([values.argmin(), values.argmax()]),
            self._ranges.get(key, (np.inf, -np.inf)),
        )
        least, most = values[ends]
        self._ranges[key] = min(low, least), max(high, most)
        return np.asarray(ends[[least < low, most > high]])

    def _with_new_labels(self, key: object, value: Value, limit: str, name: str) -> Ints:
        firsts, seen = np.full(len(value.levels) + 1, -1), self._labels[key]
        firsts[value.data[::-1]] = np.arange(len(value.data))[::-1]
        new = [code for code in np.flatnonzero(firsts[:-1] >= 0) if value.levels[code] not in seen]
        seen.update(value.levels[code] for code in new)
        self._limits.enforce(limit, len(seen), f"{name:.200} has at least {len(seen):,} levels.")
        return firsts[new]
