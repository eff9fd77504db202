"""Everything in a spec that is written in R's syntax, checked as far as a table's profile allows."""

import numpy as np

from bootfit.errors import SpecError
from bootfit.formula.coefficients import Coefficients, squeezed
from bootfit.formula.evaluate import evaluate
from bootfit.formula.model import Model, read_condition, read_model, without_rows
from bootfit.formula.nesting import check_nested
from bootfit.formula.new_rows import Encoder, Input, inputs_of
from bootfit.formula.scope import Scope
from bootfit.formula.terms import Formula
from bootfit.formula.values import Value
from bootfit.settings import Limits
from bootfit.spec import Spec
from bootfit.tables.table import Profile


def check(spec: Spec, profile: Profile, limits: Limits) -> frozenset[str]:
    """Refuse what can be refused without the table's values, and name the columns that the job needs."""
    model = read_model(spec, profile, limits)
    needs = model.needs
    if spec.derived or spec.tests or spec.predict:
        _check_questions(spec, model, without_rows(model.columns, limits))
    if spec.kind == "selection":
        _check_selection(model.formula, limits)
    if spec.compare is not None:
        smaller = read_model(spec.model_copy(update={"formula": spec.compare}), profile, limits)
        check_nested(model, smaller)
        needs |= smaller.needs
    if spec.holdout is not None:
        needs |= {
            each.name for each in model.columns.within(read_condition(spec.holdout, model.columns, limits))
        }
    return needs


def _check_selection(formula: Formula, limits: Limits) -> None:
    terms = sum(term != (formula.response,) for term in formula.terms)
    if not terms:
        raise SpecError(
            "The formula has no terms to select from.", hint="List the candidates, or write y ~ . for all."
        )
    limits.enforce(
        "max_selection_terms", terms, f"A selection tries every subset, and the formula has {terms:,} terms."
    )


def _check_questions(spec: Spec, model: Model, scope: Scope) -> None:
    """Check the derived quantities, hypotheses and new rows, but for the levels that they name."""
    formula = model.formula
    values = {
        label: evaluate(formula.variables[label], scope) for label in (*formula.predictors, *formula.offsets)
    }
    if spec.derived or spec.tests:
        coefficients = _possible_coefficients(formula, values, scope.limits)
        for text in (spec.derived or {}).values():
            coefficients.expression(text)
        for text in (text for test in spec.tests or () for text in test.hypotheses):
            coefficients.hypothesis(text)
    given = dict(pair for label in values for pair in inputs_of(formula.variables[label], scope))
    inputs = {name: Input(value, -np.inf, np.inf) for name, value in given.items()}
    Encoder(formula, model.columns, inputs, {}, scope.limits, given).read(spec.predict or ())


def _possible_coefficients(formula: Formula, values: dict[str, Value], limits: Limits) -> Coefficients:
    plain = {label for label, value in values.items() if value.kind in ("number", "date")}
    terms = [term for term in formula.terms if term != (formula.response,)]
    names = ["(Intercept)"] * formula.intercept + [":".join(term) for term in terms if plain.issuperset(term)]
    starts = tuple(squeezed(term[0]) for term in terms if not plain.issuperset(term))
    return Coefficients(names, limits, lambda name: squeezed(name).startswith(starts))
