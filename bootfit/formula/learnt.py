"""What a design took from its table: baselines, centres and knots. Its terms' meaning rests on them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bootfit.contract.results import Learnt
from bootfit.formula.design import Design
from bootfit.formula.functions import SUMMARIES
from bootfit.formula.tree import Call
from bootfit.formula.values import Value

_LEARN_NUMBERS = ("poly", "scale", "ns", "bs", "cut", *SUMMARIES)


def learnt_by(design: Design) -> Iterator[Learnt]:
    formula, learnt = design.model.formula, design.encoder.learnt
    for label in (formula.response, *design.variables):
        calls = (node for node in formula.variables[label].walk() if isinstance(node, Call))
        numbers = [
            number
            for call in calls
            if call.function in _LEARN_NUMBERS
            for number in _flat(learnt.get(call, ()))
        ]
        if (baseline := _baseline(design, label)) is not None or numbers:
            names = design.names if label == formula.response else _resting_on(design, label)
            yield Learnt(variable=label, baseline=baseline, numbers=numbers, quantities=list(names))


def _baseline(design: Design, label: str) -> str | None:
    if indicators := design.indicators.get(label):
        return next(iter(indicators.references), None)
    contrasted = (dict(zip(term.variables, term.contrasts, strict=True)).get(label) for term in design.terms)
    return design.variables[label].levels[0] if any(contrasted) else None


def _resting_on(design: Design, label: str) -> Iterator[str]:
    """Its own coefficients, and those that are for its baseline or its zero."""
    margins = [set(term.variables) - {label} for term in design.terms if label in term.variables]
    if design.intercept and set() in margins:
        yield design.names[0]
    for term in design.terms:
        if label in term.variables or set(term.variables) in margins:
            yield from (design.names[column] for column in term.columns)


def _flat(learnt: Any) -> list[float]:
    if isinstance(learnt, tuple | list):
        return [number for part in learnt for number in _flat(part)]
    return [float(each) for each in np.ravel(learnt.data if isinstance(learnt, Value) else learnt)]
