"""Standardized coefficients: a model of `scale(y)`, with every `scale()` done again in each resample."""

import numpy as np

from bootfit.formula import Design, Expression
from bootfit.formula.deparse import spelt
from bootfit.formula.parse import parse_expression
from bootfit.formula.statistics import Picked
from bootfit.formula.tree import Call, calls
from bootfit.settings import Limits
from bootfit.spec import qualified
from bootfit.stats.estimands.primitives import Primitive
from bootfit.stats.estimands.quantities import Asked
from bootfit.stats.estimands.statistics import Sums, statistic
from bootfit.stats.estimands.totals import Totals
from bootfit.stats.variance.parts import ModelPart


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
    model: str, design: Design, part: ModelPart, totals: Totals, limits: Limits
) -> tuple[list[Asked], dict[str, Primitive]]:
    """Centring a variable anew moves part of each of its interactions into the terms within them."""
    primitives: dict[str, Primitive] = {}
    rows = part.on_all_rows(np.ones(len(design.rows))) > 0
    weights = None if design.weights is None else part.on_all_rows(design.weights)

    def named(function: str, label: str) -> str:
        name = f"{function}({qualified(model, label)}) on its model's rows"
        if name not in primitives:
            values = design.response if label == design.response_name else design.variables[label].data
            sums = Sums(
                totals, Picked(rows, (part.on_all_rows(values),)), [qualified(model, label)], weights, part
            )
            primitives[name] = statistic(function, name, sums)
        return spelt(name)

    asked = []
    for term in design.terms:
        own = set(term.variables)
        spreads = "".join(f" * {named('sd', label)}" for label in term.variables if _is_scaled(design, label))
        larger = [
            (each, [label for label in each.variables if label not in own])
            for each in design.terms
            if own <= set(each.variables) and len(each.columns) == len(term.columns)
        ]
        for place, column in enumerate(term.columns):
            products = [
                " * ".join(
                    [
                        spelt(qualified(model, design.names[each.columns[place]])),
                        *(named("mean", label) for label in extra),
                    ]
                )
                for each, extra in larger
                if each.columns[place] in part.fit.kept and all(_is_scaled(design, label) for label in extra)
            ]
            if column in part.fit.kept:
                text = f"({' + '.join(products)}){spreads} / {named('sd', design.response_name)}"
                asked.append(
                    Asked(
                        qualified(model, design.names[column]),
                        Expression(parse_expression(text, limits), limits),
                    )
                )
    return asked, primitives


def is_a_correlation(design: Design) -> bool:
    """As the one slope of a scaled variable is."""
    return (
        design.intercept
        and len(design.names) == 2
        and all(_is_scaled(design, each) for each in design.variables)
    )


def _is_scaled(design: Design, label: str) -> bool:
    tree = design.model.formula.variables[label]
    return isinstance(tree, Call) and tree.function == "scale" and len(tree.children) == 1
