"""Everything in a spec that is written in R's syntax, checked as far as a table's profile allows."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from bootfit.contract.spec import Effect, Spec
from bootfit.errors import SpecError, did_you_mean, naming_model
from bootfit.formula import panels
from bootfit.formula.coefficients import CoefficientNames, squeezed
from bootfit.formula.columns import Columns
from bootfit.formula.deparse import deparse
from bootfit.formula.effects import EffectRequest
from bootfit.formula.evaluate import evaluate
from bootfit.formula.model import (
    PROPENSITY,
    Model,
    RowSpec,
    column_for,
    read_condition,
    read_model,
    without_rows,
)
from bootfit.formula.nesting import check_nested
from bootfit.formula.new_rows import Encoder, Input, inputs_of
from bootfit.formula.questions import Questions
from bootfit.formula.recipe import Prediction, Recipe, check_rowwise, read_recipe, with_columns
from bootfit.formula.shared_rows import rows_for_statistics
from bootfit.formula.terms import Formula
from bootfit.formula.tree import Node, calls
from bootfit.formula.trials import check_units
from bootfit.settings import Limits
from bootfit.tables import Profile


@dataclass(frozen=True)
class Reading:
    models: Mapping[str, Model]
    questions: Questions
    rows: RowSpec
    """The job's own, for its statistics."""
    needs: frozenset[str]
    """The table's columns that the job reads."""
    recipe: Recipe

    @property
    def resamples_rows(self) -> bool:
        return self.questions.resample_rows or bool(self.recipe.varying)

    @property
    def has_lags(self) -> bool:
        return any(each.lags for each in (self.rows, *self.models.values()))


def check(spec: Spec, profile: Profile, limits: Limits) -> Reading:
    """Refuse what can be refused without the table's values."""
    usable = [column.name for column in profile.columns if not column.problem]
    profile = with_columns(spec, profile, limits)
    columns, models = Columns(profile), {}
    for name, model_spec in spec.by_model().items():
        with naming_model(name):
            models[name] = read_model(model_spec, profile, limits)
            panels.check_names(model_spec, models[name])
    _check_baselines(spec, models.values())
    questions = Questions(spec, CoefficientNames.possible(models, limits), columns, limits)
    rows = rows_for_statistics(spec, questions.statistics, columns, limits)
    needs = rows.needs.union(*(model.needs for model in models.values()))
    for effect in spec.effects or ():
        needs |= read_effect(effect, models[model_of_effect(effect, models)], limits).needs
    for text in spec.simultaneous if isinstance(spec.simultaneous, list) else ():
        if not (spec.effects or spec.predict):  # whose rows have names that only the data can tell
            questions.members(text)
    for model in models.values():
        if spec.predict:
            _encoder(model, limits).read(spec.predict)
    if model_alone := models.get(""):
        needs |= _check_sections(spec, model_alone, profile, limits)
    if spec.by is not None:
        needs |= {_check_by(spec.by, questions)}
    needs |= {*replicate_columns(spec, columns)}
    if spec.functions:
        needs |= {*usable, *(spec.columns or ())}
    recipe = read_recipe(spec, needs, models, columns, limits)
    reading = Reading(models, questions, rows, recipe.in_table(needs), recipe)
    check_units(spec, list(models.values()), bool(questions.statistics or spec.functions or recipe.varying))
    if recipe.steps:
        _check_computed(spec, reading, limits)
    return reading


def replicate_columns(spec: Spec, columns: Columns) -> list[str]:
    """Those of a survey's replicate weights. A pattern's are in the order of their numbers."""
    if not spec.replicate_weights:
        return []
    names = spec.replicate_weights.columns
    if isinstance(names, str):
        start, star, end = map(re.escape, names.partition("*"))
        matches = (re.fullmatch(f"{start}([0-9]{{1,9}}){end}", name, re.IGNORECASE) for name in columns.exact)
        found = sorted((int(match[1]), match[0]) for match in matches if match and star)
        if len(found) < 2:
            cause = f"replicate_weights needs several columns, but {names!r:.80} matches {len(found)}."
            raise SpecError(cause, hint="One * matches the digits, as in repwt*. Or give a list.")
        names = [name for _, name in found]
    names = [column_for("weights", name, columns).name for name in names]
    if len(set(names)) < len(names):
        raise SpecError("replicate_weights names a column twice.", hint="Give each once.")
    if (whole := columns.find(spec.weights or "")) and whole.name in names:
        cause = f"{whole.name} holds the whole sample's weights, so it cannot be a replicate's too."
        raise SpecError(cause, hint="List the other columns.")
    return names


def _check_by(name: str, questions: Questions) -> str:
    names = (name for expression in questions.derived.values() for name in expression.names)
    if not (questions.functions or any(map(questions.is_of_rows, names))):
        cause = "by has no meaning here, as nothing in derived is a statistic of the rows or a function."
        raise SpecError(cause, hint="For a model's effect in each group, give the effect its own by.")
    return column_for("by", name, questions.columns).name


def _check_computed(spec: Spec, reading: Reading, limits: Limits) -> None:
    """A column that changes in each resample cannot choose or group the rows."""
    recipe, columns = reading.recipe, reading.rows.columns

    def within(trees: Iterable[Node | None]) -> list[str]:
        return [column.name for tree in trees if tree for column in columns.within(tree)]

    for rows in (reading.rows, *reading.models.values()):
        recipe.refuse_varying(within([rows.subset]), "in subset")
        recipe.refuse_varying(within(rows.lags), "lagged")
        for role in rows.roles.keys() - {"weights"}:
            recipe.refuse_varying(rows.roles[role], f"the {role}")
    for statistic in reading.questions.statistics.values():
        check_rowwise(statistic.trees, recipe, columns)
        if any(calls(tree, "lag") for tree in statistic.trees):
            recipe.refuse_varying(
                reading.rows.roles.get("weights", ()), "the weights of a statistic with lag()"
            )
    for name, model_spec in (spec.models or {}).items():
        own = {"weights": model_spec.weights, "subset": spec.propensity and model_spec.subset}
        if (spec.propensity or spec.calibrate) and name not in recipe.predicting_models:
            for field in (field for field, given in own.items() if given):
                cause = (
                    f"The job's weights are learnt on its own rows, so the model {name} cannot set {field}."
                )
                raise SpecError(cause, hint=f"Give the job the {field}. For groups, give an effect its by.")
    if propensity := recipe.reweightings.get(PROPENSITY):
        _refuse_outcome(cast(Model, propensity.rows), reading)
    if spec.by is not None:
        recipe.refuse_varying([column_for("by", spec.by, columns).name], "the by")
    for effect in spec.effects or ():
        request = read_effect(effect, reading.models[model_of_effect(effect, reading.models)], limits)
        recipe.refuse_varying(request.needs, "an effect's by or among")
        _refuse_made_from(request.of, reading.models[model_of_effect(effect, reading.models)], recipe)
    for name, model in reading.models.items():
        formula = model.formula
        recipe.refuse_varying(model.inputs(*formula.absorbed), "absorbed")
        random = [
            *(label for part in formula.random for label in part.predictors),
            *filter(None, [formula.group]),
        ]
        recipe.refuse_varying(model.inputs(*random), "in a random effect")
        if formula.has_times or model.is_ordinal:
            recipe.refuse_varying(model.inputs(formula.response), "in the response of this model")
        recipe.refuse_varying(
            model.inputs(*(label for term in formula.instruments for label in term)), "an instrument"
        )
        asked = {"predict": spec.predict, "compare": spec.compare, f"a {spec.kind}": spec.kind != "bootstrap"}
        for what in (what for what, given in asked.items() if given):
            if spec.propensity or spec.calibrate:
                cause = f"{'propensity' if spec.propensity else 'calibrate'} does not go with {what}."
                raise SpecError(cause, hint="Ask for effects or tests, or put the formulas in models.")
            recipe.refuse_varying(
                model.needs, f"in the model{f' {name}' if name else ''} of a job with {what}"
            )
    for step in (step for step in recipe.steps.values() if isinstance(step, Prediction)):
        _check_setting(step, reading.models[step.model], recipe, limits)


def _refuse_outcome(propensity: Model, reading: Reading) -> None:
    trees = propensity.formula.variables
    terms = propensity.inputs(
        *(label for label in propensity.formula.predictors if not calls(trees[label], "lag"))
    )
    for name, model in reading.models.items():
        if name not in reading.recipe.predicting_models and model.inputs(model.formula.response) <= terms:
            cause = f"The propensity model has the outcome {model.formula.response} among its terms."
            raise SpecError(
                cause, hint="Its weights would remove the effect. Use only what came before the treatment."
            )


def _check_setting(step: Prediction, model: Model, recipe: Recipe, limits: Limits) -> None:
    inputs = _encoder(model, limits).inputs
    for name, cell in step.setting.items():
        column = model.columns.find(name)
        if not column or column.name not in inputs or column.name in model.inputs(*model.formula.absorbed):
            cause = f"predict() cannot set {name!r:.80}: it is in no term of {step.model}, or is absorbed."
            raise SpecError(cause, hint=f"Its columns are {', '.join(inputs):.300}.")
        for lag in (lag for lag in model.lags if column in model.columns.within(lag)):
            cause = f"{column.name} is also in {step.model} as {deparse(lag)}, so setting it is unclear."
            raise SpecError(cause, hint="Combine their coefficients in derived.")
        _refuse_made_from(column.name, model, recipe)
        inputs[column.name].read(column.name, [cell])


def check_watched(names: Collection[str], spec: Spec, profile: Profile, limits: Limits) -> None:
    """Each must be able to name one row of the result. An effect's rows begin with its column."""
    if not names:
        return
    limits.enforce("max_questions", len(names), f"watch names {len(names):,} quantities.")
    questions = check(spec, profile, limits).questions
    known = [
        *questions.coefficients.names,
        *(spec.derived or ()),
        *(effect.name for effect in spec.effects or () if effect.name),
    ]
    unnamed = [f"{squeezed(effect.of).casefold()}:" for effect in spec.effects or () if not effect.name]
    for name in names:
        is_an_effect = squeezed(name).casefold().rpartition("$")[2].startswith(tuple(unnamed))
        is_known = squeezed(name) in map(squeezed, known) or questions.coefficients.could_be(name)
        if not (is_an_effect or is_known or questions.is_of_rows(name) or questions.is_a_groups_row(name)):
            hint = (
                did_you_mean(name, known)
                or "Name a row as a job of this spec shows it, such as one level of a factor."
            )
            raise SpecError(f"watch names {name!r:.80}, which is no row of the result.", hint=hint)


def _check_baselines(spec: Spec, models: Collection[Model]) -> None:
    labels = [label for model in models for label in model.formula.predictors]
    for label in (label for label in spec.baselines or () if label not in labels):
        hint = (
            f"Spell it as the formula does: {', '.join(dict.fromkeys(labels)):.300}."
            if labels
            else "Drop it."
        )
        raise SpecError(f"baselines names {label!r:.80}, which is not in the formula.", hint=hint)


def read_effect(effect: Effect, model: Model, limits: Limits) -> EffectRequest:
    return EffectRequest.read(effect, model, _encoder(model, limits))


def model_of_effect(effect: Effect, models: Collection[str]) -> str:
    if effect.model is None and len(models) == 1:
        return next(iter(models))
    if not any(models):
        cause = (
            "An effect names a model, but the job has no models." if models else "An effect needs a formula."
        )
        raise SpecError(cause, hint="Drop its model." if models else "Give one that has the effect's column.")
    if effect.model not in models:
        raise SpecError(
            f"The effect of {effect.of:.80} must name its model.",
            hint=f"It may be {' or '.join(models):.300}.",
        )
    return str(effect.model)


def _check_sections(spec: Spec, model: Model, profile: Profile, limits: Limits) -> set[str]:
    needs: set[str] = set()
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


def _encoder(model: Model, limits: Limits) -> Encoder:
    """It can check new values, but for the levels that they name."""
    formula, scope = model.formula, without_rows(model.columns, limits)
    trees = [formula.variables[label] for label in (*formula.predictors, *formula.offsets)]
    for tree in trees:
        evaluate(tree, scope)  # which notes its lags in the scope
    given = dict(pair for tree in trees for pair in inputs_of(tree, scope))
    inputs = {name: Input(value, -np.inf, np.inf) for name, value in given.items()}
    return Encoder(formula, model.columns, inputs, {}, limits, given)


def _refuse_made_from(name: str, model: Model, recipe: Recipe) -> None:
    """Setting a column does not compute a new one again, so a term that merely rewrites it would stay."""
    follows = {name}
    for made, step in recipe.steps.items():
        if isinstance(step, Node) and follows & recipe.needs[made]:
            follows.add(made)
    for made in sorted(follows & model.inputs(*model.formula.predictors) - {name}):
        cause = f"The column {made} is made from {name}, and would not follow when that is set."
        raise SpecError(cause, hint="Write its expression in the formula.")
