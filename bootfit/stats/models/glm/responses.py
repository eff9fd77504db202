"""Refuse a response that a family cannot have, and find the rows that can tell it nothing."""

from dataclasses import replace

import numpy as np

from bootfit.arrays import Bools
from bootfit.contract.results import Note
from bootfit.errors import FitError, SeparationError
from bootfit.formula import Design
from bootfit.formula.rows import why_level_is_lost
from bootfit.stats.models.glm.separation import SeparatedZeros
from bootfit.stats.models.least_squares.qr import solve
from bootfit.stats.models.sample import Sample


def check_events(sample: Sample, design: Design) -> None:
    y, name = sample.y, design.response_name
    if sample.trials is None and (other := (y != 0) & (y != 1)).any():
        hint = (
            f"Name the event, as in I({name} > {y.min():g}). For grouped data, write cbind(events, others)."
        )
        if y.min() >= 0 and y.max() <= 1:
            hint = "A proportion needs its number of trials: write the response as cbind(events, others)."
        raise FitError(f"This model needs a response of 0 and 1, but {_first(design, other)}.", hint=hint)
    if y.max() == 0 or y.min() == 1:
        raise FitError(
            f"{name} is the same in every row that is used.",
            hint=why_level_is_lost(design.response_name, design.notes) or "The model needs both outcomes.",
        )


def check_counts(sample: Sample, design: Design) -> None:
    if (negative := sample.y < 0).any():
        raise FitError(
            f"A count cannot be negative, but {_first(design, negative)}.",
            hint="If that is a code for a missing value, leave it out with subset. Or use model: linear.",
        )
    if not sample.y.any():
        raise FitError(
            f"{design.response_name} is 0 in every row that is used, so its rate has no finite log.",
            hint="The model needs some counts above 0.",
        )


def check_positive(sample: Sample, design: Design) -> None:
    if (other := sample.y <= 0).any():
        raise FitError(
            f"This model needs a response above 0, but {_first(design, other)}.",
            hint="Leave such rows out with subset, or use model: poisson, which takes zeros and fractions.",
        )


def refuse_separated_levels(design: Design, largest: float) -> None:
    """The coefficients that diverge do not name a baseline level, since it has none."""
    if np.isfinite(largest):
        ends = {0.0: "there are no events", largest: "there are only events"}
    else:
        ends = {0.0: "the counts are all 0"}
    for label, codes in design.factors.items():
        if label in design.absorbed:
            continue
        for end, how in ends.items():
            alike = np.setdiff1d(codes, codes[design.response != end])
            if len(alike):
                named = " or ".join(design.variables[label].levels[code] for code in alike)
                raise SeparationError(
                    f"The data are separated: {how} where {label} is {named:.300}, "
                    f"so {label} has no finite estimate.",
                    hint="Merge levels or, to estimate the other terms, leave those rows out with subset.",
                )


def in_empty_groups(design: Design) -> Bools:
    """The rows of the absorbed groups whose responses are all 0. Such a group's effect is −∞."""
    empty = np.zeros(len(design.rows), bool)
    for factor in design.absorbed.values():
        empty |= np.bincount(factor.codes, design.response != 0)[factor.codes] == 0
    return empty


def without_zeros(design: Design, sample: Sample, found: SeparatedZeros) -> Design | None:
    """The design less the separated rows, as in fixest and ppmlhdfe (Correia, Guimarães and Zylkin, 2020).

    None if that would leave no slope to estimate, or would give an infinite coefficient a finite value with
    another meaning, as when a factor's baseline goes.
    """
    places = np.flatnonzero(~found.rows)
    left = {design.names[j] for j in solve(sample.take(places)).kept}
    if not found.rows.any() or left & set(found.infinite) or left <= {"(Intercept)"}:
        return None
    message = (
        f"{found.rows.sum():,} of {len(found.rows):,} rows were left out: {design.response_name} is 0 in all "
        f"that {', '.join(found.infinite):.200} picks out, so that has no finite estimate. "
        "They say nothing about the other terms."
    )
    return replace(
        design.take(places),
        infinite=(*design.infinite, *found.infinite),
        notes=(*design.notes, Note(code="separated_rows", message=message)),
    )


def separated_rows(design: Design, what: str) -> SeparationError:
    cause = f"{what} needs the rows that {', '.join(design.infinite):.200} picks out, whose counts are all 0."
    hint = "Merge levels or, to ask about the other rows, leave these out with subset and drop that term."
    return SeparationError(cause, hint=hint)


def _first(design: Design, rows: Bools) -> str:
    return f"{design.response_name} is {design.response[rows][0]:g} in row {design.rows[rows][0] + 1}"
