"""The quantities of `predict`'s new rows, and the outcomes that an effect is of."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from bootfit.contract.spec import Effect
from bootfit.errors import SpecError, near_or_all
from bootfit.formula import Expression
from bootfit.formula.effects import cell_label
from bootfit.formula.tree import Name
from bootfit.stats.job.recomputed import Recomputed
from bootfit.stats.listing import Predicted
from bootfit.stats.models.outcomes import Outcome
from bootfit.stats.quantities.quantity import Quantity, Target
from bootfit.stats.statistics.parameters import NewOutcomes
from bootfit.stats.statistics.statistic import Input
from bootfit.stats.study import Study


def predictions(study: Study, columns: Recomputed) -> Iterator[tuple[Quantity, Predicted]]:
    """One that the link gives is left on the linear predictor, as one of the model's targets."""
    if not (rows := study.new_rows):
        return
    if outcomes := _of_new_rows(study):
        statistic = columns.of_model(study, NewOutcomes(study.coefficients, rows, outcomes))
        wanted = [(number, outcome) for number, row in enumerate(outcomes, 1) for outcome in row]
        for index, (number, outcome) in enumerate(wanted):
            name = study.qualified(
                f"row {number}" + ("" if outcome.level is None else f", level {outcome.level}")
            )
            source = Input(statistic, index, range=outcome.range)
            yield (
                Quantity(name, Expression.named(name, study.limits), [source], None),
                Predicted(study, number, outcome),
            )
        return
    matrix = rows.matrix - study.fit.reference
    contrasts = np.where(study.fit.identifies(matrix)[:, None], matrix, np.nan)
    for number, index in enumerate(study.coefficients.add(contrasts, rows.offset), 1):
        name, target = study.qualified(f"row {number}"), Target(study.coefficients, index)
        source = Input(study.coefficients, index)
        yield (
            Quantity(name, Expression.named(name, study.limits), [source], target=target),
            Predicted(study, number),
        )


def outcomes_of(effect: Effect, study: Study) -> Sequence[Outcome | None]:
    if not study.estimator.outcomes:
        return [None]
    found = study.estimator.outcomes(study.fit, study.design, effect.time, effect.scale == "rmst")
    if effect.level is None:
        return found
    level = cell_label(effect.level)
    if level not in study.design.levels:
        cause = f"{study.design.response_name} has no level {level!r:.80}."
        raise SpecError(cause, hint=near_or_all(level, study.design.levels, "levels"))
    return [outcome for outcome in found if outcome.level == level]


def _of_new_rows(study: Study) -> list[Sequence[Outcome]]:
    """As in R, a Cox model predicts survival for rows that give its time."""
    design, rows, outcomes = study.design, study.spec.predict or (), study.estimator.outcomes
    if not outcomes:
        return []
    at = cache(lambda time: outcomes(study.fit, design, time, False))
    if design.spans is None:
        return [at(None)] * len(rows)
    clock, find = design.model.formula.variables[design.response_name].children[-2], design.model.columns.find
    column = find(clock.name) if isinstance(clock, Name) else None
    times = [
        next((cell for key, cell in row.items() if column and find(key) == column), None) for row in rows
    ]
    if all(time is None for time in times):
        return []
    if design.absorbed or not all(isinstance(time, float) and time >= 0 for time in times):
        hint = (
            "Leave the time out for hazard ratios. For survival by stratum, use an effect with scale: mean."
        )
        raise SpecError(
            "To predict survival, every new row needs a time from 0, and the model no strata.", hint=hint
        )
    return list(map(at, times))
