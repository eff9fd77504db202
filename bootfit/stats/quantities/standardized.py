"""Standardized coefficients: a model of `scale(y)`, with every `scale()` done again in each resample."""

import numpy as np

from bootfit.contract.spec import qualified
from bootfit.formula import Design, Expression
from bootfit.formula.deparse import spelt
from bootfit.formula.parse import parse_expression
from bootfit.formula.statistics import Picked
from bootfit.formula.tree import Call, calls
from bootfit.settings import Limits
from bootfit.stats.statistics.statistic import Input
from bootfit.stats.statistics.summaries import SharedSums, summary
from bootfit.stats.statistics.totals import Totals
from bootfit.stats.variance.geometry import Geometry


def is_standardized(design: Design) -> bool:
    return _is_scaled(design, design.response_name)


def why_not_standardized(design: Design) -> str | None:
    """Why its coefficients cannot tell what scaling each resample anew would give, if they cannot."""
    formula = design.model.formula
    for label in (*design.variables, *formula.offsets):
        if len(calls(formula.variables[label], "scale")) > _is_scaled(design, label):
            return f"{label} is not a plain scale(x)"
    if formula.offsets:
        return "the model has an offset"
    widths = {frozenset(term.variables): len(term.columns) for term in design.terms} | {frozenset[str](): 1}
    for term in design.terms:
        for label in (label for label in term.variables if _is_scaled(design, label)):
            if widths.get(frozenset(term.variables) - {label}) != len(term.columns):
                return f"{term.label} is in the model without the terms within it"
    return None if design.intercept or design.absorbed else "the model has no intercept"


def standardized(
    model: str, design: Design, geometry: Geometry, totals: Totals, limits: Limits
) -> tuple[dict[str, Expression], dict[str, Input]]:
    """Centring a variable anew moves part of each of its interactions into the terms within them."""
    inputs: dict[str, Input] = {}
    rows = geometry.on_all_rows(np.ones(len(design.rows))) > 0
    weights = None if design.weights is None else geometry.on_all_rows(design.weights)

    def named(function: str, label: str) -> str:
        name = f"{function}({qualified(model, label)}) on its model's rows"
        if name not in inputs:
            values = design.response if label == design.response_name else design.variables[label].data
            sums = SharedSums(
                totals,
                Picked(rows, (geometry.on_all_rows(values),)),
                [qualified(model, label)],
                weights,
                geometry,
            )
            inputs[name] = summary(function, name, sums)
        return spelt(name)

    expressions = {}
    for term in design.terms:
        variables = set(term.variables)
        spreads = "".join(f" * {named('sd', label)}" for label in term.variables if _is_scaled(design, label))
        larger = [
            (other, [label for label in other.variables if label not in variables])
            for other in design.terms
            if variables <= set(other.variables) and len(other.columns) == len(term.columns)
        ]
        for place, column in enumerate(term.columns):
            products = [
                " * ".join(
                    [
                        spelt(qualified(model, design.names[other.columns[place]])),
                        *(named("mean", label) for label in extra),
                    ]
                )
                for other, extra in larger
                if other.columns[place] in geometry.fit.kept
                and all(_is_scaled(design, label) for label in extra)
            ]
            if column in geometry.fit.kept:
                text = f"({' + '.join(products)}){spreads} / {named('sd', design.response_name)}"
                expression = Expression(parse_expression(text, limits), limits)
                expressions[qualified(model, design.names[column])] = expression
    return expressions, inputs


def is_a_correlation(design: Design) -> bool:
    """As the one slope of a scaled variable is."""
    return (
        design.intercept
        and len(design.names) == 2
        and all(_is_scaled(design, label) for label in design.variables)
    )


def _is_scaled(design: Design, label: str) -> bool:
    tree = design.model.formula.variables[label]
    return isinstance(tree, Call) and tree.function == "scale" and len(tree.children) == 1
