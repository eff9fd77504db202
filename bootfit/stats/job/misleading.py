"""Questions that could be answered, but with a plausible wrong number.

These refusals are kept out of `prepare`, which must still replay any job that has finished.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations

import numpy as np

from bootfit.arrays import Bools, Ints
from bootfit.contract.spec import Effect, Spec, qualified
from bootfit.errors import FitError, SpecError, naming_model
from bootfit.formula import Design, Expression, Model
from bootfit.formula.coefficients import squeezed
from bootfit.formula.deparse import deparse, spelt
from bootfit.formula.effects import EffectGrid
from bootfit.formula.questions import Claim, Questions
from bootfit.formula.statistics import Picked, Statistic
from bootfit.formula.submission import model_of_effect, read_effect
from bootfit.formula.tree import calls
from bootfit.settings import Limits
from bootfit.stats.job.designs import as_term
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.job.likelihoods import refuse_split_groups
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.glm.responses import separated_rows
from bootfit.stats.summary.instruments import WEAK, first_stage

_COPIED = 1e-4
"""Instruments that leave no more than this share of a term's variance are a copy of it, but for rounding."""


def check_wording(spec: Spec, models: Mapping[str, Model], questions: Questions, limits: Limits) -> None:
    """What the spec's text shows."""
    _refuse_partial_tests(models, questions)
    for model in models.values():
        _refuse_own_instruments(model)
    for effect in spec.effects or ():
        _refuse_absorbed_effect(effect, models[model_of_effect(effect, models)], limits)


def check_data(job: FittedJob) -> None:
    """What takes the table's values to see."""
    check_wording(
        job.spec, {name: model.design.model for name, model in job.models.items()}, job.questions, job.limits
    )
    refuse_unlike_totals(job.questions, job.rows.picked, job.rows.skipped)
    _refuse_weak_steps(job)
    for _, grid in job.grids:
        _refuse_nested_effect(grid)
    for name, model in job.models.items():
        with naming_model(name):
            refuse_split_groups(model)
            _refuse_copied_regressors(model.design, model.fit)
            _refuse_separated_questions(job.spec, name, model.design, job.questions)


def _refuse_partial_tests(models: Mapping[str, Model], questions: Questions) -> None:
    """A term that is in an interaction has its coefficients at the other variables' baselines."""
    for claims in questions.tests:
        tested = {squeezed(claim.term) for claim in claims if claim.term}
        tested |= {squeezed(name) for claim in claims if not claim.term for name in claim.expression.names}
        for name, model in models.items():
            labels = {term: qualified(name, ":".join(term)) for term in model.formula.terms}
            for term in (term for term, label in labels.items() if _is_tested_whole(label, claims)):
                larger = [other for other in labels if set(term) < set(other)]
                if any(squeezed(labels[other]) not in tested for other in larger):
                    raise _partial_test(model, term, larger, labels)


def _is_tested_whole(label: str, claims: Sequence[Claim]) -> bool:
    return any(claim.term and squeezed(claim.term) == squeezed(label) for claim in claims)


def _partial_test(
    model: Model, term: tuple[str, ...], larger: list[tuple[str, ...]], labels: Mapping[tuple[str, ...], str]
) -> SpecError:
    others = " and ".join(dict.fromkeys(label for other in larger for label in other if label not in term))
    joint = ", ".join(f'"{labels[tested]} = 0"' for tested in (term, *larger))
    cause = (
        f"{labels[term]} is also in {labels[larger[0]]}, so a test of it alone would hold only where "
        f"{others} is at its baseline or 0, and would change with that choice."
    )
    hint = f"To test whether it matters at all, test them together: [[{joint:.300}]]."
    if len(inputs := model.inputs(*term)) == 1:
        hint += f" For its average effect, as in an ANOVA, add {min(inputs)} to effects."
    return SpecError(cause, hint=f"{hint} For its effect at the baseline, name its coefficients.")


def _refuse_own_instruments(model: Model) -> None:
    formula = model.formula
    labels = (label for term in formula.instruments for label in term)
    for label in (label for label in labels if not calls(formula.variables[label], "lag")):
        for term in formula.terms[len(formula.exogenous) :]:
            if model.inputs(*term) == model.inputs(label):
                cause = (
                    f"The instrument {label} is made from {':'.join(term)}, so it shares that term's bias."
                )
                hint = "Use a column that moves the response only through that term."
                raise formula.variables[label].error(cause, hint)


def _refuse_absorbed_effect(effect: Effect, model: Model, limits: Limits) -> None:
    column = read_effect(effect, model, limits).of
    for label in (label for label in model.formula.absorbed if column in model.inputs(label)):
        cause = f"The effect of {column} would leave out its own effects, which are absorbed as {label}."
        raise SpecError(cause, hint=f"Move it before the |, as + {as_term(label)}.")


def _refuse_weak_steps(job: FittedJob) -> None:
    """The intervals that hold with weak instruments are only for a model's own coefficients."""
    for name, model in job.models.items():
        has_steps = name in job.recipe.predicting_models or job.recipe.varying & model.design.model.needs
        if has_steps or job.resampling.supplied:
            for stage in (stage for stage in first_stage(model) or () if (stage.statistic or 0) < WEAK):
                what = "computed columns or weights" if has_steps else "replicate_weights"
                cause = f"The instruments of {stage.term} are too weak to go with {what}."
                raise FitError(cause, hint="Without those, its coefficients' intervals allow for that.")


def _refuse_nested_effect(grid: EffectGrid) -> None:
    column = grid.request.of
    values = grid.design.encoder.values[column].data
    for label, factor in grid.design.absorbed.items():
        by_level = np.empty(factor.levels, values.dtype)
        by_level[factor.codes] = values
        if (by_level[factor.codes] == values).all():
            cause = f"{column} never changes within {label}, so part of its effect is absorbed."
            raise FitError(cause, hint=f"Read its interactions' coefficients, or do not absorb {label}.")


def refuse_unlike_totals(
    questions: Questions, picked: Mapping[str, Picked], skipped: Mapping[str, Ints | Bools]
) -> None:
    """A total is not comparable with one that counts rows which it has had to skip."""
    claimed = (claim.expression for claims in questions.tests for claim in claims)
    expressions: Iterable[Expression] = (*questions.derived.values(), *claimed)
    for expression in expressions:
        statistics = {name: questions.statistics.get(name) for name in expression.names}
        totals = {
            name: statistic for name, statistic in statistics.items() if statistic and statistic.is_total
        }
        for skipping, counting in permutations(totals, 2):
            if count := int(picked[counting].rows[skipped[skipping]].sum()):
                cause = (
                    f"{skipping:.100} skips {count:,} {'row' if count == 1 else 'rows'} with a missing value "
                    f"that {counting:.100} counts, so the two cannot be combined."
                )
                raise FitError(cause, hint=_ways_out(totals[skipping], questions))


def _ways_out(statistic: Statistic, questions: Questions) -> str:
    columns = (
        column for tree in statistic.trees for column in questions.columns.within(tree) if column.missing
    )
    names = list(dict.fromkeys(spelt(column.name) for column in columns)) or [deparse(statistic.trees[0])]
    complete = " & ".join(f"!is.na({name})" for name in names)
    return (
        f"To use only complete rows, set subset: {complete}. "
        f"If a missing value means none, write ifelse(is.na({names[0]}), 0, {names[0]})."
    )


def _refuse_copied_regressors(design: Design, fit: Fit) -> None:
    """Two-stage least squares would then be least squares, under another name."""
    if not (stage := fit.first_stage):
        return
    beyond_exogenous = stage.whole.columns[stage.size - stage.instruments : -1]
    for term in (term for term in design.terms if term.columns[0] in design.instrumented):
        columns = fit.sample.x[:, np.intersect1d(term.columns, fit.kept)] * fit.root_weights[:, None]
        squares = np.square(beyond_exogenous @ columns)
        if columns.size and (squares[stage.instruments :].sum(axis=0) <= _COPIED * squares.sum(axis=0)).all():
            cause = f"The instruments give {term.label} exactly, so the fit would be plain least squares."
            hint = "Leave out any instrument that is a copy of it. If it is exogenous, put it before the |."
            raise FitError(cause, hint=hint)


def _refuse_separated_questions(spec: Spec, name: str, design: Design, questions: Questions) -> None:
    if design.infinite and spec.kind != "bootstrap":
        raise separated_rows(design, f"A {spec.kind}")
    infinite = {qualified(name, column) for column in design.infinite}
    for claim in (claim for claims in questions.tests for claim in claims):
        if infinite.intersection(claim.expression.names):
            raise separated_rows(design, f"The test of {claim.text:.100}")
