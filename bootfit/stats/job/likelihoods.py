"""What goes with a response of times or levels, with random effects, and with groups that are kept whole."""

import numpy as np

from bootfit.arrays import lies_within
from bootfit.contract.spec import Effect, Spec
from bootfit.errors import FitError, SpecError
from bootfit.formula import Model
from bootfit.formula.recipe import Prediction
from bootfit.formula.submission import Reading, model_of_effect
from bootfit.stats.capabilities import Capability
from bootfit.stats.job.offers import model_name
from bootfit.stats.models.estimator import estimator_for
from bootfit.stats.resampling.scheme import scheme_named
from bootfit.stats.study import Study


def whole_groups(spec: Spec, reading: Reading) -> str | None:
    """The groups of the first model that must keep them whole, as `cluster` names them."""
    for name, model_spec in spec.by_model().items():
        if Capability.WHOLE_GROUPS in estimator_for(model_spec).offers:
            model = reading.models[name]
            return "^".join(sorted(model.inputs(model.formula.group or model.formula.absorbed[0])))
    return None


def check_forms(spec: Spec, model: Model) -> None:
    formula, offers, name = model.formula, estimator_for(spec).offers, model_name(spec)
    if formula.has_times != (Capability.CENSORING in offers):
        hint = "Write Surv(time, event) ~ x, and leave model out."
        raise SpecError(
            f"Surv() and the Cox model go only with each other, but this model is {name}."
            if formula.has_times
            else "A Cox model needs a time and an event.",
            hint=hint,
        )
    if formula.random and Capability.RANDOM_EFFECTS not in offers:
        hint = f"Drop them and set cluster: {formula.group}, which gives the effect averaged over the groups."
        raise SpecError(f"Random effects are for a linear model, but this one is {name}.", hint=hint)
    if Capability.WHOLE_GROUPS not in offers:
        return
    refused = {
        "propensity or calibrate, which weight single rows": spec.propensity or spec.calibrate,
        "two-way clusters": spec.is_two_way,
        f"the {spec.scheme} scheme": scheme_named(spec.scheme or "pairs").is_for_series(),
        "several absorbed factors": formula.absorbed[1:],
        "a lag of the response, whose coefficient it would bias": model.response_lags,
    }
    for what in (what for what, asked in refused.items() if asked):
        raise SpecError(f"A {name} model does not go with {what}.", hint="Fit a plain model, with cluster.")


def check_outcomes(spec: Spec, reading: Reading) -> None:
    """Whether the models can predict what the effects and columns ask of them."""
    specs = spec.by_model()
    for effect in spec.effects or ():
        name = model_of_effect(effect, reading.models)
        _check_effect(effect, specs[name], reading.models[name])
    for step in (step for step in reading.recipe.steps.values() if isinstance(step, Prediction)):
        estimator, model = estimator_for(specs[step.model]), reading.models[step.model]
        has_no_levels = Capability.CONDITIONAL in estimator.offers and not estimator.outcomes
        if (
            model.is_ordinal
            or model.formula.random
            or has_no_levels
            or (model.formula.has_times and step.is_residual)
        ):
            what = "residuals()" if step.is_residual else "fitted() and predict()"
            cause = f"A column cannot take {what} of the {model_name(specs[step.model])} model {step.model}."
            raise SpecError(cause, hint="Ask for effects, or give new rows in the field predict.")


def _check_effect(effect: Effect, spec: Spec, model: Model) -> None:
    estimator, formula = estimator_for(spec), model.formula
    if Capability.CONDITIONAL in estimator.offers and not estimator.outcomes:
        cause = (
            f"A {model_name(spec)} model does not estimate its sets' levels, so it has no effects on a risk."
        )
        raise SpecError(cause, hint="Read its odds ratios, or fit a linear model.")
    if effect.level is not None and not model.is_ordinal:
        raise SpecError(
            "An effect's level is for an ordinal model.", hint="To choose what is compared, give values."
        )
    if effect.name and model.is_ordinal and effect.level is None:
        raise SpecError(
            f"The effect named {effect.name!r:.80} has a row for each level.", hint="Give it a level."
        )
    if not formula.has_times:
        if effect.time is not None or effect.scale == "rmst":
            raise SpecError("An effect's time, and scale: rmst, are for a Cox model.", hint="Drop them.")
    elif effect.time is None:
        raise SpecError(
            f"The effect of {effect.of:.80} needs a time at which to compare survival.",
            hint=f'Write it as {{"of": "{effect.of:.80}", "time": 12}}, in the units of your times.',
        )
    elif len(formula.variables[formula.response].children) > 2:
        cause = "With start and stop times a row is not a person followed from 0, so there are no effects."
        raise SpecError(cause, hint="Read the hazard ratios.")


def refuse_split_groups(study: Study) -> None:
    design, supplied = study.design, study.coefficients.resampling.supplied
    if not study.offers(Capability.WHOLE_GROUPS):
        return
    label = design.model.formula.group or next(iter(design.absorbed))
    groups = design.random.groups if design.random else design.absorbed[label].codes
    if not supplied and (design.cluster is None or not lies_within(groups, design.cluster)):
        cause = f"The groups of {label} must be resampled whole, but the clusters split them."
        raise FitError(cause, hint=f"Set cluster to {label}, or to groups of it.")
    rows = slice(None) if study.geometry.rows is None else study.geometry.rows
    leaders = np.unique(groups, return_index=True)[1][groups]
    for weights in (study.fit.sample.row_weights, *(supplied.multipliers[:, rows] if supplied else ())):
        if not np.allclose(weights, weights[leaders], rtol=1e-6):
            cause = (
                f"A {model_name(study.spec)} model cannot weight the rows within a group of {label} "
                "unequally."
            )
            raise FitError(
                cause, hint=f"Give each group one weight, or fit a plain model with cluster: {label}."
            )
