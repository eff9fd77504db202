"""A spec and a table to a design: evaluate on every row, choose the rows, then code the terms."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.contract.results import Note
from bootfit.contract.spec import Spec
from bootfit.errors import FitError
from bootfit.formula.coding import Term, as_variable, column_names, lay_out, model_matrix, width
from bootfit.formula.design import Absorbed, Design, FirstStage, RandomTerms
from bootfit.formula.evaluate import evaluate
from bootfit.formula.factors import as_labels
from bootfit.formula.frame import Frame
from bootfit.formula.indicators import Indicators
from bootfit.formula.model import Model, read_model
from bootfit.formula.new_rows import Encoder, Input, inputs_of
from bootfit.formula.rows import Selection, group_codes, select, why_level_is_lost
from bootfit.formula.scope import Scope
from bootfit.formula.table_scope import table_scope
from bootfit.formula.terms import Formula
from bootfit.formula.tree import Name
from bootfit.formula.values import Value
from bootfit.settings import Limits
from bootfit.tables.table import Table

_MOST_LEVELS, _MOST_RANDOM = 100, 6


def build(spec: Spec, table: Table, limits: Limits, like: Design | None = None) -> Design:
    """With `like`, on that design's rows."""
    model = read_model(spec, table.profile, limits)
    formula, (scope, timeline) = model.formula, table_scope(model, table, spec.gaps, limits)
    values = evaluate_all(model, scope)
    selection = select(model, values, scope)
    if like:
        selection = _on_rows_of(like, selection, scope)
    in_place = len(selection.kept) == len(scope.rows) and "order_by" not in model.roles
    kept = slice(None) if in_place else selection.kept
    rows = scope.rows[kept]
    values = {label: finite(label, values.pop(label).take(kept), rows) for label in formula.used}
    _refuse_emptied_levels(values, selection)
    response, event, spans, levels = values[formula.response].data, None, None, tuple[str, ...]()
    if formula.has_times:
        response, spans = response[:, 2], _spans(formula, response[:, :2], rows)
    elif model.is_ordinal:
        response, levels = _ranked(formula.response, values[formula.response])
    else:
        response, event = _response(formula.response, values[formula.response])
    for label, tree in formula.variables.items():
        if label in values and isinstance(learnt := scope.learnt.get(tree), Indicators):
            _refuse_lost_reference(label, learnt, evaluate(tree.children[0], scope).take(kept))
    terms, variables = _coded(formula, values, scope, spec.baselines or {})
    frame = Frame.of(model, scope, kept, selection.losses.dropped)
    names = [name for term in terms for name in column_names(term, variables)]
    trials = _trials(values[formula.response]) if formula.counts_events else None
    if trials is not None:
        frame = replace(frame, weights=trials if frame.weights is None else frame.weights * trials)
    notes = (*selection.notes, *timeline.notes(), *formula.notes, *scope.notes.values())
    return Design(
        **vars(frame),
        model=model,
        response=response,
        response_name=formula.response,
        event=event,
        offset=np.sum([values[label].data for label in formula.offsets], axis=0) if formula.offsets else None,
        trials=trials,
        periods=timeline.periods()[kept] if model.response_lags else None,
        absorbed={label: Absorbed.of(values[label]) for label in formula.absorbed},
        intercept=formula.intercept,
        names=tuple(["(Intercept)"] * formula.intercept + names),
        terms=terms,
        variables=variables,
        baselines=spec.baselines,
        first_stage=FirstStage(*_coded(formula.first_stage, values, scope, spec.baselines or {}))
        if formula.instrumented
        else None,
        spans=spans,
        levels=levels,
        random=_random(formula, values, scope, len(rows)),
        notes=(*notes, *_notes(model, event, names)),
        encoder=_encoder(model, [*variables, *formula.offsets], scope, kept),
    )


def _refuse_emptied_levels(values: Mapping[str, Value], selection: Selection) -> None:
    for label, value in values.items():
        if value.coded and len(value.levels) < 2 and (why := why_level_is_lost(label, selection.notes)):
            cause = f"{label} has only the level {value.levels[0]!r} in the rows that are used."
            raise FitError(cause, hint=f"{why} Fill them in, or do without that column.")


def _coded(
    formula: Formula, values: Mapping[str, Value], scope: Scope, baselines: Mapping[str, str]
) -> tuple[tuple[Term, ...], dict[str, Value]]:
    variables = {label: _predictor(label, values[label]) for label in formula.predictors}
    for label in variables:
        if isinstance(scope.learnt.get(formula.variables[label]), Indicators):
            variables[label] = _filled_indicators(
                formula, label, variables[label], scope, baselines.get(label)
            )
        elif label in baselines:
            variables[label] = _with_baseline(label, variables[label], baselines[label], scope)
    factors = {label for label, variable in variables.items() if variable.coded}
    terms = lay_out(
        formula, {label: width(variable) for label, variable in variables.items()}, factors, scope.limits
    )
    _refuse_overflow(terms, variables)
    return terms, {label: variables[label] for term in terms for label in term.variables}


def _with_baseline(label: str, variable: Value, level: str, scope: Scope) -> Value:
    """A schedule's baseline may leave a sliding window, which must not fail its run."""
    if not variable.coded or level not in variable.levels:
        message = f"{label} has no level {level!r:.80} in the rows used, so that is not its baseline."
        scope.notes[f"baseline {label}"] = Note(code="no_baseline", message=message)
        return variable
    levels = (level, *(each for each in variable.levels if each != level))
    return replace(variable, data=variable.codes_in(levels), levels=levels)


def _filled_indicators(
    formula: Formula, label: str, value: Value, scope: Scope, baseline: str | None
) -> Value:
    """The columns that some row needs. Beside an intercept, a plain factor's first level is its reference."""
    tree = formula.variables[label]
    learnt: Indicators = scope.learnt[tree]
    nonzero = {value.levels[j] for j in np.flatnonzero(value.data.any(axis=0))}
    filled = [column for column in learnt.columns if column.name in nonzero]
    if filled and not (learnt.references or learnt.times) and formula.has_constant:
        first = next((place for place, each in enumerate(filled) if each.level == baseline), 0)
        scope.learnt[tree] = replace(learnt, references=(filled.pop(first).level,))
    if not filled:
        raise FitError(f"{label} is 0 in all the rows that are used.", hint="Take it out of the formula.")
    return value.with_columns([each.name for each in filled])


def _refuse_lost_reference(label: str, learnt: Indicators, factor: Value) -> None:
    """Another level would take its place unseen. A spare one at either end may go, as the never treated's."""
    used = set(as_labels(factor).without_unused_levels().levels)
    places = [place for place, level in enumerate(learnt.levels) if level in used]
    for level in (level for level in learnt.references if places and level not in used):
        if used.isdisjoint(learnt.references) or places[0] < learnt.levels.index(level) < places[-1]:
            cause = f"{label} takes {level} as its reference, but none of the rows used has that level."
            raise FitError(cause, hint="Choose another, or see whether subset or missing values drop it.")


def _on_rows_of(design: Design, selection: Selection, scope: Scope) -> Selection:
    kept = selection.kept[np.isin(scope.rows[selection.kept], design.rows)]
    if len(lacking := np.setdiff1d(design.rows, scope.rows[kept])):
        row = lacking[0] + 1
        cause = f"The formulas are not nested: compare lacks a value in row {row:,}, which the formula uses."
        raise FitError(cause, hint="Leave such rows out with subset.")
    return replace(selection, kept=kept)


def evaluate_all(model: Model, scope: Scope) -> dict[str, Value]:
    values, cells = {}, 0
    for label, tree in model.variables.items():
        values[label] = evaluate(tree, scope)
        cells += 0 if isinstance(tree, Name) else values[label].data.size
        scope.limits.enforce("max_design_cells", cells, f"The computed terms have at least {cells:,} cells.")
    return values


def finite(label: str, value: Value, rows: Ints) -> Value:
    if (unusable := value.unusable()).any():
        others = f" and {count - 1:,} more" if (count := int(unusable.sum())) > 1 else ""
        hint = (
            "Look for a log of 0 or less, a root of a negative or a division by 0; subset can leave rows out."
        )
        raise FitError(f"{label} is not finite in row {rows[unusable].min() + 1}{others}.", hint=hint)
    return value.without_unused_levels() if value.coded else value


def _response(label: str, value: Value) -> tuple[Floats, str | None]:
    if value.kind == "matrix":
        return value.data[:, 0] / value.data.sum(axis=1), None
    if not value.coded:
        return value.data, "TRUE" if value.kind == "boolean" else None
    if len(value.levels) != 2:
        cause = f"The response {label} must be a number or have two levels, but has {len(value.levels):,}."
        raise FitError(cause, hint=f'To model one level, write I({label} == "{value.levels[-1]}").')
    return value.data.astype(np.float64), value.levels[1]


def _spans(formula: Formula, times: Floats, rows: Ints) -> Floats:
    starts, stops = times.T
    if len(formula.variables[formula.response].children) < 3:
        if (negative := stops < 0).any():
            cause = (
                f"A time cannot be negative, but it is {stops[negative][0]:g} in row {rows[negative][0] + 1}."
            )
            raise FitError(cause, hint="If that is a code for a missing value, leave it out with subset.")
        starts = np.full(len(stops), -np.inf)
    if (empty := stops <= starts).any():
        found = f"row {rows[empty][0] + 1} runs from {starts[empty][0]:g} to {stops[empty][0]:g}"
        raise FitError(
            f"A row must stop after it starts, but {found}.", hint="Leave such rows out with subset."
        )
    return np.column_stack([starts, stops])


def _ranked(label: str, value: Value) -> tuple[Floats, tuple[str, ...]]:
    count = len(np.unique(value.data))
    if value.kind == "matrix" or not 2 <= count <= _MOST_LEVELS:
        cause = f"An ordinal response needs from 2 to {_MOST_LEVELS} levels, but {label} has {count:,}."
        raise FitError(cause, hint="Group its values with cut(), or use another model.")
    ranked = as_labels(value)
    return ranked.data.astype(float), ranked.levels


def _random(formula: Formula, values: Mapping[str, Value], scope: Scope, count: int) -> RandomTerms | None:
    if not formula.group:
        return None
    columns, names, blocks = [], list[str](), list[int]()
    for number, part in enumerate(formula.random):
        terms, variables = _coded(part, values, scope, {})
        names += ["(Intercept)"] * part.intercept + [
            name for term in terms for name in column_names(term, variables)
        ]
        blocks += [number] * (len(names) - len(blocks))
        if len(names) > _MOST_RANDOM:
            cause = f"A group may have {_MOST_RANDOM} random effects, but these make {len(names):,}."
            raise FitError(cause, hint="Keep the slopes that matter most. The intervals allow for the rest.")
        columns.append(model_matrix(terms, variables, count, part.intercept))
    return RandomTerms(np.hstack(columns), tuple(names), tuple(blocks), group_codes(values[formula.group]))


def _trials(response: Value) -> Floats | None:
    """None if every row is a single trial, and so a plain 0 or 1."""
    trials: Floats = response.data.sum(axis=1)
    return None if (trials == 1).all() and not (response.data % 1).any() else trials


def _predictor(label: str, value: Value) -> Value:
    if value.coded and len(value.levels) < 2:
        cause = f"{label} has only the level {value.levels[0]!r} in the rows that are used."
        raise FitError(cause, hint="Take it out of the formula.")
    return as_variable(value)


def _refuse_overflow(terms: Iterable[Term], variables: Mapping[str, Value]) -> None:
    crossed = [term for term in terms if len(term.variables) > 1]
    labels = {label for term in crossed for label in term.variables if not variables[label].coded}
    largest = {
        label: float(max(variables[label].data.max(), -variables[label].data.min())) for label in labels
    }
    for term in crossed:
        if math.isinf(math.prod(largest.get(label, 1.0) for label in term.variables)):
            raise FitError(f"{term.label} is too large to be finite.", hint="Rescale its columns.")


def _encoder(model: Model, labels: list[str], scope: Scope, kept: Ints | slice) -> Encoder:
    given = dict(pair for label in labels for pair in inputs_of(model.variables[label], scope))
    given = {name: value.take(kept) for name, value in given.items()}
    inputs = {name: Input.of(value) for name, value in given.items()}
    return Encoder(model.formula, model.columns, inputs, scope.learnt, scope.limits, given)


def _notes(model: Model, event: str | None, names: list[str]) -> Iterator[Note]:
    formula = model.formula
    for name in (name for name, count in Counter(names).items() if count > 1):
        message = f"Several coefficients are named {name}, as in R. Rename a column to tell them apart."
        yield Note(code="repeated_name", message=message)
    if event is not None:
        yield Note(code="event", message=f"The event modelled is that {formula.response} is {event}.")
    if not formula.has_constant:
        message = (
            "The model has no intercept, so its fit, and any R², is measured against 0 and not the mean."
        )
        yield Note(code="no_intercept", message=message)
    if (formula.response,) in formula.terms:
        message = f"The response {formula.response} was also on the right side, and was left out there."
        yield Note(code="response_as_term", message=message)
    bare = [tree for label in formula.predictors if isinstance(tree := formula.variables[label], Name)]
    dotted = formula.dotted & {column.name for tree in bare for column in model.columns.within(tree)}
    for name, role in {name: role for role, names in model.roles.items() for name in names}.items():
        if name in dotted:
            message = f"The dot makes a term of {name}, which is also the {role} column. `-` takes it out."
            yield Note(code="dot_includes", message=message)
    yield from dict.fromkeys(note for name in sorted(model.needs) for note in model.columns.exact[name].notes)
