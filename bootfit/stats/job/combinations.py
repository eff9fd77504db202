"""Which models, schemes, intervals and tests go together, by what each needs. Anything else is refused."""

from collections.abc import Iterator, Sequence
from typing import cast

from bootfit.contract.spec import IntervalName, Spec, Test
from bootfit.errors import SpecError, naming_model
from bootfit.formula import Model
from bootfit.formula.submission import Reading, model_of_effect
from bootfit.stats.capabilities import Capabilities, Capability, with_sampling
from bootfit.stats.intervals.method import INTERVALS, interval_named, needs_one_model
from bootfit.stats.job.biases import may_be_biased
from bootfit.stats.job.designs import check_absorbing, check_instrumented, check_two_way
from bootfit.stats.job.likelihoods import check_forms, check_outcomes, whole_groups
from bootfit.stats.job.offers import (
    capabilities,
    has_additive_errors,
    intervals_for,
    model_name,
    tests_for,
)
from bootfit.stats.job.repeats import may_repeat
from bootfit.stats.job.schemes import check_scheme, default_scheme, may_leave_pairs
from bootfit.stats.job.surveys import with_survey_defaults
from bootfit.stats.models.estimator import estimator_for
from bootfit.stats.models.small_groups import MANY_LEVELS
from bootfit.stats.resampling.scheme import Weights, scheme_named
from bootfit.stats.testing.methods import procedure_named
from bootfit.stats.testing.planning import check_joint, uses_wild_weights

KIND_FIELDS = {"criterion": "selection", "hierarchy": "selection", "holdout": "validation"}
_SUGGESTED = ("jackknife", "stretched")
"""The first of these that is valid is offered in place of an interval or test that is not."""


def suits_model(spec: Spec) -> bool:
    """Whether its kind, comparison and options go with its model, whatever the formula and the rows."""
    try:
        _check_sections(spec)
        _check_options(spec)
    except SpecError:
        return False
    return True


def with_defaults(spec: Spec, reading: Reading) -> Spec:
    """The spec with the defaults that need no rows, once all is known to fit together."""
    _check_what_is_asked(spec, reading)
    spec = with_survey_defaults(spec, reading)
    check_outcomes(spec, reading)
    groups = None if spec.cluster or spec.replicate_weights else whole_groups(spec, reading)
    if groups and "cluster" in scheme_named(spec.scheme or "pairs").fields:
        spec = spec.model_copy(update={"cluster": groups})
    asked, scheme = spec.scheme, spec.scheme or default_scheme(spec, reading)
    fields = scheme_named(scheme).fields
    check_scheme(spec, reading, scheme)
    if spec.is_two_way:
        check_two_way(spec, scheme)
    spec = spec.model_copy(update={"scheme": scheme})
    if spec.panel and not spec.cluster and "cluster" in fields:
        spec = spec.model_copy(update={"cluster": spec.panel})
    if spec.has_lone_model:
        spec = spec.by_model()[""]
    if not spec.block_type and "block_type" in fields:
        spec = spec.model_copy(update={"block_type": "stationary"})
    tests = list(zip(spec.tests or (), _owners(spec, reading), strict=True))
    for name, model_spec in spec.by_model().items():
        with naming_model(name):
            _check_model(model_spec, reading.models[name], [test for test, owner in tests if owner == name])
    _check_tests_across_models(spec, reading)
    _check_beyond_models(spec, reading, [test for test, owner in tests if owner is None])
    _check_options(spec)
    if not asked and _may_change_at_fit(spec, reading):
        spec = spec.model_copy(update={"scheme": None})
    if spec.kind == "selection":
        return spec.model_copy(
            update={"criterion": spec.criterion or "aic", "hierarchy": spec.hierarchy is not False}
        )
    return spec


def _may_change_at_fit(spec: Spec, reading: Reading) -> bool:
    """Whether the rows, or a function's parameters, may call for another scheme than this default."""
    if spec.scheme == "rescaled":
        return bool(spec.functions and not spec.population)
    has_levels = any(model.may_have_levels(MANY_LEVELS) for model in reading.models.values())
    return spec.scheme == "pairs" and (
        (has_levels and may_leave_pairs(spec)) or may_repeat(spec, reading, reading.rows.columns.profile)
    )


def _owners(spec: Spec, reading: Reading) -> Iterator[str | None]:
    """Each test's model. An effect may prove to be a sum of coefficients, so a method must suit its model."""
    effects = _models_of_effects(spec, reading)
    for test, claims in zip(spec.tests or (), reading.questions.tests, strict=True):
        yield reading.questions.model_of(
            (claim.expression for claim in claims), effects if test.method else None
        )


def _models_of_effects(spec: Spec, reading: Reading) -> dict[str, str]:
    return {
        effect.name: model_of_effect(effect, reading.models) for effect in spec.effects or () if effect.name
    }


def _check_what_is_asked(spec: Spec, reading: Reading) -> None:
    _check_sections(spec)
    if spec.formula is None:
        alone = {"compare": spec.compare is not None, f"kind: {spec.kind}": spec.kind != "bootstrap"}
        for what in (what for what, asked in alone.items() if asked):
            raise SpecError(f"{what} is for a job with one formula.", hint="Run it as a job of its own.")
    if not reading.models:
        for field in ("predict", "model"):
            if getattr(spec, field) != Spec.model_fields[field].default:
                raise SpecError(f"{field} has no meaning without a formula.", hint="Add one, or drop it.")
    _check_shared_fields(spec, reading)
    if spec.gaps and not (reading.has_lags and spec.order_by):
        lacking = "lag() in the formula" if spec.order_by else "order_by"
        raise SpecError(f"gaps has no meaning without {lacking}.", hint="Add that, or drop gaps.")
    specs = spec.by_model()
    if spec.bias_correction == "none":
        if not any(may_be_biased(specs[name], model) for name, model in reading.models.items()):
            cause = "bias_correction has no meaning here, as no model of this kind is refused for bias."
            raise SpecError(cause, hint="Drop it.")
    elif spec.bias_correction == "leave_one_out":
        if not any(model.formula.instrumented for model in reading.models.values()):
            raise SpecError(
                "bias_correction: leave_one_out has no meaning without instruments.", hint="Drop it."
            )
        if reading.recipe.varying:
            raise SpecError("leave_one_out does not go with computed columns or weights.", hint="Drop one.")
    elif spec.bias_correction and not any(model.response_lags for model in reading.models.values()):
        cause = f"bias_correction: {spec.bias_correction} has no meaning without a lag of the response."
        raise SpecError(cause, hint="Drop it.")
    for text, (name, _) in reading.questions.fit_statistics.items():
        if not has_additive_errors(specs[name]):
            raise SpecError(
                f"The {model_name(specs[name])} model has no {text}.", hint="kind: validation scores its fit."
            )
    for effect in spec.effects or ():
        name = model_of_effect(effect, reading.models)
        needs_levels = reading.models[name].formula.absorbed and effect.scale != "difference"
        if needs_levels and spec.scheme and not issubclass(scheme_named(spec.scheme), Weights):
            cause = (
                f"The effect of {effect.of} needs the absorbed effects, which {spec.scheme} does not refit."
            )
            raise SpecError(cause, hint="Leave scheme out.")


def _check_sections(spec: Spec) -> None:
    """A comparison's shifts and a validation's left-out rows are found from the jackknife."""
    if spec.formula is None or Capability.GEOMETRY in estimator_for(spec).offers:
        return
    if spec.compare is not None:
        hint = 'Test the extra terms, as in tests: [["a = 0", "b = 0"]], or put both formulas in models.'
        raise SpecError(f"compare does not go with the {model_name(spec)} model.", hint=hint)
    if spec.kind != "bootstrap":
        hint = "Put the candidates in models, and compare their AIC; or use a linear model."
        raise SpecError(f"A {spec.kind} does not go with the {model_name(spec)} model.", hint=hint)


def _check_shared_fields(spec: Spec, reading: Reading) -> None:
    """A model's own field replaces the job's, which must still act on something."""
    if not spec.models:
        return
    for field in ("model",) if reading.resamples_rows else ("model", "subset", "weights"):
        given, by_model = getattr(spec, field), [getattr(model, field) for model in spec.models.values()]
        if given != Spec.model_fields[field].default and None not in by_model and given not in by_model:
            cause = f"The job's {field} would not be used, as every model has its own in place of it."
            raise SpecError(cause, hint="Drop it, or put it in the models.")


def _check_model(spec: Spec, model: Model, tests: Sequence[Test]) -> None:
    offered = capabilities(spec, bool(model.response_lags))
    check_forms(spec, model)
    if model.formula.instrumented:
        check_instrumented(spec, offered)
    if model.formula.counts_events and Capability.BINARY not in offered:
        cause = f"cbind(events, others) is for a model of events, not for the {model_name(spec)} model."
        raise SpecError(cause, hint="Set model: logistic, with no | in the formula.")
    for name in spec.intervals or ():
        _check_needs(
            spec, f"The {name} interval", interval_named(name).needs - offered, intervals_for(offered)
        )
    for test in tests:
        _check_test(spec, test, offered)
    if model.formula.absorbed:
        check_absorbing(spec, model, offered, tests)


def _check_tests_across_models(spec: Spec, reading: Reading) -> None:
    """One model that is not smooth makes the jackknife invalid for all that is made from it."""
    effects = _models_of_effects(spec, reading)
    for name, model_spec in spec.by_model().items():
        offered = capabilities(model_spec)
        for test, claims in zip(spec.tests or (), reading.questions.tests, strict=True):
            used = (used for claim in claims for used in claim.expression.names)
            if Capability.SMOOTH not in offered and any(
                effects.get(input_name) == name or input_name.startswith(f"{name}$") for input_name in used
            ):
                _check_test(model_spec, test, offered)


def _check_beyond_models(spec: Spec, reading: Reading, tests: Sequence[Test]) -> None:
    """`tests` are those that are not of one model's coefficients."""
    offered = with_sampling(spec, scheme_named(spec.scheme or "pairs").offers) | {Capability.SMOOTH}
    of_models = frozenset().union(*(capabilities(model) for model in spec.by_model().values()))
    special = {Capability.CHECK_LOSS, Capability.INSTRUMENTS}
    offered |= of_models & special
    general = [
        name
        for name in INTERVALS
        if interval_named(name).refuses is not needs_one_model
        and interval_named(name).needs & special <= offered
    ]
    has_quantile = any(
        statistic.function in ("median", "quantile") for statistic in reading.questions.statistics.values()
    )
    methods = [("interval", name) for name in spec.intervals or () if not reading.models or name == "order"]
    for test in tests:
        _check_test(spec, test, offered | Capabilities(Capability) - {Capability.INDEPENDENT_UNITS})
        methods += [("test", cast(IntervalName, test.method))] if test.method else []
    for what, name in methods:
        if name not in general:
            cause = f"The {name} {what} is only for functions of one model's coefficients."
            raise SpecError(cause, hint=f"Leave the choice to bootfit. The others are {', '.join(general)}.")
        if name == "order" and not has_quantile:
            raise SpecError(
                f"The order {what} is for a quantile.", hint="Add one to derived, such as median(x)."
            )
        if not interval_named(name).needs <= offered:
            valid = ", ".join(method for method in general if interval_named(method).needs <= offered)
            cause = f"The {name} {what} is not valid {_under(spec)}."
            raise SpecError(cause, hint=f"Leave the choice to bootfit. The others are {valid}.")


def _check_needs(spec: Spec, what: str, lacking: Capabilities, valid: Sequence[str]) -> None:
    if Capability.LAGGED_RESPONSE in lacking:
        cause = (
            f"{what} is for a lag of the response in one series, under a scheme that draws rows or errors."
        )
        raise SpecError(cause, hint="Leave the choice to bootfit.")
    if Capability.INSTRUMENTS in lacking:
        raise SpecError(f"{what} is for a formula with instruments.", hint="Write it as y ~ x | d ~ z.")
    if Capability.SUPPLIED_WEIGHTS in lacking:
        raise SpecError(f"{what} is for replicate_weights.", hint=f"Use {_suggested(valid)}.")
    if (
        spec.cluster
        and Capability.UNCLUSTERED in lacking
        and lacking <= {Capability.UNCLUSTERED, Capability.ONE_WAY}
    ):
        cause = f"{what} takes rows as independent, so it would break up the clusters."
        raise SpecError(cause, hint=f"Use {_suggested(valid)}.")
    if lacking:
        others = ", ".join(name for name in valid if name != _suggested(valid))
        hint = f"Use {_suggested(valid)}, or leave the choice to bootfit. The others are {others}."
        raise SpecError(f"{what} is not valid for the {model_name(spec)} model {_under(spec)}.", hint=hint)


def _under(spec: Spec) -> str:
    if spec.population:
        return "with a finite population"
    return "with two-way clusters" if spec.is_two_way else f"under the {spec.scheme} scheme"


def _suggested(valid: Sequence[str]) -> str:
    return next(name for name in _SUGGESTED if name in valid)


def _check_test(spec: Spec, test: Test, offered: Capabilities) -> None:
    if not test.hypotheses:
        raise SpecError("A test has an empty list of hypotheses.", hint='Give one such as "x = 0".')
    joint, valid = len(test.hypotheses) > 1, tests_for(offered)
    if test.method:
        _check_needs(spec, f"The {test.method} test", procedure_named(test.method).needs - offered, valid)
    if joint:
        check_joint(test, _suggested(valid))


def _check_options(spec: Spec) -> None:
    for field, kind in KIND_FIELDS.items():
        if getattr(spec, field) is not None and spec.kind != kind:
            raise SpecError(
                f"{field} has no meaning outside a {kind}.", hint=f"Add kind: {kind}, or drop {field}."
            )
    if spec.kind == "selection" and not has_additive_errors(spec):
        raise SpecError(
            "A selection searches linear models only.",
            hint=f"Test a smaller {model_name(spec)} model with compare.",
        )
    # Given wild_weights, a test that names no method is a wild one.
    tests = [test.method or "wild" for test in spec.tests or ()]
    if spec.compare:
        tests.append("wild")
    has_wild = any("wild" in tests_for(capabilities(model_spec)) for model_spec in spec.by_model().values())
    if spec.wild_weights and not (has_wild and uses_wild_weights(spec, tests)):
        hint = "Add scheme: wild, a wild test or the inverted interval; or drop wild_weights."
        raise SpecError("Nothing in this job uses wild_weights.", hint=hint)
    if spec.block_length and spec.block_type != "stationary" and not spec.block_length.is_integer():
        hint = "Round it, or use block_type: stationary, whose length is a mean."
        raise SpecError(f"A {spec.block_type} block has a whole number of rows.", hint=hint)
