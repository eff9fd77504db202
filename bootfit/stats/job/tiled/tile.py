"""What a job makes of one tile of its table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.contract.spec import Spec
from bootfit.errors import BootfitError, naming_model
from bootfit.formula import Design, Value
from bootfit.formula.builder import evaluate_all, finite
from bootfit.formula.coding import as_variable, model_matrix
from bootfit.formula.factors import refuse_unseen
from bootfit.formula.model import Model, RowSpec
from bootfit.formula.rows import Losses, select
from bootfit.formula.shared_rows import Picks, pick_rows
from bootfit.formula.submission import Reading
from bootfit.formula.table_scope import table_scope
from bootfit.settings import Limits
from bootfit.stats.job.columns import with_recipe
from bootfit.stats.job.misleading import refuse_unlike_totals
from bootfit.stats.kernels.streams import Words, mix_in
from bootfit.tables import Parts, Table


class ModelRows(NamedTuple):
    kept: Ints
    values: Mapping[str, Value]
    """The formula's variables, on the kept rows."""
    losses: Losses

    def response(self, design: Design) -> Floats:
        value = self.values[design.response_name]
        return np.asarray(value.codes_in([str(design.event)]) + 1 if value.coded else value.data, float)

    def matrix(self, design: Design) -> Floats:
        """A constant, the other columns of that `design`, and the response less any offset."""
        variables = {label: as_variable(self.values[label]) for label in design.variables}
        for label, like in design.variables.items():
            if like.coded:
                refuse_unseen(variables[label], like.levels, label)
                variables[label] = Value("factor", variables[label].codes_in(like.levels), like.levels)
        x = model_matrix(design.terms, variables, len(self.kept), design.intercept)
        y = self.response(design) - sum(self.values[label].data for label in design.model.formula.offsets)
        return np.column_stack([*[np.ones(len(y))] * (not design.intercept), x, y])


@dataclass(frozen=True)
class Tile:
    table: Table
    """With the computed columns."""
    reading: Reading
    models: Mapping[str, ModelRows]
    picks: Picks
    losses: Losses
    """The statistics'."""
    used: Bools

    @classmethod
    def of(cls, spec: Spec, reading: Reading, table: Table, limits: Limits) -> Self:
        used, models = np.zeros(table.profile.rows, bool), {}
        table, _ = with_recipe(spec, reading.recipe, table, limits, used)
        for name, model in reading.models.items():
            with naming_model(name):
                models[name] = _model_rows(model, table, limits)
            used[models[name].kept] = True
        picks, losses = Picks({}, {}, np.zeros(len(used), bool)), Losses()
        if statistics := reading.questions.statistics:
            scope, _ = table_scope(reading.rows, table, None, limits)
            selection = select(reading.rows, {}, scope, of_tile=True)
            picks, losses = pick_rows(statistics, selection.kept, scope, used, {}), selection.losses
            refuse_unlike_totals(reading.questions, picks.picked, picks.skipped)
        return cls(table, reading, models, picks, losses, used)

    @property
    def numbers(self) -> Ints:
        """The rows' places in the whole table, from 0."""
        return np.arange(len(self.used)) + (self.table.start or 0)

    def keys(self) -> Words:
        """For each row, a hash of its cluster or else of its number."""
        names, keys = self.reading.rows.roles.get("cluster", ()), np.zeros(len(self.used), np.uint64)
        for values in [self.table.columns[name].values for name in names] or [self.numbers]:
            mix_in(keys, (values + 0.0).view(np.uint64))  # The sum also turns −0 into 0.
        return keys

    def weights(self, reader: RowSpec, rows: Ints) -> Floats:
        names = reader.roles.get("weights")
        return self.table.columns[names[0]].values[rows] if names else np.ones(len(rows))


def read_tiles(spec: Spec, reading: Reading, source: Table | Parts, limits: Limits) -> Iterator[Tile]:
    for table in source.tiles(reading.needs):
        try:
            tile = Tile.of(spec, reading, table, limits)
        except BootfitError as error:
            if (read := (table.start or 0) + table.profile.rows) < source.profile.rows:
                error.args = (f"In the first {read:,} rows: {error}",)
            raise
        yield tile


def _model_rows(model: Model, table: Table, limits: Limits) -> ModelRows:
    scope, _ = table_scope(model, table, None, limits)
    values = evaluate_all(model, scope)
    selection = select(model, values, scope, of_tile=True)
    kept = slice(None) if len(selection.kept) == len(scope.rows) else selection.kept
    used = {label: finite(label, values[label].take(kept), scope.rows[kept]) for label in model.formula.used}
    return ModelRows(selection.kept, used, selection.losses)
