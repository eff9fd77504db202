"""A model's terms on any of the table's rows, whether or not it was fitted on them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.contract.spec import Gaps
from bootfit.errors import FitError, SpecError
from bootfit.formula.design import Design
from bootfit.formula.evaluate import evaluate
from bootfit.formula.new_rows import Cell, NewRows, inputs_of
from bootfit.formula.scope import Scope
from bootfit.formula.table_scope import table_scope
from bootfit.formula.values import Value
from bootfit.tables import Table


@dataclass(frozen=True)
class ModelRows:
    design: Design
    entries: Ints
    """The table's, once any `counts` have repeated its rows. Each has all the predictors."""
    values: Mapping[str, Value]
    """The model's columns and lags on them."""
    setting: Mapping[str, Value]
    levels: tuple[Ints, ...]
    """Each row's code in each absorbed factor."""

    @classmethod
    def of(
        cls, design: Design, table: Table, gaps: Gaps | None, wanted: Ints, setting: Mapping[str, Cell]
    ) -> Self:
        """On those of the `wanted` entries that have the predictors, and levels that were fitted."""
        model, formula, encoder = design.model, design.model.formula, design.encoder
        scope = table_scope(model, table, gaps, encoder.limits)[0]
        fixed = {column.name: cell for name, cell in setting.items() if (column := model.columns.find(name))}
        variables = {label: evaluate(tree, scope) for label, tree in model.variables.items()}
        known, levels = np.ones(len(scope.rows), bool), []
        for label in (*formula.predictors, *formula.offsets):
            inputs = dict(inputs_of(formula.variables[label], scope))
            for value in (
                [inputs[name] for name in inputs.keys() - fixed]
                if fixed.keys() & inputs
                else [variables[label]]
            ):
                known &= ~value.missing()
        for label, factor in design.absorbed.items():
            distinct, codes = np.unique(variables[label].data, return_inverse=True)
            fitted = np.full(len(distinct), -1)
            fitted[codes[design.entries]] = factor.codes
            levels.append(fitted[codes])
            known &= levels[-1] >= 0
        entries = wanted[known[wanted]]
        values = {name: value.take(entries) for name, value in {**scope.values, **scope.lags}.items()}
        cells = {name: encoder.inputs[name].read(name, [cell]) for name, cell in fixed.items()}
        return cls(design, entries, values, cells, tuple(codes[entries] for codes in levels))

    def encode(self, changed: Mapping[str, Floats], count: int = 1) -> NewRows:
        """The rows of `count` replicates, one after another. `changed` columns are replicates by rows."""
        size = count * len(self.entries)
        fixed = {name: value.take(np.zeros(size, np.int64)) for name, value in self.setting.items()}
        try:
            return self.design.encode_values(self._stacked(changed, count) | fixed, size)
        except SpecError as error:
            cause = (
                f"The model of {self.design.response_name} cannot predict every row that has its predictors."
            )
            reason = re.sub(
                r"([Nn])ew row \d+", lambda found: "One" if found[1] == "N" else "one", str(error)
            )
            raise FitError(cause, hint=f"{reason} To leave such rows out, give the job a subset.") from None

    def response(self, changed: Mapping[str, Floats], count: int = 1) -> Floats:
        """Replicates by rows. An event is 1, and grouped events are their share."""
        design, values = self.design, self._stacked(changed, count)
        encoder, entries = design.encoder, np.arange(count * len(self.entries))
        scope = Scope("apply", encoder.columns, values, encoder.limits, entries, None, encoder.learnt, values)
        value = evaluate(encoder.formula.variables[design.response_name], scope)
        if value.kind == "matrix":
            return np.asarray(value.data[:, 0] / value.data.sum(axis=1)).reshape(count, -1)
        if value.coded:
            events = value.codes_in([design.event or ""]) == 0
            return np.where(value.gaps(), np.nan, events).reshape(count, -1)
        return np.asarray(value.data).reshape(count, -1)

    def _stacked(self, changed: Mapping[str, Floats], count: int) -> dict[str, Value]:
        stacked = {}
        for name, value in self.values.items():
            data = np.broadcast_to(changed.get(name, value.data), (count, len(self.entries)))
            stacked[name] = replace(value, data=data.ravel(), undefined=None)
        return stacked
