"""What an effect sets, and on which rows: its column's values, the settings of the others, and the groups."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Ints
from bootfit.contract.results import Note
from bootfit.contract.spec import Effect
from bootfit.errors import FitError, SpecError
from bootfit.formula.coefficients import squeezed
from bootfit.formula.deparse import deparse
from bootfit.formula.design import Design
from bootfit.formula.factors import as_labels
from bootfit.formula.model import Model, column_for, read_condition
from bootfit.formula.new_rows import Encoder, NewRows
from bootfit.formula.operators import COMPARISONS
from bootfit.formula.rows import why_level_is_lost
from bootfit.formula.table_scope import column_value, condition_value
from bootfit.formula.tree import Call, Chain, Name, Node, calls
from bootfit.formula.values import Value, date_label
from bootfit.tables import Table
from bootfit.tables.table import ColumnProfile

Setting = Mapping[str, float | bool | str]
"""A value for each of some of a model's inputs."""
_FACTORS = ("factor", "as.factor", "i")
_STEPS = ("floor", "ceiling", "round")
_LOGS = ("log", "log2", "log10", "log1p")
_NUDGE = 1e-5


@dataclass(frozen=True)
class EffectRequest:
    """An effect in the table's own names, checked as far as its profile allows."""

    effect: Effect
    of: str
    settings: list[Setting]
    by: ColumnProfile | None
    needs: frozenset[str]

    @classmethod
    def read(cls, effect: Effect, model: Model, encoder: Encoder) -> Self:
        limits, columns = encoder.limits, model.columns
        of = _input_named(effect.of, model, encoder)
        at = {_input_named(name, model, encoder): values for name, values in (effect.at or {}).items()}
        if len(at) < len(effect.at or {}):
            raise SpecError(f"The effect of {of} sets a column twice, under two spellings.")
        if of in at and (effect.values or encoder.inputs[of].like.kind not in ("number", "date")):
            raise SpecError(f"The effect of {of} cannot also hold it fixed with at.", hint="Give its values.")
        by = None if effect.by is None else column_for("by", effect.by, columns)
        count = math.prod(map(len, at.values())) * max(len(effect.values or ()) - 1, 1)
        groups = by.distinct if by and by.distinct and not (effect.among or model.subset) else 1
        limits.enforce("max_questions", count * groups, f"The effect of {of} has {count * groups:,} rows.")
        if effect.name and (count > 1 or by):
            raise several_rows(effect)
        for name, cells in [*at.items(), (of, effect.values or [])]:
            _read(encoder, name, cells)
            if len(set(cells)) < len(cells):
                raise SpecError(f"The effect of {of} gives a value of {name} twice.", hint="Give each once.")
        if effect.values and len(effect.values) < 2 and effect.scale != "mean":
            raise SpecError(f"A {effect.scale} needs two values of {of}.", hint="Give the reference first.")
        if effect.contrast == "pairwise" and effect.scale == "mean":
            raise SpecError(
                "Means are not contrasts, so they cannot be pairwise.", hint="Drop one of the two."
            )
        needs = {by.name} if by else set()
        if effect.among is not None:
            needs |= {each.name for each in columns.within(read_condition(effect.among, columns, limits))}
        settings: list[Setting] = [dict(zip(at, each, strict=True)) for each in product(*at.values())]
        return cls(effect, of, settings, by, frozenset(needs))


@dataclass(frozen=True)
class EffectGrid:
    request: EffectRequest
    design: Design
    rows: Ints
    """Those of the design's that are averaged over."""
    groups: Ints
    labels: list[Setting]
    """Of the groups."""
    values: list[float | bool | str] | None
    """Of the effect's column. None for a slope."""
    unplaced: int
    """The rows that a missing value keeps from any group, or from meeting `among`."""

    @classmethod
    def of(cls, effect: Effect, design: Design, table: Table) -> Self:
        request = EffectRequest.read(effect, design.model, design.encoder)
        wanted, groups = np.ones(len(design.rows), bool), np.zeros(len(design.rows), np.int64)
        labels: list[Setting] = [{}]
        unplaced = np.zeros(len(design.rows), bool)
        if effect.among is not None:
            met = condition_value(effect.among, table, design.encoder.limits).take(design.rows)
            wanted, unplaced = met.data == 1, met.gaps()
        if request.by:
            by = column_value(request.by.name, table).take(design.rows)
            unplaced |= wanted & by.gaps()
            wanted &= ~by.gaps()
            distinct, groups[wanted] = np.unique(by.data[wanted], return_inverse=True)
            labels = [{request.by.name: cell_of(each, by)} for each in distinct]
        if not wanted.any():
            cause = f"The effect of {request.of} has no row to average over."
            raise FitError(cause, hint="Check its among and by against the rows that the model uses.")
        rows = np.flatnonzero(wanted)
        values = effect.values or _levels(request, design)
        return cls(request, design, rows, groups[rows], labels, values, int(unplaced.sum()))

    @cached_property
    def set_columns(self) -> Ints:
        """The design's columns that depend on what is set."""
        terms = (term for term in self.design.terms if self._set & self._inputs_of(term.variables))
        return np.array([column for term in terms for column in term.columns], np.int64)

    @cached_property
    def sets_rows_alike(self) -> bool:
        """Whether those columns depend on nothing else, so that one row shows what every row gets."""
        design = self.design
        inputs = (self._inputs_of(term.variables) for term in design.terms)
        alone = all(names <= self._set for names in inputs if names & self._set)
        return alone and not self._set & self._inputs_of(design.model.formula.offsets)

    def encode(self, setting: Setting) -> NewRows:
        """The rows with those inputs set, or the first alone if all are set alike."""
        grid = replace(self, rows=self.rows[:1]) if self.sets_rows_alike else self
        return grid._encode(grid._inputs(setting), setting)

    def rows_with(self, level: float | bool | str) -> Bools:
        """Those in which the effect's column has that value."""
        name, encoder = self.request.of, self.design.encoder
        own, wanted = encoder.values[name].take(self.rows), _read(encoder, name, [level])
        return np.asarray(
            own.codes_in([wanted.levels[wanted.data[0]]]) == 0 if own.coded else own.data == wanted.data[0]
        )

    def slopes(self, setting: Setting) -> NewRows:
        """The rows' derivatives in the effect's column, by central differences."""
        given, name = self._inputs(setting), self.request.of
        at, spread = given[name].data, self.design.encoder.values[name].data.std() or 1.0
        step = _NUDGE * np.where(at == 0, spread, np.minimum(np.abs(at), spread))
        # A value that is nearly 0 beside the others' spread would lose its step to their rounding.
        step = np.maximum(step, _NUDGE**2 * spread) if at.min() < 0 else step
        above, below = (
            self._encode(given | {name: replace(given[name], data=each)}, setting)
            for each in (at + step, at - step)
        )
        run = (at + step) - (at - step)
        offset = None if above.offset is None or below.offset is None else (above.offset - below.offset) / run
        return NewRows((above.matrix - below.matrix) / run[:, None], offset, ())

    def notes(self) -> Iterator[Note]:
        yield from self._extrapolations()
        if self.unplaced:
            effect = self.request.effect
            lacking = " or ".join(text.strip() for text in (effect.by, effect.among) if text)
            message = (
                f"The effect of {self.request.of} leaves out {self.unplaced:,} of the model's "
                f"{len(self.design.rows):,} rows, in which {lacking:.200} is missing."
            )
            yield Note(code="rows_in_no_group", message=message)
        scale, response = self.request.effect.scale, self.design.response_name
        tree = self.design.model.formula.variables[response]
        if scale in ("ratio", "lift") and isinstance(tree, Call) and tree.function in _LOGS:
            message = (
                f"The {scale} for {self.request.of} compares averages of {response}, so it depends on "
                "the units. For the amounts' own ratio, model them with model: gamma or poisson."
            )
            yield Note(code="ratio_of_logs", message=message)

    @property
    def _set(self) -> set[str]:
        return {*self.request.settings[0], *([] if self.values is None else [self.request.of])}

    def _inputs_of(self, labels: Iterable[str]) -> set[str]:
        return {name for label in labels for name in self.design.encoder.inputs_behind(label)}

    def _extrapolations(self) -> Iterator[Note]:
        effect, encoder = self.request.effect, self.design.encoder
        cells = {
            name: [setting[name] for setting in self.request.settings] for name in self.request.settings[0]
        }
        for name, values in (
            cells | {self.request.of: effect.values or cells.get(self.request.of, [])}
        ).items():
            if any(encoder.inputs[name].extrapolations(name, _read(encoder, name, values))):
                message = f"The effect of {self.request.of} sets {name} to a value outside the fitted rows'."
                yield Note(code="extrapolation", message=message)

    def _inputs(self, setting: Setting) -> dict[str, Value]:
        encoder, first = self.design.encoder, np.zeros(len(self.rows), np.int64)
        fixed = {name: _read(encoder, name, [cell]).take(first) for name, cell in setting.items()}
        return self.design.inputs(self.rows) | fixed

    def _encode(self, given: dict[str, Value], setting: Setting) -> NewRows:
        try:
            return self.design.encode_values(given, len(self.rows))
        except SpecError as error:
            where = ", ".join(f"{name} = {cell!r}" for name, cell in setting.items()) or "some rows"
            raise FitError(
                f"The effect of {self.request.of} cannot be found at {where}:", hint=_without_row(error)
            ) from None


def several_rows(effect: Effect) -> SpecError:
    cause = f"The effect named {effect.name!r:.80} has several rows, so the name would be unclear."
    return SpecError(cause, hint="Make it one row with values, at and among, or drop name.")


def _input_named(name: str, model: Model, encoder: Encoder) -> str:
    """`factor(race)` means race."""
    own = {squeezed(source): source for source in encoder.inputs}
    for label in (label for label in model.formula.predictors if _is_factor_of_column(model, label)):
        own[squeezed(label)] = encoder.inputs_behind(label)[0]
    column = model.columns.find(name.strip("`"))
    found = column.name if column else own.get(squeezed(name))
    found = found or _factor_behind(name, model, encoder)
    if found is None or found not in encoder.inputs:
        listed = f"Its columns are {', '.join(encoder.inputs):.300}." if encoder.inputs else "It has none."
        raise SpecError(
            f"An effect names {name!r:.80}, which is not a column of the model's terms.", hint=listed
        )
    for lag in model.lags:
        if deparse(lag) in encoder.inputs and any(each.name == found for each in model.columns.within(lag)):
            cause = f"{found} is in the model both itself and as {deparse(lag)}, so setting it is unclear."
            raise SpecError(cause, hint="Combine their coefficients in derived.")
    return found


def _factor_behind(coefficient: str, model: Model, encoder: Encoder) -> str | None:
    """The column of a factor, from the name of one of its levels' coefficients."""
    for label in sorted(model.formula.predictors, key=len, reverse=True):
        inputs = encoder.inputs_behind(label)
        if len(inputs) == 1 and ":" not in coefficient and squeezed(coefficient).startswith(squeezed(label)):
            is_factor = encoder.inputs[inputs[0]].like.kind != "number" or _is_factor_of_column(model, label)
            return inputs[0] if is_factor else None
    return None


def _is_factor_of_column(model: Model, label: str) -> bool:
    tree = model.formula.variables[label]
    while isinstance(tree, Call) and tree.function == "relevel":
        tree = tree.children[0]
    return isinstance(tree, Call) and tree.function in _FACTORS and isinstance(tree.children[0], Name)


def _levels(request: EffectRequest, design: Design) -> list[float | bool | str] | None:
    """None for a number that has a slope."""
    name, effect, model = request.of, request.effect, design.model
    value = design.encoder.values[name]
    built = [label for label in design.variables if name in design.encoder.inputs_behind(label)]
    distinct = np.unique(value.data[~value.gaps()])
    if len(distinct) < 2 and (why := why_level_is_lost(name, design.notes)):
        raise FitError(f"The effect of {name} has nothing to compare.", hint=why)
    is_factor = any(
        _is_factor_of_column(model, label) and design.encoder.inputs_behind(label)[0] == name
        for label in built
    )
    if value.coded or value.kind == "boolean" or is_factor or len(distinct) == 2:
        if name in request.settings[0] or len(distinct) < 2:
            raise FitError(
                f"The effect of {name} contrasts its levels, so it needs two, and cannot hold it fixed."
            )
        baselines = {level for label, level in (design.baselines or {}).items() if label in built}
        labels = as_labels(replace(value, data=distinct))
        order = sorted(range(len(distinct)), key=lambda j: labels.levels[labels.data[j]] not in baselines)
        return [cell_of(distinct[j], value) for j in order]
    hint = f'Give values to contrast, as in "values": {[cell_of(each, value) for each in distinct[[0, -1]]]}.'
    trees = [model.formula.variables[label] for label in built]
    steps = (node for tree in trees for node in tree.walk() if _is_a_step(node))
    if any(design.variables[label].coded for label in built) or any(
        _is_built_on(step, name, model) for step in steps
    ):
        raise FitError(f"The model moves with {name} in steps, so it has no slope.", hint=hint)
    if effect.scale not in ("difference", "rmst") or effect.contrast != "reference":
        raise FitError(
            f"{name} is a number, whose effect is a slope, with no other scale or contrast.", hint=hint
        )
    return None


def _is_a_step(node: Node) -> bool:
    if isinstance(node, Chain):
        return not {*COMPARISONS, "%in%", "%/%", "%%"}.isdisjoint(node.operators)
    return isinstance(node, Call) and node.function in _STEPS


def _is_built_on(tree: Node, name: str, model: Model) -> bool:
    lags = map(deparse, calls(tree, "lag"))
    return name in (*lags, *(each.name for each in model.columns.within(tree)))


def group_suffix(group: Setting) -> str:
    """What follows the name of a row that is for one group."""
    return "".join(f", {name} = {cell_label(cell)}" for name, cell in group.items())


def cell_label(cell: float | bool | str) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def cell_of(entry: float, value: Value) -> float | bool | str:
    if value.coded:
        return value.levels[int(entry)]
    if value.kind == "date":
        return f"{date_label(entry)}+00:00" if value.zone else date_label(entry)
    return bool(entry) if value.kind == "boolean" else float(entry)


def _read(encoder: Encoder, name: str, cells: Sequence[float | bool | str]) -> Value:
    try:
        return encoder.inputs[name].read(name, cells)
    except SpecError as error:
        raise SpecError("In an effect,", hint=_without_row(error)) from None


def _without_row(error: SpecError) -> str:
    return re.sub(
        r"^(In new row \d+,|New row \d+) ", lambda found: "" if "," in found[0] else "it ", str(error)
    )
